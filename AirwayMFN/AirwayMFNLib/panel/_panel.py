"""The module's panel, which follows the scene: a script can change a result too."""

from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from airway_mfn.bridge import Extraction
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import findRecord
from AirwayMFNLib.nodes._segment import isEdited
from AirwayMFNLib.nodes._stored import forgetTrees, hasTree, heldTree, storedTree
from AirwayMFNLib.nodes.drawing._coloured_tree import showInThreeD
from AirwayMFNLib.panel._appearance import Appearance
from AirwayMFNLib.panel._controls import Controls
from AirwayMFNLib.panel._options import Options
from AirwayMFNLib.panel._verdict import Verdict
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._airflow import AirflowTab
from AirwayMFNLib.panel.tabs._compare import CompareTab
from AirwayMFNLib.panel.tabs._export import ExportTab
from AirwayMFNLib.panel.tabs._lungs import LungsTab
from AirwayMFNLib.panel.tabs._measure import MeasureTab
from AirwayMFNLib.panel.tabs._review import ReviewTab
from AirwayMFNLib.panel.tabs._route import RouteTab
from AirwayMFNLib.panel.views._patient import showPatient
from AirwayMFNLib.panel.views._segment_keeper import SegmentKeeper
from AirwayMFNLib.process._worker import stopIdleWorker

_TABS = (ReviewTab, MeasureTab, LungsTab, RouteTab, AirflowTab, CompareTab, ExportTab)
# Lines of status. Before Apply there is room, and an error may take several.
_LINES_BEFORE = 5
# After it, a laptop's screen has room for no more.
_LINES_AFTER = 2


class Panel(VTKObservationMixin):
    def __init__(self, ui: Any) -> None:
        super().__init__()
        self._ui = ui
        self._settings: Node | None = None
        self._watched: tuple[Node, Node] = None, None
        self._hasEdit = self._mayBeEdited = False
        self._segmentKeeper = SegmentKeeper()
        self.workspace = workspace = Workspace(ui, self._refresh)
        self._controls = Controls(ui, self._onEdited)
        self._options, self._verdict = Options(workspace), Verdict(workspace)
        self._appearance, self._tabs = Appearance(workspace), [tab(workspace) for tab in _TABS]
        self._tab = self._tabs[0]
        ui.tabs.connect("currentChanged(int)", self._onTabChanged)
        ui.discardEditButton.connect("clicked()", self._discardEdit)
        # The panel follows once a change is whole.
        self._followTimer = qt.QTimer()
        self._followTimer.setSingleShot(True)
        self._followTimer.connect("timeout()", self._follow)
        scene = slicer.mrmlScene
        for event in (scene.EndBatchProcessEvent, scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._onSceneChanged)
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._attach)
        self._attach()

    def enter(self) -> None:
        self._attach()
        workspace = self.workspace
        workspace.pointer.clicks.start()
        isWaiting = self._hasEdit and not workspace.jobs.isBusy
        if isWaiting and workspace.correct(_("Keeping your edit"), workspace.logic.takeEdit):
            workspace.status.show(_("Your edit is kept. Undo takes it back."))

    def exit(self) -> None:
        self.workspace.putToolsAway()
        self.workspace.pointer.clicks.stop()

    def cleanup(self) -> None:
        self.workspace.jobs.cancel()
        self.exit()
        self._followTimer.stop()
        self.removeObservers()
        self._segmentKeeper.removeObservers()
        stopIdleWorker()

    def _attach(self, *_event: object) -> None:
        self.removeObservers(self._refresh)
        self._settings = node = self.workspace.logic.getParameterNode()
        if not node.GetNodeReference("inputVolume"):
            first = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode")
            node.SetNodeReferenceID("inputVolume", first.GetID() if first else None)
        self.addObserver(node, vtk.vtkCommand.ModifiedEvent, self._refresh)
        self._refresh()

    def _follow(self) -> None:
        """Slicer processes events while it loads a scene. The end of that brings us here again."""
        if not slicer.mrmlScene.IsBatchProcessing():
            self._refresh()

    def _onSceneChanged(self, *_event: object) -> None:
        self._followTimer.start()

    def _onRecordChanged(self, *_event: object) -> None:
        self._followTimer.start()

    def _onSegmentChanged(self, *_event: object) -> None:
        self._mayBeEdited = True
        self._followTimer.start()

    def _onSceneClosing(self, *_event: object) -> None:
        self.workspace.jobs.cancel()
        self.workspace.putToolsAway()
        self.removeObservers(self._refresh)
        self._settings = None
        self._watch(None)
        stopIdleWorker()
        forgetTrees()
        self.workspace.status.clear()

    def _onEdited(self, name: str) -> None:
        if (settings := self._settings) is None:
            return
        with self.workspace.status.reportingErrors(), slicer.util.NodeModify(settings):
            self._controls.store(name, settings)
            if name == "inputVolume":
                self.workspace.putToolsAway()
                _releaseOthersOutputs(settings)
                self.workspace.status.clear()
                if volume := settings.GetNodeReference(name):
                    showPatient(volume)

    def _onTabChanged(self, index: int) -> None:
        self.workspace.putToolsAway()
        if self.workspace.tree:
            self._tab.leave()
            self._tabs[index].enter()
        self._tab = self._tabs[index]
        self._refresh()

    def _discardEdit(self) -> None:
        self.workspace.correct(_("Discarding the edit"), self.workspace.logic.discardEdit)

    def _refresh(self, *_event: object) -> None:
        self._followTimer.stop()
        if self._settings is None:
            return
        workspace, tree, record = self.workspace, None, None
        with workspace.status.reportingErrors():
            self._controls.show(self._settings)
            record = workspace.record
            tree = self._treeIn(record) if hasTree(workspace.volume) else None
        self._watch(record)
        if tree is not workspace.tree or self._mayBeEdited:
            self._lookForEdit(record if tree else None)
        workspace.follow(tree)
        self._showState(tree)
        self._options.refresh()
        self._verdict.refresh(record)
        if tree:
            self._appearance.refresh()
            self._tab.refresh(tree)
        else:
            workspace.pointer.disarm()
        workspace.status.hint("" if tree else _hintFor(workspace.volume))

    def _treeIn(self, record: Node) -> Extraction | None:
        if heldTree(record):
            return storedTree(self.workspace.volume)
        with self.workspace.status.busyWith(_("Reading the saved tree")):
            return storedTree(self.workspace.volume)
        return None

    def _lookForEdit(self, record: Node | None) -> None:
        """Until an edit is taken, only the segment's own surface shows it."""
        had, self._hasEdit = self._hasEdit, record is not None and isEdited(record)
        self._mayBeEdited = False
        if record and (had or self._hasEdit):
            showInThreeD(record, None if self._hasEdit else record.GetNodeReference("surface"))

    def _showState(self, tree: Extraction | None) -> None:
        ui, isIdle = self._ui, not self.workspace.jobs.isBusy
        for part in (ui.inputVolume, ui.treeBox, ui.editRow, ui.verdictBox, ui.options):
            part.enabled = isIdle
        ui.applyButton.enabled = isIdle and self.workspace.volume is not None
        ui.progressRow.visible, ui.editRow.visible = not isIdle, self._hasEdit
        ui.treeBox.visible = tree is not None
        self.workspace.status.makeRoomFor(_LINES_AFTER if tree else _LINES_BEFORE)

    def _watch(self, record: Node | None) -> None:
        segmentation = record and record.GetNodeReference("segmentation")
        if (record, segmentation) == self._watched:
            return
        self._watched = record, segmentation
        self.removeObservers(self._onRecordChanged)
        self.removeObservers(self._onSegmentChanged)
        if record:
            self.addObserver(record, vtk.vtkCommand.ModifiedEvent, self._onRecordChanged)
        if segmentation:
            kind = slicer.vtkSegmentation
            for event in (kind.SourceRepresentationModified, kind.SegmentModified):
                self.addObserver(segmentation, event, self._onSegmentChanged)


def _hintFor(volume: Node | None) -> str:
    if volume is None:
        return _("Load a chest CT, with the Add Data or the DICOM button in Slicer's toolbar.")
    return _("Press Apply to find the airways. Thin slices show the most branches.")


def _releaseOthersOutputs(settings: Node) -> None:
    """Or this scan's result would overwrite the last one's."""
    for name, role in (("outputSegmentation", "segmentation"), ("outputTable", "branches")):
        output = settings.GetNodeReference(name)
        record = output and findRecord(output, role)
        if record and record.GetNodeReference("source") != settings.GetNodeReference("inputVolume"):
            settings.SetNodeReferenceID(name, None)
