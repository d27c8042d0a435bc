"""Carry a mask from any grid to a cubic one, in one piece."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn.geometry._volume import (
    MASK_SPACING_MM,
    Array,
    Volume,
    bounds_mm,
    cropped_mask,
    largest_piece,
    patient_points,
    resample,
)


def on_cubic_grid(voxels: Array, mask: sitk.Image) -> Volume:
    image = cropped_mask(voxels, mask)
    lumen = resample(image, *bounds_mm(image), MASK_SPACING_MM, outside=0)
    # Interpolation breaks a thin branch wherever its voxels touch only at an edge or a corner.
    pieces, _ = ndimage.label(lumen.values > 0.5, np.ones((3, 3, 3)))
    points = patient_points(mask, voxels)
    own, pairs = pieces[lumen.nearest_voxels(points)], touching_voxels(voxels)
    apart = own[pairs[:, 0]] != own[pairs[:, 1]]
    # Voxels that merely line a wide airway have many neighbours, and need no help.
    crowded = np.bincount(pairs.ravel(), minlength=len(voxels)) > 12
    broken = (apart | (own[pairs[:, 0]] == 0)) & ~((crowded & (own == 0))[pairs].any(axis=1))
    start, end = points[pairs[broken]].swapaxes(0, 1)
    for share in np.linspace(0, 1, int(3 * max(mask.GetSpacing()) / MASK_SPACING_MM) + 2):
        between = lumen.nearest_voxels(start + share * (end - start))
        lumen.values[between] = np.maximum(lumen.values[between], 0.6)
    lumen.values[(lumen.values > 0.5) & ~largest_piece(lumen.values > 0.5)] = 0
    return lumen


def touching_voxels(voxels: Array) -> Array:
    """The pairs of voxels (n, 3), given in array order, that share a face, an edge or a corner."""
    sides = voxels.max(axis=0) + 2
    strides = np.array([sides[1] * sides[2], sides[2], 1])
    keys, pairs = voxels @ strides, []
    for step in (np.array(list(np.ndindex(3, 3, 3)))[14:] - 1) @ strides:
        other = np.searchsorted(keys, keys + step).clip(max=len(keys) - 1)
        own = np.flatnonzero(keys[other] == keys + step)
        pairs.append(np.column_stack([own, other[own]]))
    return np.concatenate(pairs)
