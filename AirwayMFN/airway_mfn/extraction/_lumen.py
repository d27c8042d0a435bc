"""Draw the lumen from centerlines, on the working grid."""

import numpy as np

from airway_mfn._volume import Array, Volume, true_voxels
from airway_mfn.anatomy._spheres import BAND_MM, draw_spheres, nearest_sphere

# The loss favours centerlines, which fattens thin branches; the wall lies above one half.
WALL_PROBABILITY = 0.6
_INSIDE_MM = 0.4
# Across a gap the classifier shows nothing, so a thin core stands in for the lumen.
_CORE_RADII = 0.5


def boundary_at(probability: Volume, level: float) -> Volume:
    """The probability with its odds scaled, so that `level` becomes one half."""
    values = np.zeros_like(probability.values)
    some = probability.values > 0.1 * level
    odds = probability.values[some] * (1 - level)
    values[some] = odds / (odds + (1 - probability.values[some]) * level)
    return probability.with_values(values)


def draw_core(grid: Volume, points_mm: Array, radii_mm: Array) -> Volume:
    return draw_spheres(grid, points_mm, _CORE_RADII * radii_mm)


def draw_refined(boundary: Volume, kept: Array, doubted: Array) -> Volume:
    """The classifier's lumen near the `kept` spheres, except where a `doubted` one is nearer.

    Both are rows of (x, y, z, radius). Doubted spheres inside the kept ones do not count.
    """
    doubted = doubted[_clearance(doubted[:, :3], kept) > _INSIDE_MM]
    voxels = true_voxels(boundary.values > 0)
    points = boundary.to_points(voxels)
    clearance = _clearance(points, kept)
    contested = np.flatnonzero((clearance > _INSIDE_MM) & (clearance < BAND_MM))
    clearance[contested[_clearance(points[contested], doubted) < clearance[contested]]] = np.inf
    claimed = tuple(voxels[clearance < BAND_MM].T)
    lumen = draw_core(boundary, kept[:, :3], kept[:, 3])
    lumen.values[claimed] = np.maximum(lumen.values[claimed], boundary.values[claimed])
    return lumen


def _clearance(points_mm: Array, spheres: Array) -> Array:
    return nearest_sphere(points_mm, spheres)[0]
