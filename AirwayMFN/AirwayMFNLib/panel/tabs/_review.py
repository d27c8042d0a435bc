"""The Review tab: the sensitivity, the places to review, the tools, and what has been done."""

from airway_mfn.bridge import Extraction
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab
from AirwayMFNLib.panel.tabs.review._history import History
from AirwayMFNLib.panel.tabs.review._places import Places
from AirwayMFNLib.panel.tabs.review._sensitivity import Sensitivity
from AirwayMFNLib.panel.tabs.review._tools import Tools


class ReviewTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._tools = Tools(workspace)
        self._parts = Sensitivity(workspace), Places(workspace), History(workspace)

    def refresh(self, tree: Extraction) -> None:
        for part in self._parts:
            part.refresh(tree)
