"""The tissue model's classes for every voxel of any scalar volume."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._settings import check_range
from airway_mfn.extraction.chest._tissue import (
    CT_CLASSES,
    TissueModel,
    fit_tissue_model,
    recognised_ct,
)
from airway_mfn.geometry._volume import Array, image_on

# Classes are looked up in a table, whose rows are local means that fit in a byte.
_LEVELS = 256
# Its columns are deviations, which are at most half the span of the values.
_CONTRASTS = 128
_SLAB = 32


def label_tissues(volume: sitk.Image, components: int) -> tuple[Array, tuple[str, ...]]:
    """Labels from 1 and their names. A CT gets four classes; anything else one per component."""
    check_range("tissue_components", components)
    # In one orientation, so that the sample of voxels does not depend on the file's.
    orientation = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(
        volume.GetDirection()
    )
    upright = sitk.DICOMOrient(volume, "LPS")
    values = sitk.GetArrayViewFromImage(upright)
    names: tuple[str, ...] = CT_CLASSES
    if (as_ct := recognised_ct(values, components)) is None:
        model = fit_tissue_model(values, components, is_ct=False)
        classes = np.argsort(np.argsort(model.levels))
        names = tuple(f"Class {number + 1}" for number in range(len(classes)))
    else:
        model, classes = as_ct[0], as_ct[1].classes
    table = _lookup_table(model, classes)
    labels = np.concatenate(
        [_slab_labels(values, first, model, table) for first in range(0, len(values), _SLAB)]
    )
    upright_labels = sitk.DICOMOrient(image_on(upright, labels), orientation)
    return sitk.GetArrayFromImage(upright_labels), names


def _lookup_table(model: TissueModel, classes: Array) -> Array:
    """The likeliest class by local mean and deviation: far fewer than a scan has voxels."""
    span = model.high - model.low
    mean, deviation = np.indices((_LEVELS, _CONTRASTS)).reshape(2, -1) * span / (_LEVELS - 1)
    shares = (
        model.responsibilities(model.low + mean, deviation) @ np.eye(classes.max() + 1)[classes]
    )
    return (shares.argmax(axis=1) + 1).astype(np.uint8).reshape(_LEVELS, _CONTRASTS)


def _slab_labels(values: Array, first: int, model: TissueModel, table: Array) -> Array:
    start = max(first - 1, 0)
    slab = (values[start : first + _SLAB + 1].astype(np.float32) - model.low) / (
        model.high - model.low
    )
    known = ~np.isnan(slab)
    slab = (_LEVELS - 1) * np.minimum(np.fmax(slab, -0.05), 1)
    mean = ndimage.uniform_filter(slab, 3, mode="nearest")
    deviation = np.sqrt((ndimage.uniform_filter(slab**2, 3, mode="nearest") - mean**2).clip(0))
    row, column = mean.clip(0) + 0.5, deviation.clip(max=_CONTRASTS - 1) + 0.5
    return (known * table[row.astype(np.uint8), column.astype(np.uint8)])[first - start :][:_SLAB]
