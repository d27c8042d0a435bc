"""Run long tasks in processes of their own, a few at a time, and pass on their progress."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn.io._staging import remove_scratch

Task = Callable[[Sequence[Any], Progress], None]


def in_processes(
    tasks: Sequence[Task], items: Sequence[Any], jobs: int, folder: Path, progress: Progress
) -> None:
    """Each task gets all `items`. A failure or an interruption stops them all, unlike a pool's.

    The tasks write in `folder` and its subfolders.
    """
    # Forking is unsafe once torch has started its threads.
    context = multiprocessing.get_context("spawn")
    waiting = list(tasks)
    running: dict[Any, BaseProcess] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                ours, theirs = context.Pipe()
                process = context.Process(target=_work, args=(theirs, len(items)))
                process.start()
                running[ours] = process
                theirs.close()
                # One by one: pickling them together takes several times their size.
                with suppress(OSError):
                    for each in (waiting.pop(0), *items):
                        ours.send(each)
            for pipe in wait(list(running)):
                if not _relay(pipe, running[pipe], progress):
                    del running[pipe]
    finally:
        for other in running.values():
            other.terminate()
        for other in running.values():
            other.join()
        # Windows ends a process before it can clean up.
        remove_scratch(folder, *folder.glob("*/"))


def _relay(pipe: Any, process: BaseProcess, progress: Progress) -> bool:
    """Whether the process is still at work."""
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        process.join()
        if process.exitcode:
            raise InputError(
                f"a job ended unexpectedly with status {process.exitcode}, perhaps for lack of "
                "memory. Resume with fewer jobs."
            ) from None
        return False
    if isinstance(message, Exception):
        raise message
    progress(*message)
    return True


def _work(pipe: Connection, count: int) -> None:
    # Ctrl-C is the parent's to handle. Termination unwinds, so half-written files are removed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # A broken pipe means that the parent has gone.
    with suppress(EOFError, BrokenPipeError):
        task, *items = (pipe.recv() for _ in range(1 + count))
        try:
            task(items, lambda stage, share: pipe.send((stage, share)))
        except (InputError, OSError) as error:
            pipe.send(error)
