"""The tools that correct a tree by clicks in the views."""

from collections.abc import Sequence

import slicer
from slicer.i18n import tr as _

from AirwayMFNLib.nodes._segment import hasSegment, ownSegmentIds
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.views._marker import Marker

_DOT_MM = 1.2


class Tools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._logic = workspace, workspace.logic
        self._ui = ui = workspace.ui
        self._points: list[Sequence[float]] = []
        self._marker = Marker("AirwayMFN clicks")
        for button, onClick, hint in (
            (ui.notAirwayButton, self._remove, _("Click a branch to remove it and all below it.")),
            (ui.airwayHereButton, self._add, _("Click in an airway that was missed.")),
            (ui.drawButton, self._draw, _("Click along the airway, from the tree outwards.")),
            (ui.reconnectButton, self._reconnect, _("Click the branch that hangs wrongly.")),
        ):
            workspace.pointer.offer(button, hint, onClick, self._takePoints)
        ui.finishButton.connect("clicked()", self._finishDrawing)
        ui.paintButton.connect("clicked()", self._paint)
        self._takePoints()

    def _remove(self, point: Sequence[float]) -> None:
        self._workspace.correct(_("Removing the branch"), lambda v: self._logic.notAirway(v, point))

    def _add(self, point: Sequence[float]) -> None:
        self._workspace.correct(_("Adding the branch"), lambda v: self._logic.airwayHere(v, point))

    def _draw(self, point: Sequence[float]) -> None:
        self._mark(point, _("Click further along it, or press Finish."))
        self._ui.finishButton.visible = True

    def _finishDrawing(self) -> None:
        points = self._takePoints()
        self._workspace.correct(_("Drawing the branch"), lambda v: self._logic.draw(v, points))

    def _reconnect(self, point: Sequence[float]) -> None:
        if not self._points:
            self._mark(point, _("Now click the place on another branch where it should leave."))
            return
        (moved,) = self._takePoints()
        self._workspace.correct(
            _("Reconnecting the branch"), lambda v: self._logic.reconnect(v, moved, point)
        )

    def _mark(self, point: Sequence[float], hint: str) -> None:
        self._points.append(point)
        self._marker.show(self._points, _DOT_MM)
        self._workspace.status.show(hint)

    def _takePoints(self) -> list[Sequence[float]]:
        points, self._points = self._points, []
        self._marker.hide()
        self._ui.finishButton.visible = False
        return points

    def _paint(self) -> None:
        workspace, record = self._workspace, self._workspace.record
        if not hasSegment(record) and not workspace.correct(
            _("Drawing the segment"), self._logic.discardEdit
        ):
            return
        with workspace.status.busyWith(_("Opening Segment Editor")):
            slicer.util.selectModule("SegmentEditor")
            editor = slicer.util.getModuleWidget("SegmentEditor").editor
            editor.setSegmentationNode(record.GetNodeReference("segmentation"))
            editor.setSourceVolumeNode(workspace.volume)
            editor.setCurrentSegmentID(ownSegmentIds(record)[0])
            editor.setActiveEffectByName("Paint")
