"""What an earlier model, run slowly, adds to the training data of the next."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn._progress import Progress
from airway_mfn.evaluation._reference import prepare_reference
from airway_mfn.extraction._model import Model
from airway_mfn.extraction.chest._chest import locate_chest
from airway_mfn.geometry._volume import Array, Volume, mask_of_points, true_voxels
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.labels._cases import Case, naming_case
from airway_mfn.training.teaching._ensemble import ensemble_probability
from airway_mfn.training.teaching._findings import Findings, findings_in

# A twig this near the mask is in it already: about one voxel.
_KNOWN_MM = 0.8
# A hard negative keeps this far from any airway, whose rim the mask may lack.
_CLEAR_MM = 2.0
# What is wider and yet not in a mask is more likely a leak than an airway that it overlooked.
_WIDEST_TWIG_MM = 1.6
_MODEL_LABELLED_WEIGHT = 0.4


def taught_cases(
    cases: Sequence[Case],
    unlabelled: Mapping[str, sitk.Image],
    teacher: Model,
    *,
    device: str,
    checkpoint: Checkpoint,
    progress: Progress,
) -> list[Case]:
    """The cases with their twigs and hard negatives, then the unlabelled scans with a tree."""
    scans = [*((case.name, case.scan) for case in cases), *unlabelled.items()]
    taught = []
    for number, (name, scan) in enumerate(scans):
        progress("Running the teacher", number / len(scans))
        if not (stored := checkpoint.load(stage := f"findings-{number}")):
            with naming_case(name):
                chest = locate_chest(scan)
                seen = ensemble_probability(scan, chest, teacher.classifier, device)
                checkpoint.save(stage, stored := asdict(findings_in(scan, chest, seen, teacher)))
        found = Findings(**stored)
        case = cases[number] if number < len(cases) else _model_labelled(name, scan, found)
        taught.append(deepened(case, found))
    return taught


def deepened(case: Case, found: Findings) -> Case:
    """What the teacher doubts is left out of the loss, and never taught as background."""
    lumen, spheres = case.reference.lumen, found.centerline
    lumen_mm = lumen.to_points(true_voxels(lumen.values))
    spheres = spheres[_is_clear(spheres[:, :3], lumen_mm, _KNOWN_MM)]
    is_twig = (spheres[:, 3] < _WIDEST_TWIG_MM) & (spheres[:, 2] < lumen_mm[:, 2].max())
    doubted_mm = np.concatenate([case.reference.unsure_mm, found.doubted_mm, found.lumen_mm])
    known_mm = np.concatenate([lumen_mm, spheres[is_twig, :3]])
    unsure_mm = doubted_mm[_is_clear(doubted_mm, known_mm, 1.2)]
    confusers_mm = found.confusers_mm[_is_clear(found.confusers_mm, known_mm, _CLEAR_MM)]
    return replace(
        case,
        reference=replace(case.reference, unsure_mm=unsure_mm),
        confusers_mm=confusers_mm,
        loose_mm=found.loose_mm[_is_clear(found.loose_mm, known_mm, 1.2)],
        twigs=spheres[is_twig],
    )


def _model_labelled(name: str, scan: sitk.Image, found: Findings) -> Case:
    spacing_mm = float(KDTree(found.lumen_mm).query(found.lumen_mm, [2])[0].min())
    mask = mask_of_points(found.lumen_mm, Volume(np.zeros(0), found.lumen_mm[0], spacing_mm))
    reference = prepare_reference(mask.to_image(), None)
    return Case(name, scan, reference, weight=_MODEL_LABELLED_WEIGHT, is_teachers=True)


def _is_clear(points_mm: Array, others_mm: Array, by_mm: float) -> Array:
    return np.isinf(KDTree(others_mm).query(points_mm, distance_upper_bound=by_mm)[0])
