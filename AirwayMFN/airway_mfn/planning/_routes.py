"""The way from the trachea to a target, for a bronchoscope or the Endoscopy module."""

from dataclasses import dataclass, field

import numpy as np

from airway_mfn.anatomy.measuring._measurements import Scale, steady
from airway_mfn.geometry._polylines import along_polyline, arc_lengths, evenly_spaced, smoothed
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, lineage, nearest_point, sections, seen_open

_STEP_MM = 1.0
_SMOOTHING_MM = 1.5
_FAR_MM = 30.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Route:
    """`points` (n, 3) are in LPS millimetres, about 1 mm apart, from the top of the trachea.

    `turns` has the distance from there to each branch entered, its id, and its name or None.
    """

    points: Array = field(repr=False)
    turns: tuple[tuple[float, int, str | None], ...]
    length_mm: float
    narrowest_diameter_mm: float | None
    distance_left_mm: float
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Path:
    """Centerline points from the top of the trachea; `diameters_mm` is NaN where unmeasured."""

    points: Array
    radii_mm: Array
    diameters_mm: Array
    is_open: Array
    branch: Array


def path_to(tree: Tree, branch: int, last: int | None = None) -> Path:
    line, rows = lineage(tree, branch), []
    for own, below in zip(line, [*line[1:], None], strict=True):
        end = len(own.points) - 1 if last is None else last
        if below is not None:
            end = below._fork % len(own.points)
        columns = [
            own.points,
            own.radii_mm,
            sections(own)[:, 0],
            seen_open(own),
            np.full(len(own.points), own.id),
        ]
        rows.append(np.column_stack(columns)[int(own.parent is not None) : max(end, 1) + 1])
    table = np.concatenate(rows)
    return Path(table[:, :3], table[:, 3], table[:, 4], table[:, 5] > 0, table[:, 6].astype(int))


def plan_route(tree: Tree, target_mm: Array, scale: Scale) -> Route:
    """To the point whose wall is nearest to the target."""
    branch, last, clearance = nearest_point(tree, target_mm)
    path = path_to(tree, branch, last)
    along = arc_lengths(path.points)
    places = evenly_spaced(along, _STEP_MM)
    even = along_polyline(path.points, along, places)
    # Corners are rounded only as far as the lumen allows.
    shift = smoothed(even, _SMOOTHING_MM / _STEP_MM) - even
    room = (
        0.4
        * np.interp(places, along, path.radii_mm)
        / np.maximum(np.linalg.norm(shift, axis=1), 1e-9)
    )
    points = even + np.minimum(room, 1)[:, None] * shift
    travelled = arc_lengths(points)

    warnings = []
    for closed in np.unique(path.branch[~path.is_open]).tolist():
        start = along[~path.is_open & (path.branch == closed)][0]
        warnings.append(
            f"The route crosses a span not seen open, in branch {closed}, {start:.0f} mm from "
            "its start."
        )
    diameters = steady(path.diameters_mm[np.isfinite(path.diameters_mm)])
    narrowest = float(diameters.min()) if len(diameters) and path.is_open.all() else None
    if narrowest is not None and narrowest < scale.least_diameter_mm:
        warnings.append(
            f"The route narrows below {scale.least_diameter_mm:.1f} mm, which the scan cannot "
            "resolve."
        )
        narrowest = None
    if clearance > _FAR_MM:
        warnings.append(f"The target is {clearance:.0f} mm from the nearest airway found.")
    forks = np.flatnonzero(np.diff(path.branch)).tolist()
    entered = [tree.branches[path.branch[fork + 1]] for fork in forks]
    distances = np.interp(along[forks], places, travelled).tolist()
    return Route(
        points=points,
        turns=tuple((mm, b.id, b.name) for mm, b in zip(distances, entered, strict=True)),
        length_mm=float(travelled[-1]),
        narrowest_diameter_mm=narrowest,
        distance_left_mm=max(clearance, 0.0),
        warnings=tuple(warnings),
    )


def describe_route(route: Route) -> str:
    names = [name or f"branch {branch}" for _, branch, name in route.turns]
    way = " > ".join(dict.fromkeys(["Trachea", *names]))
    narrowest = route.narrowest_diameter_mm
    width = "" if narrowest is None else f", {narrowest:.1f} mm at its narrowest"
    left = f"ending {route.distance_left_mm:.0f} mm from the target"
    return f"{way}: {route.length_mm:.0f} mm{width}, {left}."
