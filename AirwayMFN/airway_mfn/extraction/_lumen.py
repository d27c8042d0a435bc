"""Draw the lumen from centerlines, on the working grid."""

import numpy as np

from airway_mfn._volume import Array, Volume

# Sections are not round, and radii are estimates.
_BAND_RADII = 1.5
_BAND_MM = 1.2
# Across a gap the classifier shows nothing, so a thin core stands in for the lumen.
_CORE_RADII = 0.5
_THINNEST_MM = 0.65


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


def draw_refined(probability: Volume, points_mm: Array, radii_mm: Array) -> Volume:
    """The classifier's boundary within a band around the centerlines, and nothing beyond it."""
    lumen = draw_spheres(probability, points_mm, _BAND_RADII * radii_mm + _BAND_MM).values
    np.minimum(lumen, probability.values, out=lumen)
    core = draw_spheres(probability, points_mm, _CORE_RADII * radii_mm).values
    return probability.with_values(np.maximum(lumen, core, out=lumen))
