"""The way on from the visible tree to a target: along candidate branches, then along an artery.

A bronchus runs beside its artery, which stays visible for several generations more.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._polylines import (
    along_polyline,
    arc_lengths,
    evenly_spaced,
    smoothed,
    unit,
)
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.planning._paths import STEP_MM
from airway_mfn.planning._vessel_ways import GAP_COST, VESSEL_COST, VesselWays, vessel_ways
from airway_mfn.planning.target._lesion import TOUCHING_MM
from airway_mfn.planning.target._surroundings import Goal
from airway_mfn.tree._beliefs import AWAKE, LEAST_BELIEF
from airway_mfn.tree._branches import Branch, Tree

# Costs are in millimetres. This is that of one millimetre along a candidate branch.
_CANDIDATE_COST = 0.12
# The cost of a fissure in the way.
_FISSURE_COST = 40.0
# The cost of a start that is e times less likely.
_PER_LOG_ODDS = 10.0
# The share of the cost that the way within a lesion has.
_WITHIN_LESION = 0.2
# What is so near a visible airway is reached from there, whichever bronchus supplies it.
_NEAR_MM = 5.0
# Starts are sought this much further from the target than 1.25 times the nearest airway.
_BEYOND_MM = 20.0
# They are never sought further from the target than this.
_MOST_REACH_MM = 62.0
# No unseen bronchus leaves the trachea, or a main or lobar bronchus this wide.
_CENTRAL_RADIUS_MM = 2.5
# A vessel lies beside a bronchus within this distance of its wall.
_BESIDE_MM = 2.5
# A shorter leg is not reported.
_SHORTEST_MM = 2.0
# Of joining a vessel at a right angle. A bronchus's own artery runs the way that it does, and one
# that only crosses it is a vein or a neighbour's.
_CROSSING_COST = 8.0
# The heading of a vessel or a bronchus is taken over so many steps.
_HEADING_STEPS = 7
# Where a bronchus aims is taken over so many.
_AIM_STEPS = 15
# These three log odds against a start were fitted: see Docs/methods/bronchoscopy.md. The first is
# for each radian by which the bronchus aims past the target.
_PER_RADIAN = 6.6
# For the logarithm of the vessel's cost.
_PER_LOG_COST = 4.1
# For joining the vessel at a right angle.
_PER_CROSSING = 4.4
# Added to the vessel's cost, so that its logarithm stays finite.
_LEAST_COST = 2.0
# Starts within this distance of a route count as its own.
_SAME_START_MM = 5.0


@dataclass(frozen=True, eq=False, kw_only=True)
class LastLeg:
    """Inferred: no airway was seen here. `points` go on from the route's end."""

    points: Array = field(repr=False)
    along_doubted_mm: float
    along_vessel_mm: float
    distance_left_mm: float


class Approaches:
    """`costs` has, for each point of the table, that of the best way on from it to the target."""

    def __init__(self, outcome: Outcome, goal: Goal, hu: Sampler | None) -> None:
        table, keep = outcome.table, outcome.keep
        self._outcome, self._goal, positions = outcome, goal, table.position_mm
        away = np.linalg.norm(positions - goal.target_mm, axis=1)
        gaps = np.minimum(goal.gaps_mm(positions, _MOST_REACH_MM), away) - table.radius_mm
        is_in_lobe = goal.is_in_lobe(positions) | (gaps <= TOUCHING_MM)
        is_live = (keep | (table.belief > AWAKE)) & is_in_lobe
        left = _WITHIN_LESION * (away - table.radius_mm) + (1 - _WITHIN_LESION) * gaps.clip(0)
        self.costs = GAP_COST * left.clip(0) + _FISSURE_COST * ~is_in_lobe
        self._vessel_of, self._next_row = np.full((2, len(table)), -1)
        self._ways: VesselWays | None = None
        self._starts = np.arange(len(table))
        for row in np.flatnonzero(~keep).tolist():
            self._starts[row] = self._starts[table.parent[row]]
            is_live[row] &= is_live[table.parent[row]]
        if hu and goal.is_in_lung and gaps[keep & is_live].min(initial=np.inf) > _NEAR_MM:
            self._weigh_starts(hu, is_live, away)
        links = np.linalg.norm(positions - positions[table.parent], axis=1) * (not self._ways)
        for row in np.flatnonzero(is_live & ~keep)[::-1].tolist():
            cost = self.costs[row] + _CANDIDATE_COST * links[row]
            if cost < self.costs[parent := table.parent[row]]:
                self.costs[parent], self._next_row[parent] = cost, row

    def _weigh_starts(self, hu: Sampler, is_live: Array, away: Array) -> None:
        """By how likely the target's own bronchus is to go on from each."""
        outcome, goal = self._outcome, self._goal
        table, positions, is_start = outcome.table, outcome.table.position_mm, is_live.copy()
        for branch in outcome.tree.branches:
            is_central = branch.generation <= 2 and branch.radii_mm[-1] >= _CENTRAL_RADIUS_MM
            # At the hilum a fissure is too uncertain to tell whose trunk it is.
            is_foreign = not branch.segment and branch.lobe not in (None, *(goal.lobes or LOBES))
            is_start[branch._rows] &= not (is_central or is_foreign)
        nearest_mm = away[is_start & outcome.keep].min(initial=np.inf)
        reach_mm = min(1.25 * nearest_mm + _BEYOND_MM, _MOST_REACH_MM)
        if not len(rows := np.flatnonzero(is_start & (away < reach_mm))):
            return
        hilum_mm = _hilum_mm(outcome.tree, goal.target_mm)
        if not (ways := vessel_ways(goal, hu, reach_mm, positions[outcome.keep], hilum_mm)):
            return
        nodes, above = ways.index.data, np.maximum(table.parent, 0)
        onward = _headings(nodes, ways.following, _HEADING_STEPS)
        outward = -_headings(positions, above, _HEADING_STEPS)
        costs, crossing = self.costs.copy(), np.ones(len(table))
        beside = ways.index.query_ball_point(positions[rows], table.radius_mm[rows] + _BESIDE_MM)
        for row, near in zip(rows.tolist(), beside, strict=True):
            if near:
                steps = np.linalg.norm(nodes[near] - positions[row], axis=1)
                own, turns = ways.costs[near] + VESSEL_COST * steps, 1 - onward[near] @ outward[row]
                best = (own + _CROSSING_COST * turns).argmin()
                costs[row], crossing[row], self._vessel_of[row] = own[best], turns[best], near[best]
        aims = -_headings(positions, above, _AIM_STEPS) * unit(goal.target_mm - positions)
        # A lesion is a wider mark than a point.
        past = np.arccos(aims.sum(axis=1).clip(-1, 1)) - np.arctan2(goal.radius_mm, away)
        against = (
            _PER_RADIAN * past.clip(0)
            + _PER_LOG_COST * np.log(costs + _LEAST_COST)
            + _PER_CROSSING * crossing
            - np.log(table.belief.clip(LEAST_BELIEF))
        )[rows]
        self._ways, self._starts = ways, self._starts[rows]
        self._chances = special.softmax(-against)
        self.costs += _PER_LOG_ODDS * against.max()
        self.costs[rows] = _PER_LOG_ODDS * against

    @property
    def follows_arteries(self) -> bool:
        return self._ways is not None

    def likelihoods(self, paths: list[Array]) -> list[float]:
        """That the target's bronchus goes on from each. What several share counts for the first."""
        starts, left, found = self._outcome.table.position_mm[self._starts], self._chances, []
        for points in paths:
            is_own = KDTree(points).query(starts)[0] < _SAME_START_MM
            found.append(float(left[is_own].sum()))
            left = left * ~is_own
        return found

    def leg_from(self, branch: Branch, last: int) -> tuple[int, LastLeg | None]:
        """With the branch's point that it leaves from: later, if its artery stays beside it."""
        rows = [int(branch._rows[last])]
        while self._next_row[rows[-1]] >= 0:
            rows.append(self._next_row[rows[-1]])
        candidate, vessel = self._outcome.table.position_mm[rows], self._vessel_from(rows[-1])
        if len(rows) == 1 and len(vessel):
            away, nearest = KDTree(branch.points[last:]).query(vessel)
            is_beside = away < branch.radii_mm[last + nearest] + _BESIDE_MM
            is_beside &= self._goal.is_in_lobe(branch.points[last + nearest])
            if (
                shared := int(np.logical_and.accumulate(is_beside).sum()) - _HEADING_STEPS // 2
            ) > 0:
                last += int(nearest[shared])
                candidate, vessel = branch.points[last : last + 1], vessel[shared:]
        if (along := arc_lengths(course := np.vstack([candidate, vessel])))[-1] < _SHORTEST_MM:
            return last, None
        points = smoothed(along_polyline(course, along, evenly_spaced(along, STEP_MM)), 2)
        # Smoothing must not cut a corner of the next lobe.
        strays = ~self._goal.is_in_lobe(points)
        points[strays] = course[KDTree(course).query(points[strays])[1]]
        length_mm, candidate_mm = arc_lengths(points)[-1], arc_lengths(candidate)[-1]
        return last, LastLeg(
            points=points,
            along_doubted_mm=float(min(candidate_mm, length_mm)),
            along_vessel_mm=float(max(length_mm - candidate_mm, 0)),
            distance_left_mm=float(np.linalg.norm(points[-1] - self._goal.target_mm)),
        )

    def _vessel_from(self, row: int) -> Array:
        if not self._ways or self._vessel_of[row] < 0:
            return np.zeros((0, 3))
        nodes = [self._vessel_of[row]]
        while (node := self._ways.following[nodes[-1]]) != nodes[-1]:
            nodes.append(node)
        return self._ways.index.data[nodes]


def _headings(points_mm: Array, following: Array, steps: int) -> Array:
    """From each point towards the one so many steps on."""
    ahead = np.arange(len(points_mm))
    for _ in range(steps):
        ahead = following[ahead]
    return unit(points_mm[ahead] - points_mm)


def _hilum_mm(tree: Tree, target_mm: Array) -> Array:
    """The end of the main bronchus on the target's side, or of what stands for it."""
    mains = [branch for branch in tree.branches if branch.parent == 0] or tree.branches[:1]
    return min((b.points[-1] for b in mains), key=lambda end: np.linalg.norm(end - target_mm))
