"""The Measure tab: the figures and name of a branch, its plot, its sections and its curves."""

from collections.abc import Iterator
from typing import Any

import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import BRANCH, NAMES, SCAN_FIGURES, Branch, Extraction, Figure
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes.drawing._coloured_tree import colouredBy, showCenterlines
from AirwayMFNLib.panel._branch_list import labelOf
from AirwayMFNLib.panel._form import fitColumns, rowOf
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab

_OF_THE_COURSE = ("generation", "length_mm", "belief")
_OF_THE_TREE = (
    *("airway_count", "length_mm", "volume_ml", "pi10_mm", "trachea_diameter_mm"),
    *("segmental_diameter_mm", "segmental_wall_area_percent", "airway_to_lung_ratio"),
    "median_lumen_to_artery",
)
# The first and the last of the choices for curves.
_ONE_BRANCH = 0
_WHOLE_TREE = 2


class MeasureTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ui = self._ui
        self._shownFor: tuple[Extraction, Branch | None] | None = None
        fitColumns(ui.figuresList)
        ui.branchName.addItems(["", *NAMES])
        for button, slot in (
            (ui.renameButton, self._rename),
            (ui.plotButton, self._plot),
            (ui.sectionsButton, self._straighten),
            (ui.makeCurvesButton, self._makeCurves),
            (ui.removeCurvesButton, self._removeCurves),
            (
                ui.branchTableButton,
                lambda: workspace.showTable("branches"),
            ),
            (
                ui.summaryTableButton,
                lambda: workspace.showTable("summary"),
            ),
            (ui.splitButton, self._split),
        ):
            button.connect("clicked()", slot)

    def refresh(self, tree: Extraction) -> None:
        ui, branch = self._ui, self._workspace.branches.chosen
        if (tree, branch) == self._shownFor:
            return
        self._shownFor = tree, branch
        for control in (ui.branchName, ui.renameButton, ui.plotButton, ui.sectionsButton):
            control.enabled = branch is not None
        ui.branchName.setEditText((branch and branch.name) or "")
        ui.figuresList.clear()
        groups = {labelOf(branch): _ofBranch(tree, branch)} if branch else {}
        for title, rows in {**groups, _("The whole tree"): _ofTree(tree)}.items():
            ui.figuresList.addTopLevelItem(heading := rowOf(title))
            (font := heading.font(0)).setBold(True)
            heading.setFont(0, font)
            for row in rows:
                ui.figuresList.addTopLevelItem(row)

    def _ownModel(self) -> Node | None:
        return self._workspace.record.GetNodeReference("split")

    def _rename(self) -> None:
        branchId, name = self._workspace.chosenId, self._ui.branchName.currentText
        self._workspace.correct(_("Renaming"), lambda v: self._logic.rename(v, branchId, name))

    def _plot(self) -> None:
        with self._workspace.working(_("Plotting the diameters")):
            chart = self._logic.showBranch(self._workspace.volume, self._workspace.chosenId)
            if slicer.app.layoutManager():
                slicer.modules.plots.logic().ShowChartInLayout(chart)

    def _straighten(self) -> None:
        with self._workspace.working(_("Straightening the path")):
            self._workspace.closeUp.leave()
            self._logic.straighten(self._workspace.volume, self._workspace.chosenId)
            self._workspace.status.show(_("Choose another branch to see the CT again."))

    def _makeCurves(self) -> None:
        workspace, extent = self._workspace, self._ui.curvesOf.currentIndex
        with workspace.working(_("Making the curves")):
            first = 0 if extent == _WHOLE_TREE else workspace.chosenId
            curves = self._logic.curves(workspace.volume, first, subtree=extent != _ONE_BRANCH)
            for curve in curves:
                curve.SetDisplayVisibility(True)
            showCenterlines(workspace.record, True)
            workspace.status.show(
                _("Curves: {count}. The Data module lists them.").format(count=len(curves))
            )

    def _removeCurves(self) -> None:
        with self._workspace.working(_("Removing the curves")):
            self._logic.removeCurves(self._workspace.volume)
            self._workspace.status.show(_("Only the named bronchi have curves now."))

    def _split(self) -> None:
        workspace = self._workspace
        with workspace.working(_("Splitting the airways")):
            node = self._logic.split(workspace.volume, colouredBy(workspace.record))
            workspace.status.show(_("Made the segmentation {name}.").format(name=node.GetName()))


def _ofBranch(tree: Extraction, branch: Branch) -> Iterator[Any]:
    measured = tree._outcome.measured[branch.id]
    course = {key: getattr(branch, key) for key in _OF_THE_COURSE}
    for key, value in (measured.values | course).items():
        yield _row(BRANCH[key], value, measured.empty.get(key, ""))


def _ofTree(tree: Extraction) -> Iterator[Any]:
    document = {"summary": tree.summary}
    for figure in map(SCAN_FIGURES.__getitem__, _OF_THE_TREE):
        value, why = figure.value_in(document), figure.why_empty_in(document)
        if value is not None or why:
            yield _row(figure, value, why)


def _row(figure: Figure, value: float | None, whyEmpty: str) -> Any:
    row = rowOf(figure.heading, _("none") if value is None else _rounded(value))
    row.setToolTip(0, figure.meaning)
    row.setToolTip(1, whyEmpty)
    return row


def _rounded(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
