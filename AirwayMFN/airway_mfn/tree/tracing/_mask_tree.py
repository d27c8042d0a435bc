"""The tree of a mask, from its skeleton."""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._errors import InputError
from airway_mfn.geometry._skeleton import skeleton_points
from airway_mfn.geometry._volume import Array, Sampler, Volume, true_voxels
from airway_mfn.tree._points import PointTable
from airway_mfn.tree.tracing._branching import split_into_branches
from airway_mfn.tree.tracing._node_tree import NodeTree, tree_from_trachea


def tree_of_mask(
    mask: Volume, trachea_mm: Array | None, belief: Sampler, most_mm: float = np.inf
) -> PointTable:
    """`mask` is one piece. A loop is broken where it is narrowest.

    Unless a point in it is given, the trachea is the highest of the wide airways.
    """
    position = skeleton_points(mask)
    if (length_mm := len(position) * mask.spacing_mm) > most_mm:
        raise InputError(
            f"the mask has about {length_mm / 1000:.0f} m of centerline, and the limit is "
            f"{most_mm / 1000:.0f}. It looks like noise or a lattice, not an airway tree."
        )
    if len(position) < 3:
        position = _slice_centres(mask)
    radius = depths_mm(mask, position)
    if trachea_mm is None:
        wide = position[radius > 0.55 * radius.max()]
        trachea_mm = wide[wide[:, 2].argmax()]
    edges = KDTree(position).query_pairs(1.8 * mask.spacing_mm, output_type="ndarray")
    lengths = np.linalg.norm(position[edges[:, 0]] - position[edges[:, 1]], axis=1)
    tree = tree_from_trachea(position, radius, edges, lengths - radius[edges].min(1), trachea_mm)
    return split_into_branches(NodeTree(tree, position, radius, belief(position)))


def _slice_centres(mask: Volume) -> Array:
    """Thinning wipes out a straight tube that is an even number of voxels wide."""
    voxels = true_voxels(mask.values)
    along = voxels[:, np.ptp(voxels, axis=0).argmax()]
    return mask.to_points(
        np.array([voxels[along == place].mean(axis=0) for place in np.unique(along)])
    )


def depths_mm(mask: Volume, points_mm: Array) -> Array:
    """How far inside the mask each point lies: on a centerline, the radius."""
    return KDTree(_outline(mask)).query(points_mm)[0] - mask.spacing_mm / 4


def _outline(mask: Volume) -> Array:
    """Background voxels that share a face with the mask."""
    faces = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    beside = (true_voxels(mask.values)[:, None] + faces).reshape(-1, 3)
    return mask.to_points(beside[~np.pad(mask.values, 1)[tuple(beside.T + 1)]])
