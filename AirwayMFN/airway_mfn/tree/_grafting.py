"""Join a missed branch to the tree, along the best path through what the classifier saw."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_matrix
from scipy.spatial import KDTree

from airway_mfn._errors import InputError
from airway_mfn.geometry._polylines import (
    along_polyline,
    arc_lengths,
    evenly_spaced,
    runs,
    smoothed,
)
from airway_mfn.geometry._spheres import THINNEST_MM
from airway_mfn.geometry._volume import (
    Array,
    check_in_scan,
    continuous_indices,
    patient_points,
    ravel,
)
from airway_mfn.inference._graph import RootedTree, components, unique_edges
from airway_mfn.tree._beliefs import DORMANT
from airway_mfn.tree._branches import SECTION_COLUMNS, Tree, all_points, nearest_point
from airway_mfn.tree._candidates import Candidates, Faint
from airway_mfn.tree._lumen import Lumen, centerline_voxels, settled
from airway_mfn.tree._points import POINT_SPACING_MM, Link, PointTable, Source

REACH_MM = 45.0

# In nats per millimetre. Even a step through sure lumen costs this, so the shorter way wins.
_STEP_COST = 0.3
# A jump through what the classifier did not see costs as a probability of 1% would.
_JUMP_COST = 5.0
_LONGEST_JUMP_MM = 12.0
_SEEN = 0.3
_NOTABLE_JUMP_MM = 4.0
_AVOIDED_MM = 10.0


def graft(
    candidates: Candidates, tree: Tree, point_mm: Array, avoided_mm: Array | None = None
) -> Candidates:
    """With new, dormant points from `tree` through this one and on to the end of its fragment.

    Given a place on the tree to avoid, they start elsewhere, and end at the point itself.
    """
    if nearest_point(tree, point_mm)[2] > REACH_MM:
        raise InputError(
            f"the point is over {REACH_MM:.0f} mm from any airway. Add the branch in steps, "
            "from the tree outwards."
        )
    faint = candidates.faint
    near = np.linalg.norm(faint.points_mm - point_mm, axis=1) < REACH_MM + 5
    faint = Faint(faint.points_mm[near], faint.probability[near])
    course = _best_course(tree, faint, point_mm, 1.8 * candidates.spacing_mm, avoided_mm)
    return _with_course(candidates, tree, course, faint, is_drawn=False)


def drawn_graft(candidates: Candidates, tree: Tree, points_mm: Array) -> Candidates:
    """From the nearest point of `tree` through these in turn. The user vouches that it is open."""
    check_in_scan(candidates.lumen.frame, candidates.lumen.shape, points_mm)
    branch, place, clearance = nearest_point(tree, points_mm[0])
    course = np.vstack([tree.branches[branch].points[place], points_mm])
    if max(clearance, np.linalg.norm(np.diff(course, axis=0), axis=1).max()) > REACH_MM:
        raise InputError(
            f"a step of over {REACH_MM:.0f} mm is too long. Go outwards from the tree."
        )
    if arc_lengths(course)[-1] < 2 * POINT_SPACING_MM:
        raise InputError("the points lie in the tree already")
    return _with_course(candidates, tree, course, candidates.faint, is_drawn=True)


def _with_course(
    candidates: Candidates, tree: Tree, course: Array, faint: Faint, *, is_drawn: bool
) -> Candidates:
    table, lumen, along = candidates.table, candidates.lumen, arc_lengths(course)
    points = smoothed(along_polyline(course, along, evenly_spaced(along, POINT_SPACING_MM)), 1.2)
    fork = _fork_at(tree, points[0])
    is_open = _seen_open(points, faint, table.radius_mm[fork]) | is_drawn
    radii = _radii_mm(points, faint, candidates.spacing_mm)
    points[0] = table.position_mm[fork]

    rows = len(table) + np.arange(len(points))
    table = table.extended(
        PointTable(
            parent=np.append(fork, rows[:-1]),
            link=np.where(rows == rows[0], Link.FORK, Link.ALONG).astype(np.uint8),
            source=np.full(len(rows), Source.GRAFTED, np.uint8),
            position_mm=settled(points, lumen.frame, lumen.shape),
            radius_mm=radii,
            belief=np.full(len(rows), DORMANT),
            is_open=is_open,
            is_plug=np.zeros(len(rows), bool),
            sections=np.full((len(rows), len(SECTION_COLUMNS)), np.nan),
            is_prunable=table.is_prunable,
        )
    )
    parts = centerline_voxels(table, rows, lumen.frame), _ball_voxels(table, rows, lumen)
    voxels, owners = map(np.concatenate, zip(*parts, strict=True))
    return replace(
        candidates, table=table, lumen=lumen.extended(ravel(voxels, lumen.shape), owners)
    )


def _fork_at(tree: Tree, point_mm: Array) -> int:
    branch = tree.branches[nearest_point(tree, point_mm)[0]]
    place = int(np.linalg.norm(branch.points - point_mm, axis=1).argmin())
    if place == 0 and branch.parent is not None:
        return int(tree.branches[branch.parent]._rows[branch._fork])
    return int(branch._rows[max(place, 1)])


def _radii_mm(points: Array, faint: Faint, spacing_mm: float) -> Array:
    lumen = KDTree(faint.points_mm[faint.probability > 0.5])
    filled = lumen.query_ball_point(points, 2.5, return_length=True) * spacing_mm**3
    # The lumen within a ball of 2.5 mm is a tube about 5 mm long.
    return np.maximum(smoothed(np.sqrt(filled / 5 / np.pi)[:, None], 3)[:, 0], THINNEST_MM + 0.1)


def _seen_open(points: Array, faint: Faint, parent_radius_mm: float) -> Array:
    unseen = np.isinf(KDTree(faint.points_mm).query(points, distance_upper_bound=1.5)[0])
    is_open = np.ones(len(points), bool)
    for first, last in runs(unseen & (arc_lengths(points) > parent_radius_mm + 1.5)):
        is_open[first : last + 1] = (last - first) * POINT_SPACING_MM <= _NOTABLE_JUMP_MM
    return is_open


def _best_course(
    tree: Tree, faint: Faint, point_mm: Array, step_mm: float, avoided_mm: Array | None
) -> Array:
    """From a centerline point to the click, and on to the end of the fragment that it lies in."""
    nodes, probability = np.vstack([faint.points_mm, point_mm]), np.append(faint.probability, 0.9)
    click, index = len(nodes) - 1, KDTree(nodes)
    steps = index.query_pairs(step_mm, output_type="ndarray")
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
    if avoided_mm is not None:
        is_allowed = np.linalg.norm(centres - avoided_mm, axis=1) > _AVOIDED_MM
        centres, radii = centres[is_allowed], radii[is_allowed]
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
    course = [int(np.where(onward, total[:-1], -1).argmax()) if avoided_mm is None else click]
    while parent[course[-1]] < len(nodes):
        course.append(int(parent[course[-1]]))
    return np.vstack([centres[anchor[course[-1]]], nodes[course[::-1]]])


def _ball_voxels(table: PointTable, rows: Array, lumen: Lumen) -> tuple[Array, Array]:
    centres, radii = table.position_mm[rows], table.radius_mm[rows]
    reach = np.ceil(radii.max() / np.array(lumen.frame.GetSpacing()[::-1])).astype(int)
    offsets = np.array(list(np.ndindex(*(2 * reach + 1)))) - reach
    voxels = np.rint(continuous_indices(lumen.frame, centres)).astype(int)[:, None] + offsets
    voxels = voxels.clip(0, np.array(lumen.shape) - 1)
    away = np.linalg.norm(patient_points(lumen.frame, voxels) - centres[:, None], axis=-1)
    inside = away < radii[:, None]
    return voxels[inside], rows[np.nonzero(inside)[0]]
