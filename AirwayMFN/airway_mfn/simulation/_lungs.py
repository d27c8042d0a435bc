"""The simulated body, its lungs with their fissures, and disease of the lung tissue."""

from collections.abc import Collection

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn._settings import Disease
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.simulation._grown_tree import SEGMENTS
from airway_mfn.simulation._shaped_lungs import ShapedLungs

TISSUE_HU = 30.0
AIR_HU = -1000.0

# An adult's, in millimetres from the carina.
_BODY_SEMIAXES = (152.0, 106.0)
_LUNG_CENTRES = np.array([(-70.0, 5.0, -35.0), (72.0, 8.0, -35.0)])
_LUNG_SEMIAXES = np.array([56.0, 76.0, 112.0])
_FIELD_SPACING_MM = 2.5
_FISSURE_HU = 170.0


def points_in_lungs(scale: float, rng: np.random.Generator) -> Array:
    cube = rng.uniform(-1, 1, (16000, 3))
    ball = 0.95 * _LUNG_SEMIAXES * cube[np.linalg.norm(cube, axis=1) < 1]
    return scale * (ball + _LUNG_CENTRES[np.arange(len(ball)) % 2])


def lobes_at(points_mm: Array, middles_mm: Array, scale: float) -> Array:
    """From 1, and 0 outside the lungs."""
    within = (points_mm[:, None] / scale - _LUNG_CENTRES) / _LUNG_SEMIAXES
    lobe = np.array([row[3] + 1 for row in SEGMENTS])[KDTree(middles_mm).query(points_mm)[1]]
    return lobe * (np.linalg.norm(within, axis=-1) < 1).any(axis=1)


def body_with_lungs(
    grid: Volume,
    middles_mm: Array,
    scale: float,
    diseases: Collection[Disease],
    rng: np.random.Generator,
    shaped: ShapedLungs | None,
) -> Array:
    """Smooth fields are made on a coarse grid, and their sharp edges cut on the fine one."""
    shape = (
        np.ceil(np.array(grid.values.shape) * grid.spacing_mm / _FIELD_SPACING_MM).astype(int) + 1
    )
    coarse = Volume(np.empty(shape), grid.origin_mm, _FIELD_SPACING_MM)
    points = coarse.to_points(np.moveaxis(np.indices(coarse.values.shape), 0, -1))

    def fine(values: Array) -> Array:
        image = coarse.with_values(values.astype(np.float32)).to_image()
        return sitk.GetArrayFromImage(
            sitk.Resample(
                image,
                size=grid.values.shape[::-1],
                outputOrigin=grid.origin_mm.tolist(),
                outputSpacing=[grid.spacing_mm] * 3,
            )
        )

    hu = fine(_parenchyma(points, middles_mm, scale, diseases, rng))
    for field in shaped.visible_fissures(points) if shaped else _flat_fissures(points, middles_mm):
        hu += _FISSURE_HU * (np.abs(fine(field)) < 0.6 * grid.spacing_mm)
    np.minimum(hu, TISSUE_HU, out=hu)

    z, y, x = (
        ((origin + grid.spacing_mm * np.arange(size)) / scale).astype(np.float32)
        for origin, size in zip(grid.origin_mm[::-1], hu.shape, strict=True)
    )
    y, z = y[:, None], z[:, None, None]
    in_lung = fine(shaped.depth_mm(points)) > 0 if shaped else _in_ellipsoids(x, y, z)
    in_body = (x / _BODY_SEMIAXES[0]) ** 2 + (y / _BODY_SEMIAXES[1]) ** 2 < 1
    return np.where(in_lung, hu, np.where(in_body, TISSUE_HU, AIR_HU).astype(np.float32))


def _flat_fissures(points: Array, middles_mm: Array) -> tuple[Array, Array]:
    """Each field changes sign on a fissure: the oblique ones, then the horizontal one."""
    distances = np.linalg.norm(points[..., None, :] - middles_mm, axis=-1)
    lobe = np.array([row[3] for row in SEGMENTS])
    nearest = [distances[..., lobe == number].min(axis=-1) for number in range(lobe.max() + 1)]
    oblique = np.minimum(nearest[2], nearest[4]) - np.minimum.reduce(
        [nearest[n] for n in (0, 1, 3)]
    )
    return oblique, np.where((oblique > 0) & (points[..., 0] < 0), nearest[0] - nearest[1], np.nan)


def _in_ellipsoids(x: Array, y: Array, z: Array) -> Array:
    a, b, c = _LUNG_SEMIAXES.tolist()
    right, left = (
        ((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 < 1 - ((z - cz) / c) ** 2
        for cx, cy, cz in _LUNG_CENTRES.tolist()
    )
    return right | left


def _parenchyma(
    points: Array,
    middles_mm: Array,
    scale: float,
    diseases: Collection[Disease],
    rng: np.random.Generator,
) -> Array:
    def blotches(size_mm: float) -> Array:
        field = ndimage.gaussian_filter(
            rng.standard_normal(points.shape[:3]), size_mm / _FIELD_SPACING_MM
        )
        return field / field.std()

    def patch(radius_mm: float) -> Array:
        distance = np.linalg.norm(points - rng.choice(middles_mm), axis=-1) / (scale * radius_mm)
        return np.clip(4 * (1 - distance) + 0.6 * blotches(5), 0, 1)

    # Denser towards the back, as in a patient who lies on it.
    hu = rng.uniform(-880, -840) + 0.3 * points[..., 1] / scale + 12 * blotches(1)
    if "emphysema" in diseases:
        hu += np.clip(3 * (blotches(2.5) + 0.7 * blotches(15) - 0.4), 0, 1) * (AIR_HU + 10 - hu)
    if "ground-glass" in diseases:
        hu += np.maximum(patch(45), patch(35)) * (rng.uniform(-620, -450) - hu)
    if "consolidation" in diseases:
        hu += patch(30) * (TISSUE_HU - hu)
    return hu
