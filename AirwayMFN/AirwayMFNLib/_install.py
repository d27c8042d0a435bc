"""Install what Slicer lacks, on first use and with consent, leaving its own packages alone."""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from AirwayMFNLib._errors import ExtractionError

_FROM_PIP = {"scikit-image": ">=0.22"}
_SLICERS_OWN = ("numpy", "scipy", "vtk", "SimpleITK")
# Older torch, the newest that Slicer on macOS can run, cannot exchange arrays with NumPy 2.
_FIRST_TORCH_FOR_NUMPY_2 = (2, 3)
_OLD_NUMPY = "numpy==1.26.4"


def ensureInstalled() -> None:
    missing = [name for name in ("torch", *_FROM_PIP) if _version(name) is None]
    if not missing and not _lacksOldNumpy():
        return
    names = ", ".join(missing or [_OLD_NUMPY])
    question = _(
        "AirwayMFN needs these Python packages: {names}. Download and install them now? This can "
        "take several minutes. Slicer's own packages stay as they are."
    ).format(names=names)
    if not slicer.util.confirmOkCancelDisplay(question):
        raise ExtractionError(
            _("AirwayMFN cannot run without {names}. Apply again and accept to install.").format(
                names=names
            )
        )
    try:
        _install(missing)
    except ExtractionError:
        raise
    except Exception as error:
        raise ExtractionError(
            _(
                "Installing {names} failed: {error}. Check the internet connection and free disk "
                "space, restart Slicer and apply again. The Python console has pip's output."
            ).format(names=names, error=error)
        ) from error


def childOnlyPaths() -> list[Path]:
    """Folders that the child process searches ahead of Slicer's packages."""
    return [_privateFolder()] if _needsOldNumpy() else []


def _install(missing: list[str]) -> None:
    with _slicersPackagesPinned():
        if "torch" in missing:
            _installTorch()
        if fromPip := [name + _FROM_PIP[name] for name in missing if name in _FROM_PIP]:
            slicer.util.pip_install(fromPip)
    importlib.invalidate_caches()
    if absent := [name for name in missing if _version(name) is None]:
        raise RuntimeError(_("{names} is still missing").format(names=", ".join(absent)))
    if _lacksOldNumpy():
        slicer.util.pip_install(["--no-deps", "--target", str(_privateFolder()), _OLD_NUMPY])


def _installTorch() -> None:
    try:
        import PyTorchUtils
    except ModuleNotFoundError as error:
        raise ExtractionError(
            _("Install the PyTorch extension in the Extensions Manager, then restart Slicer.")
        ) from error
    PyTorchUtils.PyTorchUtilsLogic().installTorch(
        askConfirmation=False, torchVersionRequirement=">=2.2"
    )


@contextmanager
def _slicersPackagesPinned() -> Iterator[None]:
    """Through the environment, which also reaches the pip that the PyTorch extension runs."""
    pins = [f"{name}=={version}\n" for name in _SLICERS_OWN if (version := _version(name))]
    before = os.environ.get("PIP_CONSTRAINT")
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath) as folder:
        constraints = Path(folder) / "constraints.txt"
        constraints.write_text("".join(pins), encoding="utf-8")
        # pip splits this variable at spaces, which a URI does not have.
        os.environ["PIP_CONSTRAINT"] = f"{before or ''} {constraints.as_uri()}".strip()
        try:
            yield
        finally:
            del os.environ["PIP_CONSTRAINT"]
            if before is not None:
                os.environ["PIP_CONSTRAINT"] = before


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _needsOldNumpy() -> bool:
    torch, numpy = _version("torch"), _version("numpy")
    if torch is None or numpy is None or numpy.startswith("1."):
        return False
    return tuple(map(int, torch.split(".")[:2])) < _FIRST_TORCH_FOR_NUMPY_2


def _lacksOldNumpy() -> bool:
    return _needsOldNumpy() and not (_privateFolder() / "numpy").is_dir()


def _privateFolder() -> Path:
    settings = Path(slicer.app.slicerUserSettingsFilePath)
    return settings.parent / f"AirwayMFN-packages-{sys.implementation.cache_tag}"
