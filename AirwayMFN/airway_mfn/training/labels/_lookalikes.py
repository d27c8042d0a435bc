"""Draw what is dark and ringed, but no airway, into a block of CT: metal's shadows, and gas."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from airway_mfn._settings import TRAINING_SPACING_MM
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import AIR_HU, Array, true_voxels
from airway_mfn.simulation._lesions import Labelled, as_scanned, blotches

_TISSUE_HU = 30.0
# Drawn gas and tissue need a grain of their own, or their smoothness would give them away.
_NOISE_HU = (5.0, 30.0)
# A block with more lumen holds a central airway, which no chest wall or diaphragm cuts.
_PERIPHERAL_SHARE = 0.02
_CHANCE = 0.09


def with_random_lookalike(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Most blocks stay as they are."""
    if rng.random() > _CHANCE:
        return block
    if block.lumen.mean() > _PERIPHERAL_SHARE:
        return with_staples(block, rng)
    return (with_staples, with_pleural_gas, with_stomach_gas)[rng.integers(3)](block, rng)


def with_staples(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A line of staples or a few clips in a scar, with the dark shadows that metal casts."""
    shape = np.array(block.hu.shape)
    along = np.arange(-20, 20, rng.uniform(1.5, 7))[:, None]
    heading, bend = rng.standard_normal((2, 3))
    line = shape * rng.uniform(0.25, 0.75, 3) + along * unit(heading) + 0.01 * along**2 * bend
    voxels = np.rint(line + rng.normal(0, 0.7, line.shape)).astype(int)
    metal = np.zeros_like(block.hu)
    metal[tuple(voxels[((voxels >= 0) & (voxels < shape)).all(axis=1)].T)] = 1
    is_clear = ndimage.maximum_filter(block.lumen, 5) < 0.3
    metal = as_scanned(ndimage.binary_dilation(metal) * is_clear)
    scar = (ndimage.gaussian_filter(metal, 2) * rng.uniform(0, 30)).clip(0, 1) * is_clear
    shadow = ndimage.gaussian_filter(metal, (0.3, *rng.permutation([0.8, rng.uniform(1.5, 4)])))
    hu = block.hu + scar * (_TISSUE_HU - np.minimum(block.hu, _TISSUE_HU))
    hu += rng.uniform(3000, 9000) * (metal - rng.uniform(0.8, 1.5) * shadow)
    return replace(block, hu=hu.clip(AIR_HU).astype(np.float32))


def with_pleural_gas(block: Labelled, rng: np.random.Generator) -> Labelled:
    """The lung ends at a thin pleura. An uneven sheet of air lies between that and the wall."""
    depth_mm = _beyond_lung_mm(block, rng)
    gap_mm = np.exp(rng.uniform(0, 2.5)) * (1 + 0.7 * blotches(block.hu.shape, 10.0, rng))
    gas = (depth_mm > rng.uniform(0.2, 0.8)) & (depth_mm < gap_mm)
    return _with_tissue_and_gas(block, depth_mm > 0, gas, rng)


def with_stomach_gas(block: Labelled, rng: np.random.Generator) -> Labelled:
    """Under a thin diaphragm lie pockets of gas, from a large bubble to the folds of the bowel."""
    depth_mm = _beyond_lung_mm(block, rng)
    pockets = blotches(block.hu.shape, rng.uniform(5, 16), rng) > rng.uniform(-1.5, 1)
    gas = pockets & (depth_mm > rng.uniform(1.5, 5))
    return _with_tissue_and_gas(block, depth_mm > 0, gas, rng)


def with_bulla(block: Labelled, rng: np.random.Generator) -> Labelled:
    """A wide ball of air without a wall, which opens into the airway at the block's middle."""
    axis = true_voxels(block.centerline > 0.3)
    if not len(axis):
        return block
    start = axis[np.linalg.norm(axis - np.array(block.hu.shape) / 2, axis=1).argmin()]
    radius = rng.uniform(3, 7) / TRAINING_SPACING_MM
    centre = start + radius * unit(rng.standard_normal(3))
    level = ndimage.uniform_filter(block.hu, 3)
    ball = np.linalg.norm(_voxels(block) - centre, axis=-1) < radius
    return replace(block, hu=block.hu + as_scanned(ball & (level < -300)) * (AIR_HU + 24 - level))


def _beyond_lung_mm(block: Labelled, rng: np.random.Generator) -> Array:
    """Signed distances from a gently curved surface that passes near the block's middle."""
    outward = unit(rng.standard_normal(3))
    offsets = TRAINING_SPACING_MM * (_voxels(block) - np.array(block.hu.shape) / 2)
    curve = rng.uniform(-1, 1) / 100 * np.square(np.cross(offsets, outward)).sum(axis=-1)
    return np.asarray(offsets @ outward + curve + rng.uniform(-4, 8))


def _with_tissue_and_gas(
    block: Labelled, is_beyond: Array, is_gas: Array, rng: np.random.Generator
) -> Labelled:
    drawn = _TISSUE_HU + as_scanned(is_gas) * (AIR_HU + 24 - _TISSUE_HU)
    drawn += rng.uniform(*_NOISE_HU) * rng.standard_normal(drawn.shape, np.float32)
    hu = block.hu + as_scanned(is_beyond) * (drawn - block.hu)
    return Labelled(hu, block.lumen * ~is_beyond, block.centerline * ~is_beyond)


def _voxels(block: Labelled) -> Array:
    return np.moveaxis(np.indices(block.hu.shape, np.float32), 0, -1)
