"""Work in a child process. Python threads stall in Slicer, so its state is polled instead."""

import contextlib
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import slicer
from slicer.i18n import tr as _

from airway_mfn._progress import Progress
from airway_mfn.io._exchange import Data, Request, read_data, read_events, write_data, write_request
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib._install import childOnlyPaths

Outcome = TypeVar("Outcome")

_POLL_SECONDS = 0.05


def _command(folder: Path) -> list[str]:
    python = shutil.which("PythonSlicer") or sys.executable
    script = Path(__file__).with_name("_child.py")
    return [python, *map(str, (script, folder, *childOnlyPaths(), script.parent.parent))]


class Job(Generic[Outcome]):
    """Nothing reaches the scene until `finish`, which hands the child's data to `publish`."""

    def __init__(self, request: Request, given: Data, publish: Callable[[Data], Outcome]) -> None:
        self.cancelled = False
        self._publish = publish
        self._child: subprocess.Popen[bytes] | None = None
        self._folder = Path(tempfile.mkdtemp(prefix="AirwayMFN-", dir=slicer.app.temporaryPath))
        scene = slicer.mrmlScene
        self._observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        try:
            write_request(self._folder, request)
            write_data(self._folder / "given", given)
            with (self._folder / "log").open("wb") as log:
                self._child = subprocess.Popen(
                    _command(self._folder),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except (OSError, RuntimeError) as error:
            raise ExtractionError(
                _("The work could not start: {error}. Check the free space in {folder}.").format(
                    error=error, folder=self._folder.parent
                )
            ) from error
        finally:
            if self._child is None:
                self._cleanUp()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def progress(self) -> tuple[str, float]:
        events = read_events(self._folder)
        return events.get("stage", "Starting"), events.get("share", 0.0)

    def cancel(self) -> None:
        self.cancelled = True
        self._cleanUp()

    def finish(self) -> Outcome:
        """Call once, when the job has stopped running."""
        try:
            if self.cancelled or self._child is None:
                raise ExtractionError(_("Cancelled."))
            if self._child.returncode:
                raise ExtractionError(self._failure(self._child.returncode))
            made = read_data(self._folder / "made")
        finally:
            self._cleanUp()
        return self._publish(made)

    def wait(self, progress: Progress | None) -> Outcome:
        """Block until done, keeping the application responsive."""
        try:
            while self.running:
                if progress:
                    progress(*self.progress())
                slicer.app.processEvents()
                time.sleep(_POLL_SECONDS)
        except BaseException:
            self.cancel()
            raise
        return self.finish()

    def _failure(self, status: int) -> str:
        if message := read_events(self._folder).get("error"):
            return message.replace("with --trachea X Y Z", "with a trachea point")
        log = (self._folder / "log").read_text(errors="replace").strip()
        logging.error("AirwayMFN's child process ended with status %s\n%s", status, log)
        return _(
            "The work stopped unexpectedly (status {status}). If memory ran out, close other "
            "programs or crop the scan. The application log has the details. {lastLine}"
        ).format(status=status, lastLine=log.rpartition("\n")[2])

    def _cleanUp(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._observer)
        if self._child is not None and self.running:
            # Our child is only Slicer's launcher, and killing it would leave Python running.
            if pid := read_events(self._folder).get("pid"):
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGTERM)
            self._child.kill()
            self._child.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
