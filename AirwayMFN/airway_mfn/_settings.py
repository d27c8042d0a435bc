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


@dataclass(frozen=True)
class Settings:
    method: Method = "mfn"
    lumen: Lumen = "refined"
    trachea_mm: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        for name, value, known in (("method", self.method, METHODS), ("lumen", self.lumen, LUMENS)):
            if value not in known:
                raise InputError(f"unknown {name} {value!r}. Choose from {', '.join(known)}.")
        point = self.trachea_mm
        if point is not None and (len(point) != 3 or not np.isfinite(point).all()):
            raise InputError("the trachea point must be three finite numbers, in LPS millimetres")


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
