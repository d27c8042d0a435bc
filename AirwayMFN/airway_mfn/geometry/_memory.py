"""What glibc does with freed arrays. Fresh memory is slow to get in a virtual machine."""

import ctypes
import sys

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


class _Heap:
    is_kept = False


def keep_freed_memory() -> None:
    """In one heap, where any thread can use it again. For a process that is ours and soon ends."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in ((_TRIM_THRESHOLD, 2**31 - 1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            set_option(option, value)
        _Heap.is_kept = True


def return_freed_memory() -> None:
    """Left to itself glibc keeps hundreds of megabytes that it cannot reuse, raising the peak."""
    if sys.platform != "linux" or _Heap.is_kept:
        return
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
