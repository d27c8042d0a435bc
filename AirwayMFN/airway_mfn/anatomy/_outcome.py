"""What a user's choices leave of the candidates. Nothing here needs torch."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import check_range
from airway_mfn.anatomy._plausibility import tree_doubts
from airway_mfn.anatomy.measuring._measurements import Measured, Scale, measure_branch
from airway_mfn.anatomy.measuring._summary import summarise
from airway_mfn.anatomy.naming._atlas import NAMES
from airway_mfn.anatomy.naming._naming import name_tree
from airway_mfn.geometry._volume import Array, image_on
from airway_mfn.tree._beliefs import kept_points
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._candidates import NOT_SEEN_OPEN, OPEN, Candidates
from airway_mfn.tree._corrections import NOT_IN_TREE, Kind, Located, corrected
from airway_mfn.tree._points import PointTable, branch_ids

_SPELLINGS = {name.casefold(): name for name in NAMES}

# A branch's figures hold for as long as it and its parent span the same rows of one table.
_measured: WeakKeyDictionary[PointTable, dict[tuple[int, ...], Measured]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Outcome:
    """`keep` marks the candidates' points that are in `tree`."""

    candidates: Candidates
    keep: Array
    tree: Tree
    warnings: tuple[str, ...]

    @property
    def frame(self) -> sitk.Image:
        return self.candidates.lumen.frame

    @cached_property
    def voxel_labels(self) -> Array:
        """0, `OPEN` or `NOT_SEEN_OPEN` for each voxel of the candidates' lumen."""
        lumen, is_open = self.candidates.lumen, self.candidates.table.is_open
        labels = np.where(is_open | ~self.keep, OPEN, NOT_SEEN_OPEN).astype(np.uint8)
        return labels[lumen.owner] * lumen.kept(self.keep)

    @property
    def voxels(self) -> Array:
        return self.candidates.lumen.voxels[self.voxel_labels > 0]

    @property
    def mask(self) -> sitk.Image:
        return self.image(self.voxel_labels > 0)

    def image(self, labels: Array) -> sitk.Image:
        """On the scan's grid, from a label for each voxel of the candidates' lumen."""
        values = np.zeros(self.candidates.lumen.shape, np.uint8)
        values.ravel()[self.candidates.lumen.flat] = labels
        return image_on(self.frame, values)

    @property
    def scale(self) -> Scale:
        return Scale(max(self.frame.GetSpacing()), self.candidates.has_ct)

    @cached_property
    def measured(self) -> list[Measured]:
        known, scale = _measured.setdefault(self.candidates.table, {}), self.scale
        spans = [(int(branch._rows[1]), int(branch._rows[-1])) for branch in self.tree.branches]
        keys = [spans[branch.id] + spans[branch.parent or 0] for branch in self.tree.branches]
        for key, branch in zip(keys, self.tree.branches, strict=True):
            if key not in known:
                known[key] = measure_branch(branch, self.tree, scale)
        return [known[key] for key in keys]

    @cached_property
    def summary(self) -> dict[str, Any]:
        count = np.count_nonzero(self.voxel_labels == OPEN)
        return summarise(
            self.tree, self.measured, count * math.prod(self.frame.GetSpacing()) / 1000
        )


def resolve(candidates: Candidates, sensitivity: float, corrections: Located = ()) -> Outcome:
    check_range("sensitivity", sensitivity)
    table = corrected(candidates.table, corrections)
    tree = table.tree(keep := kept_points(table, sensitivity))
    branch_of, names, skipped = branch_ids(tree, len(table)), {}, []
    for number, (correction, target) in enumerate(corrections, 1):
        if correction.kind is Kind.NAME and isinstance(target, int):
            if keep[target]:
                name = correction.name.strip()
                names[int(branch_of[target])] = _SPELLINGS.get(name.casefold(), name)
            else:
                target = NOT_IN_TREE
        if isinstance(target, str):
            skipped.append(f"Correction {number} does not apply: {target}.")
    tree = name_tree(tree, names)
    return Outcome(
        candidates, keep, tree, (*candidates.scan_warnings, *tree_doubts(tree), *skipped)
    )
