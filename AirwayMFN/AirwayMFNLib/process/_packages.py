"""Which packages Slicer lacks, and the folder of our own in which the child process finds them."""

import re
import sys
from importlib import metadata
from pathlib import Path

import slicer

# Older torch, the newest that Slicer on macOS can run, cannot exchange arrays with NumPy 2.
_FIRST_TORCH_FOR_NUMPY_2 = (2, 3)
_LAST_NUMPY_1 = "1.26.4"


def privateFolder() -> Path:
    settings = Path(slicer.app.slicerUserSettingsFilePath)
    return settings.parent / f"AirwayMFN-packages-{sys.implementation.cache_tag}"


def lackedBySlicer() -> list[str]:
    lacked = [name for name in ("torch", "scikit-image") if _slicersVersion(name) is None]
    suitable = _numpyFor(_slicersVersion("torch"), own := _slicersVersion("numpy"))
    return lacked if suitable == own else [*lacked, "numpy"]


def missingFrom(folder: Path) -> list[str]:
    return [name for name in lackedBySlicer() if _versionIn(folder, name) is None]


def numpyRequirement(folder: Path) -> str:
    """The NumPy that suits the torch which a child with this folder would import."""
    torch, numpy = (
        _versionIn(folder, name) or _slicersVersion(name) for name in ("torch", "numpy")
    )
    return f"numpy=={_numpyFor(torch, numpy)}"


def packageVersion(package: str) -> tuple[int, ...]:
    return _majorMinor(_slicersVersion(package) or "0")


def _majorMinor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _numpyFor(torch: str | None, numpy: str | None) -> str | None:
    if torch is None or numpy is None or numpy.startswith("1."):
        return numpy
    isOld = _majorMinor(torch) < _FIRST_TORCH_FOR_NUMPY_2
    return _LAST_NUMPY_1 if isOld else numpy


def _slicersVersion(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _versionIn(folder: Path, package: str) -> str | None:
    # The finder remembers a folder's listing for as long as its time stamp stays the same.
    metadata.MetadataPathFinder().invalidate_caches()
    found = metadata.distributions(name=package, path=[str(folder)])
    return next((each.version for each in found), None)
