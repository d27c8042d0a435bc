"""Put the trachea's fork above the ridge where its lumen parts, on the axes of both bronchi.

A wide fork holds only a node or two, so a spanning tree runs down one main bronchus and crosses
over to the other from there.
"""

from dataclasses import replace

import numpy as np

from airway_mfn.geometry._polylines import along_polyline, arc_lengths, evenly_spaced, smoothed
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.tree._branches import Branch, Tree, children_of
from airway_mfn.tree._points import POINT_SPACING_MM, PointTable, table_of

# In radii of the trachea: how far above the fork it is surely unaffected.
_ABOVE_RADII = 3.0
# And how far below the fork the ridge may lie.
_BELOW_RADII = 4.0
_FORK_HEIGHT_RADII = (0.8, 1.5)
_STEP_MM = 0.35
_ACROSS = np.linspace(0, 1, 41)[:, None]


def ridge_of(tree: Tree, lumen: Sampler) -> Array | None:
    """The carina: where a line from one main bronchus to the other first meets a wall."""
    if len(sides := _main_paths(tree)) < 2:
        return None
    top, radius = _above_fork(tree.branches[0])
    reaches = [np.maximum.accumulate(np.linalg.norm(path - top, axis=1)) for path in sides]
    furthest = min((_ABOVE_RADII + _BELOW_RADII) * radius, *(reach[-1] for reach in reaches))
    levels = np.arange(min(reach[0] for reach in reaches), furthest, _STEP_MM)
    first, second = (along_polyline(*side, levels) for side in zip(sides, reaches, strict=True))
    chords = first[:, None] + _ACROSS * (second - first)[:, None]
    in_wall = lumen(chords) < 0.5 if len(levels) else np.zeros((0, 1), bool)
    if not (parted := np.flatnonzero(in_wall.any(axis=1))).size:
        return None
    return chords[parted[0], in_wall[parted[0]]].mean(axis=0)


def with_fork_over_ridge(table: PointTable, lumen: Sampler) -> PointTable:
    """Unchanged if the lumen is not seen to part, as beside a short stump."""
    tree = table.whole
    if (ridge := ridge_of(tree, lumen)) is None:
        return table
    trachea, (top, radius) = tree.branches[0], _above_fork(tree.branches[0])
    away_mm = float(np.linalg.norm(top - ridge))
    height_mm = _fork_height_mm(tree, ridge, (top - ridge) / away_mm, radius)
    fork = ridge + (top - ridge) * height_mm / away_mm
    if away_mm < height_mm + radius or lumen(fork[None])[0] < 0.5:
        return table
    branches, beliefs = list(tree.branches), [table.belief[b._rows] for b in tree.branches]
    upward = _reversed(trachea)
    joins = int(np.linalg.norm(upward.points - top, axis=1).argmin())
    upward, belief = _starting_at(fork, upward, beliefs[0][::-1], joins)
    branches[0], beliefs[0] = _reversed(upward), belief[::-1]
    for branch in (tree.branches[number] for number in children_of(tree)[0]):
        if branch._fork == -1:
            # A third bronchus leaves through the side wall, and so is clear of the fork sooner.
            is_main = any(np.array_equal(branch.points[1], path[1]) for path in _main_paths(tree))
            near = np.linalg.norm(branch.points - fork, axis=1) < height_mm * is_main + 0.8 * radius
            joins = min(int(np.flatnonzero(near).max(initial=0)) + 1, len(near) - 1)
            branches[branch.id], beliefs[branch.id] = _starting_at(
                fork, branch, beliefs[branch.id], joins
            )
        else:
            place = int(np.linalg.norm(branches[0].points[:-1] - branch.points[0], axis=1).argmin())
            points = np.vstack([branches[0].points[place], branch.points[1:]])
            branches[branch.id] = replace(branch, points=points, _fork=place)
    return table_of(branches, beliefs if table.is_prunable else None)


def _fork_height_mm(tree: Tree, ridge: Array, up: Array, radius: float) -> float:
    """Two tubes part at their radius over the sine of their angle below where their axes meet."""
    heights = []
    for path in _main_paths(tree):
        offsets = path - ridge
        # A level bronchus never gets so far down, until the path has turned into a lobe.
        is_past = (offsets @ up < -0.7 * radius) | (np.linalg.norm(offsets, axis=1) > 2 * radius)
        beside = int(is_past.argmax()) if is_past.any() else len(path) - 1
        heading = path[min(beside + 12, len(path) - 1)] - path[max(beside - 8, 0)]
        sine = np.linalg.norm(np.cross(heading, up)) / (np.linalg.norm(heading) + 1e-9)
        heights.append(0.7 * radius / max(sine, 0.1))
    return float(np.clip(np.mean(heights), *radius * np.array(_FORK_HEIGHT_RADII)))


def _above_fork(trachea: Branch) -> tuple[Array, float]:
    radius, upward = float(np.median(trachea.radii_mm)), trachea.points[::-1]
    return along_polyline(upward, arc_lengths(upward), np.array([_ABOVE_RADII * radius]))[0], radius


def _main_paths(tree: Tree) -> list[Array]:
    """From the fork down its two widest bronchi, and on through the widest child of each."""
    children = children_of(tree)

    def widest(numbers: list[int]) -> list[Branch]:
        below = (tree.branches[n] for n in numbers if tree.branches[n]._fork == -1)
        return sorted(below, key=lambda branch: -float(np.median(branch.radii_mm)))

    paths = []
    for branch in widest(children[0])[:2]:
        line = [branch]
        while len(line) < 4 and (below := widest(children[line[-1].id])):
            line.append(below[0])
        paths.append(np.concatenate([each.points for each in line]))
    return paths


def _reversed(branch: Branch) -> Branch:
    return replace(branch, points=branch.points[::-1], radii_mm=branch.radii_mm[::-1])


def _starting_at(start: Array, branch: Branch, belief: Array, joins: int) -> tuple[Branch, Array]:
    """Straight from `start` to its point `joins`, with the corner there rounded."""
    rows = np.append(joins, np.arange(max(joins, 1), len(branch.points)))
    points = np.vstack([start, branch.points[rows[1:]]])
    along = arc_lengths(points)
    places = evenly_spaced(along, POINT_SPACING_MM)
    even = along_polyline(points, along, places)
    near_corner = np.exp(-(((places - along[1]) / 6) ** 2))[:, None]
    moved = replace(
        branch,
        points=even + near_corner * (smoothed(even, 4) - even),
        radii_mm=np.interp(places, along, branch.radii_mm[rows]),
        _sections=None,
    )
    return moved, belief[rows][np.searchsorted(along, places - 1e-6)]
