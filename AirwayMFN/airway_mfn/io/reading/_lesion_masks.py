"""Read the lesion at a target from a mask, which may hold other things too."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError, private
from airway_mfn.geometry._volume import (
    ALL_NEIGHBOURS,
    Array,
    Volume,
    bounding_box,
    bounds_mm,
    cropped_mask,
    patient_points,
    resample,
    true_voxels,
)
from airway_mfn.io.reading._images import ImageSource, name_of, read_as_stored, scalar
from airway_mfn.io.reading._regular_grid import squared

# A target may lie in a cavity, or on the rim.
_NEAR_MM = 10.0
# Anything longer is a lung or a lobe.
_LONGEST_MM = 160.0
# A small lesion is resampled to voxels of this size.
_FINEST_MM = 0.5
# A large one gets larger voxels, so that it is at most so many across.
_MOST_VOXELS_ACROSS = 80
_MOST_LABELS = 12


def read_lesion(source: ImageSource, target_mm: Array) -> Volume:
    """The piece of one label that is nearest to the target; of several there, the smallest."""
    name, stored = name_of(source), read_as_stored(source, None, layers=True).image
    pieces = []
    for layer in range(stored.GetNumberOfComponentsPerPixel()):
        image = squared(name, scalar(stored, layer), is_labels=True).image
        pieces += _pieces_near(name, image, target_mm)
    if not pieces:
        raise InputError(
            f"{private(name)} marks nothing within {_NEAR_MM:g} mm of the target. Check that it "
            "belongs to this scan, and give --ras if the target was copied from Slicer."
        )
    if not (pieces := [piece for piece in pieces if piece[1] <= _LONGEST_MM]):
        raise InputError(
            f"what {private(name)} marks at the target is over {_LONGEST_MM:g} mm long. Give a "
            "mask of the lesion, not of the lung."
        )
    _, long_mm, image = min(pieces, key=lambda piece: piece[:2])
    low, high = bounds_mm(image)
    voxel_mm = max(long_mm / _MOST_VOXELS_ACROSS, _FINEST_MM)
    even = resample(image, low - voxel_mm, high + 2 * voxel_mm, voxel_mm, outside=0)
    return even.with_values(even.values >= even.values.max() / 2)


def _pieces_near(
    name: str, image: sitk.Image, target_mm: Array
) -> list[tuple[float, float, sitk.Image]]:
    """For each label: the distance to it, and its nearest piece's length and mask."""
    values = sitk.GetArrayViewFromImage(image)
    if np.nanmin(values) < -0.1:
        raise InputError(f"{private(name)} has negative values: it looks like a scan, not a mask")
    if np.nanmax(values) < 1.1:
        values = values > 0.5
    voxels = true_voxels(values > 0)
    away = np.linalg.norm(patient_points(image, voxels) - target_mm, axis=1)
    nearest = np.flatnonzero(away < _NEAR_MM)[np.argsort(away[away < _NEAR_MM])]
    labels, firsts = np.unique(values[tuple(voxels[nearest].T)], return_index=True)
    if len(labels) > _MOST_LABELS:
        raise InputError(f"{private(name)} has many values: it looks like a scan, not a mask")
    found = []
    for label, first in zip(labels, nearest[firsts], strict=True):
        box = bounding_box(own := values == label)
        low, parts = (
            np.array([side.start for side in box]),
            ndimage.label(own[box], ALL_NEIGHBOURS)[0],
        )
        piece = true_voxels(parts == parts[tuple(voxels[first] - low)]) + low
        long_mm = float((np.ptp(piece, axis=0) * image.GetSpacing()[::-1]).max())
        found.append((float(away[first]), long_mm, cropped_mask(piece, image)))
    return found
