"""Degraded copies of the training scans, put through the classifier.

On the scans that it learned from, a classifier leaves few gaps and false fragments. The graph
stages learn, and every method is tuned, on these copies instead. Each is used twice: as it is,
and with lesions drawn in, of which only the surroundings need classifying again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress, silent
from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy._belonging import check_airways_belong
from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.evaluation._joins import tree_in
from airway_mfn.evaluation._reference import Reference
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.chest._chest import Chest, locate_chest, normalised, on_working_grid
from airway_mfn.extraction.classifier._classify import NEGLIGIBLE, classify_box, classify_voxels
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.inference._mean_field import MeanFieldNetwork
from airway_mfn.simulation._degrade import Degradation, degrade
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.labels._cases import Case, naming_case
from airway_mfn.training.labels._illness import afflict, mottled


@dataclass(frozen=True)
class _Copy:
    scanner: Degradation
    is_mottled: bool = False


_COPIES = {
    "noisy": _Copy(Degradation(sharpness=0.3, noise_hu=20.0, is_streaky=True)),
    "thick": _Copy(Degradation(slice_mm=2.5, noise_hu=15.0)),
    "low-dose": _Copy(Degradation(noise_hu=60.0)),
    "thickest": _Copy(Degradation(slice_mm=5.0, noise_hu=8.0)),
    "sharp": _Copy(Degradation(sharpness=0.8, noise_hu=70.0, is_streaky=True)),
    "mottled": _Copy(Degradation(slice_mm=1.5, noise_hu=20.0, is_streaky=True), is_mottled=True),
    "moving": _Copy(Degradation(noise_hu=15.0, drift_mm=7.0)),
    "thickest-sharp": _Copy(Degradation(slice_mm=5.0, sharpness=1.8, noise_hu=30.0)),
    "thickest-mottled": _Copy(Degradation(5.0, sharpness=1.2, noise_hu=25.0), is_mottled=True),
}


@dataclass(frozen=True)
class AugmentedScan:
    reference: Reference
    evidence: Evidence
    is_ill: bool


def chest_of(case: Case) -> tuple[Chest, Array]:
    """The chest, and a point in the trachea that the reference confirms."""
    with naming_case(case.name):
        # Lesions and labels are in patient space, so a small chest is learned as it is.
        chest = replace(locate_chest(case.scan), zoom=1.0)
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
        hu = scan_sampler(case.scan, chest_of(case)[0].calibration.to_hounsfield)
        with naming_case(case.name):
            tree = tree_in(case.reference.lumen.to_image())
            check_airways_belong(tree, hu, max(case.scan.GetSpacing()), "the mask's")


def augment(
    cases: Sequence[Case],
    classifier: VoxelClassifier,
    *,
    seed: int,
    device: str,
    checkpoint: Checkpoint,
    progress: Progress,
) -> list[AugmentedScan]:
    scans: list[AugmentedScan] = []
    for number, case in enumerate(cases):
        chest, trachea_mm = chest_of(case)
        clean = on_working_grid(case.scan, chest, classifier.spacing_mm)
        for kind, (name, how) in enumerate(_COPIES.items()):
            progress("Classifying degraded scans", (number + kind / len(_COPIES)) / len(cases))
            rng = np.random.default_rng([seed, number, kind])
            hu = mottled(clean, case.deepest, rng) if how.is_mottled else clean
            hu = hu.with_values(degrade(hu.values, hu.spacing_mm, how.scanner, rng))
            # As a scan this poor would be treated on reading.
            normalised(hu, Calibration(), max(chest.trachea_candidates, key=len))
            # The graph stages are yet to be trained, and the evidence needs none of them.
            model = Model(classifier, MeanFieldNetwork({}), {}, {})
            pipeline = Pipeline(case.scan, model).given(chest=chest, hu=hu, trachea=trachea_mm)
            well = kept_probability(
                checkpoint,
                f"augmented-{name}-{number}",
                hu,
                partial(classify_voxels, chest, hu, classifier, device, silent),
            )
            scans.append(_augmented(case, pipeline.given(probability=well), is_ill=False))
            boxes = afflict(hu, case.reference, rng)
            ill = kept_probability(
                checkpoint,
                f"augmented-{name}-{number}-ill",
                hu,
                partial(_redone, well, boxes, hu, classifier, device),
            )
            scans.append(_augmented(case, pipeline.given(probability=ill), is_ill=True))
    return scans


def one_of_each_copy(scans: Sequence[AugmentedScan]) -> list[AugmentedScan]:
    """Every degradation once, from each patient in turn, and without lesions.

    A plug costs a baseline a lung at any threshold, which would drown what the threshold does.
    """
    well = [scan for scan in scans if not scan.is_ill]
    return [well[(kind * len(_COPIES) + kind) % len(well)] for kind in range(len(_COPIES))]


def _augmented(case: Case, pipeline: Pipeline, *, is_ill: bool) -> AugmentedScan:
    if len(pipeline.nodes(DEFAULTS).mean) < 2:
        raise InputError(f"the classifier sees no airway in {case.name}. Use more steps.")
    return AugmentedScan(case.deepest, pipeline.evidence(DEFAULTS).lean(), is_ill)


def _redone(
    probability: SparseVolume,
    boxes: Sequence[tuple[slice, ...]],
    hu: Volume,
    classifier: VoxelClassifier,
    device: str,
) -> SparseVolume:
    dense = probability.dense()
    for box in boxes:
        dense.values[box] = classify_box(hu.values, box, classifier, device)
    return SparseVolume.of(dense, NEGLIGIBLE)


def kept_probability(
    checkpoint: Checkpoint, stage: str, grid: Volume, classify: Callable[[], SparseVolume]
) -> SparseVolume:
    if stored := checkpoint.load(stage):
        return SparseVolume.on(grid, stored["voxels"], stored["values"])
    probability = classify()
    checkpoint.save(stage, {"voxels": probability.flat, "values": probability.values})
    return probability
