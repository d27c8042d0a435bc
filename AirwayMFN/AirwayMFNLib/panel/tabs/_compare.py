"""The Compare tab: the tree against an earlier scan's, or against a reference segment."""

from dataclasses import asdict
from functools import partial

import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import Comparison, Extraction, Scores, describe_changes
from AirwayMFNLib._errors import coreErrors
from AirwayMFNLib.logic._given_segment import startComparison
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import referenced
from AirwayMFNLib.nodes.drawing._coloured_tree import showInThreeD
from AirwayMFNLib.panel._form import showTopics
from AirwayMFNLib.panel._segment_chooser import SegmentChooser
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab


class CompareTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ui = self._ui
        self._reference = SegmentChooser(ui.referenceSegment, _("Choose a segment"))
        self._comparison: Comparison | None = None
        self._model: Node | None = None
        ui.firstScan.setMRMLScene(slicer.mrmlScene)
        ui.compareScansButton.connect("clicked()", self._compareScans)
        ui.compareButton.connect("clicked()", self._score)
        ui.changesTableButton.connect("clicked()", lambda: workspace.showTable("coloured", 1))
        ui.saveComparisonButton.connect("clicked()", self._save)

    def refresh(self, _tree: Extraction) -> None:
        ui = self._ui
        self._reference.refresh()
        if not self._ownModel():
            self._comparison, self._model = None, None
            hint = _("Choose an earlier scan of this patient that has a tree too, or a reference.")
            showTopics(ui.compareText, [("", hint)])
        ui.changesTableButton.enabled = ui.saveComparisonButton.enabled = bool(self._comparison)

    def _ownModel(self) -> Node | None:
        record = self._workspace.record
        own = referenced(record, "coloured") + referenced(record, "comparison")
        return self._model if self._model in own else None

    def _compareScans(self) -> None:
        ui, workspace = self._ui, self._workspace
        with workspace.working(_("Comparing the two scans")):
            comparison, self._model = self._logic.compareScans(
                ui.firstScan.currentNode(), workspace.volume, expiration=ui.expiration.checked
            )
            self._comparison = comparison
            topics = [(_("Changes"), describe_changes(comparison._changes))]
            if comparison.expiration:
                trapped = _("{air_trapping_percent:.1f}% of both lungs.")
                topics.append((_("Air trapping"), trapped.format(**comparison.expiration)))
            showTopics(ui.compareText, topics + [(_("Warning"), w) for w in comparison.warnings])
            workspace.status.show(
                _("Red is narrower, blue wider and purple another change. Yellow is only here.")
            )

    def _score(self) -> None:
        workspace, reference = self._workspace, self._reference.chosen or (None, "")
        workspace.jobs.run(
            _("Reading the segments"),
            partial(startComparison, workspace.volume, *reference),
            self._showScores,
        )

    def _showScores(self, scores: Scores) -> None:
        record = self._workspace.record
        self._comparison, self._model = None, referenced(record, "comparison")[-1]
        showInThreeD(record, self._model)
        topics = (
            (_("Found"), _("{td:.1f}% of the reference's length, and {bd:.1f}% of its branches.")),
            (_("Extra"), _("{extra:.1f}% of this tree's length is not in the reference.")),
            (_("Agreement"), _("Dice is {dice:.1f}%. The centerlines are {d_err:.2f} mm apart.")),
        )
        showTopics(self._ui.compareText, [(h, text.format(**asdict(scores))) for h, text in topics])
        self._workspace.status.show(
            _("True edges are yellow, false ones red and missed ones blue.")
        )

    def _save(self) -> None:
        workspace = self._workspace
        if self._comparison and (folder := workspace.askForFolder(_("Save the comparison"))):
            with workspace.working(_("Writing the comparison")), coreErrors():
                workspace.reportWritten(folder, self._comparison.save(folder))
