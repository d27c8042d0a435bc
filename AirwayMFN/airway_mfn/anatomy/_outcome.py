"""From stored candidates and a user's choices to the result. Nothing here needs torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._settings import check_range
from airway_mfn._volume import Array
from airway_mfn.anatomy._atlas import NAMES
from airway_mfn.anatomy._candidates import OPEN, Candidates
from airway_mfn.anatomy._corrections import Correction, branch_at, corrected
from airway_mfn.anatomy._measurements import Measured, Scale, measure_branch
from airway_mfn.anatomy._naming import name_tree
from airway_mfn.anatomy._plausibility import tree_doubts
from airway_mfn.anatomy._pruning import belief_threshold, prune_tree
from airway_mfn.anatomy._summary import summarise
from airway_mfn.anatomy._tree import Tree

_SPELLINGS = {name.casefold(): name for name in NAMES}


@dataclass(frozen=True)
class Outcome:
    """`kept` marks which of the corrected `candidates`' voxels are in the result."""

    tree: Tree
    warnings: tuple[str, ...]
    candidates: Candidates
    kept: Array

    @property
    def labels(self) -> Array:
        """The scan's array, with 0, `OPEN` or `NOT_SEEN_OPEN` in each voxel."""
        labels = np.zeros(self.candidates.shape, np.uint8)
        labels.ravel()[self.candidates.voxels[self.kept]] = self.candidates.voxel_labels[self.kept]
        return labels

    @property
    def mask(self) -> Array:
        mask = np.zeros(self.candidates.shape, np.uint8)
        mask.ravel()[self.candidates.voxels[self.kept]] = 1
        return mask

    @property
    def voxels(self) -> Array:
        return np.column_stack(
            np.unravel_index(self.candidates.voxels[self.kept], self.candidates.shape)
        )

    @property
    def scale(self) -> Scale:
        return Scale(max(self.candidates.frame.GetSpacing()), self.candidates.has_ct)

    @cached_property
    def measured(self) -> list[Measured]:
        return [measure_branch(branch, self.tree, self.scale) for branch in self.tree.branches]

    @cached_property
    def summary(self) -> dict[str, Any]:
        count = np.count_nonzero(self.candidates.voxel_labels[self.kept] == OPEN)
        return summarise(
            self.tree, self.measured, count * math.prod(self.candidates.frame.GetSpacing()) / 1000
        )


def resolve(
    candidates: Candidates,
    sensitivity: float,
    corrections: Sequence[Correction] = (),
    *,
    last_is_new: bool = False,
) -> Outcome:
    """A new correction that does not apply is an error; an earlier one is a warning."""
    check_range("sensitivity", sensitivity)
    candidates, skipped = corrected(candidates, corrections)
    threshold = belief_threshold(sensitivity)
    tree = prune_tree(candidates.tree, threshold) if candidates.is_prunable else candidates.tree
    given = {}
    for number, correction in enumerate(corrections):
        if correction.kind == "name":
            try:
                name = correction.name.strip()
                given[branch_at(tree, np.array(correction.point_mm))] = _SPELLINGS.get(
                    name.casefold(), name
                )
            except InputError as error:
                skipped[number] = str(error)
    if last_is_new and len(corrections) - 1 in skipped:
        raise InputError(skipped[len(corrections) - 1])
    warnings = [
        f"Correction {number + 1} does not apply: {why}." for number, why in sorted(skipped.items())
    ]
    tree = name_tree(tree, given)
    return Outcome(
        tree,
        (*candidates.scan_warnings, *tree_doubts(tree), *warnings),
        candidates,
        candidates.voxel_beliefs >= threshold,
    )
