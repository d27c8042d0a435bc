"""Everything that training produces."""

from dataclasses import dataclass
from typing import Any

from airway_mfn.extraction._network import VoxelClassifier
from airway_mfn.inference._mean_field import MeanFieldNetwork


@dataclass(frozen=True)
class Model:
    """`thresholds` has each method's one tuned value; `provenance` tells how it was trained."""

    classifier: VoxelClassifier
    mfn: MeanFieldNetwork
    thresholds: dict[str, float]
    provenance: dict[str, Any]
