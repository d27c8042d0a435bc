"""Everything that training produces."""

from dataclasses import dataclass, replace
from typing import Any

from airway_mfn._errors import InputError
from airway_mfn._settings import Settings
from airway_mfn.extraction._network import VoxelClassifier
from airway_mfn.extraction._wall import WallModel
from airway_mfn.inference._mean_field import ExtendedMeanFieldNetwork, MeanField, MeanFieldNetwork
from airway_mfn.inference._perceptron import Perceptron


@dataclass(frozen=True)
class Model:
    """`thresholds` has each method's one tuned value; `provenance` tells how it was trained.

    A model of format 1 has none of the last three parts.
    """

    classifier: VoxelClassifier
    mfn: MeanFieldNetwork
    thresholds: dict[str, float]
    provenance: dict[str, Any]
    extended: ExtendedMeanFieldNetwork | None = None
    belief: Perceptron | None = None
    wall: WallModel | None = None

    def network(self, settings: Settings) -> MeanField:
        return self.mfn if settings.network == "paper" or self.extended is None else self.extended

    def able_settings(self, settings: Settings) -> Settings:
        """The settings, with the stages that this model cannot run switched off."""
        if self.extended is not None:
            return settings
        if settings.network == "extended" or settings.wall == "physical":
            raise InputError(
                "this model has no extended network and no CRF, which those settings need. "
                "Add them with: airway-mfn train SCANS MASKS --from MODEL --steps 0"
            )
        return replace(settings, network="paper", crf=False, belief_propagation=False)
