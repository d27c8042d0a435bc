"""The paper's two comparison methods, on the same probability image as the MFN."""

import numpy as np
from scipy import ndimage

from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.extraction.lumen._drawing import boundary_at
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import ALL_NEIGHBOURS, Array, ravel
from airway_mfn.inference._graph import RootedTree
from airway_mfn.tree.tracing._node_tree import tree_from_trachea

# Edges that the classifier sees unbroken come first, or a fork could be skipped.
_UNSEEN_COST = 3.0


def grow_region(probability: SparseVolume, trachea_mm: Array, threshold: float) -> SparseVolume:
    """The voxels above `threshold` that connect to the trachea."""
    return _piece_at(boundary_at(probability, threshold), trachea_mm)


def validated_branches(evidence: Evidence, max_score: float) -> RootedTree:
    """The tracks of small covariance, and what region growing reaches (Selvan et al., 2017).

    That method leaves its branches unconnected, but a result here is one tree. So they are joined
    by the same candidate edges that the MFN may use, and a track that those do not reach is left
    out. Joining every track would draw long false branches to stray ones.
    """
    graph, pieces = evidence.graph, evidence.pieces
    is_accepted = (graph.nodes.score <= max_score) | pieces.holds_trachea
    is_gap = pieces.label[graph.edges[:, 0]] != pieces.label[graph.edges[:, 1]]
    costs = graph.lengths_mm + _UNSEEN_COST * (evidence.unseen_mm + is_gap * graph.lengths_mm)
    costs[~is_accepted[graph.edges].all(axis=1)] = np.inf
    return tree_from_trachea(
        graph.nodes.position_mm, graph.nodes.radius_mm, graph.edges, costs, evidence.trachea_mm
    )


def _piece_at(lumen: SparseVolume, point_mm: Array) -> SparseVolume:
    """The piece above one half at the point, with the soft edge that places its wall exactly."""
    seed = ravel(np.array([lumen.nearest_voxels(point_mm)]), lumen.shape)
    lumen = lumen.maximum(SparseVolume.on(lumen, seed, np.ones(1)))
    mask = lumen.mask(margin=1)
    labels, _ = ndimage.label(mask.values, ALL_NEIGHBOURS)
    own = labels[mask.nearest_voxels(lumen.points_mm)]
    return lumen.where((own == 0) | (own == own[np.searchsorted(lumen.flat, seed)]))
