"""Choose the best few routes to a target."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._settings import check_range
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._polylines import arc_lengths, unit
from airway_mfn.geometry._volume import Array, Sampler, Volume
from airway_mfn.planning._c_arm import c_arm_for
from airway_mfn.planning._fork_names import fork_names
from airway_mfn.planning._forks import forks_along
from airway_mfn.planning._last_leg import Approaches
from airway_mfn.planning._paths import Path, path_to
from airway_mfn.planning._routes import AT_TARGET_MM, Route, final_stretch, route_along
from airway_mfn.planning.target._lesion import (
    TOUCHING_MM,
    is_in_one_lung,
    lesion_of,
    outline_lesion,
    surface_of,
)
from airway_mfn.planning.target._needle import needle_along
from airway_mfn.planning.target._surroundings import Goal, goal_at, part_at
from airway_mfn.tree._branches import seen_open

# So many routes are worked out in full.
_TRIED = 10
# So many of them are shown.
_OFFERED = 3
# An alternative must go this far by a way of its own.
_APART_MM = 8.0
# One that scores this much worse than the best is not shown.
_MUCH_WORSE_MM = 40.0
# Difficulties count as so many millimetres left to go, by our judgement. This is for each degree by
# which the route's end points past the target.
_PER_APPROACH_DEG = 0.08
# For each degree of bend beyond an easy one.
_PER_BEND_DEG = 0.1
# For each millimetre of width that a tool lacks.
_PER_NARROW_MM = 2.0
# For a span not seen open on the way, unless the target lies in that very airway.
_CLOSED = 15.0
# For a needle through a fissure, into a lesion that lies in two lobes.
_THROUGH_FISSURE = 15.0
# A bend of up to this costs nothing.
_EASY_BEND_DEG = 50.0
# The width of a biopsy tool.
_TOOL_MM = 2.0


def plan_route(
    outcome: Outcome,
    target_mm: Array,
    scope_mm: float | None = None,
    hu: Sampler | None = None,
    given_lesion: Volume | None = None,
) -> Route:
    if scope_mm is not None:
        check_range("scope_mm", scope_mm)
    tree, names = outcome.tree, fork_names(outcome)
    mask = given_lesion
    if hu and not mask and (found := outline_lesion(target_mm, hu)):
        mask = found if is_in_one_lung(found, tree) else None
    goal = goal_at(outcome, target_mm, hu, mask)
    lesion = lesion_of(mask, tree, names, None if given_lesion else hu) if mask else None
    if lesion:
        lesion = replace(lesion, pleura_mm=goal.pleura_mm(surface_of(lesion._mask).data[::5]))
    part, pleura_mm = part_at(outcome, goal), goal.pleura_mm(target_mm[None])

    def completed(route: Route, path: Path) -> Route:
        wall_mm = path.points[-1] + path.radii_mm[-1] * unit(target_mm - path.points[-1])
        has_needle = route.distance_left_mm > AT_TARGET_MM
        route = replace(
            route,
            forks=forks_along(outcome, route.points, route.turns, names),
            leads_into_target=bool(
                (goal.gaps_mm(path.points) - path.radii_mm).min() <= TOUCHING_MM
            ),
            pleura_mm=pleura_mm,
            target_side=part.side,
            target_lobe=part.lobe or None,
            target_segment=part.segment or None,
            lesion=lesion,
            needle=needle_along(wall_mm, goal, tree, hu) if has_needle else None,
        )
        return replace(route, c_arm=c_arm_for(final_stretch(route)))

    first, *others = (completed(*own) for own in best_ways(outcome, goal, scope_mm, hu))
    return replace(first, alternatives=tuple(others))


def best_ways(
    outcome: Outcome, goal: Goal, scope_mm: float | None, hu: Sampler | None
) -> list[tuple[Route, Path]]:
    tree, approaches = outcome.tree, Approaches(outcome, goal, hu)
    best, is_behind = [], np.zeros(len(outcome.table), bool)
    for branch in tree.branches:
        is_closed = ~seen_open(branch) | is_behind[outcome.table.parent[branch._rows[0]]]
        is_behind[branch._rows] = np.logical_or.accumulate(is_closed)
        costs = approaches.costs[rows := branch._rows[1:]]
        best.append((costs + _CLOSED * (is_behind[rows] & (costs > 0)), branch))
    scored: list[tuple[float, Route, Path]] = []
    passed = np.zeros((0, 3))
    for costs, branch in sorted(best, key=lambda pair: pair[0].min()):
        if scored:
            # An alternative may end only where it has come far enough by a way of its own.
            whole = path_to(tree, branch.id).points
            is_new = KDTree(passed).query(whole[1:])[0] > 0
            own_mm = np.cumsum(np.diff(arc_lengths(whole)) * is_new)[-len(costs) :]
            if own_mm[-1] < _APART_MM:
                continue
            costs = np.where(own_mm < _APART_MM, np.inf, costs)
        last, leg = approaches.leg_from(branch, 1 + int(costs.argmin()))
        path = path_to(tree, branch.id, last)
        passed = np.concatenate([passed, path.points])
        route = route_along(outcome, path, goal.target_mm, leg, scope_mm)
        # An easy way is of no use if it is the wrong one.
        difficulty = 0 if approaches.follows_arteries else _difficulty(route, path, goal)
        scored.append((costs.min() + difficulty, route, path))
        if len(scored) == _TRIED:
            break
    # A target in the lumen has one route, however hard that is.
    scored.sort(key=lambda own: (own[1].distance_left_mm > 0, own[0]))
    offered = scored[:_OFFERED]
    if not approaches.follows_arteries:
        return [own[1:] for own in offered if own[0] <= offered[0][0] + _MUCH_WORSE_MM]
    likelihoods = approaches.likelihoods([path.points for *_, path in offered])
    ranked = sorted(zip(likelihoods, offered, strict=True), key=lambda pair: -pair[0])
    return [(replace(route, likelihood=share), path) for share, (_, route, path) in ranked]


def _difficulty(route: Route, path: Path, goal: Goal) -> float:
    return (
        _PER_APPROACH_DEG * route.approach_angle_deg
        + _PER_BEND_DEG * max(route.tightest_bend_deg - _EASY_BEND_DEG, 0)
        + _PER_NARROW_MM * max(_TOOL_MM - 2 * float(path.radii_mm[-10:].mean()), 0)
        + _THROUGH_FISSURE * (goal.fissure_mm(np.array([path.points[-1], goal.target_mm])) == 0)
    )
