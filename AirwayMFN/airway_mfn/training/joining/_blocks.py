"""Small blocks of a scan, which examples are drawn into and then scanned anew."""

from dataclasses import replace

import numpy as np

from airway_mfn.geometry._volume import AIR_HU, Array, Volume
from airway_mfn.simulation._degrade import Degradation, degrade, random_degradation


def block_around(hu: Volume, centre_mm: Array, reach_mm: float) -> Volume:
    """It shares the scan's values."""
    corners = hu.nearest_voxels(centre_mm + reach_mm * np.array([[-1], [1]]))
    return hu.crop(tuple(slice(first, last + 1) for first, last in corners))


def copy_around(hu: Volume, centre_mm: Array, reach_mm: float) -> Volume:
    block = block_around(hu, centre_mm, reach_mm)
    return block.with_values(block.values.copy())


def random_scanner(thickest_mm: float, rng: np.random.Generator) -> Degradation:
    scanner = random_degradation(rng)
    return replace(scanner, slice_mm=scanner.slice_mm and min(scanner.slice_mm, thickest_mm))


def rescanned(block: Volume, scanner: Degradation, rng: np.random.Generator) -> Volume:
    return block.with_values(degrade(block.values, block.spacing_mm, scanner, rng).clip(AIR_HU))
