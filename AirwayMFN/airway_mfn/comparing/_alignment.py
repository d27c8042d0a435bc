"""Lay one tree onto another: by the bronchi's names first, then by their course.

The field is a Gaussian process, as a sum of weighted features. Part of it is smooth in space.
The rest is a random walk down the tree, which lets neighbouring lobes slide past each other.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from airway_mfn.anatomy.naming._atlas import NAMES
from airway_mfn.geometry._polylines import arc_lengths, cross_axes, smoothed, unit
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, all_points, first_points, lengths_below_mm

# How far a breath usually shifts the whole tree, after the rigid start.
_SHIFT_MM = 5.0
# By what share it usually stretches the tree.
_STRAIN = 0.12
# It also bends the tree, by so many millimetres over such distances.
_BENDS_MM = ((4.0, 70.0), (1.0, 30.0))
# The bends are spanned by so many points, spread through the tree.
_KNOTS = 50
# Over 25 mm of its course, a bronchus strays from that smooth field by five times this.
_WALK_MM = 0.15
# Only so many branches stray by themselves: those with the most tree below them.
_WALKING_BRANCHES = 60
# A name can sit a fork too early or too late, so its place is only this sure.
_NAME_MM = 3.0
# With fewer names in both trees, only the carinas are laid together.
_LEAST_NAMES = 5
# With fewer than this, a reflection is not allowed.
_LEAST_NAMES_FOR_MIRROR = 10
# Each round reaches further from the carina.
_REACHES_MM = (30, 45, 60, 75, 90, 105, 120, 140, 160, 185, 220, 300, 400, 500, 500)
# How unsure the place of a point is when the fit first reaches it.
_NEW_MM = 3.5
# How unsure it stays once the fit has gone well past it.
_SETTLED_MM = 1.0
# How far past it the fit must go for that.
_SETTLING_MM = 45.0
# A point counts as foreseen while it lies this far beyond the fit.
_AHEAD_MM = 5.0
# Neighbouring points share their errors, so only every fourth is taken as evidence.
_EVERY = 4
# A point's match is chosen among so many near it.
_CANDIDATES = 24
# Headings are smoothed over so many points.
_TANGENT_POINTS = 2.0
# Costs are negative log odds. This is that of a match that runs at a right angle.
_TURN_COST = 8.0
# The usual spread of the logarithm of the ratio of two matching radii.
_RADIUS_RATIO = 0.4
# At this cost, a point is as likely to have no match at all.
_NO_MATCH_COST = 3.0
# A point on a tube says little about where along it it lies.
_ALONG_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Line:
    """A tree's points end to end, each with its branch, and how far it is along the tree."""

    tree: Tree
    points_mm: Array
    radii_mm: Array
    tangents: Array
    branch: Array
    from_carina_mm: Array

    @staticmethod
    def of(tree: Tree) -> "Line":
        along = [arc_lengths(branch.points) for branch in tree.branches]
        along[0] -= along[0][-1]
        for branch in tree.branches[1:]:
            along[branch.id] += along[branch.parent or 0][branch._fork]
        courses = (smoothed(branch.points, _TANGENT_POINTS) for branch in tree.branches)
        return Line(
            tree,
            *all_points(tree),
            unit(np.concatenate([np.gradient(course, axis=0) for course in courses])),
            np.repeat(np.arange(len(along)), np.diff(first_points(tree))),
            np.abs(np.concatenate(along)),
        )


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where each point of one line lies in the other's frame, and which way it runs there.

    `widening` is how much the smooth part of the field stretches the plane across each point,
    and `volume_ratio` how much it enlarges the lung as a whole. `foreseen_mm` is where each
    point was expected while the fit still ended short of it.
    """

    points_mm: Array
    tangents: Array
    widening: Array
    volume_ratio: float
    foreseen_mm: Array


def aligned(moving: Line, fixed: Line, suppleness: float) -> Alignment:
    """A `suppleness` of 1 allows for a whole breath."""
    named, places_mm = _named_places(moving.tree, fixed.tree)
    turn, start_mm = _rigid_start(moving, fixed, named, places_mm)
    space = _SmoothFeatures(moving.points_mm, suppleness)
    smooth = space(moving.points_mm)
    slopes = space(moving.points_mm + moving.tangents) - smooth
    features = np.hstack([smooth, suppleness * _walk_features(moving)])
    search, samples = KDTree(fixed.points_mm), np.arange(0, len(features), _EVERY)
    points_mm, tangents = start_mm, moving.tangents @ turn.T
    foreseen_mm = start_mm.copy()
    for reach_mm in (0, *_REACHES_MM):
        rows = samples[moving.from_carina_mm[samples] <= reach_mm]
        age = (reach_mm - moving.from_carina_mm[rows]) / _SETTLING_MM
        unsure_mm = np.interp(age, (0, 1), (_NEW_MM, _SETTLED_MM)) + 0.1 * moving.radii_mm[rows]
        own = points_mm[rows], tangents[rows], moving.radii_mm[rows]
        matches, trust = _likeliest(*own, unsure_mm, fixed, search)
        along = fixed.tangents[matches]
        across = np.eye(3) - (1 - _ALONG_WEIGHT) * along[:, :, None] * along[:, None]
        misses = np.linalg.norm(places_mm - points_mm[named], axis=1) / _NAME_MM
        precisions = [
            across * (trust / unsure_mm**2)[:, None, None],
            np.eye(3) / (_NAME_MM * (1 + misses**2))[:, None, None] ** 2,
        ]
        rows, goals_mm = np.append(rows, named), np.vstack([fixed.points_mm[matches], places_mm])
        weights = _fit(features[rows], goals_mm - start_mm[rows], np.concatenate(precisions))
        points_mm, of_space = start_mm + features @ weights, weights[: smooth.shape[1]]
        tangents = unit(steps := moving.tangents @ turn.T + slopes @ of_space)
        is_ahead = moving.from_carina_mm > reach_mm + _AHEAD_MM
        foreseen_mm[is_ahead] = points_mm[is_ahead]
    sides = [
        side @ turn.T + (space(moving.points_mm + side) - smooth) @ of_space
        for side in cross_axes(moving.tangents)
    ]
    volumes = np.abs((np.cross(*sides) * steps).sum(axis=1))
    widening = np.sqrt(volumes / np.linalg.norm(steps, axis=1))
    return Alignment(points_mm, tangents, widening, float(volumes.mean()), foreseen_mm)


def _named_places(moving: Tree, fixed: Tree) -> tuple[Array, Array]:
    """Where the bronchi start that both trees name: a point of the one, a place in the other."""
    own, other = ({b.name: b for b in tree.branches[:0:-1]} for tree in (moving, fixed))
    names = [name for name in NAMES if name in own and name in other]
    places_mm = np.reshape([other[name].points[0] for name in names], (-1, 3))
    return first_points(moving)[[own[name].id for name in names]], places_mm


def _rigid_start(moving: Line, fixed: Line, named: Array, places_mm: Array) -> tuple[Array, Array]:
    """A rotation, or for a mirrored header a reflection, and the points after it."""
    if len(named) < _LEAST_NAMES:
        own_mm, other_mm = (line.tree.branches[0].points[-1] for line in (moving, fixed))
        return np.eye(3), moving.points_mm - own_mm + other_mm
    trust = np.ones(len(named))
    for _ in range(5):
        own_mm, other_mm = (np.average(p, 0, trust) for p in (moving.points_mm[named], places_mm))
        offsets = moving.points_mm[named] - own_mm
        left, _, right = np.linalg.svd((places_mm - other_mm).T * trust @ offsets)
        if len(named) < _LEAST_NAMES_FOR_MIRROR:
            left[:, 2] *= np.linalg.det(left @ right)
        misses = np.linalg.norm(offsets @ (left @ right).T + other_mm - places_mm, axis=1)
        trust = 1 / (1 + (misses / (2 * _NAME_MM)) ** 2)
    return left @ right, (moving.points_mm - own_mm) @ (left @ right).T + other_mm


class _SmoothFeatures:
    """With weights of unit variance, they sum to a field as `_BENDS_MM` describes it."""

    def __init__(self, points_mm: Array, suppleness: float) -> None:
        self._centre_mm, knots = points_mm.mean(axis=0), [points_mm[0]]
        away = np.full(len(points_mm), np.inf)
        while len(knots) < _KNOTS:
            away = np.minimum(away, np.linalg.norm(points_mm - knots[-1], axis=1))
            knots.append(points_mm[away.argmax()])
        self._knots = np.array(knots)
        root = np.linalg.cholesky(self._covariance(self._knots) + 1e-4 * np.eye(_KNOTS))
        self._whitening = suppleness * np.linalg.inv(root).T

    def __call__(self, points_mm: Array) -> Array:
        shift, strain = np.full(len(points_mm), _SHIFT_MM), _STRAIN * (points_mm - self._centre_mm)
        return np.column_stack([shift, strain, self._covariance(points_mm) @ self._whitening])

    def _covariance(self, points_mm: Array) -> Array:
        squares = cdist(points_mm, self._knots, "sqeuclidean")
        return np.sum([mm**2 * np.exp(-squares / (2 * over**2)) for mm, over in _BENDS_MM], axis=0)


def _walk_features(line: Line) -> Array:
    """For each of the main branches: 0 above it, rising along it, and level in all below it."""
    tree, starts = line.tree, first_points(line.tree)
    walking = np.argsort(lengths_below_mm(tree))[::-1][:_WALKING_BRANCHES]
    features = np.zeros((len(line.branch), len(walking)))
    for branch in tree.branches:
        own = features[starts[branch.id] : starts[branch.id + 1]]
        if branch.parent is not None:
            own += features[starts[branch.parent] : starts[branch.parent + 1]][branch._fork]
        ramp = np.linspace(0, _WALK_MM * branch.length_mm**0.5, len(own))
        own[:, walking == branch.id] = ramp[:, None]
    return features


def _likeliest(
    points_mm: Array,
    tangents: Array,
    radii_mm: Array,
    unsure_mm: Array,
    fixed: Line,
    search: KDTree,
) -> tuple[Array, Array]:
    """Each point's best match by place, heading and width, and the odds that it has one, 0 to 1."""
    away, near = search.query(points_mm, np.arange(1, min(2 * _CANDIDATES, search.n), 2))
    costs = (away / unsure_mm[:, None]) ** 2 / 2
    costs += _TURN_COST * (1 - np.einsum("nki,ni->nk", fixed.tangents[near], tangents))
    costs += (np.log((fixed.radii_mm[near] + 1) / (radii_mm[:, None] + 1)) / _RADIUS_RATIO) ** 2 / 2
    best = near[np.arange(len(near)), costs.argmin(axis=1)]
    return best, 1 / (1 + np.exp((costs.min(axis=1) - _NO_MATCH_COST).clip(max=50)))


def _fit(features: Array, shifts_mm: Array, precisions: Array) -> Array:
    """The likeliest weights (features, 3), given shifts (n, 3) with precisions (n, 3, 3)."""
    count = features.shape[1]
    system = np.eye(3 * count).reshape(3, count, 3, count)
    for row, column in zip(*np.triu_indices(3), strict=True):
        system[row, :, column] += (features.T * precisions[:, row, column]) @ features
    pulls = np.einsum("nij,nj->in", precisions, shifts_mm) @ features
    root = linalg.cho_factor(system.reshape(3 * count, -1), check_finite=False)
    return linalg.cho_solve(root, pulls.ravel()).reshape(3, count).T
