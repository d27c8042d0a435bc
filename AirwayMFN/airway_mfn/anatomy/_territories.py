"""Split the lumen by lobe, segment or generation."""

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._settings import SPLITS, Split
from airway_mfn._volume import Array, patient_points
from airway_mfn.anatomy._atlas import LOBES, SEGMENT_NAMES
from airway_mfn.anatomy._candidates import NOT_SEEN_OPEN
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy._voxel_beliefs import owning_branches

_MOST_GENERATIONS = 200


def split_labels(outcome: Outcome, by: Split) -> tuple[Array, list[str]]:
    """The scan's array with labels from 1, and their names."""
    if by not in SPLITS:
        raise InputError(f"cannot split by {by!r}. Choose from {', '.join(SPLITS)}.")
    branches = outcome.tree.branches
    if by == "generation":
        groups = [f"Generation {min(branch.generation, _MOST_GENERATIONS)}" for branch in branches]
        order = [f"Generation {number}" for number in range(_MOST_GENERATIONS + 1)]
    else:
        groups = [getattr(branch, by) or "Central and unnamed" for branch in branches]
        order = ["Central and unnamed", *(LOBES if by == "lobe" else SEGMENT_NAMES)]
    voxels, order = outcome.voxels, [*order, "Not seen open"]
    owners = owning_branches(patient_points(outcome.candidates.frame, voxels), outcome.tree)
    group = np.array([order.index(name) for name in groups])[owners]
    group[outcome.candidates.voxel_labels[outcome.kept] == NOT_SEEN_OPEN] = len(order) - 1
    present, numbers = np.unique(group, return_inverse=True)
    labels = np.zeros(outcome.candidates.shape, np.uint8)
    labels[tuple(voxels.T)] = numbers + 1
    return labels, [order[number] for number in present]
