"""Install what Slicer lacks, with consent, in child processes that can be cancelled.

Everything goes into a folder that takes the private one's place at the very end. So Slicer's own
packages never change, and a cancelled or failed installation leaves nothing half written.
"""

import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.process._child import Child, pythonCommand
from AirwayMFNLib.process._packages import (
    lackedBySlicer,
    missingFrom,
    numpyRequirement,
    packageVersion,
    privateFolder,
)

_FIRST_PIP_WITH_RAW = (24, 1)
_PIP_LINE = re.compile(
    r"Downloading (?:\S*/)?(?P<package>\w+)-\S+\.whl \("
    r"|Progress (?P<done>\d+) of (?P<whole>[1-9]\d*)"
    r"|(?P<installing>Installing collected packages)"
)


def startInstallation() -> "Installation | None":
    """None if nothing is missing."""
    if not missingFrom(privateFolder()):
        return None
    lacked = lackedBySlicer()
    if "torch" in lacked and find_spec("PyTorchUtils") is None:
        raise ExtractionError(
            _("Install the PyTorch extension in the Extensions Manager, then restart Slicer.")
        )
    question = _(
        "AirwayMFN needs these Python packages: {names}. Download and install them now? This can "
        "take several minutes. Slicer's own packages stay as they are."
    ).format(names=", ".join(lacked))
    if not slicer.util.confirmOkCancelDisplay(question):
        raise ExtractionError(
            _("AirwayMFN cannot run without {names}. Apply again and accept to install.").format(
                names=", ".join(lacked)
            )
        )
    return Installation(lacked)


class Installation:
    def __init__(self, names: list[str]) -> None:
        self._names, parent = names, privateFolder().parent
        parent.mkdir(parents=True, exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix="AirwayMFN-", dir=parent))
        self._target, self._log = self._scratch / "new", self._scratch / "log"
        self._log.touch()
        self._commands = self._steps()
        self._child: Child | None = None

    def advance(self) -> bool:
        """Whether it is complete. Raises `ExtractionError` if it has failed."""
        if self._child is not None and self._child.status is None:
            return False
        if self._child is not None and self._child.status:
            raise self._failure()
        if (command := next(self._commands, None)) is not None:
            self._start(command)
            return False
        if missingFrom(self._target):
            raise self._failure()
        if privateFolder().exists():
            privateFolder().rename(self._scratch / "old")
        self._target.rename(privateFolder())
        return True

    def progress(self) -> tuple[str, float]:
        stage, share = _("Preparing to install {names}").format(names=", ".join(self._names)), 0.0
        for line in _PIP_LINE.finditer(self._output()):
            if line["package"]:
                stage, share = _("Downloading {package}").format(package=line["package"]), 0.0
            elif line["installing"]:
                stage, share = _("Unpacking the packages"), 0.0
            else:
                share = int(line["done"]) / int(line["whole"])
        return stage, share

    def cleanUp(self) -> None:
        if self._child is not None:
            self._child.stop()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _steps(self) -> Iterator[list[str]]:
        """Lazily, since the second depends on the torch that the first brings."""
        if "torch" in self._names:
            yield _torchCommand(self._target, self._log)
        wanted = ["scikit-image>=0.22"] * ("scikit-image" in self._names)
        yield pythonCommand(
            "-m",
            "pip",
            "install",
            "--target",
            self._target,
            numpyRequirement(self._target),
            *wanted,
        )

    def _start(self, command: list[str]) -> None:
        variables = {
            "PIP_PROGRESS_BAR": "raw" if packageVersion("pip") >= _FIRST_PIP_WITH_RAW else "off",
            "PYTHONUNBUFFERED": "1",
            # So that pip's downloads go when the scratch folder does.
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._scratch)),
        }
        with self._log.open("ab") as log:
            self._child = Child(command, log, variables)

    def _output(self) -> str:
        return self._log.read_text("utf-8", errors="replace")

    def _failure(self) -> ExtractionError:
        logging.error("AirwayMFN could not install its packages\n%s", self._output())
        return ExtractionError(
            _(
                "Installing {names} failed. Check the internet connection and free disk space, and "
                "apply again. The application log has pip's output."
            ).format(names=", ".join(self._names))
        )


def _torchCommand(target: Path, log: Path) -> list[str]:
    """The PyTorch extension knows which build suits the machine, but it blocks, and imports torch.

    So it runs in a second Slicer, without a window.
    """
    extension = find_spec("PyTorchUtils")
    assert extension is not None
    assert extension.origin is not None
    script = Path(__file__).with_name("_run_pytorch_extension.py")
    return [
        slicer.app.applicationFilePath(),
        *("--testing", "--no-splash", "--no-main-window", "--disable-modules", "--python-script"),
        *map(str, (script, Path(extension.origin).parent, target, log)),
    ]
