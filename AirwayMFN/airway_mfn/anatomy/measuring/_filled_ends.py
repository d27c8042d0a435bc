"""Find a bronchus that is filled to its end: its lumen stops, and a solid cord goes on in line.

Where a twig merely fades, its artery goes on alone. Where it is filled, both go on side by side.
So a small network sees cross-sections that are all turned to put the artery on one side.
"""

from dataclasses import dataclass, replace

import numpy as np

from airway_mfn._settings import DEFAULTS
from airway_mfn._shipped import shipped_arrays
from airway_mfn.anatomy.measuring._plugs import SOLID_HU, in_window
from airway_mfn.geometry._polylines import fan_of_rays, unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._blobs import strongest_apart
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.tree._beliefs import LEAST_BELIEF, kept_points
from airway_mfn.tree._points import POINT_SPACING_MM, Link, PointTable, Source

# Radii. A narrower twig vanishes into its own wall, and a wider end is a stump or in a tumour.
FILLED_RADII_MM = (0.9, 3.2)
COURSE_POINTS = 8
_RAYS = 12
# The cord may bend from the lumen's course by these tangents, each at a cost in mean solidity.
_BENDS = np.array([0.2, 0.4])
_BEND_COST = 0.8
_CORD_MM = POINT_SPACING_MM * np.arange(1, 15)
# The cord must be solid all along this stretch, and the lumen plain somewhere in the one before.
_SOLID_MM = (3.5, 7.0)
_BEFORE_MM = POINT_SPACING_MM * np.arange(-6, 1)
_LUMEN_HU = -700.0
_STATIONS_MM = np.array([-4.0, -2.0, 0.5, 2.5, 4.5, 7.0, 9.5])
# Each ring's distance from the axis: in radii of the lumen, and in millimetres more.
_RINGS = np.array([(0.6, 0), (1, 0.5), (1, 1.6), (1, 3.2)])
# From these log odds a cord is a place to review. With a lumen on one side only, it is too like a
# vessel to be scored as a plug unasked.
_NOTABLE_LOG_ODDS = 2.0
# The tree often runs on along a cord's rim, so every point with less than this beyond it is judged.
_NEAR_END_MM = 15.0
# And it narrows there, down to this radius.
_RIM_RADIUS_MM = 0.7
# A vessel often lies between a fork's limbs, so their first points are not judged.
_PAST_FORK_POINTS = 6
# The rim lies within this of where the lumen would have gone on.
_RIM_MM = 3.0
# Nearer places see the same cord.
_CORDS_APART_MM = 8.0


@dataclass(frozen=True)
class Ends:
    """Where lumens stop, with the unit direction in which they came and their radii."""

    position_mm: Array
    course: Array
    radius_mm: Array

    def __getitem__(self, some: Array) -> "Ends":
        return Ends(*(column[some] for column in vars(self).values()))


def with_filled_ends(table: PointTable, hu: Sampler) -> PointTable:
    """With new points, not seen open, along the first centimetre of each cord."""
    rows, ends = _possible_ends(table)
    has_cord, headings, cues = cord_cues(ends, hu)
    odds = np.full(len(rows), -np.inf)
    odds[has_cord] = Perceptron.of(shipped_arrays("ends"), "end")(cues)[:, 0]
    notable = np.flatnonzero(odds > _NOTABLE_LOG_ODDS)
    apart_mm = np.full(len(notable), _CORDS_APART_MM)
    for number in notable[strongest_apart(ends.position_mm[notable], apart_mm, odds[notable])]:
        points = ends.position_mm[number] + _CORD_MM[:, None] * headings[number]
        is_solid = hu(points) > SOLID_HU
        count = np.flatnonzero(is_solid)[-1] + 1
        is_closed = np.logical_or.accumulate(is_solid)[:count]
        cord = PointTable(
            parent=np.append(rows[number], len(table) + np.arange(count - 1)),
            link=np.full(count, Link.ALONG, np.uint8),
            source=np.full(count, Source.TRACED, np.uint8),
            position_mm=points[:count],
            radius_mm=np.full(count, ends.radius_mm[number]),
            belief=np.full(count, table.belief[rows[number]]),
            is_open=~is_closed,
            is_plug=np.zeros(count, bool),
            sections=np.full((count, table.sections.shape[1]), np.nan, table.sections.dtype),
            is_prunable=table.is_prunable,
        )
        table = _without_rim(table, rows[number], headings[number]).extended(cord)
    return table


def _without_rim(table: PointTable, end: int, heading: Array) -> PointTable:
    """Doubt what goes on from the lumen's end and never leaves the cord's side."""
    (first, stop), place = (spans := table.rooted.preorder_spans())[end], spans[:, 0]
    aside_mm = np.linalg.norm(np.cross(table.position_mm - table.position_mm[end], heading), axis=1)
    leaves = kept_points(table, DEFAULTS.sensitivity) & (aside_mm > table.radius_mm[end] + _RIM_MM)
    is_rim = (place > first) & (place < stop) & (table.rooted.subtree_sums(leaves) == 0)
    return replace(
        table, belief=np.where(is_rim, table.belief.clip(max=LEAST_BELIEF), table.belief)
    )


def _possible_ends(table: PointTable) -> tuple[Array, Ends]:
    """The open points near the default tree's tips that can be judged, and their rows."""
    keep = kept_points(table, DEFAULTS.sensitivity)
    beyond_mm = table.rooted.subtree_sums(POINT_SPACING_MM * keep)
    way = [np.flatnonzero(keep & (beyond_mm < _NEAR_END_MM) & (table.link == Link.ALONG))]
    for _ in range(COURSE_POINTS):
        way.append(table.parent[way[-1]].clip(0))
    position, radius = table.position_mm, np.median(table.radius_mm[way], axis=0)
    course = unit(position[way[0]] - position[way[-1]])
    ends = Ends(position[way[0]], course, radius.clip(FILLED_RADII_MM[0]))
    is_fit = (radius > _RIM_RADIUS_MM) & (radius < FILLED_RADII_MM[1])
    is_fork = np.bincount(table.parent[1:][keep[1:]], minlength=len(table)) > 1
    is_fit &= table.is_open[way].all(axis=0) & ~is_fork[way[:_PAST_FORK_POINTS]].any(axis=0)
    return way[0][is_fit], ends[is_fit]


def cord_cues(ends: Ends, hu: Sampler) -> tuple[Array, Array, Array]:
    """Which ends have something solid ahead, the direction of that, and the cues of those."""
    headings = _most_solid_headings(ends, hu)
    start = ends.position_mm[:, None]
    behind = hu(start + _BEFORE_MM[:, None] * ends.course[:, None])
    ahead = hu(start + _CORD_MM[:, None] * headings[:, None])
    first, last = np.searchsorted(_CORD_MM, _SOLID_MM)
    has_cord = (ahead[:, first:last].min(axis=1) > SOLID_HU) & (behind.min(axis=1) < _LUMEN_HU)
    own, heading = ends[has_cord], headings[has_cord]
    cues = [
        in_window(np.hstack([behind, ahead])[has_cord]),
        3 * np.log(own.radius_mm / 1.3),
        20 * (1 - (heading * own.course).sum(axis=1)),
        _sections(own, heading, hu),
    ]
    return has_cord, headings, np.column_stack(cues).astype(np.float32)


def _most_solid_headings(ends: Ends, hu: Sampler) -> Array:
    bends = np.append(0, np.repeat(_BENDS, _RAYS))
    aside = fan_of_rays(ends.course, _RAYS)[:, np.arange(len(bends)) % _RAYS]
    headings = unit(ends.course[:, None] + bends[:, None] * aside)
    # Most have nothing solid ahead, which one point on each heading shows.
    some = (hu(ends.position_mm[:, None] + _CORD_MM[7] * headings) > SOLID_HU).any(axis=1)
    along = ends.position_mm[some, None, None] + _CORD_MM[2:, None] * headings[some, :, None]
    scores = np.zeros(headings.shape[:2])
    scores[some] = in_window(hu(along)).mean(axis=2) - _BEND_COST * bends
    return np.asarray(headings[np.arange(len(scores)), scores.argmax(axis=1)])


def _sections(ends: Ends, headings: Array, hu: Sampler) -> Array:
    """Rings from the artery's side round to the other, the same in a mirror."""
    ways = np.where(_STATIONS_MM[:, None] < 0, ends.course[:, None], headings[:, None])
    centres = ends.position_mm[:, None] + _STATIONS_MM[:, None] * ways
    reach = ends.radius_mm[:, None] * _RINGS[:, 0] + _RINGS[:, 1]
    spokes = fan_of_rays(headings, _RAYS)[:, :, None] * reach[:, None, :, None]
    # (ends, stations, rays, rings)
    rings = in_window(hu(centres[:, :, None, None] + spokes[:, None]))
    artery = rings[:, :3, :, 1:].mean(axis=(1, 3)).argmax(axis=1)[:, None, None, None]
    turns = np.arange(_RAYS // 2 + 1)[:, None]
    one, other = (np.take_along_axis(rings, (artery + t) % _RAYS, 2) for t in (turns, -turns))
    return np.asarray(((one + other) / 2).reshape(len(rings), np.prod(one.shape[1:])))
