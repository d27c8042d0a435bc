"""Change a volume's tree, and take changes back. Points are world RAS."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from slicer.i18n import tr as _

from airway_mfn.bridge import Doubt, Extraction
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.logic._edits import editedTree, takeEdit
from AirwayMFNLib.nodes._geometry import localPoint, worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._result import Result, republish
from AirwayMFNLib.nodes._stored import storedBranch, storedTree, undoneTrees


class Corrections:
    def prune(self, volumeNode: Node, sensitivity: float) -> Result:
        """Cut the tree at another threshold on belief. No stage runs again."""
        return _changed(volumeNode, lambda tree: tree.with_sensitivity(sensitivity))

    def notAirway(self, volumeNode: Node, point: Sequence[float]) -> Result:
        return _changed(volumeNode, lambda tree: tree.not_airway(localPoint(point, volumeNode)))

    def airwayHere(self, volumeNode: Node, point: Sequence[float]) -> Result:
        return _changed(volumeNode, lambda tree: tree.airway_here(localPoint(point, volumeNode)))

    def rename(self, volumeNode: Node, branchId: int, name: str) -> Result:
        key = storedBranch(volumeNode, branchId).key

        def renamed(tree: Extraction) -> Extraction:
            # Taking an edit first may have renumbered the branches.
            ids = {branch.key: branch.id for branch in tree.tree.branches}
            return tree._renamed(storedBranch(volumeNode, ids.get(key, -1)).id, name)

        return _changed(volumeNode, renamed)

    def setAbsent(self, volumeNode: Node, lobes: str | Sequence[str]) -> Result:
        """Declare just these lobes as removed, such as "RUL". Names and lobes follow at once."""
        return _changed(volumeNode, lambda tree: tree.with_absent(lobes))

    def draw(self, volumeNode: Node, points: Sequence[Sequence[float]]) -> Result:
        """Add a branch from the tree through these points."""
        return _changed(volumeNode, lambda t: t.draw([localPoint(p, volumeNode) for p in points]))

    def reconnect(
        self, volumeNode: Node, point: Sequence[float], parent: Sequence[float]
    ) -> Result:
        return _changed(
            volumeNode, lambda t: t.reconnect(*(localPoint(p, volumeNode) for p in (point, parent)))
        )

    def takeEdit(self, volumeNode: Node) -> Result:
        """Make an edit in Segment Editor a correction now. Any other step would do so first."""
        return takeEdit(volumeNode)

    def discardEdit(self, volumeNode: Node) -> Result:
        """Draw the segment again from the tree, without an edit that has not been taken."""
        return republish(volumeNode, storedTree(volumeNode), undoneTrees(volumeNode))

    def doubts(self, volumeNode: Node) -> tuple[Doubt, ...]:
        """The places to review, worst first, with their points in world RAS."""
        return tuple(
            replace(doubt, point=tuple(worldPoint(np.array(doubt.point), volumeNode)))
            for doubt in storedTree(volumeNode).doubts
        )

    def accept(self, volumeNode: Node, point: Sequence[float]) -> Result:
        return _changed(volumeNode, lambda tree: tree.accept(localPoint(point, volumeNode)))

    def markReviewed(self, volumeNode: Node) -> Result:
        return _changed(volumeNode, Extraction.as_reviewed)

    def undoCorrection(self, volumeNode: Node) -> Result:
        tree = editedTree(volumeNode)
        with coreErrors():
            return republish(volumeNode, tree.undo(), [*undoneTrees(volumeNode), tree])

    def redoCorrection(self, volumeNode: Node) -> Result:
        """Bring back what was last undone, if nothing else has been done since."""
        editedTree(volumeNode)
        if not (undone := undoneTrees(volumeNode)):
            raise ExtractionError(_("There is no step to redo."))
        return republish(volumeNode, undone[-1], undone[:-1])


def _changed(volume: Node, change: Callable[[Extraction], Extraction]) -> Result:
    with coreErrors():
        return republish(volume, change(editedTree(volume)))
