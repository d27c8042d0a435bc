"""Degraded copies of the training scans, put through the classifier.

On the scans that it learned from, a classifier leaves few gaps and false fragments. The graph
stages learn, and every method is tuned, on these copies instead. Each is used twice: as it is,
and with lesions drawn in, of which only the surroundings need classifying again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress, silent
from airway_mfn._volume import WORKING_SPACING_MM, Array, Volume
from airway_mfn.extraction._calibration import Calibration
from airway_mfn.extraction._chest import Chest, locate_chest
from airway_mfn.extraction._classify import classify_box, classify_voxels
from airway_mfn.extraction._evidence import Evidence, gather_evidence
from airway_mfn.extraction._network import VoxelClassifier
from airway_mfn.extraction._quieting import quieten
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.learning._cases import Case, naming_case
from airway_mfn.learning._checkpoint import Checkpoint
from airway_mfn.learning._degrade import Degradation, degrade
from airway_mfn.learning._illness import afflict
from airway_mfn.learning._reference import Reference

_DEGRADATIONS = {
    "noisy": Degradation(sharpness=0.3, noise_hu=30.0),
    "thick": Degradation(slice_mm=2.5, noise_hu=15.0),
    "low-dose": Degradation(noise_hu=65.0),
}
# Below every threshold in use. Dropping the rest lets many scans fit in memory.
_NEGLIGIBLE = 0.004


@dataclass(frozen=True)
class Rehearsal:
    """`voxels` and `values` are the sparse content of the probability image in `hollow`."""

    reference: Reference
    voxels: Array
    values: Array
    hollow: Evidence
    is_ill: bool

    def evidence(self) -> Evidence:
        probability = _dense(self.hollow.probability, self.voxels, self.values)
        return replace(self.hollow, probability=probability)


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


def check_cases(cases: Sequence[Case], progress: Progress) -> None:
    """A scan that would fail after the classifier's hour of training fails now."""
    for number, case in enumerate(cases):
        progress("Checking scans", number / len(cases))
        chest_of(case)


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
        for kind, (name, how) in enumerate(_DEGRADATIONS.items()):
            progress(
                "Classifying degraded scans", (number + kind / len(_DEGRADATIONS)) / len(cases)
            )
            rng = np.random.default_rng([seed, number, kind])
            hu = chest.hu.with_values(degrade(chest.hu.values, WORKING_SPACING_MM, how, rng))
            # As a scan this poor would be treated on reading.
            quieten(hu, 0.0, max(chest.trachea_candidates, key=len))
            Calibration().to_hounsfield(hu.values)
            degraded = replace(chest, hu=hu)
            stage = f"rehearsal-{name}-{number}"
            well = checkpoint.load(stage) or _sparse(
                classify_voxels(degraded, classifier, device, silent)
            )
            checkpoint.save(stage, well)
            rehearsals.append(_rehearsal(case, degraded, trachea_mm, well, is_ill=False))

            boxes = afflict(hu, case.reference, rng)
            ill = checkpoint.load(f"{stage}-ill")
            if not ill:
                probability = _dense(hu, well["voxels"], well["values"])
                for box in boxes:
                    probability.values[box] = classify_box(hu.values, box, classifier, device)
                checkpoint.save(f"{stage}-ill", ill := _sparse(probability))
            rehearsals.append(_rehearsal(case, degraded, trachea_mm, ill, is_ill=True))
    return rehearsals


def _rehearsal(
    case: Case, chest: Chest, trachea_mm: Array, sparse: dict[str, Array], *, is_ill: bool
) -> Rehearsal:
    probability = _dense(chest.hu, sparse["voxels"], sparse["values"])
    nodes = smooth_branches(probability)
    if len(nodes.mean) < 2:
        raise InputError(f"the classifier sees no airway in {case.name}. Use more steps.")
    grid = chest.hu.with_values(np.broadcast_to(np.float32(0), chest.hu.values.shape))
    hollow = replace(gather_evidence(chest, probability, nodes, trachea_mm), probability=grid)
    return Rehearsal(case.reference, sparse["voxels"], sparse["values"], hollow, is_ill)


def _sparse(probability: Volume) -> dict[str, Array]:
    voxels = np.flatnonzero(probability.values > _NEGLIGIBLE)
    return {"voxels": voxels, "values": probability.values.ravel()[voxels]}


def _dense(grid: Volume, voxels: Array, values: Array) -> Volume:
    dense = np.zeros(grid.values.shape, np.float32)
    dense.ravel()[voxels] = values
    return grid.with_values(dense)
