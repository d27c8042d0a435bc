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
# In these units the two signs sum to between 0.8 and 4 on twelve patients.
_USUAL_LEAN_DEG, _USUAL_CORRELATION, _REVERSED = 15.0, -0.3, -0.4
_CHEST_TRACHEA_MM = 70.0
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
    points = all_points(straight := posture.lying_straight())[0]
    below = points[len(tree.branches[0].points) - 1 :]
    on_left = np.mean(below[:, 0] > points[0, 0])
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
    elif lengths and _is_back_to_front(straight.branches[0].points, below):
        yield (
            "The airways run forwards where they should run backwards, so the scan's orientation "
            "seems wrong: front and back may be swapped, and then so are the names."
        )
    elif lengths and lengths[0] > _MIRRORED_RATIO * lengths[1]:
        yield (
            "The right main bronchus is much longer than the left. Unless the anatomy is "
            "unusual, the scan's orientation is wrong, and so are the names."
        )


def _is_back_to_front(trachea: Array, below: Array) -> bool:
    """The trachea descends towards the spine, and the lungs reach lowest at the back."""
    _, back, up = trachea[-1] - trachea[trachea[:, 2] < trachea[-1, 2] + _CHEST_TRACHEA_MM][0]
    y, z = (below - below.mean(axis=0))[:, 1:].T
    correlation = y @ z / (np.linalg.norm(y) * np.linalg.norm(z) + 1e-9)
    lean = np.degrees(np.arctan2(back, abs(up))) / _USUAL_LEAN_DEG
    return bool(lean + correlation / _USUAL_CORRELATION < _REVERSED)


def _closed_spans(tree: Tree) -> Iterator[str]:
    for branch in tree.branches:
        for first, last in branch.not_seen_open:
            closed_mm = arc_lengths(branch.points[max(first - 1, 0) : last + 1])[-1]
            where = branch.name or branch.segment or branch.lobe
            yield (
                f"Branch {branch.id}{f' ({where})' if where else ''} crosses {closed_mm:.0f} mm "
                "where no open lumen is seen. It may be blocked there, or wrongly joined."
            )
