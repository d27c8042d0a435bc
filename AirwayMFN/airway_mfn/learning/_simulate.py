"""A simulated chest CT with exact truth, for the demo and the tests."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._settings import check_seed
from airway_mfn._volume import Array, Volume
from airway_mfn.extraction._lumen import draw_spheres

_SPACING_MM = 0.8
# An adult's, in millimetres from the carina.
_FIELD = np.array([(-160.0, -115.0, -160.0), (160.0, 115.0, 100.0)])
_BODY_SEMIAXES = (152.0, 106.0)
_LUNG_CENTRES = np.array([(-70.0, 5.0, -35.0), (72.0, 8.0, -35.0)])
_LUNG_SEMIAXES = np.array([56.0, 76.0, 112.0])
_HILA = np.array([(-32.0, 2.0, -26.0), (40.0, 6.0, -30.0)])
_TRACHEA_RADIUS_MM = 8.5
_MAIN_RADIUS_MM = 6.0
_SMALLEST_RADIUS_MM = 0.9
_TISSUE_HU, _LUNG_HU, _AIR_HU = 30.0, -860.0, -1000.0
_NOISE_HU = 20.0


@dataclass(frozen=True)
class SimulatedChest:
    scan: sitk.Image
    truth: sitk.Image


@dataclass(frozen=True)
class _Tube:
    start: Array
    end: Array
    radius_mm: float


def simulate_chest(seed: int, *, scale: float = 1.0) -> SimulatedChest:
    """Lungs, walled airways, companion arteries and an oesophagus, blurred and noisy."""
    check_seed(seed)
    rng = np.random.default_rng(seed)
    low, high = scale * _FIELD
    shape = np.rint((high - low)[::-1] / _SPACING_MM).astype(int)
    grid = Volume(np.empty(shape, np.float32), low, _SPACING_MM)
    hu = _body_and_lungs(grid, scale)

    carina = np.zeros(3)
    airways = [_Tube(scale * np.array([0, -18, 115.0]), carina, scale * _TRACHEA_RADIUS_MM)]
    arteries: list[_Tube] = []
    for centre, hilum in zip(_LUNG_CENTRES, scale * _HILA, strict=True):
        cloud = rng.uniform(-1, 1, (3000, 3))
        cloud = scale * (centre + 0.95 * _LUNG_SEMIAXES * cloud[np.linalg.norm(cloud, axis=1) < 1])
        airways.append(_Tube(carina, hilum, scale * _MAIN_RADIUS_MM))
        lung = _fill(airways[-1], cloud)
        airways += [tube for tube in lung if tube.radius_mm >= _SMALLEST_RADIUS_MM]
        arteries += map(_companion, lung)
    oesophagus = _Tube(scale * np.array([7, 8, 90.0]), scale * np.array([2, 30, -110.0]), 3 * scale)

    points, radii = _spheres(airways)
    lumen = draw_spheres(grid, points, radii).values
    for drawn, value in (
        (draw_spheres(grid, *_spheres(arteries)).values, _TISSUE_HU),
        (draw_spheres(grid, *_spheres([oesophagus])).values, _AIR_HU),
        (draw_spheres(grid, points, 1.2 * radii + 0.45).values, _TISSUE_HU),
        (lumen, _AIR_HU),
    ):
        hu += drawn * (value - hu)
    hu += rng.standard_normal(hu.shape, np.float32) * np.float32(3 * _NOISE_HU)
    hu = ndimage.gaussian_filter(hu, 0.5 / _SPACING_MM)
    scan, truth = grid.with_values(np.rint(hu).astype(np.int16)), grid.with_values(lumen > 0.5)
    return SimulatedChest(scan.to_image(), truth.to_image())


def _body_and_lungs(grid: Volume, scale: float) -> Array:
    z, y, x = (
        ((origin + grid.spacing_mm * np.arange(size)) / scale).astype(np.float32)
        for origin, size in zip(grid.origin_mm[::-1], grid.values.shape, strict=True)
    )
    z, y, x = np.meshgrid(z, y, x, indexing="ij", sparse=True)
    hu = np.full(grid.values.shape, _AIR_HU, np.float32)
    hu[:, ((x / _BODY_SEMIAXES[0]) ** 2 + (y / _BODY_SEMIAXES[1]) ** 2 < 1)[0]] = _TISSUE_HU
    a, b, c = _LUNG_SEMIAXES.tolist()
    for cx, cy, cz in _LUNG_CENTRES.tolist():
        hu[((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 < 1 - ((z - cz) / c) ** 2] = _LUNG_HU
    return hu


def _fill(parent: _Tube, cloud: Array) -> list[_Tube]:
    """Halve the space that a tube serves, and grow one child towards each half."""
    if len(cloud) < 4 or parent.radius_mm < 0.8 * _SMALLEST_RADIUS_MM:
        return []
    heading = (parent.end - parent.start) / np.linalg.norm(parent.end - parent.start)
    offsets = cloud - cloud.mean(axis=0)
    across = offsets - np.outer(offsets @ heading, heading)
    side = across @ np.linalg.eigh(across.T @ across)[1][:, -1] > 0
    tubes = []
    for half in (cloud[side], cloud[~side]):
        radius = parent.radius_mm * (len(half) / len(cloud)) ** (1 / 2.3)
        child = _Tube(parent.end, parent.end + 0.45 * (half.mean(axis=0) - parent.end), radius)
        tubes += [child, *_fill(child, half)]
    return tubes


def _companion(airway: _Tube) -> _Tube:
    aside = np.cross(airway.end - airway.start, (0.2, 1.0, 0.1))
    aside *= (2.1 * airway.radius_mm + 0.4) / np.linalg.norm(aside)
    return _Tube(airway.start + aside, airway.end + aside, airway.radius_mm)


def _spheres(tubes: list[_Tube]) -> tuple[Array, Array]:
    rows = [
        np.linspace(
            (*tube.start, tube.radius_mm),
            (*tube.end, tube.radius_mm),
            int(np.linalg.norm(tube.end - tube.start) / (0.4 * tube.radius_mm)) + 2,
        )
        for tube in tubes
    ]
    spheres = np.concatenate(rows)
    return spheres[:, :3], spheres[:, 3]
