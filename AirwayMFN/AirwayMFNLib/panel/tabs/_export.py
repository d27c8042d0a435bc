"""The Export tab: the files that the commands write."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import LEVELS, SPLITS, Extraction, SurfaceSettings
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.logic._exports import startExport
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab
from AirwayMFNLib.process._job import Job


class ExportTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ui = self._ui
        self._shownFor: Node | None = None
        self._switches = (
            (ui.cfd, ui.extension),
            (ui.hollow, ui.shell),
            (ui.withDicom, ui.dicomSeries),
        )
        for switch, _control in self._switches:
            switch.connect("toggled(bool)", self._enableControls)
        ui.exportButton.connect("clicked()", self._export)
        self._enableControls()

    def refresh(self, _tree: Extraction) -> None:
        # Files that identify a patient are asked for anew with each one.
        if (volume := self._workspace.volume) is not self._shownFor:
            self._shownFor, self._ui.withDicom.checked = volume, False
            self._ui.dicomSeries.currentPath = _dicomFileOf(volume)

    def _enableControls(self) -> None:
        for switch, control in self._switches:
            control.enabled = switch.checked

    def _export(self) -> None:
        workspace = self._workspace
        if folder := workspace.askForFolder(_("Export the result")):
            workspace.jobs.run(
                _("Collecting the result"),
                partial(self._start, folder),
                partial(workspace.reportWritten, folder),
            )

    def _start(self, folder: str) -> Job[tuple[str, ...]]:
        ui = self._ui
        if ui.withDicom.checked and not ui.dicomSeries.currentPath:
            raise ExtractionError(_("Choose the folder of this CT's DICOM series."))
        with coreErrors():
            surfaces = SurfaceSettings(
                open_outlets=ui.openOutlets.checked,
                cfd=ui.cfd.checked,
                hollow_mm=ui.shell.value if ui.hollow.checked else None,
                max_generation=ui.lastGeneration.value or SurfaceSettings.max_generation,
                min_diameter_mm=ui.leastDiameter.value,
                extension=ui.extension.value,
                level=(None, *LEVELS)[ui.level.currentIndex],
                edge_mm=ui.edge.value or None,
                flow_l_per_s=ui.flow.value,
            )
        split = (None, *SPLITS)[ui.exportSplit.currentIndex]
        dicom = ui.dicomSeries.currentPath if ui.withDicom.checked else ""
        return startExport(self._workspace.volume, folder, surfaces, split, dicom)


def _dicomFileOf(volume: Node) -> str:
    """One file stands for its series. Empty unless it came from Slicer's DICOM database."""
    instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    return database.fileForInstance(instances[0]) if instances and database else ""
