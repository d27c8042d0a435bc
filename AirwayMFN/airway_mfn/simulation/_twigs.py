"""Draw small airways with exact truth into a real scan, beside its own vessels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import chndtr

from airway_mfn.anatomy._vessels import follow_vessels, vessel_beside
from airway_mfn.geometry._polylines import (
    along_polyline,
    arc_lengths,
    evenly_spaced,
    fan_of_rays,
    smoothed,
)
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._volume import (
    Array,
    Sampler,
    continuous_indices,
    image_on,
    nearest_image_voxels,
    ravel,
)

DIAMETERS_MM = (0.5, 2.0)
_STEP_MM = 0.35
_LENGTHS_MM = (7, 24)
_APART_MM = 2.5
_WALL_HU = -20.0
_AIR_HU = -1000.0
# A twig is drawn only where the lung is darker than this.
_LUNG_BELOW_HU = -600.0
# The lung against which a twig's ring is judged to be visible.
_USUAL_LUNG_HU = -860.0
# A wall that stands out from its lumen by less cannot be told from a small vessel.
_VISIBLE_HU = 25.0
# A wall's mass is shared out from points on so many rays around each point of the twig.
_RAYS = 10
# Each ray has so many of them.
_RINGS = 3


@dataclass(frozen=True)
class Twig:
    """A decoy is solid, as a small vessel is. `blur_mm` is the scanner's, within a slice."""

    points_mm: Array
    radii_mm: Array
    walls_mm: Array
    blur_mm: float
    is_decoy: bool

    @property
    def is_visible(self) -> Array:
        """For each point: whether the blur leaves a ring around a darker middle."""
        away = np.linspace(0, 2, 9)[:, None] ** 2 / self.blur_mm**2
        inner, outer = (
            chndtr((radius / self.blur_mm) ** 2, 2, away)
            for radius in (self.radii_mm, self.radii_mm + self.walls_mm)
        )
        profile = inner * (_AIR_HU - _WALL_HU) + outer * (_WALL_HU - _USUAL_LUNG_HU)
        return (profile.max(axis=0) - profile[0] > _VISIBLE_HU) & (not self.is_decoy)


def twigs_beside_vessels(
    scan: sitk.Image,
    starts_mm: Array,
    headings: Array,
    avoided_mm: Array,
    rng: np.random.Generator,
    decoy_share: float = 0.0,
) -> list[Twig]:
    """One from each start that has a vessel leading on, clear of `avoided_mm` and of the others.

    From the tips of a tree, those vessels are the arteries, and the twigs join the tree.
    """
    hu = scan_sampler(scan, lambda values: values)
    beside, _ = vessel_beside(hu, starts_mm, headings, np.full(len(starts_mm), 0.3))
    vessels = follow_vessels(hu, beside, headings, _LENGTHS_MM[1])
    avoided, twigs = KDTree(avoided_mm), []
    taken: set[tuple[float, ...]] = set()
    for number in np.flatnonzero(vessels.steps >= _LENGTHS_MM[0]):
        own = number, slice(vessels.steps[number])
        twig = _twig(starts_mm[number], vessels.points_mm[own], vessels.radii_mm[own], rng)
        cells = list(map(tuple, (twig.points_mm // _APART_MM).tolist()))
        # Where the scan cuts through the lung, its last slice's vessels seem to go on beyond it.
        in_scan = nearest_image_voxels(scan, scan.GetSize()[::-1], twig.points_mm)[1]
        count = _free_points(twig, hu, avoided, in_scan & [cell not in taken for cell in cells])
        if count * _STEP_MM >= _LENGTHS_MM[0]:
            taken.update(cells[:count])
            points, radii, walls = (
                a[:count] for a in (twig.points_mm, twig.radii_mm, twig.walls_mm)
            )
            blur_mm = rng.uniform(0.5, 0.8) * min(scan.GetSpacing())
            twigs.append(Twig(points, radii, walls, blur_mm, rng.random() < decoy_share))
    return twigs


def _twig(
    start_mm: Array, vessel_mm: Array, vessel_radii_mm: Array, rng: np.random.Generator
) -> Twig:
    vessel_mm = smoothed(vessel_mm, 1.5)
    widest = rng.uniform(1.2, DIAMETERS_MM[1])
    diameters = np.linspace(
        widest, max(widest * rng.uniform(0.4, 0.95), DIAMETERS_MM[0]), len(vessel_mm)
    )
    walls = (0.05 + 0.08 * diameters) * rng.uniform(0.7, 1.7)
    aside, course = start_mm - vessel_mm[0] + 1e-6, [start_mm]
    gaps = diameters / 2 + walls + np.median(vessel_radii_mm) + rng.uniform(0, 0.4)
    for point, step, gap in zip(vessel_mm[1:], np.diff(vessel_mm, axis=0), gaps[1:], strict=True):
        aside = aside - step * (aside @ step) / (step @ step)
        aside /= np.linalg.norm(aside)
        course.append(point + gap * aside)
    along = arc_lengths(points := smoothed(np.array(course), 1.0))
    table = np.column_stack([points, diameters / 2, walls])
    table = along_polyline(table, along, evenly_spaced(along, _STEP_MM))
    return Twig(table[:, :3], table[:, 3], table[:, 4], 0.0, is_decoy=False)


def _free_points(twig: Twig, hu: Sampler, avoided: KDTree, has_room: Array) -> int:
    """How many of its points come before it would run into a vessel or another airway."""
    is_free = (hu(twig.points_mm) < _LUNG_BELOW_HU) & (avoided.query(twig.points_mm)[0] > 2)
    is_free[: round(3 / _STEP_MM)] = True
    return int(np.logical_and.accumulate(is_free & has_room).sum())


def with_twigs(scan: sitk.Image, twigs: Sequence[Twig]) -> sitk.Image:
    """Wall and air take the place of the lung's mean, so the scan's own noise stays on them."""
    values, spacing = (
        sitk.GetArrayFromImage(scan).astype(np.float32),
        np.array(scan.GetSpacing()[::-1]),
    )
    for twig in twigs:
        indices = continuous_indices(scan, twig.points_mm)
        low = np.floor(indices.min(axis=0) - 3.5 / spacing).astype(int).clip(0)
        high = np.ceil(indices.max(axis=0) + 3.5 / spacing).astype(int) + 1
        block = values[tuple(map(slice, low, high))]
        inner_mm = twig.radii_mm * (not twig.is_decoy)
        outer_mm = (twig.radii_mm + twig.walls_mm) * (0.6 if twig.is_decoy else 1)
        air, wall = (
            _blurred_shares(twig, radii, scan, low, block.shape)
            for radii in ((0 * inner_mm, inner_mm), (inner_mm, outer_mm))
        )
        level = ndimage.gaussian_filter(block, 0.7 / spacing, truncate=2)
        block += air * (_AIR_HU - level) + wall * (_WALL_HU - np.minimum(level, _WALL_HU))
    return sitk.Cast(image_on(scan, values.round()), scan.GetPixelID())


def _blurred_shares(
    twig: Twig, radii_mm: tuple[Array, Array], scan: sitk.Image, low: Array, shape: Sequence[int]
) -> Array:
    """How much of each voxel the shell between two radii fills, as the scanner would see it.

    It is far thinner than a voxel, so its mass is shared out from many points within it.
    """
    inner, outer = (radius[:, None] ** 2 for radius in radii_mm)
    rings = np.sqrt(inner + (outer - inner) * (np.arange(_RINGS) + 0.5) / _RINGS)
    rays = fan_of_rays(np.gradient(twig.points_mm, axis=0), _RAYS)
    points = twig.points_mm[:, None, None] + rays[:, :, None] * rings[:, None, :, None]
    spacing = np.array(scan.GetSpacing()[::-1])
    masses = np.pi * (outer - inner) * _STEP_MM / (_RAYS * _RINGS * spacing.prod())
    indices = (continuous_indices(scan, points) - low).reshape(len(points), -1, 1, 3)
    corners = np.floor(indices).astype(int) + np.array(list(np.ndindex(2, 2, 2)))
    weights = (1 - np.abs(indices - corners)).prod(axis=-1) * masses[..., None]
    flat = ravel(corners.clip(0, np.array(shape) - 1), shape).ravel()
    shares = np.bincount(flat, weights.ravel(), int(np.prod(shape))).reshape(shape)
    # Sharing out has blurred by a sixth of a voxel's square already: enough for a slice's profile.
    sigmas = np.sqrt(np.maximum((twig.blur_mm / spacing) ** 2 - 1 / 6, 0))
    return ndimage.gaussian_filter(shares, sigmas).astype(np.float32)
