"""Confine the search to a box that the user drew."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import Settings
from airway_mfn._volume import Array, Volume, true_voxels
from airway_mfn.extraction._chest import Chest, locate_chest

Roi = tuple[float, ...] | None


def find_chest(scan: sitk.Image, settings: Settings, progress: Progress) -> Chest:
    progress("Locating the chest", 0.0)
    return _chest_within(locate_chest(scan, settings), settings.roi)


def _chest_within(chest: Chest, roi: Roi) -> Chest:
    if roi is None:
        return chest
    axes = [axis[_inside(axis, roi)] for axis in chest.trachea_candidates]
    if not any(map(len, axes)):
        raise InputError("the ROI leaves out the trachea, where the tree starts. Enlarge it.")
    region = zeroed_outside(chest.region, roi)
    # Tiles are chosen on a coarser grid, and must not fall short of the box's faces.
    region = region.with_values(ndimage.maximum_filter(region.values, 7) & chest.region.values)
    return replace(chest, region=region, trachea_candidates=tuple(filter(len, axes)))


def zeroed_outside(volume: Volume, roi: Roi) -> Volume:
    if roi is None:
        return volume
    values = volume.values.copy()
    for z, plane in enumerate(values):
        voxels = np.insert(true_voxels(plane), 0, z, axis=1)
        plane[plane != 0] *= _inside(volume.to_points(voxels), roi)
    return volume.with_values(values)


def _inside(points_mm: Array, roi: tuple[float, ...]) -> Array:
    matrix = np.reshape(roi, (4, 4))
    return np.abs(points_mm @ matrix[:3, :3].T + matrix[:3, 3]).max(axis=1) <= 1
