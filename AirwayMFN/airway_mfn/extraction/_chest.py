"""Find the lungs, and cut the chest out of a scan on the working grid."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn._volume import (
    AIR_HU,
    WORKING_SPACING_MM,
    Array,
    Volume,
    bounding_box,
    bounds_mm,
    resample,
)
from airway_mfn.extraction._trachea import IN_SLICE, air_columns, marked_trachea, require_columns

_COARSE_SPACING_MM = 2.0
_TISSUE_HU = -400.0
_GAS_HU = -960.0
_ROOM_AIR_HU = -930.0
_MIN_PARENCHYMA_ML = 20.0
_MARGIN_MM = 8.0
# About where the larynx begins; the classifier knows nothing of what lies above.
_NECK_MM = 50.0


@dataclass(frozen=True)
class Chest:
    """`hu` is on the working grid. `region`, the part to classify, and `outside` are coarser.

    `trachea_candidates` are axes (n, 3) in millimetres, top first, the likeliest first.
    """

    hu: Volume
    region: Volume
    outside: Volume
    lung_low_mm: Array
    lung_high_mm: Array
    trachea_candidates: tuple[Array, ...]
    trachea_is_marked: bool


def locate_chest(scan: sitk.Image, trachea_mm: Array | None = None) -> Chest:
    scan_low, scan_high = bounds_mm(scan)
    coarse = _coarse_view(scan)
    inside = _air_inside_body(coarse.values)
    lungs = _lungs(coarse.values, inside)
    box = _lung_box(lungs)
    lung_low = coarse.to_points(np.array([side.start for side in box]))
    lung_high = coarse.to_points(np.array([side.stop - 1 for side in box]))
    top_mm = lung_high[2] + _NECK_MM
    columns = air_columns(coarse, inside, lung_low, lung_high, top_mm)
    if trachea_mm is None:
        candidates = require_columns(columns)
    else:
        candidates = (marked_trachea(scan, coarse, trachea_mm),)
        top_mm = max(top_mm, trachea_mm[2])

    seeds = lungs.copy()
    seeds[: box[0].start] = False
    for axis in (*columns, *candidates):
        seeds[coarse.nearest_voxels(axis)] = True
    seeds[round((top_mm - scan_low[2]) / _COARSE_SPACING_MM) + 1 :] = False
    region = ndimage.maximum_filter(seeds, 2 * round(_MARGIN_MM / _COARSE_SPACING_MM) + 1)
    cropped = coarse.with_values(region).crop(bounding_box(region))
    high = cropped.to_points(np.array(cropped.values.shape))
    high = np.minimum(np.minimum(high, scan_high), (np.inf, np.inf, top_mm))
    hu = _hounsfield_grid(scan, cropped.origin_mm, high, WORKING_SPACING_MM)
    # Widened into the skin, where partial volume hides it.
    outside = ndimage.maximum_filter(_open_to_the_side(coarse.values < _ROOM_AIR_HU), 5) & ~inside
    return Chest(
        hu,
        cropped,
        coarse.with_values(outside),
        lung_low,
        lung_high,
        candidates,
        trachea_mm is not None,
    )


def _hounsfield_grid(scan: sitk.Image, low_mm: Array, high_mm: Array, spacing_mm: float) -> Volume:
    volume = resample(scan, low_mm, high_mm, spacing_mm, outside=AIR_HU)
    # fmax turns NaN into air, along with the scanner's padding.
    np.fmax(volume.values, AIR_HU, out=volume.values)
    np.minimum(volume.values, -AIR_HU, out=volume.values)
    return volume


def _coarse_view(scan: sitk.Image) -> Volume:
    coarse = _hounsfield_grid(scan, *bounds_mm(scan), _COARSE_SPACING_MM)
    return coarse.with_values(ndimage.gaussian_filter(coarse.values, 0.5))


def _air_inside_body(hu: Array) -> Array:
    """Judged slice by slice, since the airway meets outside air at the mouth or a stoma."""
    air = hu < _TISSUE_HU
    # The opening removes the table, clothes and tubing, which enclose air of their own.
    solid = ndimage.maximum_filter(ndimage.minimum_filter(~air, (1, 3, 3)), (1, 3, 3))
    pieces, count = ndimage.label(solid)
    if count == 0:
        return np.zeros_like(air)
    body = pieces == np.bincount(pieces[solid]).argmax()
    # A narrow field of view cuts a lung open at the side; it still lies between front and back.
    between = np.maximum.accumulate(body, 1) & np.maximum.accumulate(body[:, ::-1], 1)[:, ::-1]
    cut_open = between & (hu > _GAS_HU) & ndimage.minimum_filter(air, (1, 3, 3))
    return air & (~_open_to_the_side(~body) | cut_open)


def _open_to_the_side(mask: Array) -> Array:
    """The pieces of each slice that reach its edge."""
    pieces, count = ndimage.label(mask, IN_SLICE)
    reaches = np.zeros(count + 1, bool)
    reaches[pieces[:, [0, -1]]] = reaches[pieces[:, :, [0, -1]]] = True
    return reaches[pieces] & mask


def _lungs(hu: Array, inside: Array) -> Array:
    """Pieces rich in parenchyma. Bowel gas is darker throughout, however much there is."""
    pieces, _ = ndimage.label(inside)
    parenchyma = ndimage.minimum_filter(inside, 3) & (hu > _GAS_HU)
    millilitres = np.bincount(pieces[parenchyma], minlength=pieces.max() + 1)
    millilitres = millilitres * _COARSE_SPACING_MM**3 / 1000
    if millilitres.max() < _MIN_PARENCHYMA_ML:
        raise InputError(
            "no lungs found, and so no trachea. Use a CT of the chest, in Hounsfield units."
        )
    return (millilitres >= 0.1 * millilitres.max())[pieces]


def _lung_box(lungs: Array) -> tuple[slice, ...]:
    """The box of the lungs proper, without the trachea and throat that are joined to them."""
    areas = lungs.sum(axis=(1, 2))
    runs, _ = ndimage.label(areas > 0.05 * areas.max())
    return bounding_box(lungs & (runs == runs[areas.argmax()])[:, None, None])
