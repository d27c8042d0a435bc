"""Spheres along centerlines: draw them, and find the one that a point belongs to."""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._threads import thread_count
from airway_mfn._volume import Array, Volume

# Sections are not round, radii are estimates, and a twig can be too short to have a node.
BAND_MM = 4.0
THINNEST_MM = 0.65


def draw_spheres(grid: Volume, points_mm: Array, radii_mm: Array) -> Volume:
    """The paper's drawing. Values fall from 1 to 0 over one voxel at the surface."""
    drawn = np.zeros(grid.values.shape, np.float32)
    centres = grid.to_indices(points_mm)
    radii = np.maximum(radii_mm, THINNEST_MM) / grid.spacing_mm + 0.5
    lows = np.clip(np.ceil(centres - radii[:, None]), 0, drawn.shape).astype(int)
    highs = np.clip(np.floor(centres + radii[:, None]) + 1, lows, drawn.shape).astype(int)
    for centre, radius, low, high in zip(centres, radii, lows, highs, strict=True):
        z, y, x = ((np.arange(low[axis], high[axis]) - centre[axis]) ** 2 for axis in range(3))
        box = drawn[tuple(map(slice, low, high))]
        np.maximum(box, np.minimum(radius - np.sqrt(z[:, None, None] + y[:, None] + x), 1), out=box)
    return grid.with_values(drawn)


def nearest_sphere(points_mm: Array, spheres: Array) -> tuple[Array, Array]:
    """The distance to the nearest surface, negative inside and infinite far away, and its row."""
    clearance, owner = np.full(len(points_mm), np.inf), np.zeros(len(points_mm), np.intp)
    # Among spheres of similar size, the nearest centre has nearly the nearest surface.
    sizes = np.floor(2 * np.log2(spheres[:, 3]))
    for rows in (np.flatnonzero(sizes == size) for size in np.unique(sizes)):
        reach = spheres[rows, 3].max() + BAND_MM
        distance, nearest = KDTree(spheres[rows, :3]).query(
            points_mm, distance_upper_bound=reach, workers=thread_count()
        )
        nearest = rows.take(nearest, mode="clip")
        distance -= spheres[nearest, 3]
        owner = np.where(distance < clearance, nearest, owner)
        clearance = np.minimum(clearance, distance)
    return clearance, owner
