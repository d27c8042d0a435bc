"""The tree of a mask, from its skeleton."""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._volume import Array, Volume, true_voxels
from airway_mfn.anatomy._branching import split_into_branches
from airway_mfn.anatomy._point_tree import PointTree, tree_from_trachea
from airway_mfn.anatomy._skeleton import skeleton_points
from airway_mfn.anatomy._tree import Tree


def tree_of_mask(mask: Volume, trachea_mm: Array, belief: Volume) -> Tree:
    """`mask` is one piece. A loop is broken where it is narrowest."""
    position = skeleton_points(mask)
    if not len(position):
        position = trachea_mm[None]
    radius = KDTree(_outline(mask)).query(position)[0] - mask.spacing_mm / 4
    edges = KDTree(position).query_pairs(1.8 * mask.spacing_mm, output_type="ndarray")
    lengths = np.linalg.norm(position[edges[:, 0]] - position[edges[:, 1]], axis=1)
    tree = tree_from_trachea(position, radius, edges, lengths - radius[edges].min(1), trachea_mm)
    return split_into_branches(PointTree(tree, position, radius, belief.sample(position)))


def _outline(mask: Volume) -> Array:
    """Background voxels that share a face with the mask."""
    faces = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    beside = (true_voxels(mask.values)[:, None] + faces).reshape(-1, 3)
    return mask.to_points(beside[~np.pad(mask.values, 1)[tuple(beside.T + 1)]])
