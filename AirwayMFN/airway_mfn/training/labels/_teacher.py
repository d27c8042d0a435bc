"""What an earlier model adds to the training data of the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import torch
from scipy.spatial import KDTree

from airway_mfn._progress import Progress
from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy._outcome import resolve
from airway_mfn.evaluation.scoring._reference import prepare_reference
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.graph._evidence import lung_share
from airway_mfn.geometry._volume import Array, image_on, patient_points, true_voxels
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.labels._cases import Case, naming_case
from airway_mfn.tree._candidates import OPEN

_NOTICED = 0.1
_CLEAR_MM = 2.0


def taught_cases(
    cases: Sequence[Case],
    unlabelled: Mapping[str, sitk.Image],
    teacher: Model,
    *,
    device: torch.device,
    checkpoint: Checkpoint,
    progress: Progress,
) -> list[Case]:
    """The cases with their hard negatives, and the unlabelled scans with the teacher's tree."""
    scans = [*((case.name, case.scan) for case in cases), *unlabelled.items()]
    taught = []
    for number, (name, scan) in enumerate(scans):
        progress("Running the starting model", number / len(scans))
        with naming_case(name):
            found = checkpoint.load(f"teacher-{number}") or _findings(scan, teacher, device)
        checkpoint.save(f"teacher-{number}", found)
        if number < len(cases):
            taught.append(_reviewed(cases[number], found))
        else:
            taught.append(_model_labelled(name, scan, found))
    return taught


def _findings(scan: sitk.Image, teacher: Model, device: torch.device) -> dict[str, Array]:
    """The teacher's mask, and what its classifier saw outside that."""
    pipeline = Pipeline(scan, lambda: teacher, str(device))
    outcome = resolve(pipeline.run(), DEFAULTS.sensitivity)
    mask = sitk.GetArrayFromImage(outcome.image(outcome.voxel_labels == OPEN))
    chest, hu, probability = (
        pipeline.chest(DEFAULTS),
        pipeline.hu(DEFAULTS),
        pipeline.probability(DEFAULTS),
    )
    tree_mm = patient_points(scan, true_voxels(mask))
    stray_mm = _clear_of(probability.above(_NOTICED).points_mm, tree_mm)
    return {
        "mask": mask,
        "tree_mm": tree_mm,
        "stray_mm": stray_mm,
        "in_lung": lung_share(chest, hu, probability, stray_mm, np.ones(len(stray_mm))) > 0.5,
    }


def _reviewed(case: Case, found: Mapping[str, Array]) -> Case:
    """A twig that the teacher joined and the mask lacks is often airway, so it is not punished."""
    lumen = case.reference.lumen
    known_mm = np.concatenate(
        [lumen.to_points(true_voxels(lumen.values)), case.reference.unsure_mm]
    )
    unsure_mm = np.concatenate([case.reference.unsure_mm, _clear_of(found["tree_mm"], known_mm)])
    return replace(
        case,
        reference=replace(case.reference, unsure_mm=unsure_mm),
        confusers_mm=_clear_of(found["stray_mm"], known_mm),
    )


def _model_labelled(name: str, scan: sitk.Image, found: Mapping[str, Array]) -> Case:
    """Fragments in the lung may be airway that the teacher could not join; others are not."""
    stray_mm, in_lung = found["stray_mm"], found["in_lung"]
    reference = replace(
        prepare_reference(image_on(scan, found["mask"]), None), unsure_mm=stray_mm[in_lung]
    )
    return Case(name, scan, reference, stray_mm[~in_lung], labelled_by_teacher=True)


def _clear_of(points_mm: Array, others_mm: Array) -> Array:
    return points_mm[
        np.isinf(KDTree(others_mm).query(points_mm, distance_upper_bound=_CLEAR_MM)[0])
    ]
