"""One piece of work for the child process."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    Data,
    Progress,
    Request,
    read_data,
    read_events,
    return_freed_memory,
    write_data,
    write_request,
)
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.process._installation import ensurePackages
from AirwayMFNLib.process._worker import Worker, keepWorker, takeWorker

Product = TypeVar("Product")

_POLL_SECONDS = 0.05


class Job(Generic[Product]):
    """Nothing reaches the scene until `finish`, which hands the child's data to `publish`."""

    def __init__(self, request: Request, given: Data, publish: Callable[[Data], Product]) -> None:
        ensurePackages(request, given)
        self._publish = publish
        self._failure: ExtractionError | None = None
        self._worker: Worker | None = None
        self._folder = Path(tempfile.mkdtemp(prefix="AirwayMFN-", dir=slicer.app.temporaryPath))
        scene = slicer.mrmlScene
        self._observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        try:
            write_request(self._folder, request)
            write_data(self._folder / "given", given)
            self._worker = takeWorker()
            self._worker.give(self._folder)
        except (OSError, RuntimeError) as error:
            self._failure = ExtractionError(
                _("The work could not start: {error}. Check the free space in {folder}.").format(
                    error=error, folder=self._folder.parent
                )
            )

    def isReady(self) -> bool:
        """Whether the job has ended, and can `finish`."""
        if self._worker is None:
            return True
        return self._worker.status is not None or "done" in read_events(self._folder)

    def progress(self) -> tuple[str, float]:
        events = read_events(self._folder)
        return events.get("stage", "Starting"), events.get("share", 0.0)

    def cancel(self) -> None:
        self._failure = ExtractionError(_("Cancelled."))
        self._cleanUp()

    def finish(self) -> Product:
        """Call once, when it `isReady`."""
        try:
            made = self._made()
        finally:
            self._cleanUp()
        product = self._publish(made)
        del made
        return_freed_memory()
        return product

    def wait(self, progress: Progress | None) -> Product:
        """Block until done, keeping the application responsive."""
        try:
            while not self.isReady():
                if progress:
                    progress(*self.progress())
                slicer.app.processEvents()
                time.sleep(_POLL_SECONDS)
        except BaseException:
            self.cancel()
            raise
        return self.finish()

    def _made(self) -> Data:
        if self._failure is not None:
            raise self._failure
        assert self._worker is not None
        events = read_events(self._folder)
        if "done" not in events:
            raise ExtractionError(
                _(
                    "The work stopped unexpectedly (status {status}). If memory ran out, close "
                    "other programs or crop the scan. The application log has the details. {line}"
                ).format(status=self._worker.status, line=self._worker.lastWords())
            )
        keepWorker(self._worker)
        self._worker = None
        if message := events.get("error"):
            raise ExtractionError(message.replace("with --trachea X Y Z", "with a trachea point"))
        return read_data(self._folder / "made")

    def _cleanUp(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._observer)
        if self._worker is not None:
            self._worker.stop()
        self._worker = None
        shutil.rmtree(self._folder, ignore_errors=True)
