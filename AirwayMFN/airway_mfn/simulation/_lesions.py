"""Draw disease, and small branches with exact labels, into a real CT on the working grid.

Few training scans are ill, and their references miss the smallest airways.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from airway_mfn._settings import TRAINING_SPACING_MM
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import ALL_NEIGHBOURS, Array, Volume, true_voxels

_TISSUE_HU = 30.0
_AIR_HU = -1000.0
# What is darker than this, on average, is aerated lung.
_LUNG_BELOW_HU = -550.0
_POINT_SPREAD_VOXELS = 0.6
# A block with this share of lumen holds a trachea or a main bronchus.
_CENTRAL_SHARE = 0.09
# So often, such a block gets a breathing tube, streaks or a level of mucus.
_CENTRAL_CHANCE = 0.35
# The radius up to which a bronchus can be plugged, and how far mucus reaches past its labels.
_WIDEST_PLUGGED_VOXELS = 5.0
_PLUG_BULGE_VOXELS = (0.2, 1.4)


@dataclass(frozen=True)
class Labelled:
    """A block of CT with its lumen and centerline, each from 0 to 1."""

    hu: Array
    lumen: Array
    centerline: Array


def with_random_lesion(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Most blocks stay as they are."""
    if block.lumen.mean() > _CENTRAL_SHARE and rng.random() < _CENTRAL_CHANCE:
        return (with_breathing_tube, with_streaks, with_fluid_level)[rng.integers(3)](block, rng)
    chances = {
        with_branch: 0.03,
        with_opacity: 0.09,
        with_emphysema: 0.07,
        with_cyst: 0.03,
        with_stenosis: 0.06,
        with_mucus_plug: 0.15,
        with_streaks: 0.02,
    }
    kind = rng.choice(len(chances) + 1, p=(*chances.values(), 1 - sum(chances.values())))
    return [*chances][kind](block, rng) if kind < len(chances) else block


def with_opacity(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Ground glass, or consolidation around open airways."""
    density = min(rng.uniform(0.1, 1.1) ** 2 + 0.08, 1.0)
    extent = np.clip(blotches(block.hu.shape, 14.0, rng) + rng.uniform(0, 2), 0, 1)
    return _filled(block, density, extent)


def with_consolidation(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Solid tissue all around open airways, as in a collapsed lobe or a mass."""
    return _filled(block, 1.0, np.clip(blotches(block.hu.shape, 14.0, rng) + 2.5, 0, 1))


def with_mottling(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Faint ground glass all through the lung, uneven from one acinus to the next."""
    extent = np.clip(1 + 0.6 * blotches(block.hu.shape, 2.0, rng), 0, 2)
    is_clear = ndimage.maximum_filter(block.lumen, 3) < 0.3
    return _filled(block, rng.uniform(0.08, 0.2), extent * (_lung(block) & is_clear))


def _filled(block: Labelled, density: float, extent: Array) -> Labelled:
    filled = density * as_scanned(extent * (block.lumen < 0.3))
    level = np.minimum(ndimage.uniform_filter(block.hu, 2), _TISSUE_HU)
    return replace(block, hu=block.hu + filled * (_TISSUE_HU - level))


def with_emphysema(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Pockets of air without walls, right up to the airways' own."""
    pockets = blotches(block.hu.shape, rng.uniform(2.5, 9.0), rng) > rng.uniform(-0.5, 1.0)
    level = ndimage.uniform_filter(block.hu, 3)
    pockets &= (level < -700) & ~ndimage.binary_dilation(block.lumen > 0.3, iterations=2)
    return replace(block, hu=block.hu + as_scanned(pockets) * (_AIR_HU + 10 - level))


def with_cyst(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A thin-walled ball of air: in one section, much like a bronchus."""
    centre = rng.uniform(0, block.hu.shape)[None, ::-1] * TRAINING_SPACING_MM
    radius = rng.uniform(1.5, 9.0, 1)
    free = _lung(block) & ~ndimage.binary_dilation(block.lumen > 0.3, iterations=2)
    outer = _spheres(block, centre, radius + rng.uniform(0.2, 0.8)) * free
    return replace(block, hu=_with_cavity(block.hu, outer, _spheres(block, centre, radius) * free))


def with_leak(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A lobed pocket of air that opens into a small airway through a hole in its wall."""
    lung = _lung(block)
    axis = true_voxels((block.centerline > 0.3) & lung)
    if not len(axis):
        return block
    start = axis[np.linalg.norm(axis - np.array(lung.shape) / 2, axis=1).argmin(), ::-1]
    steps = rng.standard_normal(3) + 0.8 * rng.standard_normal((rng.integers(5, 10), 3))
    steps *= 1.6 / np.linalg.norm(steps, axis=1, keepdims=True)
    points = start * TRAINING_SPACING_MM + np.cumsum(steps, axis=0)
    radii = np.minimum(rng.uniform(1.2, 3.6, len(points)), 1 + 0.6 * np.arange(len(points)))
    free = lung * (1 - block.lumen)
    outer = _spheres(block, points, radii + rng.uniform(0, 0.6)) * free
    return replace(block, hu=_with_cavity(block.hu, outer, _spheres(block, points, radii) * free))


def with_plug(block: Labelled, radius_mm: float, slit_mm: float = 0.0) -> Labelled:
    """Soft tissue fills the lumen within a ball at the block's middle. The labels stay.

    A slit of that depth, from front to back, is left open.
    """
    middle = (np.array([block.hu.shape[::-1]]) - 1) / 2 * TRAINING_SPACING_MM
    lumen = ndimage.binary_dilation(block.lumen > 0.5, iterations=2)
    away_mm = np.abs(TRAINING_SPACING_MM * np.arange(lumen.shape[1]) - middle[0, 1])[:, None]
    still_open = np.clip((slit_mm / 2 - away_mm) / TRAINING_SPACING_MM + 0.5, 0, 1) * block.lumen
    filled = as_scanned(_spheres(block, middle, np.array([radius_mm])) * lumen * (1 - still_open))
    level = np.minimum(ndimage.uniform_filter(block.hu, 2), _TISSUE_HU)
    return replace(block, hu=block.hu + filled * (_TISSUE_HU - level))


def with_mucus_plug(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A stretch of one bronchus is solid, and no airway any more.

    A classifier that has never seen one takes it for an artery, and finds a twig in its dark rim.
    """
    depth = ndimage.distance_transform_edt(block.lumen > 0.5)
    axis = true_voxels((block.centerline > 0.3) & (depth > 0) & (depth < _WIDEST_PLUGGED_VOXELS))
    if not len(axis):
        return block
    drawn = axis[rng.integers(len(axis), size=4)]
    centre = drawn[np.abs(drawn - np.array(depth.shape) / 2).max(axis=1).argmin()]
    away = np.linalg.norm(np.moveaxis(np.indices(depth.shape), 0, -1) - centre, axis=-1)
    is_near = away < depth[tuple(centre)] + rng.uniform(0, 9)
    pieces = ndimage.label(is_near & (block.lumen > 0.3), ALL_NEIGHBOURS)[0]
    beyond = ndimage.distance_transform_edt(pieces != pieces[tuple(centre)])
    mucus = np.clip(rng.uniform(*_PLUG_BULGE_VOXELS) + 1 - beyond, 0, 1).astype(np.float32)
    level = np.minimum(ndimage.gaussian_filter(block.hu, rng.uniform(0, 0.8)), _TISSUE_HU)
    return Labelled(
        block.hu + as_scanned(mucus) * (_TISSUE_HU + np.float32(rng.uniform(-50, 30)) - level),
        block.lumen * (1 - mucus),
        block.centerline * (1 - mucus),
    )


def with_stenosis(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Tissue grows in from the wall around one place, and sometimes closes the lumen."""
    axis = true_voxels(block.centerline > 0.3)
    if not len(axis):
        return block
    centre = axis[rng.integers(len(axis))]
    depth = ndimage.distance_transform_edt(block.lumen > 0.5)
    away = np.linalg.norm(np.moveaxis(np.indices(depth.shape), 0, -1) - centre, axis=-1)
    deepest = depth[tuple(centre)]
    growth = (
        deepest * rng.uniform(0.4, 1.2) * np.exp(-((away / (deepest + rng.uniform(3, 9))) ** 4))
    )
    still_open = np.clip(depth + 1 - growth - 0.5 * (growth > 0.5), 0, 1).astype(np.float32)
    filled = as_scanned(1 - still_open)
    return Labelled(
        block.hu + filled * (_TISSUE_HU - np.minimum(block.hu, _TISSUE_HU)),
        block.lumen * still_open,
        block.centerline * still_open,
    )


def with_breathing_tube(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A plastic tube along the widest airway. The labels stay: the airway is the patient's own."""
    depth = ndimage.distance_transform_edt(block.lumen > 0.5)
    axis = true_voxels((block.centerline > 0.3) & (depth > 0.6 * depth.max()))
    if len(axis) < 3:
        return block
    middle = axis.mean(axis=0)
    along = np.linalg.eigh((axis - middle).T @ (axis - middle))[1][:, -1]
    places = np.moveaxis(np.indices(depth.shape), 0, -1) - middle - rng.normal(0, 2, 3)
    away_mm = TRAINING_SPACING_MM * np.linalg.norm(np.cross(places, along), axis=-1)
    inner, thickness = rng.uniform(2.8, 4.5), rng.uniform(1.1, 2.0)
    shell = np.clip((thickness / 2 - np.abs(away_mm - inner - thickness / 2)) / 0.7 + 0.5, 0, 1)
    plastic = as_scanned(shell * block.lumen)
    return replace(block, hu=block.hu + plastic * np.float32(rng.uniform(1000, 1700)))


def with_streaks(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Bright and dark rays in some axial slices, from metal that lies off the block."""
    z, y, x = np.ix_(*(TRAINING_SPACING_MM * np.arange(side) for side in block.hu.shape))
    bearing, away_mm = rng.uniform(0, 2 * np.pi), rng.uniform(25, 80)
    y, x = y - y.mean() + away_mm * np.sin(bearing), x - x.mean() + away_mm * np.cos(bearing)
    angle = np.arctan2(y, x)
    rays = sum(np.sin(rng.integers(8, 40) * angle + rng.uniform(0, 7)) for _ in range(2))
    in_slices = np.abs(z - rng.uniform(0, z.max())) < rng.uniform(4, 20)
    streaks = in_slices * rays * rng.uniform(2000, 9000) / (np.hypot(x, y) + 10)
    return replace(block, hu=block.hu + streaks.astype(np.float32))


def with_fluid_level(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Mucus fills the back of the lumen. What stays open above it is still airway."""
    depths = true_voxels(block.lumen > 0.5)[:, 1]
    level = np.quantile(depths, rng.uniform(0.25, 0.7))
    still_open = np.clip(level - np.arange(block.hu.shape[1]) + 0.5, 0, 1).astype(np.float32)[
        :, None
    ]
    filled = as_scanned((1 - still_open) * ndimage.binary_dilation(block.lumen > 0.3))
    hu = block.hu + filled * (_TISSUE_HU - np.minimum(block.hu, _TISSUE_HU))
    return Labelled(hu, block.lumen * still_open, block.centerline * still_open)


def with_branch(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A curved side branch of 1 to 2.2 mm, with its wall, running out into the lung."""
    lung = _lung(block)
    axis = true_voxels((block.centerline > 0.3) & lung)
    if not len(axis):
        return block
    heading, bend = rng.standard_normal((2, 3))
    along = np.arange(0, rng.uniform(8, 22), 0.4)[:, None]
    start = axis[rng.integers(len(axis)), ::-1] * TRAINING_SPACING_MM
    points = start + along * heading / np.linalg.norm(heading) + 0.01 * along**2 * bend
    grid = Volume(lung, np.zeros(3), TRAINING_SPACING_MM)
    points = points[np.logical_and.accumulate(lung[grid.nearest_voxels(points)])]
    radii = rng.uniform(0.65, 1.1) * np.linspace(1, 0.85, len(points))
    # Thinner than the grid can draw, a lumen only loses contrast.
    inner = _spheres(block, points, radii) * rng.uniform(0.75, 1)
    outer = _spheres(block, points, radii + rng.uniform(0.3, 0.7))
    outside = 1 - block.lumen
    centerline = np.zeros_like(block.centerline)
    inside = np.all((points > 0) & (points < grid.to_points(np.array(lung.shape) - 1)), axis=1)
    centerline[grid.nearest_voxels(points[inside])] = 1
    return Labelled(
        _with_cavity(block.hu, outer * outside, inner * outside),
        np.maximum(block.lumen, _spheres(block, points, radii)),
        np.maximum(block.centerline, 0.5 * centerline),
    )


def _with_cavity(hu: Array, outer: Array, inner: Array) -> Array:
    """Wall and air replace the local mean, so that the scan's own noise stays."""
    level = ndimage.uniform_filter(hu, 3)
    wall, air = as_scanned(np.maximum(outer - inner, 0)), as_scanned(inner)
    return hu + wall * (_TISSUE_HU - 200 - level) + air * (_AIR_HU - level)


def _lung(block: Labelled) -> Array:
    return ndimage.uniform_filter(block.hu, 5) < _LUNG_BELOW_HU


def _spheres(block: Labelled, points_mm: Array, radii_mm: Array) -> Array:
    grid = Volume(block.hu, np.zeros(3), TRAINING_SPACING_MM)
    return draw_spheres(grid, points_mm, radii_mm).dense().values


def as_scanned(share: Array) -> Array:
    return ndimage.gaussian_filter(share.astype(np.float32), _POINT_SPREAD_VOXELS, truncate=2)


def blotches(shape: tuple[int, ...], size_mm: float, rng: np.random.Generator) -> Array:
    """A smooth random field of unit variance, whose features are about `size_mm` across."""
    noise = rng.standard_normal(shape, np.float32)
    width = max(round(size_mm / TRAINING_SPACING_MM), 2)
    for _ in range(2):
        noise = ndimage.uniform_filter(noise, width, mode="wrap")
    return noise / noise.std()
