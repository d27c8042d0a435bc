"""All that a run found, doubted branches too: what pruning and corrections start from."""

from dataclasses import dataclass

import SimpleITK as sitk

from airway_mfn._volume import Array
from airway_mfn.anatomy._tree import Tree

OPEN, NOT_SEEN_OPEN = 1, 2


@dataclass(frozen=True)
class Candidates:
    """`frame` is one voxel with the scan's geometry; `voxels` are flat indices into its `shape`.

    Each has a label, and a belief such that those at or above any threshold are one piece.
    `faint_mm` are points off the tree where the classifier saw something, or the mask had stray
    pieces. `scan_warnings` are the ones that do not depend on the tree.
    """

    tree: Tree
    frame: sitk.Image
    shape: tuple[int, ...]
    voxels: Array
    voxel_labels: Array
    voxel_beliefs: Array
    faint_mm: Array
    faint_probability: Array
    has_ct: bool
    scan_warnings: tuple[str, ...]

    @property
    def is_prunable(self) -> bool:
        return self.tree.branches[0]._point_beliefs is not None
