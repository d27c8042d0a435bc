"""Ways to look at a volume's tree. Points are world RAS."""

from collections.abc import Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    SPLITS,
    Split,
    middle_of,
    nearest_point,
    split_labels,
    territory_segments,
)
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.logic._edits import editedTree
from AirwayMFNLib.nodes._curves import curvesByKey, updateCurves
from AirwayMFNLib.nodes._geometry import localPoint, worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import changingScene
from AirwayMFNLib.nodes._result import requestCurves
from AirwayMFNLib.nodes._segment import addLumenSplit
from AirwayMFNLib.nodes._stored import storedBranch, storedTree
from AirwayMFNLib.nodes.drawing._coloured_tree import drawTree, removeColours, showInThreeD
from AirwayMFNLib.nodes.drawing._focus import chartOfPath, highlightBranch
from AirwayMFNLib.nodes.drawing._straightened import addStraightened, leaveStraightened


class TreeTools:
    def branchAt(self, volumeNode: Node, point: Sequence[float]) -> int:
        """The id of the branch whose wall is nearest."""
        pointMm = np.array(localPoint(point, volumeNode))
        return nearest_point(storedTree(volumeNode).tree, pointMm)[0]

    def showBranch(self, volumeNode: Node, branchId: int) -> Node:
        """Highlight the branch and move the slices to it. Returns a chart of the diameters."""
        goToBranch(volumeNode, branchId)
        return chartOfPath(volumeNode, storedTree(volumeNode)._outcome, branchId)

    def straighten(self, volumeNode: Node, branchId: int) -> Node:
        """A volume of the cross-sections from the trachea to the branch, with the fitted walls."""
        storedBranch(volumeNode, branchId)
        return addStraightened(volumeNode, storedTree(volumeNode)._outcome, branchId)

    def curves(
        self, volumeNode: Node, branchId: int = 0, *, subtree: bool = True
    ) -> tuple[Node, ...]:
        """Markups curves of this branch and of all below it. Those that are lacking are made."""
        wanted = {storedBranch(volumeNode, branchId).id}
        for branch in storedTree(volumeNode).tree.branches if subtree else ():
            if branch.parent in wanted:
                wanted.add(branch.id)
        curves = requestCurves(volumeNode, wanted)
        return tuple(curves[number] for number in sorted(wanted))

    def removeCurves(self, volumeNode: Node) -> None:
        """All but those of the named bronchi, which makes later steps quick again."""
        tree = storedTree(volumeNode).tree
        named = {str(branch.key) for branch in tree.branches if branch.name}
        with changingScene(volumeNode, isLarge=True) as change:
            staying = {key: own for key, own in curvesByKey(change.record).items() if key in named}
            updateCurves(change, tree, staying)

    def colourBy(self, volumeNode: Node, by: Split) -> Node:
        """The tree's surface, coloured by lobe, segment or generation from now on."""
        if by not in SPLITS:
            raise ExtractionError(_("Choose from {choices}.").format(choices=", ".join(SPLITS)))
        outcome = storedTree(volumeNode)._outcome
        with changingScene(volumeNode) as change:
            change.record.SetParameter("colourBy", by)
            surface, _centerlines = drawTree(change, outcome)
            showInThreeD(change.record, surface)
        return surface

    def split(self, volumeNode: Node, by: Split) -> Node:
        """A second segmentation, with a segment for each lobe, segment or generation.

        It goes when the tree changes, but the tree keeps its colours.
        """
        outcome = editedTree(volumeNode)._outcome
        with coreErrors():
            labels, names = split_labels(outcome, by)
        self.colourBy(volumeNode, by)
        with changingScene(volumeNode) as change:
            removeColours(change)
            looks = territory_segments(names)
            node = addLumenSplit(change, f"airways by {by}", outcome, labels, looks)
            showInThreeD(change.record, node)
        return node


def goToBranch(volume: Node, branchId: int) -> None:
    storedBranch(volume, branchId)
    tree = storedTree(volume)
    highlightBranch(volume, tree._outcome, branchId)
    leaveStraightened(volume)
    middle = worldPoint(np.array(middle_of(tree.tree, branchId)), volume)
    slicer.modules.markups.logic().JumpSlicesToLocation(*middle, True)
