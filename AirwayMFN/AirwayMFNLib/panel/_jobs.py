"""Work in the child process, shown as a bar with the name of its stage."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from AirwayMFNLib.panel._status import Status
from AirwayMFNLib.process._job import Job

_POLL_MILLISECONDS = 100


def _translatedStage(stage: str) -> str:
    return {
        "Starting": _("Starting"),
        "Locating the chest": _("Locating the chest"),
        "Classifying voxels": _("Classifying voxels"),
        "Smoothing branches": _("Smoothing branches"),
        "Refining the graph": _("Refining the graph"),
        "Drawing the lumen": _("Drawing the lumen"),
        "Analysing the segment": _("Analysing the segment"),
        "Measuring the lungs": _("Measuring the lungs"),
        "Comparing": _("Comparing"),
        "Exporting": _("Exporting"),
    }.get(stage, stage)


class Jobs:
    """One at a time. `refresh` is called when one starts or ends."""

    def __init__(self, ui: Any, status: Status, refresh: Callable[[], None]) -> None:
        self._ui, self._status, self._refresh = ui, status, refresh
        self._job: Job[Any] | None = None
        self._onDone: Callable[[Any], None] = lambda _product: None
        self.isBusy = False
        self._timer = qt.QTimer()
        self._timer.interval = _POLL_MILLISECONDS
        self._timer.connect("timeout()", self._poll)
        ui.cancelButton.connect("clicked()", self.cancel)

    def run(self, step: str, start: Callable[[], Job[Any]], onDone: Callable[[Any], None]) -> None:
        """`step` names what `start` does before the child process takes over."""
        # Installing keeps the application responsive, and a second click must not start again.
        self.isBusy = True
        self._refresh()
        with self._status.busyWith(step):
            try:
                self._job, self._onDone = start(), onDone
                self._timer.start()
            finally:
                self.isBusy = self._job is not None
                self._refresh()
        self._poll()

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()
            self._poll()

    def _poll(self) -> None:
        if (job := self._job) is None:
            return
        if not job.isReady():
            stage, share = job.progress()
            self._status.show(f"{_translatedStage(stage)}…")
            # A stage that reports no share gets a moving bar.
            self._ui.progressBar.maximum = 100 if share else 0
            self._ui.progressBar.value = round(100 * share)
            return
        self._timer.stop()
        self._job, self.isBusy = None, False
        with self._status.busyWith(_("Showing the result")):
            try:
                self._onDone(job.finish())
            finally:
                self._refresh()
