"""Processes that run a batch's commands one after another, and are replaced after any failure.

A worker reads each command's arguments as a line of JSON. It ends as the command would if that
fails, and otherwise writes `DONE` and the bytes that it holds on its standard error.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from airway_mfn._errors import private
from airway_mfn.io._plain_paths import plain_folder

# Set for a worker, which then marks what is private in its errors.
IN_BATCH = "AIRWAY_MFN_IN_BATCH"
# No path or message can hold this character.
DONE = "\0done "

_lock = threading.RLock()
_idle: list["_Worker"] = []
_busy: set["_Worker"] = set()


class _Worker:
    def __init__(self) -> None:
        self.held_bytes = 0
        # A killed worker cannot remove a patient's unpacked files, so its parent does.
        self._clean_up = ExitStack()
        temporary = self._clean_up.enter_context(plain_folder())
        self.process = subprocess.Popen(
            # -P, or it would import from the current folder.
            [sys.executable, "-P", "-X", "utf8", "-m", "airway_mfn.cli._batch_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=os.environ | {IN_BATCH: "1", "TMPDIR": str(temporary)},
            encoding="utf-8",
            errors="replace",
        )

    def run(self, arguments: Sequence[str]) -> str:
        assert self.process.stdin is not None
        # If it has died, its status tells more than the broken pipe.
        with suppress(OSError):
            print(json.dumps(arguments), file=self.process.stdin, flush=True)
        last = ""
        for line in self.process.stderr or ():
            if DONE in line:
                self.held_bytes = int(line.partition(DONE)[2])
                return ""
            last = line.strip() or last
        if (status := self.process.wait()) == 2 and last.startswith("error: "):
            return last.removeprefix("error: ")
        return f"the process ended unexpectedly with status {status}{private(f': {last}', '')}"

    def dismiss(self) -> None:
        """Only between commands, when it has nothing to clean up."""
        self.process.kill()
        with suppress(OSError), self._clean_up, self.process:
            pass


def run_command(arguments: Sequence[str], allowed_bytes: int, minutes: float | None) -> str:
    """Why it failed, as an `InputError` takes it, or nothing. A crash ends only this command."""
    worker, is_late = _take_worker(allowed_bytes), threading.Event()

    def give_up() -> None:
        is_late.set()
        worker.process.kill()

    timer = threading.Timer(60 * (minutes or 0), give_up)
    if minutes:
        timer.start()
    try:
        failure = worker.run(arguments)
    finally:
        timer.cancel()
    with _lock:
        _busy.discard(worker)
        if failure or is_late.is_set():
            worker.dismiss()
        else:
            _idle.append(worker)
    return f"it took longer than {minutes:g} minutes" if failure and is_late.is_set() else failure


def _take_worker(allowed_bytes: int) -> _Worker:
    """A worker keeps the memory that it has used, so none may idle beside a new scan.

    One that holds more than this scan is allowed goes too, so that memory cannot creep.
    """
    with _lock:
        fit = (w for w in _idle if w.held_bytes <= allowed_bytes and w.process.poll() is None)
        if worker := next(fit, None):
            _idle.remove(worker)
        dismiss_idle_workers()
        _busy.add(worker := worker or _Worker())
    return worker


def dismiss_idle_workers() -> None:
    with _lock:
        while _idle:
            _idle.pop().dismiss()


def interrupt_workers() -> None:
    """Those at work unwind as on Ctrl-C, and so remove what they had half written."""
    with _lock:
        for worker in _busy:
            worker.process.terminate()
