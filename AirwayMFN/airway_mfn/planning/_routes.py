"""One way from the trachea to a target, and how far a bronchoscope gets along it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.findings._review import is_accepted
from airway_mfn.anatomy.measuring._measurements import steady
from airway_mfn.geometry._polylines import (
    along_polyline,
    angle_deg,
    arc_lengths,
    evenly_spaced,
    runs,
    unit,
)
from airway_mfn.geometry._volume import Array
from airway_mfn.planning._c_arm import CArm
from airway_mfn.planning._forks import Fork
from airway_mfn.planning._last_leg import LastLeg
from airway_mfn.planning._paths import STEP_MM, Path, rounded_course
from airway_mfn.planning.target._lesion import Lesion, is_within
from airway_mfn.planning.target._needle import Needle
from airway_mfn.tree._branches import Tree, all_points

# The length of the final stretch, which the pictures and the C-arm's angle are for.
LAST_MM = 30.0
# A route that ends this near the target needs no needle.
AT_TARGET_MM = 2.0
# A route that ends further from the target gets a warning.
_FAR_MM = 30.0
_CHORD = round(10 / STEP_MM)
# A mask tapers off at the top of the trachea.
_TOP_MM = 15.0
# A second start with this share of the first one's likelihood is about as likely.
_AS_LIKELY = 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Route:
    """`points` (n, 3) are in LPS millimetres, about 1 mm apart, from the top of the trachea.

    `turns` has the distance from there to each branch entered, its id, and its name or None.
    Everything but `last_leg` is of the airways that were seen. `alternatives` are the next best.
    `bridges_mm` are the distances to spans not seen open that no reviewer has accepted.
    """

    points: Array = field(repr=False)
    turns: tuple[tuple[float, int, str | None], ...]
    length_mm: float
    narrowest_diameter_mm: float | None
    distance_left_mm: float
    warnings: tuple[str, ...]
    target: tuple[float, ...] = ()
    forks: tuple[Fork, ...] = field(default=(), repr=False)
    approach_angle_deg: float = 0.0
    tightest_bend_deg: float = 0.0
    scope_mm: float | None = None
    scope_reach_mm: float | None = None
    last_leg: LastLeg | None = None
    leads_into_target: bool = False
    pleura_mm: float | None = None
    alternatives: tuple["Route", ...] = field(default=(), repr=False)
    target_side: str | None = None
    target_lobe: str | None = None
    target_segment: str | None = None
    narrowest_within_mm: float | None = None
    likelihood: float | None = None
    bridges_mm: tuple[float, ...] = ()
    lesion: Lesion | None = None
    needle: Needle | None = None
    c_arm: CArm | None = None
    _scan: sitk.Image | None = field(default=None, repr=False)
    _tree: Tree | None = field(default=None, repr=False)
    _is_open: bool = field(default=True, repr=False)


def route_along(
    outcome: Outcome, path: Path, target_mm: Array, leg: LastLeg | None, scope_mm: float | None
) -> Route:
    points, along = rounded_course(path)
    left_mm = max(float(np.linalg.norm(path.points[-1] - target_mm) - path.radii_mm[-1]), 0.0)
    warnings = [*_closed_spans(path, along)]
    reach_mm = None if scope_mm is None else _reach_mm(path, along, scope_mm)
    is_known, least = np.isfinite(path.diameters_mm), outcome.scale.least_diameter_mm
    diameters, places = steady(path.diameters_mm[is_known]), along[is_known]
    is_unresolved = (diameters < least) & (places > _TOP_MM)
    within_mm = places[is_unresolved].min(initial=along[-1] if reach_mm is None else reach_mm)
    travelled = diameters[(places < within_mm) & (places > min(_TOP_MM, within_mm / 2))]
    has_width = len(travelled) and path.is_open[along < within_mm].all()
    if is_unresolved.any() and path.is_open.all():
        warnings.append(
            f"After {places[is_unresolved][0]:.0f} mm the route narrows below {least:.1f} mm, "
            "which the scan cannot resolve."
        )
    if left_mm > _FAR_MM:
        warnings.append(f"The target is {left_mm:.0f} mm from the end of the visible airway.")
    forks = np.flatnonzero(np.diff(path.branch))
    turns = zip(along[forks].tolist(), path.branch[forks + 1].tolist(), strict=True)
    whole = points if leg is None else np.concatenate([points, leg.points[1:]])
    return Route(
        points=points,
        turns=tuple((mm, number, outcome.tree.branches[number].name) for mm, number in turns),
        length_mm=float(along[-1]),
        narrowest_diameter_mm=float(travelled.min()) if has_width else None,
        narrowest_within_mm=float(within_mm) if has_width else None,
        bridges_mm=tuple(_unconfirmed_bridges(path, along, outcome._accepted_mm)),
        distance_left_mm=left_mm,
        warnings=tuple(warnings),
        target=tuple(target_mm.tolist()),
        approach_angle_deg=_approach_deg(points, target_mm) if left_mm > AT_TARGET_MM else 0.0,
        tightest_bend_deg=_tightest_bend_deg(whole),
        scope_mm=scope_mm,
        scope_reach_mm=reach_mm,
        last_leg=leg,
        _tree=outcome.tree,
        _is_open=bool(path.is_open.all()),
    )


def _closed_spans(path: Path, along: Array) -> Iterator[str]:
    for closed in np.unique(path.branch[~path.is_open]).tolist():
        start = along[~path.is_open & (path.branch == closed)][0]
        yield (
            f"The route crosses a span not seen open, in branch {closed}. It lies {start:.0f} mm "
            "from the route's start."
        )


def _unconfirmed_bridges(path: Path, along: Array, accepted_mm: Array) -> Iterator[float]:
    for first, last in runs(~path.is_open):
        if not is_accepted(path.points[first : last + 1], accepted_mm):
            yield float(along[first])


def _approach_deg(points: Array, target_mm: Array) -> float:
    return angle_deg(points[-1] - points[-_CHORD:][0], target_mm - points[-1])


def _tightest_bend_deg(points: Array) -> float:
    chords = unit(points[_CHORD:] - points[: max(len(points) - _CHORD, 0)])
    cosines = (chords[_CHORD:] * chords[: max(len(chords) - _CHORD, 0)]).sum(axis=1)
    return float(np.degrees(np.arccos(cosines.min(initial=1).clip(-1, 1))))


def _reach_mm(path: Path, along: Array, scope_mm: float) -> float:
    widths, known = 2 * path.radii_mm, np.isfinite(path.diameters_mm)
    for branch in np.unique(path.branch[known]):
        # Near a fork the lumen is wider than any bronchus that leaves it.
        own = path.branch == branch
        widths[own] = np.interp(
            along[own], along[own & known], steady(path.diameters_mm[own & known])
        )
    stops = ((steady(widths) < scope_mm) & (along > _TOP_MM)) | ~path.is_open
    return float(along[stops][0] if stops.any() else along[-1])


def is_through(route: Route, tree: Tree) -> bool:
    planned = route._tree
    return planned is not None and np.array_equal(all_points(planned)[0], all_points(tree)[0])


def final_stretch(route: Route) -> Array:
    """The last 30 mm before the lesion or the target: along the last leg, and then straight."""
    leg = route.last_leg.points[1:] if route.last_leg else route.points[:0]
    course = np.vstack([route.points, leg])
    if np.linalg.norm(course[-1] - route.target) > AT_TARGET_MM:
        course = np.vstack([course, route.target])
    along = arc_lengths(course)
    course = along_polyline(course, along, evenly_spaced(along, STEP_MM))
    if route.lesion:
        outside = np.flatnonzero(~is_within(route.lesion._mask, course))
        course = course[: outside.max(initial=0) + 2]
    return course[-round(LAST_MM / STEP_MM) - 1 :]


def rival_of(route: Route) -> Route | None:
    """The alternative whose start is about as likely, if there is one."""
    least = _AS_LIKELY * (route.likelihood or np.inf)
    rivals = [other for other in route.alternatives if (other.likelihood or 0) >= least]
    return max(rivals, key=lambda other: other.likelihood or 0, default=None)
