"""A second scan of a real patient, with a known truth: another breath, and narrowed bronchi."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, optimize, special
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from airway_mfn.geometry._polylines import arc_lengths, unit
from airway_mfn.geometry._volume import (
    AIR_HU,
    Array,
    Volume,
    bounds_mm,
    box_corners,
    continuous_indices,
    image_on,
    patient_points,
)
from airway_mfn.tree._branches import Branch

# How a breath is shared among the axes: the diaphragm does most, and the ribs the rest.
_BY_AXIS = np.array([0.4, 0.6, 1.0])
# The apices shrink about half as much as the bases.
_AT_APEX = 0.4
# The change from one to the other takes about this far.
_APEX_TO_BASE_MM = 50.0
# So many random waves keep a breath from being a plain squeeze.
_WAVES = 6
# Each wave's height.
_WAVE_MM = 1.5
# The range of their lengths.
_WAVELENGTHS_MM = (90.0, 200.0)
_TURN_DEG = 4.0
# The field is smooth, so this coarse a grid holds it.
_FIELD_SPACING_MM = 8.0
# It is inverted by so many fixed-point steps.
_INVERSIONS = 25
# What a voxel gains if its lung shrinks to half. Air gains nothing, and nor does solid tissue.
_GAIN_HU = ((-1100, -750, -300), (-100, 250, 0))
# A narrowed bronchus takes a wall of this thickness along.
_WALL_MM = 1.5
# Beyond that the pull fades over this distance, and lung further out stays where it is.
_EASING_MM = 3.0


@dataclass(frozen=True, eq=False)
class Breath:
    """A smooth field from the first scan's points to the second's. Waves are (count, 3)."""

    centre_mm: Array
    depth: float
    turn: Array
    wave_vectors: Array
    wave_phases: Array
    wave_mm: Array

    def moved(self, points_mm: Array) -> Array:
        offsets = points_mm - self.centre_mm
        below = -offsets[..., 2] / _APEX_TO_BASE_MM
        squeeze = offsets * (_AT_APEX + special.expit(below))[..., None]
        squeeze[..., 2] = -_APEX_TO_BASE_MM * (_AT_APEX * below + np.logaddexp(0, below))
        waves = np.sin(offsets @ self.wave_vectors.T + self.wave_phases) @ self.wave_mm
        return self.centre_mm + (offsets - self.depth * _BY_AXIS * squeeze + waves) @ self.turn.T

    def volume_ratios(self, points_mm: Array) -> Array:
        columns = [self.moved(points_mm + s / 2) - self.moved(points_mm - s / 2) for s in np.eye(3)]
        return np.linalg.det(np.stack(columns, axis=-1))


def random_breath(lung_mm: Array, volume_lost: float, rng: np.random.Generator) -> Breath:
    """`lung_mm` are points spread evenly through the lungs, which lose that share of volume."""
    breath = Breath(
        lung_mm.mean(axis=0),
        0.0,
        Rotation.from_rotvec(_TURN_DEG * unit(rng.normal(size=3)), degrees=True).as_matrix(),
        2 * np.pi * unit(rng.normal(size=(_WAVES, 3))) / rng.uniform(*_WAVELENGTHS_MM, (_WAVES, 1)),
        rng.uniform(0, 2 * np.pi, _WAVES),
        _WAVE_MM * unit(rng.normal(size=(_WAVES, 3))),
    )

    def excess(depth: float) -> float:
        return replace(breath, depth=depth).volume_ratios(lung_mm).mean() - (1 - volume_lost)

    return replace(breath, depth=optimize.brentq(excess, -0.3, 0.6))


def after_breath(scan: sitk.Image, breath: Breath) -> sitk.Image:
    """On the scan's own grid. The lung keeps its mass, so it gets denser as it shrinks."""
    low, high = bounds_mm(scan)
    shape = np.ceil((high - low)[::-1] / _FIELD_SPACING_MM).astype(int) + 1
    grid = Volume(np.zeros(shape), low, _FIELD_SPACING_MM)
    places = grid.to_points(np.moveaxis(np.indices(shape), 0, -1))
    sources = places.copy()
    for _ in range(_INVERSIONS):
        sources += places - breath.moved(sources)
    field = sitk.DisplacementFieldTransform(grid.with_values(sources - places).to_image())
    moved = sitk.Resample(scan, scan, field, sitk.sitkLinear, AIR_HU, sitk.sitkFloat32)
    gains = grid.with_values(1 / breath.volume_ratios(sources).astype(np.float32) - 1).to_image()
    gains, hu = sitk.Resample(gains, scan), sitk.GetArrayFromImage(moved).clip(AIR_HU)
    for plane, gain in zip(hu, sitk.GetArrayViewFromImage(gains), strict=True):
        plane += gain * np.interp(plane, *_GAIN_HU)
    return image_on(scan, hu)


def with_narrowed(scan: sitk.Image, branches: Iterable[Branch], share: float) -> sitk.Image:
    """Each of these loses that share of its diameter, from one fork to the next."""
    hu = sitk.GetArrayFromImage(scan).astype(np.float32)
    for branch in branches:
        reach_mm = branch.radii_mm.max() + _WALL_MM + _EASING_MM
        ends = branch.points.min(axis=0) - reach_mm, branch.points.max(axis=0) + reach_mm
        corners = continuous_indices(scan, box_corners(*ends)).clip(0, np.array(hu.shape) - 1)
        low, high = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int) + 1
        box = tuple(map(slice, low, high))
        places = patient_points(scan, np.moveaxis(np.indices(high - low), 0, -1) + low)
        sources = continuous_indices(scan, places + _pull(branch, places, share)) - low
        hu[box] = ndimage.map_coordinates(hu[box], np.moveaxis(sources, -1, 0), mode="nearest")
    return image_on(scan, hu)


def _pull(branch: Branch, places_mm: Array, share: float) -> Array:
    """From each place to the one, further from the centerline, whose value it gets."""
    nearest = KDTree(branch.points).query(places_mm)[1]
    tangents = unit(np.gradient(branch.points, axis=0))[nearest]
    outward = places_mm - branch.points[nearest]
    outward -= tangents * (outward * tangents).sum(axis=-1, keepdims=True)
    away, radius = np.linalg.norm(outward, axis=-1), branch.radii_mm[nearest]
    within = away / ((1 - share) * radius)
    beyond = (radius + _WALL_MM + _EASING_MM - away) / _EASING_MM
    along = arc_lengths(branch.points)
    from_ends = np.minimum(along, along[-1] - along)[nearest] / min(0.2 * along[-1], _EASING_MM)
    weight = np.minimum(within, beyond).clip(0, 1) * from_ends.clip(0, 1)
    return unit(outward) * (share * radius * weight)[..., None]
