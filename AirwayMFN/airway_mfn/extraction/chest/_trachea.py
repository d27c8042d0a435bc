"""Find the trachea: shape proposes columns of air, and the classifier picks among them."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn.extraction.chest._columns import (
    TREE_WIDTH_MM,
    coarse_mask,
    goes_on_above,
    pieces_and_widths_mm,
)
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import IN_SLICE, Array, Volume, continuous_indices, true_voxels

LUMEN_HU = -750.0
_MARK_HU = -500.0
# A smaller spot of air is not taken for a section of the trachea.
_LEAST_SECTION_PIXELS = 5
# Nor is one larger than a circle of 36 mm.
_MOST_SECTION_MM2 = 1000.0
_MIN_COLUMN_MM = 10.0
_MAX_CANDIDATES = 6
_TRACHEA_IN_CHEST_MM = 35.0
_NOT_FOUND = (
    "no trachea found: {}. Use a CT that covers the upper chest, "
    "or mark the trachea with --trachea X Y Z."
)


def air_columns(
    hu: Volume, inside: Array, lung_low_mm: Array, lung_high_mm: Array, top_mm: float
) -> tuple[Array, ...]:
    """Axes of the stacks of round dark sections in the upper middle chest, largest first."""
    columns, _ = ndimage.label(_round_sections(inside & (hu.values < LUMEN_HU), hu.spacing_mm))
    centre, size = (lung_low_mm + lung_high_mm) / 2, lung_high_mm - lung_low_mm
    found = []
    for label, box in enumerate(ndimage.find_objects(columns), start=1):
        if (box[0].stop - box[0].start) * hu.spacing_mm < _MIN_COLUMN_MM:
            continue
        column = hu.with_values(columns).crop(box)
        axis = _axis(column.with_values(column.values == label))
        axis = axis[axis[:, 2] <= top_mm]
        if len(axis) * hu.spacing_mm < _MIN_COLUMN_MM or axis[0, 2] < centre[2]:
            continue
        # With one lung the trachea lies at the edge of the lungs' box.
        if np.all(np.abs(axis[0] - centre)[:2] < size[:2] / 2 + 30):
            found.append((np.count_nonzero(column.values == label), axis))
    found.sort(key=lambda candidate: -candidate[0])
    return tuple(axis for _, axis in found[:_MAX_CANDIDATES])


def check_upright(hu: Volume, inside: Array, lung_low_mm: Array, lung_high_mm: Array) -> None:
    """For a scan in which no trachea comes down from the top: does one come up from the bottom?"""
    mirror = 2 * hu.origin_mm[2] + (len(inside) - 1) * hu.spacing_mm
    ends = np.array([lung_low_mm, lung_high_mm])
    ends[:, 2] = mirror - ends[::-1, 2]
    columns = air_columns(hu.with_values(hu.values[::-1]), inside[::-1], ends[0], ends[1], np.inf)
    if comes_from_neck(columns, ends[1]):
        raise InputError(
            "the scan seems upside down: its trachea leaves the lungs towards the feet. Correct "
            "the orientation in its header, or the order of its slices."
        )


def comes_from_neck(columns: tuple[Array, ...], lung_high_mm: Array) -> bool:
    """Whether any runs from the level of the apex well down between the lungs."""
    apex = lung_high_mm[2]
    return any(a[0, 2] > apex - 10 and a[-1, 2] < apex - _TRACHEA_IN_CHEST_MM for a in columns)


def require_columns(columns: tuple[Array, ...]) -> tuple[Array, ...]:
    if not columns:
        raise InputError(_NOT_FOUND.format("no tube of air runs down between the lungs"))
    return columns


def marked_trachea(scan: sitk.Image, hu: Volume, point_mm: Array) -> Array:
    """The user's point as an axis, once it is known to lie in air."""
    where = "the trachea point ({:g}, {:g}, {:g})".format(*point_mm)
    hint = "Give it in LPS millimetres, or with --ras as Slicer shows it."
    index = continuous_indices(scan, point_mm)
    if not np.all((index >= -0.5) & (index <= np.array(scan.GetSize()[::-1]) - 0.5)):
        raise InputError(f"{where} lies outside the scan. {hint}")
    value = hu.sample(point_mm[None])[0]
    if value > _MARK_HU:
        raise InputError(f"{where} lies in tissue ({value:.0f} HU), not in air. {hint}")
    return point_mm[None]


def choose_trachea(
    candidates: tuple[Array, ...], probability: SparseVolume, *, marked: bool
) -> Array:
    """A point in the candidate that is airway and has the widest tree hanging from it."""
    airway = coarse_mask(probability, 0.5)
    if marked:
        return _nearest_airway(airway, candidates[0][0])
    pieces, widths = pieces_and_widths_mm(airway)
    best_width, best = 0, None
    reason = "no tube of air in the upper chest looks like one"
    for axis in candidates:
        labels = pieces[airway.nearest_voxels(axis)]
        if np.mean(labels > 0) < 0.5:
            continue
        label = np.bincount(labels[labels > 0]).argmax()
        width = widths[label]
        sections = axis[labels == label]
        # A lone tube is no rival: the classifier can take a wide oesophagus for airway.
        rivals = widths > TREE_WIDTH_MM
        rivals[label] = True
        trees = airway.with_values(rivals[pieces])
        if not any(_is_the_only_large_airway(trees, section) for section in sections):
            reason = "the scan seems to start below the carina"
        elif width > best_width or (
            width == best_width and best is not None and goes_on_above(best, sections)
        ):
            best_width, best = width, sections
    if best is None:
        raise InputError(_NOT_FOUND.format(reason))
    # The top few sections are often cut obliquely by the end of the scan.
    return best[min(2, len(best) - 1)]


def _nearest_airway(airway: Volume, point_mm: Array) -> Array:
    points = airway.to_points(true_voxels(airway.values))
    distances = np.linalg.norm(points - point_mm, axis=1)
    if not len(points) or distances.min() > 5:
        raise InputError(
            "no airway found at the trachea point ({:g}, {:g}, {:g}). ".format(*point_mm)
            + "Mark the middle of the trachea, in LPS millimetres."
        )
    return points[distances.argmin()]


def _is_the_only_large_airway(airway: Volume, point_mm: Array) -> bool:
    z, y, x = airway.nearest_voxels(point_mm)
    sections, _ = ndimage.label(airway.values[z])
    return bool(np.sum(sections == sections[y, x]) > 0.7 * np.count_nonzero(sections))


def _round_sections(dark: Array, spacing_mm: float) -> Array:
    """The pieces of each slice that are as large and as compact as a central airway."""
    sections, count = ndimage.label(dark, IN_SLICE)
    _, y, x = true_voxels(dark).T.astype(float)
    labels = sections[dark]
    pixels = np.maximum(np.bincount(labels, minlength=count + 1), 1)
    mean_x, mean_y, mean_square = (
        np.bincount(labels, values, count + 1) / pixels for values in (x, y, x**2 + y**2)
    )
    # 1 for a disc, 0.6 for an ellipse three times as long as wide.
    roundness = pixels / (2 * np.pi * (mean_square - mean_x**2 - mean_y**2 + 1 / 6))
    keep = (pixels >= _LEAST_SECTION_PIXELS) & (pixels * spacing_mm**2 <= _MOST_SECTION_MM2)
    keep &= roundness > 0.55
    keep[0] = False
    return keep[sections]


def _axis(column: Volume) -> Array:
    """The deepest point of each slice of a connected mask, top first."""
    deepest = []
    for z, section in enumerate(column.values):
        depth = ndimage.distance_transform_edt(np.pad(section, 1))[1:-1, 1:-1]
        deepest.append((z, *np.unravel_index(depth.argmax(), depth.shape)))
    return column.to_points(np.array(deepest[::-1]))
