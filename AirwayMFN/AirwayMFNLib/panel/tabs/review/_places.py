"""Walk the user through the places to review, worst first."""

from collections.abc import Callable, Sequence

import numpy as np
from slicer.i18n import tr as _

from airway_mfn.bridge import Doubt, Extraction
from AirwayMFNLib.nodes._geometry import worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._result import Result
from AirwayMFNLib.panel._branch_list import labelOf
from AirwayMFNLib.panel._workspace import Workspace


class Places:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._ui, logic = workspace, workspace.ui, workspace.logic
        self._shown: Doubt | None = None
        self._ui.nextPlaceButton.connect("clicked()", self._next)
        self._ui.acceptButton.connect(
            "clicked()", lambda: self._settle(_("Accepting the place"), logic.accept)
        )
        self._ui.rejectButton.connect(
            "clicked()", lambda: self._settle(_("Removing the branch"), logic.notAirway)
        )
        workspace.closeUp.onMoved.append(self._forget)

    def refresh(self, tree: Extraction) -> None:
        ui, doubts, place = self._ui, tree.doubts, self._placeIn(tree)
        ui.acceptButton.enabled = ui.rejectButton.enabled = place is not None
        ui.nextPlaceButton.enabled = not tree.reviewed
        if place is not None:
            ui.placeLabel.text = _("{number} of {count}: {reason}.").format(
                number=place + 1, count=len(doubts), reason=doubts[place].reason
            )
        elif doubts:
            ui.placeLabel.text = _("Places to review: {count}.").format(count=len(doubts))
        elif tree.reviewed:
            ui.placeLabel.text = _("The result has been reviewed.")
        else:
            ui.placeLabel.text = _("No place is left to review. Next place records that.")

    def _placeIn(self, tree: Extraction) -> int | None:
        """By its point, since a correction elsewhere renumbers the branches."""
        own = self._shown and (self._shown.point, self._shown.reason)
        return next((n for n, d in enumerate(tree.doubts) if (d.point, d.reason) == own), None)

    def _forget(self) -> None:
        """Y and N must never settle a place that is out of sight."""
        self._shown = None
        if self._workspace.tree:
            self.refresh(self._workspace.tree)

    def _next(self) -> None:
        assert self._workspace.tree is not None
        place = self._placeIn(self._workspace.tree)
        self._goTo(0 if place is None else place + 1)

    def _settle(self, step: str, correct: Callable[[Node, Sequence[float]], Result]) -> None:
        workspace = self._workspace
        assert workspace.tree is not None
        assert self._shown is not None
        place, point = self._placeIn(workspace.tree) or 0, np.array(self._shown.point)
        if workspace.correct(step, lambda volume: correct(volume, worldPoint(point, volume))):
            self._goTo(place)

    def _goTo(self, place: int) -> None:
        workspace = self._workspace
        assert workspace.tree is not None
        if doubts := workspace.tree.doubts:
            doubt = doubts[place % len(doubts)]
            workspace.showPlace(doubt.point, branch := workspace.tree.tree.branches[doubt.branch])
            self._shown = doubt
            self.refresh(workspace.tree)
            workspace.status.show(
                _(
                    "{branch}: is it an airway? The red slice cuts across it, and the others along."
                ).format(branch=labelOf(branch))
            )
            return
        workspace.closeUp.leave()
        logic = workspace.logic
        if workspace.tree.reviewed or workspace.correct(_("Ending the review"), logic.markReviewed):
            workspace.status.show(_("No place is left. The result is marked as reviewed."))
