"""What the parts of the panel share: the CT, its tree, the chosen branch and the views."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import Array, Branch, Extraction, nearest_point
from AirwayMFNLib.logic._logic import AirwayMFNLogic
from AirwayMFNLib.logic._tree_tools import goToBranch
from AirwayMFNLib.nodes._geometry import localPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import findRecord, referenced
from AirwayMFNLib.nodes._result import Result
from AirwayMFNLib.nodes._stored import storedTree
from AirwayMFNLib.nodes.drawing._focus import highlightBranch
from AirwayMFNLib.nodes.drawing._straightened import leaveStraightened
from AirwayMFNLib.panel._branch_list import BranchList, labelOf
from AirwayMFNLib.panel._jobs import Jobs
from AirwayMFNLib.panel._status import Status
from AirwayMFNLib.panel.views._close_up import CloseUp
from AirwayMFNLib.panel.views._flight import Flight
from AirwayMFNLib.panel.views._patient import showNewResult, showTable
from AirwayMFNLib.panel.views._pointer import Pointer

# A click so near to a branch's wall chooses that branch.
_ON_TREE_MM = 2.0
# With more curves than this, a correction takes several times as long.
_SLOW_CURVES = 120


class Workspace:
    """`refresh` brings the whole panel up to date with the scene."""

    def __init__(self, ui: Any, refresh: Callable[[], None]) -> None:
        self.ui, self.refresh, self.logic = ui, refresh, AirwayMFNLogic()
        self.status = Status(ui.statusArea, ui.statusLabel)
        self.jobs = Jobs(ui, self.status, refresh)
        self.branches = BranchList(ui.branchList, ui.branchSearch, self._goToChosen)
        self.pointer = Pointer(ui.stopToolButton, self.status, self._chooseAt)
        self.closeUp, self.flight = CloseUp(), Flight(ui.flyButton)
        self.tree: Extraction | None = None
        self._listedFor: Node | None = None
        self._folder = ""

    @property
    def volume(self) -> Node:
        return self.ui.inputVolume.currentNode()

    @property
    def record(self) -> Node:
        return findRecord(self.volume) if self.volume else None

    @property
    def chosenId(self) -> int:
        """Or -1, for which the logic asks the user to choose."""
        return self.branches.chosen.id if self.branches.chosen else -1

    def follow(self, tree: Extraction | None) -> None:
        """The chosen branch stays chosen for as long as it is in the tree."""
        if self.volume is not self._listedFor:
            self._listedFor = self.volume
            self.branches.forget()
        if tree is not self.tree:
            self.tree = tree
            self.flight.stop()
            self.branches.show(tree)
            if tree and self.branches.chosen:
                highlightBranch(self.volume, tree._outcome, self.chosenId)

    def putToolsAway(self) -> None:
        self.pointer.disarm()
        self.flight.stop()
        self.closeUp.leave()

    @contextmanager
    def working(self, step: str) -> Iterator[None]:
        """For whatever the user may have to wait for. Views are drawn once, when it is done."""
        with self.status.busyWith(step), slicer.util.RenderBlocker():
            self.flight.stop()
            try:
                yield
            finally:
                self.refresh()

    def correct(self, step: str, change: Callable[[Node], Result]) -> bool:
        """Whether it was done."""
        with self.working(step):
            before = len(storedTree(self.volume).tree.branches)
            self._report(change(self.volume), before)
            return True
        return False

    def showResult(self, result: Result) -> None:
        """One of a new run."""
        # Analysing a segment without a CT makes a volume of its own.
        self.ui.inputVolume.setCurrentNode(result.volumeNode)
        self.branches.forget()
        settings = self.logic.getParameterNode()
        with slicer.util.NodeModify(settings):
            settings.SetNodeReferenceID("outputSegmentation", result.segmentationNode.GetID())
            settings.SetNodeReferenceID("outputTable", result.tableNode.GetID())
        showNewResult(result)
        self.status.show(
            _("Found {count} branches. Click one in any view, or choose a tab.").format(
                count=len(result.tree.branches)
            ),
            *result._notes,
        )

    def showPlace(self, pointMm: Array | Sequence[float], branch: Branch | None = None) -> None:
        """In close-up. Without a `branch`, it is on whichever is there."""
        assert self.tree is not None
        self.flight.stop()
        point = np.array(pointMm)
        with slicer.util.RenderBlocker():
            leaveStraightened(self.volume)
            self.closeUp.show(self.volume, point, branch or self._branchAt(point))

    def showTable(self, role: str, number: int = 0) -> None:
        """One of the result's nodes that have this role."""
        with self.status.busyWith(_("Opening the table")):
            for table in referenced(self.record, role)[number : number + 1]:
                showTable(table)

    def askForFolder(self, title: str) -> str:
        """Empty if the user has cancelled."""
        folder = qt.QFileDialog.getExistingDirectory(self.ui.tabs, title, self._folder)
        self._folder = folder or self._folder
        return folder

    def reportWritten(self, folder: str, notes: Sequence[str]) -> None:
        self.status.show(_("Written to {folder}.").format(folder=Path(folder)), *notes)

    def _report(self, result: Result, before: int) -> None:
        count = len(result.tree.branches)
        said = [_("The tree has {count} branches.").format(count=count)]
        if count != before:
            said = [
                _("The tree had {before} branches, and now has {count}.").format(
                    before=before, count=count
                )
            ]
        if len(referenced(self.record, "curve")) > _SLOW_CURVES:
            said.append(_("Its many curves slow each step. The Measure tab can remove them."))
        self.status.show(*said)

    def _branchAt(self, pointMm: Array) -> Branch | None:
        assert self.tree is not None
        branchId, _place, gapMm = nearest_point(self.tree.tree, pointMm)
        return self.tree.tree.branches[branchId] if gapMm < _ON_TREE_MM else None

    def _goToChosen(self) -> None:
        if branch := self.branches.chosen:
            with self.working(_("Going to the branch")):
                self.closeUp.leave()
                goToBranch(self.volume, branch.id)
                self._describe(branch)

    def _chooseAt(self, point: Sequence[float]) -> None:
        """The slices move to the point without centring, so the clicked one stays as it is."""
        if self.tree is None or self.jobs.isBusy or self.flight.isUnderWay:
            return
        if branch := self._branchAt(np.array(localPoint(point, self.volume))):
            with self.working(_("Going to the branch")):
                self.branches.choose(branch)
                highlightBranch(self.volume, self.tree._outcome, branch.id)
                slicer.modules.markups.logic().JumpSlicesToLocation(*point, False)
                self._describe(branch)

    def _describe(self, branch: Branch) -> None:
        self.status.show(
            _("{branch} is of generation {generation}, and {length:.0f} mm long.").format(
                branch=labelOf(branch), generation=branch.generation, length=branch.length_mm
            )
        )
