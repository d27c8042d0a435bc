"""Degraded copies of the training scans, put through the classifier.

On the scans that it learned from, a classifier leaves few gaps and false fragments. The graph
stages learn, and every method is tuned, on these copies instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress, silent
from airway_mfn._volume import WORKING_SPACING_MM, Array, Volume
from airway_mfn.extraction._chest import Chest, locate_chest
from airway_mfn.extraction._classify import classify_voxels
from airway_mfn.extraction._evidence import Evidence, gather_evidence
from airway_mfn.extraction._network import VoxelClassifier
from airway_mfn.extraction._refine import CandidateGraph
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.learning._cases import Case, naming_case
from airway_mfn.learning._checkpoint import Checkpoint
from airway_mfn.learning._degrade import Degradation, degrade
from airway_mfn.learning._reference import Reference

_DEGRADATIONS = {
    "noisy": Degradation(sharpness=0.3, noise_hu=30.0),
    "thick": Degradation(slice_mm=2.5, noise_hu=15.0),
}
# Below every threshold in use. Dropping the rest lets many scans fit in memory.
_NEGLIGIBLE = 0.004


@dataclass(frozen=True)
class Rehearsal:
    """`voxels` and `values` are the sparse content of the probability image in `_hollow`."""

    reference: Reference
    voxels: Array
    values: Array
    _hollow: Evidence

    @property
    def graph(self) -> CandidateGraph:
        return self._hollow.graph

    def evidence(self) -> Evidence:
        probability = _dense(self._hollow.probability, self.voxels, self.values)
        return replace(self._hollow, probability=probability)


def chest_of(case: Case) -> tuple[Chest, Array]:
    """The chest, and a point in the trachea that the reference confirms."""
    with naming_case(case.name):
        chest = locate_chest(case.scan)
        lumen = case.reference.lumen
        for axis in chest.trachea_candidates:
            inside = axis[lumen.values[lumen.nearest_voxels(axis)]]
            if len(inside):
                return chest, inside[len(inside) // 4]
        raise InputError("the mask does not cover the trachea. Check that it belongs to this scan.")


def rehearse(
    cases: Sequence[Case],
    classifier: VoxelClassifier,
    *,
    seed: int,
    device: torch.device,
    checkpoint: Checkpoint,
    progress: Progress,
) -> list[Rehearsal]:
    rehearsals: list[Rehearsal] = []
    for number, case in enumerate(cases):
        chest, trachea_mm = chest_of(case)
        grid = chest.hu.with_values(np.broadcast_to(np.float32(0), chest.hu.values.shape))
        for kind, (name, how) in enumerate(_DEGRADATIONS.items()):
            progress(
                "Classifying degraded scans", len(rehearsals) / len(cases) / len(_DEGRADATIONS)
            )
            stage = f"{name}-{number}"
            saved = checkpoint.load(stage)
            if not saved:
                rng = np.random.default_rng([seed, number, kind])
                hu = grid.with_values(degrade(chest.hu.values, WORKING_SPACING_MM, how, rng))
                values = classify_voxels(replace(chest, hu=hu), classifier, device, silent).values
                voxels = np.flatnonzero(values > _NEGLIGIBLE)
                saved = {"voxels": voxels, "values": values.ravel()[voxels]}
                checkpoint.save(stage, saved)
            probability = _dense(grid, saved["voxels"], saved["values"])
            nodes = smooth_branches(probability)
            if len(nodes.mean) < 2:
                raise InputError(f"the classifier sees no airway in {case.name}. Use more steps.")
            hollow = replace(
                gather_evidence(chest, probability, nodes, trachea_mm), probability=grid
            )
            rehearsals.append(Rehearsal(case.reference, saved["voxels"], saved["values"], hollow))
    return rehearsals


def _dense(grid: Volume, voxels: Array, values: Array) -> Volume:
    dense = np.zeros(grid.values.shape, np.float32)
    dense.ravel()[voxels] = values
    return grid.with_values(dense)
