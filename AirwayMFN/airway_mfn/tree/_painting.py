"""Voxels that a user has painted into the lumen or erased from it, and the twigs among them."""

import numpy as np
from scipy.sparse import csgraph, csr_matrix
from scipy.spatial import KDTree

from airway_mfn.geometry._volume import Array, nearest_image_voxels, ravel
from airway_mfn.tree._branches import Tree, all_points
from airway_mfn.tree._lumen import Lumen, centerline_voxels
from airway_mfn.tree._points import PointTable

# Paint that reaches so far from every wall is a branch.
_TWIG_MM = 4.0
# Paint that reaches less than so many of its half widths is a blob. A disc reaches 2.3 at most.
_LEAST_SLENDERNESS = 3.0
_MOST_TWIGS = 30


def with_paint(lumen: Lumen, table: PointTable, seen: Array, painted_mm: Array) -> Lumen:
    """Each voxel goes to the nearest of the points that were `seen`, and is kept with it."""
    rows = np.flatnonzero(seen)
    owners = rows[KDTree(table.position_mm[rows]).query(painted_mm)[1]]
    return lumen.extended(flat_voxels(lumen, painted_mm), owners)


def without_erased(lumen: Lumen, table: PointTable, keep: Array, erased_mm: Array) -> Lumen:
    """The kept centerlines stay within it."""
    needed, _ = centerline_voxels(table, np.flatnonzero(keep), lumen.frame)
    return lumen.without(np.setdiff1d(flat_voxels(lumen, erased_mm), ravel(needed, lumen.shape)))


def flat_voxels(lumen: Lumen, points_mm: Array) -> Array:
    return ravel(nearest_image_voxels(lumen.frame, lumen.shape, points_mm)[0], lumen.shape)


def painted_twigs(tree: Tree, painted_mm: Array, step_mm: float) -> list[Array]:
    """Courses through the paint, from the tree outwards, longest first. Voxels are a step apart."""
    centres, radii = all_points(tree)
    index, twigs = KDTree(painted_mm), []
    pairs = index.query_pairs(1.01 * step_mm, output_type="ndarray")
    lengths = np.linalg.norm(painted_mm[pairs[:, 0]] - painted_mm[pairs[:, 1]], axis=1)
    # Voxels with fewer neighbours lie at the paint's edge.
    lengths /= np.bincount(pairs.ravel(), None, len(painted_mm))[pairs].min(axis=1) ** 2
    graph = csr_matrix((lengths, tuple(pairs.T.astype(np.int32))), shape=(len(painted_mm),) * 2)
    piece = csgraph.connected_components(graph, directed=False)[1]
    is_blob = np.zeros(len(painted_mm), bool)
    for _ in range(_MOST_TWIGS):
        away, nearest = KDTree(centres).query(painted_mm)
        if (beyond := (away - radii[nearest]) * ~is_blob).max(initial=0) < _TWIG_MM:
            break
        course = [int(beyond.argmax())]
        own = piece == piece[course[0]]
        starts = np.flatnonzero(own & (beyond < beyond[own].min() + 0.5 * step_mm))
        before = csgraph.dijkstra(graph, False, starts, True, min_only=True)[1]
        while before[course[-1]] >= 0:
            course.append(before[course[-1]])
        course_mm = painted_mm[course[::-1]]
        half_width_mm = _half_width_mm(course_mm, painted_mm[own & (beyond > 0)])
        if beyond.max() < _LEAST_SLENDERNESS * half_width_mm:
            is_blob |= own
            # One that is clear of the tree still needs a branch, to be joined to it.
            if beyond[own].min() < step_mm:
                continue
        twigs.append(course_mm)
        centres = np.concatenate([centres, course_mm])
        radii = np.append(radii, np.full(len(course), max(half_width_mm, 1.0)))
    return twigs


def _half_width_mm(course_mm: Array, painted_mm: Array) -> float:
    """How far the paint spreads from a course: the median, so that a fork does not count."""
    away, nearest = KDTree(course_mm).query(painted_mm)
    widths = np.zeros(len(course_mm))
    np.maximum.at(widths, nearest, away)
    return float(np.median(widths))
