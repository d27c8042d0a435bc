"""Join a missed branch to the tree, along the best path through what the classifier saw."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_matrix
from scipy.spatial import KDTree

from airway_mfn._errors import InputError
from airway_mfn._volume import (
    WORKING_SPACING_MM,
    Array,
    continuous_indices,
    patient_points,
)
from airway_mfn.anatomy._branching import POINT_SPACING_MM
from airway_mfn.anatomy._candidates import Candidates
from airway_mfn.anatomy._centering import smoothed
from airway_mfn.anatomy._on_grid import settle_in_voxels
from airway_mfn.anatomy._spheres import THINNEST_MM
from airway_mfn.anatomy._tree import (
    Branch,
    Tree,
    all_points,
    along_polyline,
    arc_lengths,
    evenly_spaced,
    nearest_point,
    part_of,
    point_beliefs,
    runs,
)
from airway_mfn.inference._graph import RootedTree, components, unique_edges

REACH_MM = 45.0

_NEIGHBOUR_MM = 1.8 * WORKING_SPACING_MM
# In nats per millimetre.
_STEP_COST, _JUMP_COST = 0.3, 5.0
_LONGEST_JUMP_MM = 12.0
_SEEN = 0.3
_NOTABLE_JUMP_MM = 4.0


def graft(candidates: Candidates, point_mm: Array) -> tuple[Tree, int, Array]:
    """The tree with a new last branch through the point, that branch's id, and its voxels."""
    tree = candidates.tree
    if nearest_point(tree, point_mm)[2] > REACH_MM:
        raise InputError(
            f"the point is over {REACH_MM:.0f} mm from any airway. Add the branch in steps, "
            "from the tree outwards."
        )
    near = np.linalg.norm(candidates.faint_mm - point_mm, axis=1) < REACH_MM + 5
    faint_mm, probability = candidates.faint_mm[near], candidates.faint_probability[near]
    course = _best_course(tree, faint_mm, probability, point_mm)
    along = arc_lengths(course)
    points = smoothed(along_polyline(course, along, evenly_spaced(along, POINT_SPACING_MM)), 1.2)

    lumen = KDTree(faint_mm[probability > 0.5])
    filled = lumen.query_ball_point(points, 2.5, return_length=True) * WORKING_SPACING_MM**3
    # The lumen within a ball of 2.5 mm is a tube about 5 mm long.
    radii = np.maximum(smoothed(np.sqrt(filled / 5 / np.pi)[:, None], 3)[:, 0], THINNEST_MM + 0.1)
    parent, place, _ = nearest_point(tree, points[0])
    unseen = np.isinf(KDTree(faint_mm).query(points, distance_upper_bound=1.5)[0])
    unseen &= arc_lengths(points) > tree.branches[parent].radii_mm[place] + 1.5
    spans = tuple(
        run for run in runs(unseen) if (run[1] - run[0]) * POINT_SPACING_MM > _NOTABLE_JUMP_MM
    )
    branches, parent = _split(
        tree, parent, int(np.linalg.norm(tree.branches[parent].points - points[0], axis=1).argmin())
    )
    points[0] = branches[parent].points[-1]
    new = Branch(
        id=len(branches),
        parent=parent,
        generation=branches[parent].generation + 1,
        name=None,
        belief=1.0,
        points=points,
        radii_mm=radii,
        not_seen_open=spans,
        _point_beliefs=np.full(len(points), 0.5 * point_beliefs(branches[parent])[-1]),
    )
    new = settle_in_voxels(Tree(branches=(new,)), candidates.frame, candidates.shape).branches[0]
    return Tree(branches=(*branches, new)), new.id, _voxels(new, candidates)


def _best_course(tree: Tree, faint_mm: Array, probability: Array, point_mm: Array) -> Array:
    """From a centerline point to the click, and on to the end of the fragment that it lies in."""
    nodes, probability = np.vstack([faint_mm, point_mm]), np.append(probability, 0.9)
    click, index = len(faint_mm), KDTree(nodes)
    steps = index.query_pairs(_NEIGHBOUR_MM, output_type="ndarray")
    piece = components(len(nodes), steps)
    jumps = [np.zeros((0, 2), np.intp)]
    for own in (np.flatnonzero(piece == label) for label in np.unique(piece[probability > _SEEN])):
        # From the piece's extremes, to whatever else is near.
        for end in {*own[nodes[own].argmin(axis=0)], *own[nodes[own].argmax(axis=0)]}:
            others = np.array(index.query_ball_point(nodes[end], _LONGEST_JUMP_MM), np.intp)
            others = others[piece[others] != piece[end]]
            jumps.append(np.column_stack([np.full(len(others), end), others]))
    leaps = unique_edges(len(nodes), np.concatenate(jumps))
    rates = np.append(
        _STEP_COST - np.log(probability[steps].mean(axis=1)), np.full(len(leaps), _JUMP_COST)
    )
    edges = np.concatenate([steps, leaps])
    costs = rates * np.linalg.norm(nodes[edges[:, 0]] - nodes[edges[:, 1]], axis=1) + 1e-6

    # One more node stands for the whole tree.
    centres, radii = all_points(tree)
    distance, anchor = KDTree(centres).query(nodes)
    entries = np.column_stack([np.arange(len(nodes)), np.full(len(nodes), len(nodes))])
    costs = np.append(costs, _JUMP_COST * np.maximum(distance - radii[anchor], 0.01))
    graph = csr_matrix(
        (costs, tuple(np.concatenate([edges, entries]).T.astype(np.int32))),
        shape=(len(nodes) + 1,) * 2,
    )
    total, parent = csgraph.dijkstra(graph, False, len(nodes), return_predecessors=True)
    paths = RootedTree(np.argsort(total, kind="stable"), np.maximum(parent, -1), parent)
    by_click = np.append(np.linalg.norm(nodes - point_mm, axis=1) < 1.5, False)
    onward = (paths.path_sums(by_click)[:-1] > 0) & (piece == piece[click]) & (probability > _SEEN)
    course = [int(np.where(onward, total[:-1], -1).argmax())]
    while parent[course[-1]] < len(nodes):
        course.append(int(parent[course[-1]]))
    return np.vstack([centres[anchor[course[-1]]], nodes[course[::-1]]])


def _split(tree: Tree, branch: int, place: int) -> tuple[list[Branch], int]:
    """The branches with a fork at this point, and the one that ends there. Parents stay first."""
    own = tree.branches[branch]
    if place == 0 and own.parent is not None:
        return list(tree.branches), own.parent
    place = max(place, 1)
    if place == len(own.points) - 1:
        return list(tree.branches), branch
    lower = replace(part_of(own, place, len(own.points)), id=branch + 1, parent=branch, name=None)
    later = [
        replace(
            b, id=b.id + 1, parent=None if b.parent is None else b.parent + (b.parent >= branch)
        )
        for b in tree.branches[branch + 1 :]
    ]
    return [*tree.branches[:branch], part_of(own, 0, place + 1), lower, *later], branch


def _voxels(branch: Branch, candidates: Candidates) -> Array:
    indices = continuous_indices(candidates.frame, branch.points)
    reach = np.ceil(branch.radii_mm.max() / np.array(candidates.frame.GetSpacing()[::-1])).astype(
        int
    )
    offsets = np.array(list(np.ndindex(*(2 * reach + 1)))) - reach
    voxels = (np.rint(indices).astype(int)[:, None] + offsets).clip(
        0, np.array(candidates.shape) - 1
    )
    away = np.linalg.norm(
        patient_points(candidates.frame, voxels) - branch.points[:, None], axis=-1
    )
    return voxels[away < branch.radii_mm[:, None]]
