"""The airway tree that users get."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from airway_mfn._volume import Array

# Of the plane across a point, in millimetres; the first is that of a circle of the same area.
SECTION_COLUMNS = ("diameter", "min_diameter", "max_diameter", "wall_thickness")


def arc_lengths(points: Array) -> Array:
    """The distance along a polyline to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def along_polyline(values: Array, along: Array, places: Array) -> Array:
    """Interpolate each column of `values`, known at the distances `along`, at `places`."""
    return np.column_stack([np.interp(places, along, column) for column in values.T])


def evenly_spaced(along: Array, step: float) -> Array:
    """Places from one end to the other, about `step` apart."""
    return np.linspace(0, along[-1], max(round(along[-1] / step), 1) + 1)


def cross_axes(tangents: Array) -> tuple[Array, Array]:
    """Two unit vectors across each tangent (n, 3), and across each other."""
    tangents = tangents + np.array([0, 0, 1e-9])
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    first = np.cross(tangents, np.eye(3)[np.abs(tangents).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return first, np.cross(tangents, first)


def fan_of_rays(tangents: Array, count: int) -> Array:
    """(n, count, 3): unit vectors evenly spread around each tangent."""
    first, second = cross_axes(tangents)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return first[:, None] * np.cos(angles) + second[:, None] * np.sin(angles)


def runs(flags: Array) -> tuple[tuple[int, int], ...]:
    """The first and last index of each run of true values."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return tuple((first, stop - 1) for first, stop in changes.tolist())


@dataclass(frozen=True, eq=False, kw_only=True)
class Branch:
    """An airway from one fork to the next.

    `points` is (n, 3) in LPS millimetres, proximal first, with one of `radii_mm` each.
    `belief` runs from 0 to 1. `not_seen_open` has the first and last point of each bridged
    obstruction; the radii there only join those on either side. `lobe` and `segment` are what it
    supplies, if it supplies only one.
    """

    id: int
    parent: int | None
    generation: int
    name: str | None
    belief: float
    points: Array
    radii_mm: Array
    not_seen_open: tuple[tuple[int, int], ...] = ()
    name_belief: float | None = None
    lobe: str | None = None
    segment: str | None = None
    _sections: Array | None = field(default=None, repr=False)
    _point_beliefs: Array | None = field(default=None, repr=False)

    @cached_property
    def length_mm(self) -> float:
        return float(arc_lengths(self.points)[-1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Tree:
    """Branches, parents first. The first is the trachea, and a branch's `id` is its index."""

    branches: tuple[Branch, ...]

    @property
    def length_mm(self) -> float:
        return sum(branch.length_mm for branch in self.branches)


def children_of(tree: Tree) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in tree.branches]
    for branch in tree.branches:
        if branch.parent is not None:
            children[branch.parent].append(branch.id)
    return children


def lineage(tree: Tree, branch: int) -> list[Branch]:
    """From the trachea down to this branch."""
    line = [tree.branches[branch]]
    while (parent := line[-1].parent) is not None:
        line.append(tree.branches[parent])
    return line[::-1]


def nearest_point(tree: Tree, point_mm: Array) -> tuple[int, int, float]:
    """The branch and point whose wall is nearest, and the distance to it, negative inside."""
    points, radii = all_points(tree)
    clearance = np.linalg.norm(points - point_mm, axis=1) - radii
    starts = np.cumsum([0, *(len(branch.points) for branch in tree.branches)])
    branch = int(np.searchsorted(starts, clearance.argmin(), "right")) - 1
    return branch, int(clearance.argmin() - starts[branch]), float(clearance.min())


def seen_open(branch: Branch) -> Array:
    """True for each point outside the spans not seen open."""
    flags = np.ones(len(branch.points), bool)
    for first, last in branch.not_seen_open:
        flags[first : last + 1] = False
    return flags


def mean_radius_mm(branch: Branch) -> float | None:
    """Of the part that is seen open, if there is one."""
    radii = branch.radii_mm[seen_open(branch)]
    return float(radii.mean()) if len(radii) else None


def point_beliefs(branch: Branch) -> Array:
    """What pruning goes by. A branch without beliefs of its own stays whatever the threshold."""
    return np.ones(len(branch.points)) if branch._point_beliefs is None else branch._point_beliefs


def sections(branch: Branch) -> Array:
    """(points, SECTION_COLUMNS), with NaN for what was not measured."""
    if branch._sections is None:
        return np.full((len(branch.points), len(SECTION_COLUMNS)), np.nan)
    return branch._sections


def part_of(branch: Branch, start: int, stop: int) -> Branch:
    return replace(
        branch,
        points=branch.points[start:stop],
        radii_mm=branch.radii_mm[start:stop],
        not_seen_open=runs(~seen_open(branch)[start:stop]),
        _sections=sections(branch)[start:stop],
        _point_beliefs=point_beliefs(branch)[start:stop],
    )


def all_points(tree: Tree) -> tuple[Array, Array]:
    """Every branch's points and radii, end to end."""
    return (
        np.concatenate([branch.points for branch in tree.branches]),
        np.concatenate([branch.radii_mm for branch in tree.branches]),
    )


def by_branch(values: Array, tree: Tree) -> list[Array]:
    """Cut what runs along `all_points` back into branches."""
    return np.split(values, np.cumsum([len(branch.points) for branch in tree.branches])[:-1])
