"""Say what is doubtful about a result, so that a wrong one is never silent."""

import numpy as np
import SimpleITK as sitk

from airway_mfn._volume import Volume
from airway_mfn.anatomy._tree import Tree, all_points

_THICK_SLICES_MM = 2.9
_FEW_BRANCHES = 25
_LEAST_SHARE_PER_SIDE = 0.12
_SHORT_TRACHEA_MM = 20.0
_LOBAR_GENERATION = 3
_CLOSED_HU = -300.0
_NOTABLE_SPAN_MM = 3.0


def doubts(scan: sitk.Image, hu: Volume, tree: Tree) -> tuple[str, ...]:
    found = []
    if (spacing := max(scan.GetSpacing())) > _THICK_SLICES_MM:
        found.append(f"The slices are {spacing:.1f} mm apart, so many small airways are missed.")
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
    for branch in (branch for branch in tree.branches if branch.generation <= _LOBAR_GENERATION):
        closed_mm = np.mean(hu.sample(branch.points) > _CLOSED_HU) * branch.length_mm
        if closed_mm > _NOTABLE_SPAN_MM:
            found.append(
                f"Branch {branch.id} crosses {closed_mm:.0f} mm where no open lumen is seen. "
                "It may be blocked there, or wrongly joined."
            )
    return tuple(found)
