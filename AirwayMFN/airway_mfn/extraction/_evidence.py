"""What all three methods start from."""

from dataclasses import dataclass

import numpy as np

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn._volume import Array, Volume, box_corners
from airway_mfn.extraction._chest import Chest
from airway_mfn.extraction._refine import CandidateGraph, candidate_graph
from airway_mfn.inference._tracking import Nodes

_BEYOND_WALL_MM = 4.0
_LUNG_HU = -400.0
_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3), box_corners(-np.ones(3), np.ones(3)) / 3**0.5])


@dataclass(frozen=True)
class Evidence:
    """`lung_share` is how much of each node's surroundings is aerated lung, from 0 to 1."""

    probability: Volume
    trachea_mm: Array
    graph: CandidateGraph
    lung_share: Array


def gather_evidence(
    chest: Chest,
    probability: Volume,
    nodes: Nodes,
    trachea_mm: Array,
    settings: Settings = DEFAULTS,
) -> Evidence:
    reach = nodes.radius_mm + _BEYOND_WALL_MM
    around = nodes.position_mm[:, None] + reach[:, None, None] * _DIRECTIONS
    lung = (chest.hu.sample(around) < _LUNG_HU) & (probability.sample(around) < 0.5)
    graph = candidate_graph(nodes, chest.lung_low_mm, chest.lung_high_mm, settings)
    return Evidence(probability, trachea_mm, graph, lung.mean(axis=1))
