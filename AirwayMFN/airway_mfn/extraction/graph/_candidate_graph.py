"""The over-complete graph that the mean field networks refine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import nearest_neighbour_edges, unique_edges
from airway_mfn.inference._tracking import Nodes

FEATURES = 14

# Typical log variances, in radii. Subtracting them only conditions the optimisation.
_USUAL_LOG_VARIANCE = np.array([-3.3, -3.3, -3.3, -4.0, -3.8, -3.8, -3.8])
_WIDE_MM = (1.6, 3.2)
_WIDE_NEIGHBOURS = 4
_WIDE_REACH_RADII = 1.6


@dataclass(frozen=True)
class CandidateGraph:
    """`features` (nodes, 14) is what the paper's network sees of each node."""

    nodes: Nodes
    features: Array
    edges: Array

    @cached_property
    def lengths_mm(self) -> Array:
        return _lengths_mm(self.nodes, self.edges)

    @cached_property
    def headings(self) -> Array:
        """Unit vectors from each edge's first node to its second."""
        first, second = self.nodes.position_mm[self.edges.T]
        return unit(second - first)

    def points_along_edges(self, count: int) -> Array:
        """(edges, count, 3), evenly spread between the ends."""
        start, end = np.moveaxis(self.nodes.position_mm[self.edges][:, :, None], 1, 0)
        return start + (end - start) * ((np.arange(count) + 0.5) / count)[:, None]


def candidate_graph(
    nodes: Nodes, lung_low_mm: Array, lung_high_mm: Array, settings: Settings = DEFAULTS
) -> CandidateGraph:
    """Positions are taken within the lungs' box, so that the scan's origin cannot matter."""
    position = (nodes.position_mm - lung_low_mm) / (lung_high_mm - lung_low_mm) - 0.5
    log_radius = np.log(nodes.radius_mm)[:, None]
    log_variance = np.log(nodes.variance) - 2 * log_radius * (np.arange(7) < 4)
    columns = [position, log_radius, nodes.mean[:, 4:], log_variance - _USUAL_LOG_VARIANCE]
    edges = [nearest_neighbour_edges(nodes.position_mm, settings.neighbours)]
    edges += [_edges_among_wide(nodes, least_mm) for least_mm in _WIDE_MM]
    features = np.column_stack(columns).astype(np.float32)
    return CandidateGraph(nodes, features, unique_edges(len(features), np.concatenate(edges)))


def _edges_among_wide(nodes: Nodes, least_mm: float) -> Array:
    """Wide nodes lie far apart. In a noisy scan all their nearest are specks in the lung."""
    wide = np.flatnonzero(nodes.radius_mm > least_mm)
    edges = wide[nearest_neighbour_edges(nodes.position_mm[wide], _WIDE_NEIGHBOURS)]
    return edges[_lengths_mm(nodes, edges) < _WIDE_REACH_RADII * nodes.radius_mm[edges].sum(axis=1)]


def _lengths_mm(nodes: Nodes, edges: Array) -> Array:
    return np.linalg.norm(np.subtract(*nodes.position_mm[edges.T]), axis=1)
