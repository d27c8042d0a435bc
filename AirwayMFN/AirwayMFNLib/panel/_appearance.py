"""How the tree looks in the views: its colours, its centerlines, and the way back to the whole."""

from slicer.i18n import tr as _

from airway_mfn.bridge import SPLITS
from AirwayMFNLib.nodes.drawing._coloured_tree import colouredBy, showCenterlines
from AirwayMFNLib.nodes.drawing._straightened import leaveStraightened
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.views._patient import showWholeChest


class Appearance:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._ui = workspace, workspace.ui
        self._ui.colourBy.connect("activated(int)", self._colour)
        self._ui.centerlinesButton.connect("clicked()", self._showCenterlines)
        self._ui.resetViewsButton.connect("clicked()", self._resetViews)

    def refresh(self) -> None:
        record = self._workspace.record
        lines = record.GetNodeReference("centerlines")
        self._ui.colourBy.currentIndex = SPLITS.index(colouredBy(record))
        self._ui.centerlinesButton.checked = bool(lines and lines.GetDisplayVisibility())

    def _colour(self, index: int) -> None:
        with self._workspace.working(_("Colouring the tree")):
            self._workspace.logic.colourBy(self._workspace.volume, SPLITS[index])

    def _showCenterlines(self) -> None:
        workspace, isShown = self._workspace, self._ui.centerlinesButton.checked
        with workspace.working(_("Drawing the tree")):
            workspace.logic.colourBy(workspace.volume, colouredBy(workspace.record))
            showCenterlines(workspace.record, isShown)

    def _resetViews(self) -> None:
        workspace = self._workspace
        with workspace.working(_("Resetting the views")):
            workspace.closeUp.leave()
            leaveStraightened(workspace.volume)
            showWholeChest(workspace.volume)
