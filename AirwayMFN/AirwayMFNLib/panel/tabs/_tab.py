"""What every tab does."""

from airway_mfn.bridge import Extraction
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes.drawing._coloured_tree import showInThreeD
from AirwayMFNLib.panel._workspace import Workspace


class Tab:
    """Its methods are called only while there is a tree, and `refresh` only while it is open."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._ui, self._logic = workspace, workspace.ui, workspace.logic

    def refresh(self, tree: Extraction) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        if model := self._ownModel():
            showInThreeD(self._workspace.record, model)

    def leave(self) -> None:
        if self._ownModel():
            record = self._workspace.record
            showInThreeD(record, record.GetNodeReference("surface"))

    def _ownModel(self) -> Node | None:
        """The tree in this tab's colours, which the 3D view shows while the tab is open."""
        return None
