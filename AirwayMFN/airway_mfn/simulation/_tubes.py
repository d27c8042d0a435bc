"""A single straight airway of known size, as a scanner would show it."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from airway_mfn.geometry._polylines import cross_axes
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.simulation._scanner import Scanner, scan_with

_IDEAL_MM = 0.35
_AROUND_MM = 9.0


@dataclass(frozen=True)
class Tube:
    """Its axis runs through the origin along `direction`."""

    scan: sitk.Image
    direction: Array
    radius_mm: float
    wall_mm: float

    def distances_mm(self, points_mm: Array) -> Array:
        return np.linalg.norm(np.cross(points_mm, self.direction), axis=-1)


def simulate_tube(
    diameter_mm: float, scanner: Scanner, rng: np.random.Generator, wall_mm: float | None = None
) -> Tube:
    """At a random angle. Small ones lie in lung, often by an artery; large ones in tissue."""
    radius = diameter_mm / 2
    wall = wall_mm or (0.35 + 0.11 * diameter_mm) * rng.uniform(0.7, 1.4)
    direction = rng.standard_normal(3)
    direction /= np.linalg.norm(direction)
    count = int(2 * (radius + _AROUND_MM) / _IDEAL_MM)
    origin = rng.uniform(-0.5, 0.5, 3) - radius - _AROUND_MM
    x, y, z = (origin + _IDEAL_MM * np.arange(count)[:, None]).astype(np.float32).T
    u, v = (
        (a * x + b * y[:, None] + c * z[:, None, None])
        for ((a, b, c),) in np.array(cross_axes(direction[None]), np.float32)
    )
    tissue = rng.uniform(-40, 60)
    buried = wall_mm is None and rng.random() < (diameter_mm - 4) / 12
    hu = np.full(u.shape, tissue if buried else rng.uniform(-920, -770), np.float32)
    artery = radius * rng.uniform(0.8, 1.3) * (rng.random() < 0.6)
    for distance, reach, value in (
        (np.hypot(u - (radius + wall + artery), v), artery, tissue + 40),
        (np.hypot(u, v), radius + wall, tissue),
        (np.hypot(u, v), radius, rng.uniform(-1000, -975)),
    ):
        hu += np.clip((reach - distance) / _IDEAL_MM + 0.5, 0, 1) * (value - hu)
    return Tube(scan_with(scanner, Volume(hu, origin, _IDEAL_MM), rng), direction, radius, wall)
