"""What the scan and the classifier show at each node and along each edge, scaled to about ±1.

A model stores their names in order. A new cue needs a new model format, and none may change its
place or its scale.
"""

import numpy as np

from airway_mfn.extraction.graph._candidate_graph import CandidateGraph
from airway_mfn.extraction.graph._context import EDGE_CONTEXT, NODE_CONTEXT, alignment_cue
from airway_mfn.extraction.graph._path_cues import PATH_CUES
from airway_mfn.extraction.graph._pieces import Pieces, width_mismatch
from airway_mfn.geometry._polylines import fan_of_rays
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Array, Volume

NODE_CUES = (
    *("log odds", "probability at the wall", "centre density"),
    *("weak wall contrast", "median wall contrast", "lung share", "radius"),
    *("track score", "position variance", "radius variance", "piece size", "track length"),
    *NODE_CONTEXT,
)
EDGE_CUES = (
    *("length", "length in radii", "mean log odds", "least log odds", "unseen length"),
    *("greatest density", "mean density", "thin end's alignment", "wide end's alignment"),
    *("ends' alignment", "radius ratio", "on one track", "joins pieces", "width mismatch"),
    "lesser piece's width",
    *EDGE_CONTEXT,
    *PATH_CUES,
)

_WALL_OFFSETS_MM = np.array([0.2, 0.7, 1.3])


def log_odds(probability: Array, limit: float = 6.0) -> Array:
    margin = 1 / (1 + np.exp(limit))
    probability = np.clip(probability, margin, 1 - margin)
    return np.log(probability / (1 - probability))


def node_cues(
    graph: CandidateGraph, pieces: Pieces, hu: Volume, probability: SparseVolume, lung_share: Array
) -> Array:
    nodes = graph.nodes
    rays = fan_of_rays(nodes.mean[:, 4:], 8)[:, :, None]
    reach = (nodes.radius_mm[:, None] + _WALL_OFFSETS_MM)[:, None, :, None]
    ring = nodes.position_mm[:, None, None] + rays * reach
    centre_hu = hu.sample(nodes.position_mm)
    # A wall goes all the way round; beside a vessel or the pleura only some rays meet one.
    contrast = np.sort(hu.sample(ring).max(axis=2), axis=1) - centre_hu[:, None]
    cues = [
        log_odds(probability.sample(nodes.position_mm)) / 3,
        3 * probability.sample(ring[:, :, 1]).mean(axis=1) - 0.5,
        np.tanh((centre_hu + 900) / 200),
        np.arcsinh(contrast[:, 1] / 80) - 1,
        np.arcsinh(contrast[:, 4] / 80) - 2,
        2 * lung_share - 1,
        1.5 * np.log(nodes.radius_mm),
        np.log(nodes.score / 0.1),
        graph.features[:, 7:10].mean(axis=1),
        graph.features[:, 10],
        np.log(np.minimum(pieces.size, 200)) / 2 - 1.5,
        np.log(np.bincount(nodes.track)[nodes.track]) / 2 - 1,
    ]
    return np.column_stack(cues).astype(np.float32)


def densities_hu(cues: Array) -> tuple[Array, Array, Array]:
    """From node cues: the centre, and the wall's contrast on the second weakest and median ray."""
    centre = 200 * np.arctanh(cues[:, 2].clip(max=0.999)) - 900
    return centre, 80 * np.sinh(cues[:, 3] + 1), 80 * np.sinh(cues[:, 4] + 2)


def edge_cues(graph: CandidateGraph, pieces: Pieces, hu: Array, seen: Array) -> Array:
    """`hu` and `seen` are the scan and the probability at points along each edge."""
    nodes, ends, length = graph.nodes, graph.edges, np.maximum(graph.lengths_mm, 0.1)
    direction, radius = nodes.mean[ends, 4:], nodes.radius_mm[ends]
    alignment = alignment_cue(graph.headings[:, None], direction)
    thinner = radius.argmin(axis=1)
    edge = np.arange(len(ends))
    cues = [
        1.5 * np.log(length / 4),
        1.5 * np.log(length / radius.sum(axis=1)) - 0.5,
        log_odds(seen.mean(axis=1)) / 3,
        log_odds(seen.min(axis=1), 9.0) / 4,
        np.log1p(length * (1 - seen.mean(axis=1))) - 1,
        np.tanh((hu.max(axis=1) + 700) / 300),
        np.tanh((hu.mean(axis=1) + 800) / 300),
        alignment[edge, thinner],
        alignment[edge, 1 - thinner],
        alignment_cue(direction[:, 0], direction[:, 1]),
        2 * np.abs(np.log(radius[:, 0] / radius[:, 1])),
        (nodes.track[ends[:, 0]] == nodes.track[ends[:, 1]]) & (ends[:, 1] == ends[:, 0] + 1),
        pieces.label[ends[:, 0]] != pieces.label[ends[:, 1]],
        2 * width_mismatch(graph, pieces),
        np.log(pieces.width_mm[ends].min(axis=1))
        * (pieces.label[ends[:, 0]] != pieces.label[ends[:, 1]]),
    ]
    return np.column_stack(cues).astype(np.float32)
