"""Say what is doubtful about a result, so that a wrong one is never silent."""

import numpy as np
import SimpleITK as sitk

from airway_mfn.anatomy._tree import Tree, all_points, arc_lengths

_THICK_SLICES_MM = 2.9
_FEW_BRANCHES = 25
_LEAST_SHARE_PER_SIDE = 0.12
_SHORT_TRACHEA_MM = 20.0


def scan_doubts(scan: sitk.Image) -> tuple[str, ...]:
    if (spacing := max(scan.GetSpacing())) > _THICK_SLICES_MM:
        return (f"The slices are {spacing:.1f} mm apart, so many small airways are missed.",)
    return ()


def tree_doubts(tree: Tree) -> tuple[str, ...]:
    found = []
    if len(tree.branches) < _FEW_BRANCHES:
        found.append(f"Few branches were found ({len(tree.branches)}). Check the preview.")
    trachea = tree.branches[0]
    if trachea.length_mm < _SHORT_TRACHEA_MM:
        found.append(
            f"The trachea is only {trachea.length_mm:.0f} mm long. Generations may be miscounted."
        )
    bronchi = all_points(tree)[0][len(trachea.points) - 1 :]
    on_left = np.mean(bronchi[:, 0] > trachea.points[0, 0])
    for side, share in (("left", on_left), ("right", 1 - on_left)):
        if share < _LEAST_SHARE_PER_SIDE:
            found.append(
                f"Only {share:.0%} of the tree lies on the patient's {side}. "
                "That lung may be blocked, collapsed or removed."
            )
    for branch in tree.branches:
        for first, last in branch.not_seen_open:
            closed_mm = arc_lengths(branch.points[max(first - 1, 0) : last + 1])[-1]
            found.append(
                f"Branch {branch.id} crosses {closed_mm:.0f} mm where no open lumen is seen. "
                "It may be blocked there, or wrongly joined."
            )
    return tuple(found)
