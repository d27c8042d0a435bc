"""Carry the lungs' cells to the scan's own voxels, since interpolation would change LAA-950."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import SimpleITK as sitk

from airway_mfn.anatomy.lungs._lungs import HIGHEST_HU, LOWEST_HU, Cells
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._morphology import shrunk
from airway_mfn.geometry._threads import in_chunks
from airway_mfn.geometry._volume import Array, Volume, continuous_indices, index_to_patient

_SLICES_AT_ONCE = 32
_LEVELS = HIGHEST_HU - LOWEST_HU + 1
# At the lungs' rim the scan's own voxels decide: what is darker than this is lung.
_PLEURA_HU = -500
# Just beyond the rim, pure air is the stomach's or the pleural space's, behind a wall that is
# thinner than the grid.
_PURE_AIR_HU = -950
# Flags in a label's two highest bits.
_RIM = 1 << 14
_BEYOND = 1 << 15

CellsIn = Callable[[int, Array], Array]
"""Gives the cell of each voxel in one of the scan's slices, from its number and its values."""


def runs_and_histograms(
    scan: sitk.Image, offset: float, cells_in: CellsIn, count: int
) -> tuple[Array, Array, Array]:
    """As `Lungs` keeps them. Hounsfield units are the scan's values less `offset`."""
    values = sitk.GetArrayViewFromImage(scan)

    def of_slab(slab: slice) -> tuple[Array, Array, Array]:
        runs, lengths, counts = [], [], np.zeros(_LEVELS * count, np.int32)
        for number, plane in enumerate(values[slab], slab.start):
            cells = cells_in(number, plane).ravel()
            starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
            runs.append(cells[starts])
            lengths.append(np.diff(starts, append=len(cells)).astype(np.int32))
            levels = plane.ravel()[cells > 0].astype(np.float32) - (offset + LOWEST_HU)
            bins = np.repeat(_LEVELS * runs[-1].astype(np.intp), lengths[-1] * (runs[-1] > 0))
            bins += np.rint(np.nan_to_num(levels.clip(0, _LEVELS - 1), copy=False)).astype(np.int16)
            np.add.at(counts, bins, np.int32(1))
        return np.concatenate(runs), np.concatenate(lengths), counts

    cells, lengths, counts = zip(*in_chunks(of_slab, len(values), _SLICES_AT_ONCE), strict=True)
    histograms = reduce(np.add, counts).reshape(-1, _LEVELS)
    return np.concatenate(cells), np.concatenate(lengths), histograms


def up_to_pleura(scan: sitk.Image, labels: Volume, offset: int) -> CellsIn:
    lung = labels.values > 0
    marks = np.uint16(_RIM) * (lung & ~shrunk(lung, 3)) + np.uint16(_BEYOND) * ~lung
    marked = _slices_on(scan, labels.with_values(_widened(labels.values) + marks).to_image())

    def cells_in(number: int, values: Array) -> Array:
        own = marked(number)
        is_lung = (values < _PLEURA_HU + offset) & (
            (own < _BEYOND) | (values > _PURE_AIR_HU + offset)
        )
        return (own & (_RIM - 1)) * ((own < _RIM) | is_lung)

    return cells_in


def within_lobes(scan: sitk.Image, labels: Volume, cells: Cells, lobes: sitk.Image) -> CellsIn:
    """At the scan's own voxels the given lobes decide, so that their volumes are exact."""
    widened = _slices_on(scan, labels.with_values(_widened(labels.values)).to_image())
    first = np.array([np.argmax(cells.lobe == n) for n in range(len(LOBES) + 1)], np.uint16)

    def cells_in(number: int, _values: Array) -> Array:
        own, lobe = widened(number), _resampled_slice(scan, lobes, number)
        return np.where(cells.lobe[own] == lobe, own, first[lobe])

    return cells_in


def _widened(labels: Array) -> Array:
    widest = labels
    for axis in range(3):
        before, widest = widest.swapaxes(0, axis), widest.copy()
        after = widest.swapaxes(0, axis)
        np.maximum(after[1:], before[:-1], out=after[1:])
        np.maximum(after[:-1], before[1:], out=after[:-1])
    return labels + widest * (labels == 0)


def _slices_on(scan: sitk.Image, labels: sitk.Image) -> Callable[[int], Array]:
    """Gives the nearest labels in one of the scan's slices."""
    first = continuous_indices(labels, np.array(scan.GetOrigin()))
    steps = np.linalg.solve(index_to_patient(labels), index_to_patient(scan))[::-1, ::-1]
    size = scan.GetSize()
    if np.count_nonzero(np.abs(steps) > 1e-9) > 3:
        return partial(_resampled_slice, scan, labels)
    along = np.abs(steps).argmax(axis=0)
    z, y, x = (
        np.floor(first[axis] + steps[axis, own] * np.arange(size[2 - own]) + 0.5).astype(int)
        for own, axis in enumerate(along)
    )

    def aligned(number: int) -> Array:
        """Ten times as fast. An index off the labels is clipped to their margin of zeros."""
        values = sitk.GetArrayViewFromImage(labels).transpose(along)
        if not 0 <= z[number] < len(values):
            return np.zeros((len(y), len(x)), values.dtype)
        return np.pad(values[z[number]], 1).take(x + 1, 1, mode="clip").take(y + 1, 0, mode="clip")

    return aligned


def _resampled_slice(scan: sitk.Image, labels: sitk.Image, number: int) -> Array:
    origin = scan.TransformIndexToPhysicalPoint((0, 0, number))
    grid = origin, scan.GetSpacing(), scan.GetDirection()
    size = *scan.GetSize()[:2], 1
    plane = sitk.Resample(labels, size, sitk.Transform(), sitk.sitkNearestNeighbor, *grid)
    return sitk.GetArrayFromImage(plane)[0]


def labels_in(grid: sitk.Image, labels: sitk.Image) -> Array:
    nearest = sitk.Resample(labels, grid, interpolator=sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(nearest)
