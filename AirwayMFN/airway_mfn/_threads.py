"""Run independent pieces of work side by side, within the user's number of threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import SimpleITK as sitk


def thread_count() -> int:
    """ITK's, which `computing_on` sets along with torch's."""
    return int(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads())


def side_by_side(*tasks: Callable[[], Any]) -> list[Any]:
    """Each task's result. NumPy, SciPy and ITK release the interpreter while they work."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return [future.result() for future in [pool.submit(task) for task in tasks]]
