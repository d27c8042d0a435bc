"""Tune each method's one threshold in the same way: for the least mean d_err in rehearsal."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import Method, Settings
from airway_mfn._volume import Array, largest_piece
from airway_mfn.extraction._outline import baseline_lumen, paying_outline
from airway_mfn.learning._checkpoint import Checkpoint
from airway_mfn.learning._metrics import score_lumen
from airway_mfn.learning._rehearsal import Rehearsal

_CHOICES: dict[Method, tuple[float, ...]] = {
    "mfn": (0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
    "smoothing": (0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.4),
    "region-growing": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
}


def first_threshold(method: Method) -> float:
    return _middle(_CHOICES[method])


def _middle(choices: Sequence[float]) -> float:
    return choices[len(choices) // 2]


def tune_threshold(
    method: Method,
    rehearsals: Sequence[Rehearsal],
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
            for rehearsal, edges in zip(rehearsals, edge_probabilities, strict=True):
                progress(f"Trying {method} at {threshold}", len(errors) / len(rehearsals))
                errors.append(_error(method, threshold, rehearsal, edges))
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
    place = choices.index(_middle(choices))
    while place > 0 and error(choices[place - 1]) < error(choices[place]):
        place -= 1
    while place + 1 < len(choices) and error(choices[place + 1]) <= error(choices[place]):
        place += 1
    return choices[place]


def _error(method: Method, threshold: float, rehearsal: Rehearsal, edges: Array) -> float:
    evidence, settings = rehearsal.evidence(), Settings(method)
    if method == "mfn":
        _, lumen = paying_outline(evidence, edges, threshold, settings)
    else:
        lumen = baseline_lumen(evidence, threshold, settings)
    mask = lumen.with_values(largest_piece(lumen.values > 0.5)).to_image()
    try:
        return score_lumen(mask, rehearsal.reference, 0.0).d_err
    except InputError:
        # Nothing was left to score, which is the worst that a threshold can do.
        return math.inf
