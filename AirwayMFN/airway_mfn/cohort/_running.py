"""Run the scans in worker processes, here or on a Dask cluster's machines."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from airway_mfn._errors import InputError, private
from airway_mfn.cohort._workers import dismiss_idle_workers, interrupt_workers, run_command
from airway_mfn.io.reading._sizes import scan_bytes

_CONNECT_SECONDS = 15
# A worker's peak without the scan itself, for a large tree with its lungs and pictures.
_LEAST_BYTES = 3 * 2**28
# While a scan is read, it is in memory twice.
_SCAN_COPIES = 2


@dataclass(frozen=True)
class Task:
    """A command that may run for so many `minutes`. `scan` tells how much memory it needs."""

    command: Sequence[str]
    scan: Path | None = None
    minutes: float | None = None

    def needed_bytes(self) -> int:
        return _LEAST_BYTES + _SCAN_COPIES * (scan_bytes(self.scan) if self.scan else 0)


def run_task(task: Task, allowed_bytes: int = 0, stopped: threading.Event | None = None) -> str:
    if stopped and stopped.is_set():
        return "it was cancelled"
    return run_command(task.command, allowed_bytes or task.needed_bytes(), task.minutes)


def free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


class _Memory:
    """Scans wait until what they need is free. One that needs more than there is runs alone."""

    def __init__(self) -> None:
        self._whole = self._free = free_memory()
        self._changed = threading.Condition()

    @contextmanager
    def held_for(self, needed: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free >= min(needed, self._whole))
            self._free -= needed
        try:
            yield
        finally:
            with self._changed:
                self._free += needed
                self._changed.notify_all()


def run_locally(tasks: Sequence[Task], jobs: int) -> Iterator[tuple[int, str]]:
    """Each task's number and failure, as it ends."""
    pool, memory, stopped = ThreadPoolExecutor(jobs), _Memory(), threading.Event()

    def run(task: Task) -> str:
        with memory.held_for(needed := task.needed_bytes()):
            return run_task(task, needed, stopped)

    try:
        numbers = {pool.submit(run, task): number for number, task in enumerate(tasks)}
        for future in as_completed(numbers):
            yield numbers[future], future.result()
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)
        interrupt_workers()
        dismiss_idle_workers()


def run_on_cluster(tasks: Sequence[Task], address: str) -> Iterator[tuple[int, str]]:
    """The scheduler hands a dead worker's scans to the others, or waits for new ones."""
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: pip install 'airway-mfn[cluster]'")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    with client:
        numbers = {client.submit(run_task, task, pure=False): n for n, task in enumerate(tasks)}
        for future in distributed.as_completed(numbers, loop=client.loop):
            if future.status == "finished":
                yield numbers[future], future.result()
            else:
                why = "it was cancelled" if future.cancelled() else repr(future.exception())
                yield numbers[future], f"the cluster could not run it{private(f': {why}', '')}"
        # The cluster may live on. A machine that has just left it has nothing to free.
        with suppress(OSError):
            client.run(dismiss_idle_workers, on_error="ignore")
