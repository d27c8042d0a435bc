"""Where the work runs: the device and the number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from airway_mfn._errors import InputError
from airway_mfn.geometry._threads import using_threads


@contextmanager
def computing_on(device: str, threads: int | None) -> Iterator[torch.device]:
    """Yield the device, with `threads` in force. The caller's own settings come back after."""
    chosen = choose_device(device)
    before = torch.get_num_threads()
    with using_threads(threads):
        torch.set_num_threads(threads or before)
        try:
            yield chosen
        finally:
            torch.set_num_threads(before)


def choose_device(name: str) -> torch.device:
    if (name := name.lower()) == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in present:
        raise InputError(f"there is no device {name!r} here. Use auto or {' or '.join(present)}.")
    return torch.device(name)
