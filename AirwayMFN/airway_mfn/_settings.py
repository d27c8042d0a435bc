"""The choices that a user makes for an extraction or a training run."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from airway_mfn._errors import InputError

Method = Literal["mfn", "smoothing", "region-growing"]
Lumen = Literal["refined", "spheres"]

METHODS: tuple[Method, ...] = get_args(Method)
LUMENS: tuple[Lumen, ...] = get_args(Lumen)

CLASSIFIER_STEPS = 8000
MFN_STEPS = 2000


RANGES = {
    "faintest_blob": (0.01, 0.9),
    "blob_gap_mm": (0.7, 5.0),
    "gate": (1.0, 100.0),
    "neighbours": (2, 30),
    "layers": (1, 50),
    "sensitivity": (0.0, 1.0),
}


@dataclass(frozen=True)
class Settings:
    """`roi` is the 4 x 4 matrix, row by row, that takes LPS points to the cube from -1 to 1."""

    method: Method = "mfn"
    lumen: Lumen = "refined"
    trachea_mm: tuple[float, ...] | None = None
    roi: tuple[float, ...] | None = None
    # Far below one half: the graph should be over-complete, and later stages reject.
    faintest_blob: float = 0.1
    blob_gap_mm: float = 1.6
    # 99% of chi-squared in four dimensions.
    gate: float = 13.28
    neighbours: int = 10
    layers: int = 10
    # One half is the model's tuned threshold.
    sensitivity: float = 0.5

    def __post_init__(self) -> None:
        for name, value, known in (("method", self.method, METHODS), ("lumen", self.lumen, LUMENS)):
            if value not in known:
                raise InputError(f"unknown {name} {value!r}. Choose from {', '.join(known)}.")
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {getattr(self, name)}")
        point = self.trachea_mm
        if point is not None and (len(point) != 3 or not np.isfinite(point).all()):
            raise InputError("the trachea point must be three finite numbers, in LPS millimetres")


DEFAULTS = Settings()


@dataclass(frozen=True)
class TrainingPlan:
    steps: int
    mfn_steps: int
    seed: int
    note: str

    def __post_init__(self) -> None:
        if min(self.steps, self.mfn_steps) < 1:
            raise InputError("the numbers of training steps must be 1 or more")
        check_seed(self.seed)


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
