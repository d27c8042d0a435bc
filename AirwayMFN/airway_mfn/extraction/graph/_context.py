"""Cues from a node's place in the whole scan, which the classifier's small window cannot see.

Airways run away from the hila, and a speck counts for less in a lung that is full of them.
"""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.extraction.graph._candidate_graph import CandidateGraph
from airway_mfn.extraction.graph._pieces import SPECK_NODES, Pieces
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array

NODE_CONTEXT = (
    *("outward alignment", "distance from the middle", "piece's log odds", "track's log odds"),
    *("room around", "specks in the scan"),
)
EDGE_CONTEXT = ("edge's outward alignment",)

# So large a piece is tree, even behind a plug.
_TREE_NODES = 30
# The room around a node is the distance to its so-manyth neighbour, up to the limit below.
_CROWD = 12
_MOST_ROOM_MM = 30.0


def context_cues(graph: CandidateGraph, pieces: Pieces, seen: Array) -> tuple[Array, Array]:
    """For the nodes and for the edges. `seen` is each node's scaled log odds."""
    nodes, position = graph.nodes, graph.nodes.position_mm
    in_tree = pieces.holds_trachea | (pieces.size >= _TREE_NODES)
    offset = position - np.average(position[in_tree], axis=0, weights=nodes.radius_mm[in_tree] ** 2)
    outward, distance = unit(offset), np.linalg.norm(offset, axis=1)
    room_mm = KDTree(position).query(position, [_CROWD])[0][:, 0].clip(1, _MOST_ROOM_MM)
    specks = np.sum((seen > 0) & (pieces.size < SPECK_NODES))
    of_nodes = [
        alignment_cue(outward, nodes.mean[:, 4:]),
        2 * distance / np.percentile(distance, 90) - 1.4,
        _group_means(seen, pieces.label),
        _group_means(seen, nodes.track),
        2 * np.log(room_mm / 6),
        np.full(len(seen), np.clip(np.log((specks + 20) / (in_tree.sum() + 20)) / 2, -1.5, 1.5)),
    ]
    of_edges = alignment_cue(unit(outward[graph.edges].sum(axis=1)), graph.headings)
    return np.column_stack(of_nodes).astype(np.float32), of_edges[:, None].astype(np.float32)


def alignment_cue(one: Array, other: Array) -> Array:
    """Of unit vectors, whatever their signs."""
    return 3 * np.abs((one * other).sum(axis=-1)) - 2


def _group_means(values: Array, groups: Array) -> Array:
    return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]
