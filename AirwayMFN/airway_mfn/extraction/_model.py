"""Everything that training produces."""

from dataclasses import dataclass
from typing import Any

from airway_mfn._progress import Progress
from airway_mfn._settings import Method, Network, Settings
from airway_mfn.extraction.chest._chest import Chest
from airway_mfn.extraction.classifier._classify import classify_voxels
from airway_mfn.extraction.classifier._device import checked_device, naming_faults_of
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.extraction.graph._caution import CLEAR_CAUTION
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.extraction.graph._refine import refine_graph
from airway_mfn.extraction.lumen._wall import WallModel
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.inference._mean_field import ExtendedMeanFieldNetwork, MeanField, MeanFieldNetwork
from airway_mfn.inference._perceptron import Perceptron


@dataclass(frozen=True)
class Model:
    """`thresholds` has each method's one tuned value; `provenance` tells how it was trained.

    The three optional parts are missing only while the model is being trained. Unless it
    `follows_paths`, its graph stages learned on straight edges, and are given those. Unless it
    `is_calibrated`, its beliefs are cautious of themselves, and need no higher threshold.
    """

    classifier: VoxelClassifier
    mfn: MeanFieldNetwork
    thresholds: dict[Method, float]
    provenance: dict[str, Any]
    extended: ExtendedMeanFieldNetwork | None = None
    belief: Perceptron | None = None
    wall: WallModel | None = None
    follows_paths: bool = True
    is_calibrated: bool = True

    @property
    def caution(self) -> float:
        """For a clear scan."""
        return CLEAR_CAUTION if self.is_calibrated else 0.0

    @property
    def judge(self) -> Perceptron:
        assert self.belief is not None
        return self.belief

    def network(self, settings: Settings) -> MeanField:
        network = self.mfn if settings.network is Network.PAPER else self.extended
        assert network is not None
        return network

    def classify(self, chest: Chest, hu: Volume, device: str, progress: Progress) -> SparseVolume:
        with naming_faults_of(device := checked_device(device)):
            return classify_voxels(chest, hu, self.classifier, device, progress)

    def refine(self, evidence: Evidence, settings: Settings) -> Array:
        return refine_graph(evidence, self.network(settings), settings.layers)
