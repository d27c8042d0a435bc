"""Ways to come by a tree: Apply with its options, an existing segment, or a saved result."""

import slicer
from slicer.i18n import tr as _

from AirwayMFNLib.logic._given_segment import startAnalysis
from AirwayMFNLib.nodes._curves import showGenerations
from AirwayMFNLib.nodes._parameters import Node, Parameters, readParameters, writeParameters
from AirwayMFNLib.nodes._record import referenced
from AirwayMFNLib.nodes._result import Outputs
from AirwayMFNLib.nodes._segment import ownSegmentIds
from AirwayMFNLib.panel._controls import SELECTORS
from AirwayMFNLib.panel._segment_chooser import SegmentChooser
from AirwayMFNLib.panel._workspace import Workspace


class Options:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._logic = workspace, workspace.logic
        self._ui = ui = workspace.ui
        self._segment = SegmentChooser(ui.givenSegment, _("Choose a segment"))
        ui.placeTrachea.setMRMLScene(slicer.mrmlScene)
        ui.placeTrachea.placeButton().show()
        ui.applyButton.connect("clicked()", self._apply)
        ui.analyzeButton.connect("clicked()", self._analyzeChosen)
        ui.analyzeEditButton.connect("clicked()", self._analyzeEdited)
        ui.loadButton.connect("clicked()", self._load)
        ui.restoreDefaultsButton.connect("clicked()", self._restoreDefaults)
        ui.maxGeneration.connect("valueChanged(int)", self._showGenerations)
        ui.tissuesButton.connect("clicked()", self._segmentTissues)

    def refresh(self) -> None:
        self._segment.refresh()
        self._ui.placeTrachea.setCurrentNode(self._ui.tracheaPoint.currentNode())

    def _apply(self) -> None:
        node = self._logic.getParameterNode()
        volume, trachea, roi, lobes, *outputs = map(node.GetNodeReference, SELECTORS)
        self._workspace.putToolsAway()
        self._workspace.jobs.run(
            _("Reading the CT"),
            lambda: self._logic._start(
                volume, readParameters(node), trachea, roi, lobes, Outputs(*outputs)
            ),
            self._workspace.showResult,
        )

    def _analyzeChosen(self) -> None:
        if self._mayReplaceTree():
            self._analyze(*self._segment.chosen or (None, ""))

    def _analyzeEdited(self) -> None:
        record = self._workspace.record
        self._analyze(record.GetNodeReference("segmentation"), ownSegmentIds(record)[0])

    def _analyze(self, segmentation: Node, segmentId: str) -> None:
        workspace, lungs, lobes = self._workspace, self._ui.lungs, self._ui.givenLobes.currentNode()
        workspace.putToolsAway()
        workspace.jobs.run(
            _("Reading the segment"),
            lambda: startAnalysis(
                workspace.volume, segmentation, segmentId, lungs=lungs.checked, lobes=lobes
            ),
            workspace.showResult,
        )

    def _load(self) -> None:
        workspace = self._workspace
        if self._mayReplaceTree() and (folder := workspace.askForFolder(_("Open a saved result"))):
            workspace.putToolsAway()
            with workspace.working(_("Opening the result")):
                workspace.showResult(self._logic.load(workspace.volume, folder))

    def _mayReplaceTree(self) -> bool:
        if not (self._workspace.tree and self._workspace.tree._corrections):
            return True
        question = _("This replaces the present tree, which you have corrected. Go on?")
        return bool(slicer.util.confirmOkCancelDisplay(question))

    def _restoreDefaults(self) -> None:
        with slicer.util.NodeModify(node := self._logic.getParameterNode()):
            writeParameters(node, Parameters())

    def _showGenerations(self, maxGeneration: int) -> None:
        with self._workspace.status.reportingErrors():
            record = self._workspace.record
            if record and record.GetParameter("maxGeneration") != str(maxGeneration):
                record.SetParameter("maxGeneration", str(maxGeneration))
                with self._workspace.status.busyWith(_("Showing the curves")):
                    showGenerations(referenced(record, "curve"), maxGeneration)

    def _segmentTissues(self) -> None:
        with self._workspace.working(_("Segmenting the tissues")):
            parameters = readParameters(self._logic.getParameterNode())
            self._logic.segmentTissues(self._workspace.volume, parameters)
