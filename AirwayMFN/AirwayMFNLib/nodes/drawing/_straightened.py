"""The path to a branch as a straight stack of cross-sections, with the walls fitted to them."""

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import Outcome, Segment, arc_lengths, hounsfield_of, lineage, straightened
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.nodes._geometry import imageOf, volumeOf, worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import changingScene, findRecord, referenced
from AirwayMFNLib.nodes._segment import addSplit

# Fine enough to draw the thinnest wall that is measured.
_PIXEL_MM = 0.2
# In pixels: 32 mm, which holds a trachea.
_SIDE = 161
# Well clear of the patient, whose segments and curves would otherwise cross the stack.
_ASIDE_MM = (1500.0, 0.0, 0.0)


def addStraightened(volume: Node, outcome: Outcome, branchId: int) -> Node:
    """The slices move to the middle of the branch in it."""
    if not outcome.candidates.has_ct:
        raise ExtractionError(_("Cross-sections need the CT. Choose it, and press Analyze again."))
    scan, branch = imageOf(volume), outcome.tree.branches[branchId]
    with coreErrors():
        hu = hounsfield_of(scan, outcome)
    (view,) = straightened([lineage(outcome.tree, branchId)], outcome.lumen_sampler(), hu)
    offsets = _PIXEL_MM * (np.indices((_SIDE, _SIDE))[::-1].reshape(2, -1).T - _SIDE // 2)
    stack = sitk.GetImageFromArray(view.sampled(hu, offsets).reshape(-1, _SIDE, _SIDE))
    stack.SetSpacing((_PIXEL_MM, _PIXEL_MM, arc_lengths(view.points_mm)[-1] / stack.GetDepth()))
    # From the trachea down.
    stack.SetDirection((1, 0, 0, 0, -1, 0, 0, 0, -1))
    stack.SetOrigin(np.add(scan.GetOrigin(), _ASIDE_MM).tolist())
    looks = Segment(_("Fitted lumen"), (0, 0.86, 1)), Segment(_("Fitted wall"), (1, 0.75, 0))
    with changingScene(volume) as change:
        node = change.add(volumeOf(stack), change.named("straightened"))
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetAutoWindowLevel(False)
        node.GetDisplayNode().SetWindowLevelMinMax(-1100, 200)
        labels = view.labels(offsets).reshape(-1, _SIDE, _SIDE)
        walls = addSplit(change, "straightened", "fitted walls", labels, looks, grid=node)
        walls.GetDisplayNode().SetVisibility2DFill(False)
        change.replace("straightened", [node, walls])
    # No wall is fitted at a fork.
    depth = stack.GetDepth() - 1 - len(branch.points) // 2
    fitted = np.flatnonzero(labels.any(axis=(1, 2))).tolist()
    middle = (_SIDE // 2, _SIDE // 2, min(fitted, key=lambda own: abs(own - depth), default=depth))
    if slicer.app.layoutManager():
        slicer.util.setSliceViewerLayers(background=node, fit=True)
    place = worldPoint(np.array(stack.TransformIndexToPhysicalPoint(middle)), node)
    # Not centred, or the upper half of the path would leave the long views.
    slicer.modules.markups.logic().JumpSlicesToLocation(*place, False)
    return node


def leaveStraightened(volume: Node) -> None:
    """If there is such a stack, it goes, and the slices show the CT again."""
    if referenced(findRecord(volume), "straightened"):
        with changingScene(volume) as change:
            change.replace("straightened", [])
        if slicer.app.layoutManager():
            slicer.util.setSliceViewerLayers(background=volume, fit=True)
