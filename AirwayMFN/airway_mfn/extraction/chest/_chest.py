"""Find the lungs, and cut the chest out of a scan on the working grid."""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn._findings import Findings
from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.anatomy.findings._of_chest import (
    coverage_findings,
    pleural_findings,
    spacing_findings,
)
from airway_mfn.anatomy.lungs.survey._air import air_inside_body, clear_padding, open_to_the_side
from airway_mfn.anatomy.lungs.survey._gas import gas_outside_lungs
from airway_mfn.extraction.chest._calibration import calibrate, refined_on_trachea
from airway_mfn.extraction.chest._denoising import denoise
from airway_mfn.extraction.chest._larynx import NECK_MM, top_of_trachea_mm
from airway_mfn.extraction.chest._size import check_size, zoom_for
from airway_mfn.extraction.chest._trachea import (
    air_columns,
    check_upright,
    comes_from_neck,
    marked_trachea,
    require_columns,
)
from airway_mfn.geometry._morphology import SLIGHT_BLUR, grown, shrunk, smoothed
from airway_mfn.geometry._threads import in_chunks
from airway_mfn.geometry._volume import (
    Array,
    Volume,
    bounding_box,
    bounds_mm,
    continuous_indices,
    patient_points,
    resample,
    true_voxels,
)

# The grid on which an adult's body, lungs and trachea are found.
_COARSE_SPACING_MM = 2.0
# An infant's chest wall needs a finer one, and is scanned in a smaller field: so many voxels
# span it.
_FEWEST_ACROSS = 90
# 20 mL in an adult.
_MIN_PARENCHYMA_VOXELS = 2500
# The side of a box that reaches 8 mm from its middle.
_MARGIN_VOXELS = 9
_CENTRAL_MM = 30.0
_LUNG_POINTS = 2000
# The classifier's cells, on the working grid and the finer one, line up again after so many voxels.
_PERIOD_VOXELS = 24


@dataclass(frozen=True)
class Chest:
    """`region`, the part to classify, and `outside` are on a coarse grid. The working grid covers
    the region up to `high_mm`, and is laid out from `anchor_mm`.

    `trachea_candidates` are axes (n, 3) in millimetres, top first, the likeliest first.
    The classifier and the graph know adults, and so see a smaller chest magnified by `zoom`.
    """

    region: Volume
    high_mm: Array
    outside: Volume
    lung_low_mm: Array
    lung_high_mm: Array
    trachea_candidates: tuple[Array, ...]
    longest_air_column: Array
    trachea_is_marked: bool
    calibration: Calibration
    findings: Findings = ()
    zoom: float = 1.0
    lung_mm: Array = field(default_factory=lambda: np.zeros((0, 3)))
    anchor_mm: Array = field(default_factory=lambda: np.zeros(3))
    scan_low_mm: Array = field(default_factory=lambda: np.full(3, -np.inf))

    def magnified(self, zoom: float) -> "Chest":
        """As far as the graph reads it."""
        low, high = zoom * self.lung_low_mm, zoom * self.lung_high_mm
        return replace(self, lung_low_mm=low, lung_high_mm=high)


def locate_chest(scan: sitk.Image, settings: Settings = DEFAULTS) -> Chest:
    trachea_mm = None if settings.trachea_mm is None else np.array(settings.trachea_mm)
    scan_low, scan_high = bounds_mm(scan)
    across_mm = max(*(scan_high - scan_low), _FEWEST_ACROSS)
    spacing_mm = min(_COARSE_SPACING_MM, across_mm / _FEWEST_ACROSS)
    raw = resample(scan, scan_low, scan_high, spacing_mm, outside=np.nan)
    clear_padding(raw.values)
    rough = Calibration()
    if settings.tissue_model:
        rough = calibrate(raw.values, settings.tissue_components)
    if not rough.is_fitted:
        _check_is_ct(scan, raw.values)
    check_size(scan_high - scan_low)
    coarse = raw.with_values(
        smoothed(rough.to_hounsfield(raw.values.copy()), SLIGHT_BLUR, range(3))
    )
    inside = air_inside_body(coarse.values, rough)
    lungs = lung_pieces(coarse.values > rough.gas_hu, inside)
    lung_low, lung_high = _corners_mm(coarse, _lung_box(lungs))
    top_mm = lung_high[2] + NECK_MM[1]
    columns = air_columns(coarse, inside, lung_low, lung_high, top_mm)
    if trachea_mm is None:
        if not comes_from_neck(columns, lung_high):
            check_upright(coarse, inside, lung_low, lung_high)
        top_mm = top_of_trachea_mm(coarse, max(require_columns(columns), key=len), lung_high[2])
        columns = tuple(filter(len, (axis[axis[:, 2] <= top_mm] for axis in columns)))
        candidates = columns
    else:
        candidates = (marked_trachea(scan, coarse, trachea_mm),)
        top_mm = max(top_mm, trachea_mm[2])

    longest = max((*columns, *candidates), key=len)
    gas = gas_outside_lungs(coarse, lungs, np.concatenate([*columns, *candidates]))
    lungs &= ~gas.mask
    lung_low, lung_high = _corners_mm(coarse, box := _lung_box(lungs))
    seeds = lungs.copy()
    seeds[: box[0].start] = False
    for axis in (*columns, *candidates):
        seeds[coarse.nearest_voxels(axis)] = True
    seeds[round((top_mm - scan_low[2]) / spacing_mm) + 1 :] = False
    region = grown(seeds, _MARGIN_VOXELS)
    cropped = _without_rind(coarse.with_values(region), longest).crop(bounding_box(region))
    high = cropped.to_points(np.array(cropped.values.shape))
    high = np.minimum(np.minimum(high, scan_high), (np.inf, np.inf, top_mm))
    calibration = refined_on_trachea(rough, scan, longest)
    # Widened into the skin, where partial volume hides it.
    room = open_to_the_side(coarse.values < rough.room_air_hu)
    outside = grown(room, 5) & ~inside
    lung_voxels = true_voxels(lungs[box]) + [side.start for side in box]
    return Chest(
        cropped,
        high,
        coarse.with_values(outside),
        lung_low,
        lung_high,
        candidates,
        longest,
        trachea_mm is not None,
        calibration,
        (
            *calibration.findings,
            *coverage_findings(lungs),
            *spacing_findings(scan, lung_high - lung_low),
            *pleural_findings(gas.pleural, longest[-1]),
        ),
        zoom_for(lung_high - lung_low, min(scan.GetSpacing())),
        coarse.to_points(lung_voxels[:: len(lung_voxels) // _LUNG_POINTS + 1]),
        _on_half_voxels(_middle_of_air(coarse, lungs), scan),
        scan_low,
    )


def on_working_grid(scan: sitk.Image, chest: Chest, spacing_mm: float) -> Volume:
    """`spacing_mm` is for an adult."""
    spacing_mm /= chest.zoom
    period_mm, anchor_mm = _PERIOD_VOXELS * spacing_mm, chest.anchor_mm
    low = anchor_mm - period_mm * np.ceil((anchor_mm - chest.region.origin_mm) / period_mm)
    hu = resample(scan, low, chest.high_mm, spacing_mm, outside=np.nan, evenly=True)
    # Where that is before the scan begins, its first plane repeats, as its last does.
    for axis, first in enumerate(np.ceil(hu.to_indices(chest.scan_low_mm)).clip(0).astype(int)):
        planes = np.moveaxis(hu.values, axis, 0)
        planes[:first] = planes[first]
    return normalised(hu, chest.calibration, chest.longest_air_column)


def normalised(scan: Volume, calibration: Calibration, air_column_mm: Array) -> Volume:
    """In place: denoised if need be, and in Hounsfield units."""
    denoise(scan, calibration.offset, air_column_mm)
    in_chunks(lambda part: calibration.to_hounsfield(scan.values[part]), len(scan.values), 2)
    return scan


def _on_half_voxels(point_mm: Array, scan: sitk.Image) -> Array:
    """So that a cropped scan mostly gets the very same samples. Faint twigs turn on less."""
    return patient_points(scan, np.rint(2 * continuous_indices(scan, point_mm)) / 2)


def _middle_of_air(hu: Volume, lungs: Array) -> Array:
    """It hardly moves when the scan is cropped or resampled."""
    box = bounding_box(lungs, 2)
    air = np.clip(-hu.values[box] / 500 - 0.5, 0, 1) * grown(lungs[box], 3)
    # The slices at the ends, which a crop may take, then count for next to nothing.
    air *= air.sum(axis=(1, 2), keepdims=True)
    profiles = air.sum(axis=(1, 2), dtype=float), *(air.sum(axis=0).sum(a, float) for a in (1, 0))
    return hu.crop(box).to_points(np.array([own @ range(len(own)) / own.sum() for own in profiles]))


def _without_rind(region: Volume, trachea_mm: Array) -> Volume:
    """No airway is visible at the pleura, so the margin stays only around the central ones."""
    low, high = region.to_indices(trachea_mm).min(axis=0), region.to_indices(trachea_mm).max(axis=0)
    reach = _CENTRAL_MM / region.spacing_mm
    central = (
        slice(None),
        *(
            slice(max(int(a - reach), 0), int(b + reach))
            for a, b in zip(low[1:], high[1:], strict=True)
        ),
    )
    closed = shrunk(region.values, _MARGIN_VOXELS)
    closed[central] = region.values[central]
    return region.with_values(closed)


def _check_is_ct(scan: sitk.Image, values: Array) -> None:
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if low > -200 and high > low:
        kind = (
            "an 8-bit export or a mask"
            if scan.GetSizeOfPixelComponent() == 1
            else "an MR image, say"
        )
        raise InputError(
            f"no lungs found: the values run from {low:.0f} to {high:.0f}, as in {kind}. Use "
            "a CT in Hounsfield units."
        )


def lung_pieces(denser_than_gas: Array, inside: Array) -> Array:
    """Pieces rich in parenchyma. Bowel gas is darker throughout, however much there is."""
    pieces, _ = ndimage.label(inside)
    parenchyma = shrunk(inside, 3) & denser_than_gas
    counts = np.bincount(pieces[parenchyma], minlength=pieces.max() + 1)
    if counts.max() < _MIN_PARENCHYMA_VOXELS:
        raise InputError(
            "no lungs found, and so no trachea. Use a CT of the chest, in Hounsfield units."
        )
    return (counts >= 0.1 * counts.max())[pieces]


def _corners_mm(grid: Volume, box: tuple[slice, ...]) -> Array:
    return grid.to_points(np.array([(side.start, side.stop - 1) for side in box]).T)


def _lung_box(lungs: Array) -> tuple[slice, ...]:
    """The box of the lungs proper, without the trachea and throat that are joined to them."""
    areas = lungs.sum(axis=(1, 2))
    runs, _ = ndimage.label(areas > 0.05 * areas.max())
    return bounding_box(lungs & (runs == runs[areas.argmax()])[:, None, None])
