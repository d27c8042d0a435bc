"""Draw the lumen from centerlines, on the working grid."""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._volume import Array, Volume, true_voxels

# The loss favours centerlines, which fattens thin branches; the wall lies above one half.
WALL_PROBABILITY = 0.6
# Sections are not round, radii are estimates, and a twig can be too short to have a node.
_BAND_MM = 4.0
_INSIDE_MM = 0.4
# Across a gap the classifier shows nothing, so a thin core stands in for the lumen.
_CORE_RADII = 0.5
_THINNEST_MM = 0.65


def boundary_at(probability: Volume, level: float) -> Volume:
    """The probability with its odds scaled, so that `level` becomes one half."""
    values = np.zeros_like(probability.values)
    some = probability.values > 0.1 * level
    odds = probability.values[some] * (1 - level)
    values[some] = odds / (odds + (1 - probability.values[some]) * level)
    return probability.with_values(values)


def draw_spheres(grid: Volume, points_mm: Array, radii_mm: Array) -> Volume:
    """The paper's drawing. Values fall from 1 to 0 over one voxel at the surface."""
    drawn = np.zeros(grid.values.shape, np.float32)
    centres = grid.to_indices(points_mm)
    radii = np.maximum(radii_mm, _THINNEST_MM) / grid.spacing_mm + 0.5
    lows = np.clip(np.ceil(centres - radii[:, None]), 0, drawn.shape).astype(int)
    highs = np.clip(np.floor(centres + radii[:, None]) + 1, lows, drawn.shape).astype(int)
    for centre, radius, low, high in zip(centres, radii, lows, highs, strict=True):
        z, y, x = ((np.arange(low[axis], high[axis]) - centre[axis]) ** 2 for axis in range(3))
        box = drawn[tuple(map(slice, low, high))]
        np.maximum(box, np.minimum(radius - np.sqrt(z[:, None, None] + y[:, None] + x), 1), out=box)
    return grid.with_values(drawn)


def draw_refined(boundary: Volume, kept: Array, doubted: Array) -> Volume:
    """The classifier's lumen near the `kept` spheres, except where a `doubted` one is nearer.

    Both are rows of (x, y, z, radius). Doubted spheres inside the kept ones do not count.
    """
    doubted = doubted[_clearance(doubted[:, :3], kept) > _INSIDE_MM]
    voxels = true_voxels(boundary.values > 0)
    points = boundary.to_points(voxels)
    clearance = _clearance(points, kept)
    contested = np.flatnonzero((clearance > _INSIDE_MM) & (clearance < _BAND_MM))
    clearance[contested[_clearance(points[contested], doubted) < clearance[contested]]] = np.inf
    claimed = tuple(voxels[clearance < _BAND_MM].T)
    lumen = draw_spheres(boundary, kept[:, :3], _CORE_RADII * kept[:, 3])
    lumen.values[claimed] = np.maximum(lumen.values[claimed], boundary.values[claimed])
    return lumen


def _clearance(points_mm: Array, spheres: Array) -> Array:
    """Distance to the nearest surface, negative inside; infinite if beyond the band."""
    clearance = np.full(len(points_mm), np.inf)
    # Among spheres of similar size, the nearest centre has nearly the nearest surface.
    sizes = np.floor(2 * np.log2(spheres[:, 3]))
    for similar in (spheres[sizes == size] for size in np.unique(sizes)):
        reach = similar[:, 3].max() + _BAND_MM
        distance, nearest = KDTree(similar[:, :3]).query(points_mm, distance_upper_bound=reach)
        clearance = np.minimum(clearance, distance - similar[:, 3].take(nearest, mode="clip"))
    return clearance
