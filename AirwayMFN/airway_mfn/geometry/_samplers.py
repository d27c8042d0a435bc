"""Values at any point, from a scan or from some of its voxels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import SimpleITK as sitk

from airway_mfn.geometry._interpolation import at_points
from airway_mfn.geometry._volume import Array, Sampler, continuous_indices


def voxel_sampler(scan: sitk.Image, voxels: Array, values: Array) -> Sampler:
    """`values` from 0 to 1 in these voxels (n, 3) of the scan, and 0 elsewhere."""
    low = voxels.min(axis=0) - 1
    dense = np.zeros(voxels.max(axis=0) - low + 2, np.uint8)
    dense[tuple((voxels - low).T)] = np.rint(255 * values)

    def to_indices(points_mm: Array) -> Array:
        return continuous_indices(scan, points_mm) - low

    return lambda points_mm: at_points(dense, points_mm, to_indices) / 255


def scan_sampler(scan: sitk.Image, to_hounsfield: Callable[[Array], Array]) -> Sampler:
    values, to_indices = sitk.GetArrayViewFromImage(scan), partial(continuous_indices, scan)
    return lambda points_mm: to_hounsfield(at_points(values, points_mm, to_indices))
