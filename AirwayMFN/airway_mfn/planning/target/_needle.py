"""The straight line from the end of the visible airway to the target, and what it passes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.geometry._polylines import cross_axes, unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.planning.target._lesion import is_within
from airway_mfn.planning.target._surroundings import Goal
from airway_mfn.tree._branches import Tree, all_points

# Vessels are sought within this distance of the needle.
CLEAR_MM = 10.0
# Narrower vessels are not reported.
LEAST_VESSEL_MM = 2.0
# The grid around the needle, fine enough for such a vessel.
_VOXEL_MM = 0.6
# The grid reaches this much further, to hold the middle of a vessel at its limit.
_MARGIN_MM = 3.0
# Half way from lung to blood.
_VESSEL_HU = -400.0
# Within this distance of a lumen, what is solid is the airway's own wall.
_WALL_MM = 1.0
# Within this distance of the lesion, it is the lesion's blurred edge.
_FRINGE_MM = 1.5
# Within this distance of the pleura, it is the chest wall's.
_RIM_MM = 3.0
# An airway with a larger radius belongs to the hilum.
_CENTRAL_RADIUS_MM = 2.5
# Within this distance of one, what lies outside the lung may be a great vessel.
_HILUM_MM = 25.0


@dataclass(frozen=True, kw_only=True)
class Needle:
    """From `start`, on the airway's wall, to the target. It meets the lesion after `to_lesion_mm`.

    The others are the least distances from that line: 0 where it crosses, and None if they are
    unknown or out of reach.
    """

    start: tuple[float, ...]
    length_mm: float
    to_lesion_mm: float | None
    vessel_mm: float | None
    vessel_diameter_mm: float | None
    fissure_mm: float | None
    pleura_mm: float | None


def needle_along(start_mm: Array, goal: Goal, tree: Tree, hu: Sampler | None) -> Needle:
    target_mm, lesion = goal.target_mm, goal.lesion
    length_mm = float(np.linalg.norm(target_mm - start_mm))
    places = np.linspace(0, length_mm, round(length_mm / 0.5) + 2)
    line = start_mm + places[:, None] * unit(target_mm - start_mm)
    within = places[:0] if lesion is None else places[is_within(lesion, line)]
    vessel = _nearest_vessel(line, goal, tree, hu) if hu else None
    return Needle(
        start=tuple(start_mm.tolist()),
        length_mm=length_mm,
        to_lesion_mm=float(within[0]) if len(within) else None,
        vessel_mm=vessel[0] if vessel else None,
        vessel_diameter_mm=vessel[1] if vessel else None,
        fissure_mm=goal.fissure_mm(line),
        pleura_mm=goal.pleura_mm(line),
    )


def _nearest_vessel(
    line_mm: Array, goal: Goal, tree: Tree, hu: Sampler
) -> tuple[float, float] | None:
    """Its distance and its diameter. Of those that the line crosses, the widest."""
    chord, reach_mm = line_mm[-1] - line_mm[0], CLEAR_MM + _MARGIN_MM
    length_mm, axes = np.linalg.norm(chord), np.vstack([unit(chord), *cross_axes(chord[None])])
    across = np.arange(-reach_mm, reach_mm, _VOXEL_MM)
    along = np.arange(-reach_mm, length_mm + reach_mm, _VOXEL_MM)
    local = np.stack(np.meshgrid(along, across, across, indexing="ij"), axis=-1)
    is_solid = hu(points := line_mm[0] + local @ axes) > _VESSEL_HU
    is_solid[is_solid] = _may_be_vessel(points[is_solid], goal, tree)
    radii = _VOXEL_MM * (
        ndimage.distance_transform_edt(np.pad(is_solid, 1))[1:-1, 1:-1, 1:-1] - 0.3
    )
    is_core = radii >= LEAST_VESSEL_MM / 2
    cores, radii = local[is_core], radii[is_core]
    cores[:, 0] -= cores[:, 0].clip(0, length_mm)
    gaps = np.maximum(np.linalg.norm(cores, axis=1) - radii, 0)
    if not len(gaps) or gaps.min() > CLEAR_MM:
        return None
    return float(gaps.min()), 2 * float(radii[gaps <= gaps.min() + _VOXEL_MM / 2].max())


def _may_be_vessel(points_mm: Array, goal: Goal, tree: Tree) -> Array:
    """Not an airway's wall, the lesion or the chest wall."""
    centres, radii = all_points(tree)
    away, nearest = KDTree(centres).query(points_mm, distance_upper_bound=radii.max() + _WALL_MM)
    may_be = away > np.append(radii, 0)[nearest] + _WALL_MM
    if goal.lesion:
        may_be &= goal.gaps_mm(points_mm, _FRINGE_MM) > _FRINGE_MM
    if around := goal.around:
        central = KDTree(centres[radii > _CENTRAL_RADIUS_MM])
        is_hilar = np.isfinite(central.query(points_mm, distance_upper_bound=_HILUM_MM)[0])
        may_be &= is_hilar | (around.pleura_mm(points_mm, _RIM_MM) > _RIM_MM)
    return may_be
