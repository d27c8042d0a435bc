"""Which branch each voxel of the lumen belongs to, and a colour for each branch."""

import numpy as np

from airway_mfn._settings import Split
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._volume import Array
from airway_mfn.io.results._slicer_files import territory_segments
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._points import branch_ids


def voxel_branches(outcome: Outcome) -> Array:
    """For each voxel of the candidates' lumen its branch's id, or -1 if it is left out."""
    table = outcome.candidates.table
    branch_of = branch_ids(outcome.tree, len(table))
    # The point at a fork is in no branch once that fork has lost its other side.
    branch_of = np.where(outcome.keep & (branch_of < 0), branch_of[table.parent], branch_of)
    return branch_of[outcome.candidates.lumen.kept_owners(outcome.keep)]


def branch_colours(tree: Tree, by: Split) -> Array:
    """(branches, 3) bytes, as in a segmentation that is split by the same."""
    if by == "generation":
        numbers = [branch.generation for branch in tree.branches]
        names = [""] * (max(numbers) + 1)
    else:
        groups = [getattr(branch, by) or "Central and unnamed" for branch in tree.branches]
        names = list(dict.fromkeys(groups))
        numbers = list(map(names.index, groups))
    palette = np.array([segment.colour for segment in territory_segments(names)])
    return np.rint(255 * palette).astype(np.uint8)[numbers]
