"""glibc keeps freed arrays for reuse, a few hundred megabytes of them, which raises the peak."""

import ctypes
import sys


def return_freed_memory() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
