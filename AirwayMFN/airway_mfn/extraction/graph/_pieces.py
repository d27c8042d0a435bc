"""The pieces of airway that the classifier sees unbroken, and long edges to join them by."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.extraction.graph._candidate_graph import CandidateGraph
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import components, unique_edges

GAP_PROBABILITY = 0.3
# A piece of fewer nodes is mostly a speck of noise.
SPECK_NODES = 5

_LEAST_NODES = 4
# A larger piece may reach further: a lung lies behind a long plug more often than a twig does.
_REACH_MM = 10.0
_REACH_MM_PER_NODE = 0.6
_LONGEST_MM = 45.0
_EDGES_PER_END = 3


@dataclass(frozen=True)
class Pieces:
    """For each node: its piece's label, count of nodes, and radius where it is widest."""

    label: Array
    size: Array
    width_mm: Array
    holds_trachea: Array


def find_pieces(graph: CandidateGraph, probability: SparseVolume, trachea_mm: Array) -> Pieces:
    nodes = graph.nodes
    seen = probability.sample(graph.points_along_edges(8)).min(axis=1) >= GAP_PROBABILITY
    label = components(len(nodes.mean), graph.edges[seen])
    widest = np.zeros(label.max() + 1)
    np.maximum.at(widest, label, nodes.radius_mm)
    root = np.argmin(np.linalg.norm(nodes.position_mm - trachea_mm, axis=1) - 2 * nodes.radius_mm)
    return Pieces(label, np.bincount(label)[label], widest[label], label == label[root])


def long_edges(graph: CandidateGraph, pieces: Pieces) -> Array:
    """Edges that the graph lacks, from each piece's likely inlets to larger pieces."""
    position, radius = graph.nodes.position_mm, graph.nodes.radius_mm
    rank = np.where(pieces.holds_trachea, np.inf, pieces.size)
    index, found = KDTree(position), [np.zeros((0, 2), np.intp)]
    for label in np.unique(pieces.label[(pieces.size >= _LEAST_NODES) & ~pieces.holds_trachea]):
        own = np.flatnonzero(pieces.label == label)
        reach = min(_REACH_MM + _REACH_MM_PER_NODE * len(own), _LONGEST_MM)
        for end in _inlets(own, position, radius):
            near = np.array(index.query_ball_point(position[end], reach), np.intp)
            near = near[(rank[near] > len(own)) & (radius[near] > 0.6 * radius[end])]
            gaps = np.linalg.norm(position[near] - position[end], axis=1) - 2 * radius[near]
            best = near[np.argsort(gaps, kind="stable")[:_EDGES_PER_END]]
            found.append(np.column_stack([np.full(len(best), end), best]))
    edges, count = unique_edges(len(position), np.concatenate(found)), len(position)
    return edges[~np.isin(edges @ (count, 1), graph.edges @ (count, 1))]


def _inlets(own: Array, position: Array, radius: Array) -> Array:
    """The widest node, and the two ends of the piece's wide part."""
    wide = own[radius[own] > 0.6 * radius[own].max()]
    offsets = position[wide] - position[wide].mean(axis=0)
    along = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    return np.unique(wide[[radius[wide].argmax(), along.argmin(), along.argmax()]])


def width_mismatch(graph: CandidateGraph, pieces: Pieces) -> Array:
    """How much narrower each edge is than the lesser piece that it would feed, as a logarithm.

    Behind a plug, a lobe's twigs lie nearer to the next lobe's than its stump does to its own.
    """
    label = pieces.label[graph.edges]
    ratio = pieces.width_mm[graph.edges].min(axis=1) / graph.nodes.radius_mm[graph.edges].min(
        axis=1
    )
    return np.log(np.maximum(ratio, 1)) * (label[:, 0] != label[:, 1])
