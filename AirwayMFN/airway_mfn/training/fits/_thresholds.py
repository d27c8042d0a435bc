"""Tune each method's one threshold in the same way: for the least mean d_err on augmented scans."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import Method, Settings
from airway_mfn.evaluation._metrics import score_lumen
from airway_mfn.extraction.lumen._baselines import grow_region
from airway_mfn.extraction.lumen._outline import thresholded_outline
from airway_mfn.geometry._volume import Array
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.labels._augmentation import AugmentedScan

_CHOICES: dict[Method, tuple[float, ...]] = {
    Method.MFN: (0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
    Method.SMOOTHING: (0.1, 0.125, 0.15, 0.175, 0.2, 0.225, 0.25, 0.3, 0.4),
    Method.REGION_GROWING: (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
}


def first_threshold(method: Method) -> float:
    return _CHOICES[method][len(_CHOICES[method]) // 2]


def tune_threshold(
    method: Method,
    scans: Sequence[AugmentedScan],
    edge_probabilities: Sequence[Array],
    *,
    stage: str,
    checkpoint: Checkpoint,
    progress: Progress,
) -> tuple[float, dict[str, float]]:
    """The best threshold, and the mean d_err in millimetres of each one tried."""
    tried = {name: float(error) for name, error in checkpoint.load(stage).items()}

    def mean_error(threshold: float) -> float:
        if str(threshold) not in tried:
            errors: list[float] = []
            for scan, edges in zip(scans, edge_probabilities, strict=True):
                progress(f"Trying {method} at {threshold}", len(errors) / len(scans))
                errors.append(_error(method, threshold, scan, edges))
            tried[str(threshold)] = float(np.mean(errors))
            checkpoint.save(stage, {name: np.array(error) for name, error in tried.items()})
        return tried[str(threshold)]

    best = descend(_CHOICES[method], mean_error)
    return best, {name: round(error, 4) for name, error in tried.items() if math.isfinite(error)}


def descend(choices: Sequence[float], error: Callable[[float], float]) -> float:
    """Walk downhill from the middle choice, and upwards across level ground too.

    Smoothing's lower thresholds can all add nothing, though a higher one would help.
    """
    error = functools.cache(error)
    place = len(choices) // 2
    while place > 0 and error(choices[place - 1]) < error(choices[place]):
        place -= 1
    while place + 1 < len(choices) and error(choices[place + 1]) <= error(choices[place]):
        place += 1
    return choices[place]


def _error(method: Method, threshold: float, scan: AugmentedScan, edges: Array) -> float:
    evidence = scan.evidence.lean()
    if method is Method.REGION_GROWING:
        lumen = grow_region(evidence.probability, evidence.trachea_mm, threshold)
    else:
        _, lumen = thresholded_outline(evidence, edges, threshold, Settings(method))
    try:
        return score_lumen(lumen.mask(margin=2).to_image(), scan.reference, 0.0).d_err
    except InputError:
        # Nothing was left to score, which is the worst that a threshold can do.
        return math.inf
