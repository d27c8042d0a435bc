"""Say what is doubtful about a result, so that a wrong one is never silent."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from airway_mfn.anatomy.naming._posture import Posture
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, all_points

_THICK_SLICES_MM = 2.9
_FEW_BRANCHES = 25
_LEAST_SHARE_PER_SIDE = 0.12
_SHORT_TRACHEA_MM = 20.0
_ON_THE_SIDE_DEG = 60.0
# The left main bronchus is usually twice as long as the right.
_MIRRORED_RATIO = 1.4
# Of the lungs' largest section. The recesses beside the diaphragm are wide but hold no airway.
_CUT_SHARE, _BASE_CUT_SHARE = 0.2, 0.4
_FACES = (("bottom", "top"), ("front", "back"), ("right", "left"))


def scan_doubts(scan: sitk.Image) -> tuple[str, ...]:
    if (spacing := max(scan.GetSpacing())) > _THICK_SLICES_MM:
        return (f"The slices are {spacing:.1f} mm apart, so many small airways are missed.",)
    return ()


def coverage_doubts(lungs: Array) -> tuple[str, ...]:
    """`lungs` is a mask on a grid along the LPS axes that spans the scan."""
    cut = []
    for axis, faces in enumerate(_FACES):
        areas = np.moveaxis(lungs, axis, 0).sum(axis=(1, 2))
        for face, edge in zip(faces, (areas[:2], areas[-2:]), strict=True):
            if edge.max() > (_BASE_CUT_SHARE if face == "bottom" else _CUT_SHARE) * areas.max():
                cut.append(face)
    if not cut:
        return ()
    return (
        f"The scan cuts the lungs off at the {' and '.join(cut)}, so the tree is incomplete "
        "and its names may be wrong.",
    )


def tree_doubts(tree: Tree) -> tuple[str, ...]:
    found = []
    if len(tree.branches) < _FEW_BRANCHES:
        found.append(f"Few branches were found ({len(tree.branches)}). Check the preview.")
    trachea = tree.branches[0]
    if trachea.length_mm < _SHORT_TRACHEA_MM:
        found.append(
            f"The trachea is only {trachea.length_mm:.0f} mm long. Generations may be miscounted."
        )
    return (*found, *_side_doubts(tree), *_closed_spans(tree))


def _side_doubts(tree: Tree) -> Iterator[str]:
    posture = Posture(tree)
    points = all_points(posture.lying_straight())[0]
    on_left = np.mean(points[len(tree.branches[0].points) - 1 :, 0] > points[0, 0])
    for side, share in (("left", on_left), ("right", 1 - on_left)):
        if share < _LEAST_SHARE_PER_SIDE:
            yield (
                f"Only {share:.0%} of the tree lies on the patient's {side}. "
                "That lung may be blocked, collapsed or removed."
            )
    lengths = posture.main_bronchus_lengths_mm()
    if abs(posture.roll_deg) > _ON_THE_SIDE_DEG:
        yield (
            "One lung lies in front of the other, so the scan's orientation seems wrong. "
            "Left and right may be swapped in the names."
        )
    elif lengths and lengths[0] > _MIRRORED_RATIO * lengths[1]:
        yield (
            "The right main bronchus is much longer than the left. Unless the anatomy is "
            "unusual, the scan's orientation is wrong, and so are the names."
        )


def _closed_spans(tree: Tree) -> Iterator[str]:
    for branch in tree.branches:
        for first, last in branch.not_seen_open:
            closed_mm = arc_lengths(branch.points[max(first - 1, 0) : last + 1])[-1]
            where = branch.name or branch.segment or branch.lobe
            yield (
                f"Branch {branch.id}{f' ({where})' if where else ''} crosses {closed_mm:.0f} mm "
                "where no open lumen is seen. It may be blocked there, or wrongly joined."
            )
