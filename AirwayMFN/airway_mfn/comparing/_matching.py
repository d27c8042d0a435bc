"""Which point of one tree is which of another, and whether the two are one patient's at all."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.comparing._alignment import Alignment, Line, aligned
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree

# The suppleness of the field that is tried for two scans of one breath.
_STIFF = 0.1
# Within one breath, a supple field would only draw stray twigs onto their neighbours. So it must
# foresee the tree so many times better than the stiff one.
_WORTH_BENDING = 1.05
# Two centerlines of one bronchus lie this near each other.
_NEAR_MM = 1.5
# Those of a wide one lie further apart, by this share of its radius.
_NEAR_RADII = 0.3
# Two points of one bronchus head the same way, to within about 53 degrees.
_LEAST_COSINE = 0.6
# A point's partner is chosen among so many near it.
_CANDIDATES = 8
# Of the shorter of two branches, what the other must share for the two to be the same airway.
_LEAST_OVERLAP = 0.5
# Besides the points at a fork, which a stub shares with any branch there.
_AT_FORK_POINTS = 1.5
# A branch of which the other tree shows less than this is in one scan only.
_LEAST_SHOWN = 0.25
# Everybody's airways are alike within this distance of the carina, so those do not count.
_CENTRAL_MM = 50.0
# A lung with fewer points can be alike by chance, and is not judged by itself.
_LEAST_LUNG_POINTS = 600
# Two patients with large trees stay under this likeness.
_LEAST_LIKENESS = 0.28
# A small tree can be more alike by chance: by this, over the root of its number of branches.
_BY_CHANCE = 0.9
# After the fit, a point counts as a hit within this distance of the other tree.
_FITTED_MM = 1.0
# A point that the fit only foresaw counts within this distance.
_FORESEEN_MM = 2.0
# A hit also runs the same way, to within about 32 degrees.
_SAME_HEADING = 0.85


@dataclass(frozen=True, eq=False)
class Stretch:
    """What a branch of the first tree shares with one of the second.

    `points` (n, 2) are places in the trees' `all_points`. `widening` is the ratio of diameters,
    second over first, if the airway had followed its lung from one breath to the other.
    """

    first: int
    second: int
    points: Array
    widening: float


@dataclass(frozen=True, eq=False)
class Matching:
    """A branch can be in several `stretches`, where a twig divides it in the other tree only.

    `only_in` has the branches of each tree that the other lacks. `volume_ratio` is that
    of the lung around them, second over first. `likeness` runs from 0 to 1, and one
    patient's trees reach the `least_likeness`.
    """

    stretches: list[Stretch]
    only_in: tuple[list[int], list[int]]
    volume_ratio: float
    likeness: float
    least_likeness: float


def match_trees(first: Tree, second: Tree) -> Matching:
    """The sparser tree is laid onto the other, since most of it will be found there."""
    step = 1 if first.length_mm <= second.length_mm else -1
    lines = Line.of(first), Line.of(second)
    moving, fixed = lines[::step]
    fits = stiff, supple = aligned(moving, fixed, _STIFF), aligned(moving, fixed, 1.0)
    foreseen = [_hits(fit.foreseen_mm, fit, fixed, _FORESEEN_MM).mean() for fit in fits]
    laid = supple if foreseen[1] > _WORTH_BENDING * foreseen[0] else stiff
    own, other = _same_points(laid, fixed)
    points, widening = np.column_stack([own, other][::step]), laid.widening[own] ** step
    branches = np.column_stack([lines[n].branch[points[:, n]] for n in (0, 1)])
    sizes, stretches = [np.bincount(line.branch) for line in lines], []
    for (one, two), count in Counter(map(tuple, branches.tolist())).items():
        shorter = min(sizes[0][one], sizes[1][two])
        if count >= min(_LEAST_OVERLAP * shorter + _AT_FORK_POINTS, shorter):
            rows = (branches == (one, two)).all(axis=1)
            stretches.append(Stretch(one, two, points[rows], float(np.median(widening[rows]))))
    shown = [np.bincount(branches[:, n], minlength=len(sizes[n])) / sizes[n] for n in (0, 1)]
    for stretch in stretches:
        shown[0][stretch.first] = shown[1][stretch.second] = 1
    only_first, only_second = (np.flatnonzero(own < _LEAST_SHOWN).tolist() for own in shown)
    return Matching(
        stretches,
        (only_first, only_second),
        laid.volume_ratio**step,
        _likeness(moving, supple, fixed),
        _LEAST_LIKENESS + _BY_CHANCE / len(moving.tree.branches) ** 0.5,
    )


def _same_points(laid: Alignment, fixed: Line) -> tuple[Array, Array]:
    away, near = KDTree(fixed.points_mm).query(laid.points_mm, _CANDIDATES)
    near = near.clip(max=len(fixed.points_mm) - 1)
    cosines = np.einsum("nki,ni->nk", fixed.tangents[near], laid.tangents)
    reach = away / (_NEAR_MM + _NEAR_RADII * fixed.radii_mm[near])
    costs = np.where((reach < 1) & (cosines > _LEAST_COSINE), reach - cosines, np.inf)
    own = np.flatnonzero(np.isfinite(costs).any(axis=1))
    return own, near[own, costs[own].argmin(axis=1)]


def _hits(points_mm: Array, laid: Alignment, fixed: Line, within_mm: float) -> Array:
    away, near = KDTree(fixed.points_mm).query(points_mm)
    return (away < within_mm) & ((fixed.tangents[near] * laid.tangents).sum(axis=1) > _SAME_HEADING)


def _likeness(moving: Line, laid: Alignment, fixed: Line) -> float:
    """The share of the periphery that the other tree has in the very same place.

    A supple field fits much of any small tree, so where it foresaw each point counts as much.
    The better lung decides, since the other may have lost a lobe in between.
    """
    places = (laid.points_mm, _FITTED_MM), (laid.foreseen_mm, _FORESEEN_MM)
    hits = np.mean([_hits(points_mm, laid, fixed, mm) for points_mm, mm in places], axis=0)
    depths = moving.from_carina_mm
    is_far = (depths >= min(_CENTRAL_MM, np.median(depths))) & (moving.branch > 0)
    sides = np.array([(branch.lobe or " ")[0] for branch in moving.tree.branches])[moving.branch]
    lungs = [own for side in "RL" if (own := is_far & (sides == side)).sum() >= _LEAST_LUNG_POINTS]
    return max(float(hits[own].sum() / max(own.sum(), 1)) for own in (is_far, *lungs))
