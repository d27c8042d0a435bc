"""The choices that a user makes for an extraction or a training run."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from airway_mfn._errors import InputError

Method = Literal["mfn", "smoothing", "region-growing"]
Lumen = Literal["refined", "spheres"]
Network = Literal["auto", "paper", "extended"]
Wall = Literal["labelled", "physical"]
Split = Literal["lobe", "segment", "generation"]
Disease = Literal["emphysema", "ground-glass", "consolidation", "stenosis", "plug"]
Variant = Literal["original", "thick", "low-dose"]

METHODS: tuple[Method, ...] = get_args(Method)
LUMENS: tuple[Lumen, ...] = get_args(Lumen)
NETWORKS: tuple[Network, ...] = get_args(Network)
WALLS: tuple[Wall, ...] = get_args(Wall)
SPLITS: tuple[Split, ...] = get_args(Split)
DISEASES: tuple[Disease, ...] = get_args(Disease)
VARIANTS: tuple[Variant, ...] = get_args(Variant)

CLASSIFIER_STEPS = 8000
MFN_STEPS = 2000
CROSSVAL_STEPS = 2000
CROSSVAL_MFN_STEPS = 1200


RANGES = {
    "faintest_blob": (0.01, 0.9),
    "blob_gap_mm": (0.7, 5.0),
    "gate": (1.0, 100.0),
    "neighbours": (2, 30),
    "layers": (1, 50),
    "sensitivity": (0.0, 1.0),
    "tissue_components": (4, 24),
    "crf_iterations": (1, 20),
}


_OTHER_RANGES = {
    "count": (1, 1000),
    "slice_mm": (0.5, 5.0),
    "scale": (0.5, 1.2),
    "folds": (2, 100),
    "jobs": (1, 256),
    "threads": (1, 1024),
}


def check_range(name: str, value: float) -> None:
    low, high = (RANGES | _OTHER_RANGES)[name]
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low} to {high}, not {value}")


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
    sensitivity: float = 0.5
    network: Network = "auto"
    tissue_model: bool = True
    tissue_components: int = 12
    crf: bool = True
    crf_iterations: int = 3
    wall: Wall = "labelled"
    belief_propagation: bool = True

    def __post_init__(self) -> None:
        for name, value, known in (
            ("method", self.method, METHODS),
            ("lumen", self.lumen, LUMENS),
            ("network", self.network, NETWORKS),
            ("wall", self.wall, WALLS),
        ):
            if value not in known:
                raise InputError(f"unknown {name} {value!r}. Choose from {', '.join(known)}.")
        for name in RANGES:
            check_range(name, getattr(self, name))
        if self.wall == "physical" and not (self.crf and self.lumen == "refined"):
            raise InputError(
                "the physical wall is placed by the CRF, so it needs that and a refined lumen"
            )
        point = self.trachea_mm
        if point is not None and (len(point) != 3 or not np.isfinite(point).all()):
            raise InputError("the trachea point must be three finite numbers, in LPS millimetres")


DEFAULTS = Settings()


@dataclass(frozen=True)
class TrainingPlan:
    """The graph stages learn from the first `rehearsed` scans."""

    steps: int
    mfn_steps: int
    seed: int
    note: str
    rehearsed: int = 12

    def __post_init__(self) -> None:
        if self.steps < 0 or self.mfn_steps < 1:
            raise InputError("the numbers of training steps must be 1 or more")
        check_seed(self.seed)


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
