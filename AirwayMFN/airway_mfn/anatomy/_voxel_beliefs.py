"""Hand each voxel of the lumen to a centerline point, so that it stays or goes with it."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn._volume import Array, continuous_indices, image_on, patient_points
from airway_mfn.anatomy._candidates import NOT_SEEN_OPEN, OPEN, Candidates
from airway_mfn.anatomy._on_grid import centerline_voxels
from airway_mfn.anatomy._pruning import SURE_BELIEF
from airway_mfn.anatomy._spheres import nearest_sphere
from airway_mfn.anatomy._tree import Tree, arc_lengths, point_beliefs, seen_open
from airway_mfn.inference._graph import components, spanning_tree, touching_voxels, unique_edges

_BELIEF, _IS_OPEN, _BRANCH = 4, 5, 6
_LEVELS = (SURE_BELIEF, 0.7, 0.35)
# Sections are not round.
_SLACK_RADII = 0.25


def gather_candidates(
    tree: Tree,
    lumen: Array,
    grid: sitk.Image,
    faint: tuple[Array, Array],
    warnings: tuple[str, ...],
    *,
    has_ct: bool,
) -> Candidates:
    frame, none = image_on(grid, np.zeros((1, 1, 1), np.uint8)), np.zeros(0)
    hollow = Candidates(
        tree, frame, grid.GetSize()[::-1], none, none, none, *faint, has_ct, warnings
    )
    return with_voxels(hollow, lumen)


def with_voxels(candidates: Candidates, lumen: Array) -> Candidates:
    """`lumen` is voxels (n, 3) of the scan. Centerlines join them, however thick the slices."""
    tree, frame, shape = candidates.tree, candidates.frame, candidates.shape
    path, path_beliefs = centerline_voxels(tree, frame)
    flat, which = np.unique(
        np.ravel_multi_index(tuple(np.concatenate([path, lumen]).T), shape), return_inverse=True
    )
    voxels = np.column_stack(np.unravel_index(flat, shape))
    beliefs, is_open = _from_owners(patient_points(frame, voxels), tree)
    np.maximum.at(beliefs, which[: len(path)], path_beliefs)
    top = np.rint(continuous_indices(frame, tree.branches[0].points[0])).astype(np.intp)
    root = int(np.searchsorted(flat, np.ravel_multi_index(tuple(top), shape)))
    beliefs = _as_connected(voxels, beliefs, root)
    kept = beliefs > 0
    labels = np.where(is_open, OPEN, NOT_SEEN_OPEN).astype(np.uint8)
    return replace(
        candidates, voxels=flat[kept], voxel_labels=labels[kept], voxel_beliefs=beliefs[kept]
    )


def owning_branches(points_mm: Array, tree: Tree) -> Array:
    spheres = _owners(tree)
    return spheres[_nearest_of_all(points_mm, spheres), _BRANCH].astype(np.intp)


def _owners(tree: Tree) -> Array:
    rows = []
    for branch in tree.branches:
        facts = point_beliefs(branch), seen_open(branch), np.full(len(branch.points), branch.id)
        row = np.column_stack([branch.points, branch.radii_mm, *facts])
        if branch.parent is not None:
            # Inside its parent a branch owns nothing, or pruning it would leave a pit.
            inside_mm = tree.branches[branch.parent].radii_mm[-1] + 0.7 * branch.radii_mm
            row = row[(arc_lengths(branch.points) > inside_mm) | ~seen_open(branch)]
        rows.append(row)
    return np.concatenate(rows)


def _nearest_of_all(points_mm: Array, spheres: Array) -> Array:
    """Also for a leak so wide that it lies far from every sphere."""
    clearance, owner = nearest_sphere(points_mm, spheres)
    owner[np.isinf(clearance)] = KDTree(spheres[:, :3]).query(points_mm[np.isinf(clearance)])[1]
    return owner


def _from_owners(points_mm: Array, tree: Tree) -> tuple[Array, Array]:
    """The belief of the sphere with the nearest surface, and whether it is seen open."""
    spheres = _owners(tree)
    # Most voxels are far from any doubt, and need no owner.
    doubtful = spheres[(spheres[:, _BELIEF] < SURE_BELIEF) | (spheres[:, _IS_OPEN] == 0)]
    near = np.flatnonzero(np.isfinite(nearest_sphere(points_mm, doubtful)[0]))
    owners = spheres[_nearest_of_all(points_mm[near], spheres)]
    beliefs, is_open = np.ones(len(points_mm)), np.ones(len(points_mm), bool)
    beliefs[near], is_open[near] = owners[:, _BELIEF], owners[:, _IS_OPEN] > 0
    # A doubted sphere can be wide, and must not carve into a lumen that is surer than it.
    for level in _LEVELS:
        surer, weaker = spheres[spheres[:, _BELIEF] >= level], np.flatnonzero(beliefs < level)
        clearance, rows = nearest_sphere(points_mm[weaker], surer)
        if len(surer):
            inside = clearance < _SLACK_RADII * surer[rows, 3]
            beliefs[weaker[inside]] = surer[rows[inside], _BELIEF]
            is_open[weaker[inside]] = surer[rows[inside], _IS_OPEN] > 0
    return beliefs, is_open


def _as_connected(voxels: Array, beliefs: Array, root: int) -> Array:
    """Lower each belief to the weakest on the best way to the root; 0 if there is no way."""
    edges = touching_voxels(voxels)
    # Neighbours that are both sure become one node, which leaves a small graph.
    beliefs = np.where(beliefs >= SURE_BELIEF, 1.0, beliefs)
    sure = (beliefs[edges[:, 0]] == 1) & (beliefs[edges[:, 1]] == 1)
    group = components(len(voxels), edges[sure])
    levels = np.zeros(group.max() + 1)
    levels[group] = beliefs
    edges = unique_edges(len(levels), group[edges[~sure]])
    tree = spanning_tree(len(levels), edges, -levels[edges].min(axis=1), group[root])
    connected = np.zeros(len(levels))
    connected[tree.order] = tree.path_minima(levels)[tree.order]
    return connected[group]
