"""What all three methods start from."""

from dataclasses import dataclass, replace

import numpy as np

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.extraction.chest._chest import Chest
from airway_mfn.extraction.graph._candidate_graph import CandidateGraph, candidate_graph
from airway_mfn.extraction.graph._context import context_cues
from airway_mfn.extraction.graph._cues import edge_cues, node_cues
from airway_mfn.extraction.graph._path_cues import path_cues
from airway_mfn.extraction.graph._paths import Paths, bridges_in, paths_of
from airway_mfn.extraction.graph._pieces import Pieces, find_pieces, long_edges
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Array, Sampler, Volume, box_corners
from airway_mfn.inference._tracking import Nodes

_BEYOND_WALL_MM = 4.0
_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3), box_corners(-np.ones(3), np.ones(3)) / 3**0.5])


@dataclass(frozen=True)
class Evidence:
    """`lung_share` is how much of each node's surroundings is aerated lung, from 0 to 1.

    For each edge, `seen` is the probability at points along its path, and `is_long` says that it
    is no nearest-neighbour edge.
    """

    probability: SparseVolume
    trachea_mm: Array
    graph: CandidateGraph
    pieces: Pieces
    lung_share: Array
    node_cues: Array
    paths: Paths
    edge_cues: Array
    seen: Array
    densest_hu: Array
    is_long: Array
    tissue_hu: float
    follows_paths: bool

    @property
    def crosses_tissue(self) -> Array:
        return self.densest_hu > self.tissue_hu - 150

    @property
    def unseen_mm(self) -> Array:
        return self.graph.lengths_mm * (1 - self.seen.mean(axis=1))

    def lean(self) -> "Evidence":
        """A copy without the tables that sampling builds, so that many scans fit in memory."""
        return replace(self, probability=replace(self.probability))


def gather_evidence(
    chest: Chest,
    hu: Volume,
    probability: SparseVolume,
    nodes: Nodes,
    trachea_mm: Array,
    settings: Settings = DEFAULTS,
    *,
    follows_paths: bool = True,
) -> Evidence:
    near = candidate_graph(nodes, chest.lung_low_mm, chest.lung_high_mm, settings)
    pieces = find_pieces(near, probability, trachea_mm)
    graph = replace(near, edges=np.concatenate([near.edges, long_edges(near, pieces)]))
    share = lung_share(chest, hu, probability, nodes.position_mm, nodes.radius_mm)
    of_nodes = node_cues(graph, pieces, hu, probability, share)
    node_context, edge_context = context_cues(graph, pieces, of_nodes[:, 0])
    paths = paths_of(graph, bridges_in(graph, pieces) & follows_paths, probability.sample)
    return Evidence(
        probability,
        trachea_mm,
        graph,
        pieces,
        share,
        np.hstack([of_nodes, node_context]),
        paths,
        *_along_edges(graph, pieces, paths, edge_context, probability.sample, hu.sample),
        is_long=np.arange(len(graph.edges)) >= len(near.edges),
        tissue_hu=chest.calibration.tissue_hu,
        follows_paths=follows_paths,
    )


def with_edges(evidence: Evidence, edges: Array, hu: Sampler) -> Evidence:
    more, pieces = replace(evidence.graph, edges=edges), evidence.pieces
    context = context_cues(more, pieces, evidence.node_cues[:, 0])[1]
    probability = evidence.probability.sample
    paths = paths_of(more, bridges_in(more, pieces) & evidence.follows_paths, probability)
    cues, seen, densest = _along_edges(more, pieces, paths, context, probability, hu)
    return replace(
        evidence,
        graph=replace(more, edges=np.concatenate([evidence.graph.edges, edges])),
        paths=evidence.paths.extended(paths, len(evidence.graph.edges)),
        edge_cues=np.concatenate([evidence.edge_cues, cues]),
        seen=np.concatenate([evidence.seen, seen]),
        densest_hu=np.append(evidence.densest_hu, densest),
        is_long=np.append(evidence.is_long, np.ones(len(edges), bool)),
    )


def _along_edges(
    graph: CandidateGraph,
    pieces: Pieces,
    paths: Paths,
    context: Array,
    probability: Sampler,
    hu: Sampler,
) -> tuple[Array, Array, Array]:
    """The edges' cues, the probability along them, and their greatest density."""
    along = paths.along(graph)
    seen, density = probability(along), hu(along)
    around = paths.around_stations(graph)
    seen[paths.edges], density[paths.edges] = probability(around).min(2), hu(around).max(2)
    cues = edge_cues(graph, pieces, density, seen), context, path_cues(graph, paths, hu)
    return np.hstack(cues), seen, density.max(axis=1)


def lung_share(
    chest: Chest, hu: Volume, probability: SparseVolume, points_mm: Array, radii_mm: Array
) -> Array:
    around = points_mm[:, None] + (radii_mm + _BEYOND_WALL_MM)[:, None, None] * _DIRECTIONS
    aerated = hu.sample(around) < chest.calibration.tissue_hu
    return (aerated & (probability.sample(around) < 0.5)).mean(axis=1)
