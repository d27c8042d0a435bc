"""Mark where the tree crosses something other than a lumen, and which of those spans are plugs."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from airway_mfn.anatomy.measuring._plugs import Bridges, plug_log_odds
from airway_mfn.geometry._polylines import fan_of_rays, runs, unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.tree._points import POINT_SPACING_MM, PointTable

_CLOSED_HU = -300.0
_UNSEEN = 0.3
# A shorter stretch of tissue is a ridge or a wall that the centerline grazes.
_SHORTEST_MM = 2.0
# In a wider lumen, the centerline can graze one for longer.
_WIDE_RADIUS_MM = 2.5
# Narrower than this, partial volume alone can hide an open airway.
_RESOLVED_RADIUS_MM = 1.6
# But it makes none as dense as this, with plain air within a few points on both sides.
_SOLID_HU = -130.0
_LUMEN_HU = -700.0
_BESIDE = 8
# A stray twig that is joined across a vessel is shorter.
_LEAST_BEYOND_MM = 12.0
# A plug is judged between points at any two of these distances from it, and along so many more.
_CLEAR_POINTS = (1, 2, 4, 6)
_COURSE_POINTS = 6
# The likeliest few of those pairs count, since the centerline swerves where it meets a plug.
_BEST_PAIRS = 4
# What is likelier a plug than not is not seen open. To be scored as one it must be likelier still.
_PLUG_LOG_ODDS = 0.5
# A narrow twig vanishes beside its artery just as a plugged one does, on real scans more often than
# among the drawn plugs that the network learned from. The doubt fades between these radii.
_TWIG_RADII_MM = (0.8, 1.3)
_TWIG_LOG_ODDS = 4.0
# Mucus is as dense as water. A gap that stays well below that may only graze a vessel, which the
# network's window hides. The doubt fades between these densities.
_MUCUS_HU = (_SOLID_HU, -30.0)
_GRAZED_LOG_ODDS = 2.0
# A plug fills its gap, but for a blurred millimetre at each end. A bridge over a vessel also
# crosses lung. The doubt grows between these lengths that are not solid.
_NOT_SOLID_MM = (2.1, 4.2)
_CROSSING_LOG_ODDS = 1.5


@dataclass(frozen=True)
class Gaps:
    """For each point: its `density`, whether it is `in_gap`, and the open length `beyond_mm`.

    `points` has each way through a gap, and `bridges` have a row for each, by pair of ends.
    `radius_mm` is of the lumen that leads to it.
    """

    density: Array
    in_gap: Array
    beyond_mm: Array
    points: list[list[int]]
    bridges: list[Bridges]
    radius_mm: Array

    def log_odds(self, hu: Sampler) -> Array:
        """That each is a plug."""
        if not self.points:
            return np.zeros(0)
        odds = np.sort([plug_log_odds(own, hu) for own in self.bridges], axis=0)[-_BEST_PAIRS:]
        densest_hu = [self.density[own].max() for own in self.points]
        airy = np.array([np.sum(self.density[own] <= _CLOSED_HU) for own in self.points])
        as_crossing = np.interp(POINT_SPACING_MM * airy, _NOT_SOLID_MM, (0, _CROSSING_LOG_ODDS))
        as_twig = np.interp(self.radius_mm, _TWIG_RADII_MM, (_TWIG_LOG_ODDS, 0))
        as_grazing = np.interp(densest_hu, _MUCUS_HU, (_GRAZED_LOG_ODDS, 0))
        return np.asarray(odds.mean(axis=0) - as_twig - as_grazing - as_crossing)


def with_obstructions(table: PointTable, hu: Sampler, probability: Sampler) -> PointTable:
    """A span is where the classifier sees nothing, around a plug or a stretch of tissue."""
    gaps, plug_odds = gaps_in(table, hu, probability), np.full(len(table), -np.inf)
    for gap, odds in zip(gaps.points, gaps.log_odds(hu), strict=True):
        plug_odds[gap] = np.maximum(plug_odds[gap], odds)
    is_crossing = _crosses_tissue(table, gaps.density, gaps.in_gap, gaps.beyond_mm)
    is_open = ~((plug_odds > 0) | is_crossing)
    return replace(table, is_open=is_open, is_plug=plug_odds > _PLUG_LOG_ODDS)


def _densities(table: PointTable, hu: Sampler) -> Array:
    """A wide lumen is open if its centerline merely grazes the ridge of a fork."""
    density = hu(position := table.position_mm)
    rows = np.flatnonzero((density > _CLOSED_HU) & (table.radius_mm > _WIDE_RADIUS_MM))
    rays = fan_of_rays(position[rows] - position[table.parent[rows].clip(0)], 8)
    around = hu(position[rows, None] + 0.5 * table.radius_mm[rows, None, None] * rays)
    beside = np.sort(around, axis=1)[:, 2]
    density[rows] = np.where(beside < _LUMEN_HU, beside, density[rows])
    return density


def gaps_in(table: PointTable, hu: Sampler, probability: Sampler) -> Gaps:
    density = _densities(table, hu)
    in_gap = (density > _CLOSED_HU) | (probability(table.position_mm) < _UNSEEN)
    beyond_mm = table.rooted.subtree_sums(POINT_SPACING_MM * table.belief * ~in_gap)
    parent, onward = table.parent.clip(0), np.arange(len(table))
    for row in np.argsort(beyond_mm[1:], kind="stable").tolist():
        onward[parent[row + 1]] = row + 1
    # Given that the gap is airway: a plug itself lowers every belief behind it.
    leads_on = beyond_mm > _LEAST_BEYOND_MM / 2 * table.belief
    exits = np.flatnonzero(in_gap[parent] & ~in_gap & leads_on)
    gaps = [[row] for row in parent[exits].tolist()]
    for gap in gaps:
        while gap[-1] and in_gap[parent[gap[-1]]]:
            gap.append(int(parent[gap[-1]]))
    if not gaps:
        return Gaps(density, in_gap, beyond_mm, [], [], np.zeros(0))
    up, down = [parent[[gap[-1] for gap in gaps]]], [exits]
    for _ in range(max(_CLEAR_POINTS) + _COURSE_POINTS):
        up.append(parent[up[-1]])
        down.append(onward[down[-1]])
    pairs = product(_CLEAR_POINTS, repeat=2)
    bridges = [_bridges(table, up[before:], down[after:], beyond_mm) for before, after in pairs]
    return Gaps(density, in_gap, beyond_mm, gaps, bridges, np.median(table.radius_mm[up], axis=0))


def _bridges(table: PointTable, up: list[Array], down: list[Array], beyond_mm: Array) -> Bridges:
    """`up` and `down` are the points of each, from its ends on."""
    position, ends = table.position_mm, np.column_stack([up[0], down[0]])
    before = position[up[0]] - position[up[_COURSE_POINTS]]
    after = position[down[_COURSE_POINTS]] - position[down[0]]
    aside_mm, own_mm = beyond_mm[up[0]] - beyond_mm[down[0]], beyond_mm[down[0]]
    return Bridges(
        position[ends],
        unit(np.stack([before, after], axis=1)),
        table.radius_mm[ends],
        np.column_stack([aside_mm.clip(0), own_mm / table.belief[down[0]]]),
    )


def _crosses_tissue(table: PointTable, density: Array, in_gap: Array, beyond_mm: Array) -> Array:
    is_closed, branches = np.zeros(len(table), bool), table.whole.branches
    before, after = density.copy(), density.copy()
    for _ in range(_BESIDE):
        before[1:] = np.minimum(before[1:], before[table.parent[1:]])
        np.minimum.at(after, table.parent[1:], after[1:].copy())
    for branch in branches:
        inlet_mm = 0 if branch.parent is None else 0.6 * branches[branch.parent].radii_mm[-1]
        is_resolved = max(branch.radii_mm.max(), inlet_mm) >= _RESOLVED_RADIUS_MM
        for first, last in runs(in_gap[branch._rows]):
            gap = branch._rows[first : last + 1]
            is_plain = max(before[gap[0]], after[gap[-1]]) < _LUMEN_HU
            is_plain &= beyond_mm[gap[-1]] > _LEAST_BEYOND_MM * table.belief[gap[-1]]
            is_plain &= density[gap].max() > _SOLID_HU
            closed_mm = np.count_nonzero(density[gap] > _CLOSED_HU) * POINT_SPACING_MM
            is_closed[gap] = (is_resolved or is_plain) and closed_mm >= _SHORTEST_MM
    return is_closed
