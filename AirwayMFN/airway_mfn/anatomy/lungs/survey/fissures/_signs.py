"""The two signs of a fissure: a thin bright plate, and a gap between the vessels on either side.

Samples are (u, v, levels): `PER_CELL` by `PER_CELL` columns for each cell of the surface.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
from scipy import ndimage

from airway_mfn.geometry._morphology import smoothed
from airway_mfn.geometry._threads import product_on_one_thread
from airway_mfn.geometry._volume import Array

# Columns of samples along a cell's side.
PER_CELL = 3
# The step across the surface, fine enough for a plate that blur spreads over 2.5 mm.
LEVEL_MM = 0.6
# Answers to a bright level between darker ones, and to nothing even.
_RIDGE = np.array([-1, -1, 0.5, 3, 0.5, -1, -1])
# The lung's local mean is taken over so many levels.
_BACKGROUND_LEVELS = 11
# The most that a sample can count for, so that a patch's 81 ridges fit a short integer.
_RIDGE_UNITS = 50
# A floor on the lung's spread, for scans with hardly any noise.
_LEAST_SPREAD_HU = 25.0
# A vessel stands at least so many spreads above the lung.
_VESSEL_SPREADS = 1.5
# A vessel that crosses the surface stays bright over so many levels, and a plate does not.
_CROSSING_LEVELS = 5
# The density of vessels within a gap is taken over this distance across it.
_GAP_MM = 2.6
# It is compared with their density over this distance.
_AROUND_GAP_MM = 10.0
# Added to both densities, so that lung without any vessels shows no gap.
_FEWEST_VESSELS = 0.02
# A Gaussian of one cell.
_GAP_WEIGHTS = np.array([0.054, 0.244, 0.404, 0.244, 0.054])


def signs_of_fissure(hu: Array, inside: Array, steepest: float) -> tuple[Array, Array, Array]:
    """For each cell and level: plate and gap, in their spread over the lung, and its share of lung.

    `hu` are the samples that are `inside`. Plates may slope by `steepest` levels a column.
    """
    values, share = _above_lung(hu, inside), _by_cell(inside)
    return _plates(values, inside, share, steepest), _gaps(values, inside, share), share


def plates_in(hu: Array, inside: Array, steepest: float) -> Array:
    """The first of those signs alone."""
    return _plates(_above_lung(hu, inside), inside, _by_cell(inside), steepest)


def _above_lung(hu: Array, inside: Array) -> Array:
    values = np.zeros(inside.shape, np.float32)
    values[inside] = hu - np.median(hu[::7])
    return values


def _plates(values: Array, inside: Array, share: Array, steepest: float) -> Array:
    levels = values.shape[2]
    bright = values - _across(values, ndimage.uniform_filter1d, _BACKGROUND_LEVELS)
    # A vessel is far brighter than a plate, and must not count for more.
    most = max(_spread(bright, inside), _LEAST_SPREAD_HU)
    ridges = _across(bright.clip(-most, most) * inside, ndimage.correlate1d, _RIDGE)
    # Margins keep the shifts from wrapping round, and short integers make them fast.
    margins = (PER_CELL, PER_CELL), (PER_CELL, PER_CELL), (0, math.ceil(8 * steepest))
    ridges = np.pad((ridges * (_RIDGE_UNITS / most)).astype(np.int16), margins)
    slopes = np.arange(-steepest, steepest + 0.1, 0.5)
    sums = (own for rows in _sums_along(ridges, 0, slopes) for own in _sums_along(rows, 1, slopes))
    return _standardised(reduce(np.maximum, sums)[1:-1, 1:-1, :levels].astype(np.float32), share)


def _gaps(above_lung: Array, inside: Array, share: Array) -> Array:
    across = _across(above_lung, ndimage.uniform_filter1d, _CROSSING_LEVELS)
    spread = max(_spread(across, inside), _LEAST_SPREAD_HU / 2)
    # What is bright all along the surface is a plate or ground glass, and no vessel.
    across -= smoothed(across.clip(-2 * spread, 2 * spread), np.full(5, 0.2), (0, 1))
    spread = max(_spread(across, inside), _LEAST_SPREAD_HU / 2)
    vessels = _by_cell((across / spread - _VESSEL_SPREADS).clip(0, 1) * inside)
    along = [smoothed(own, _GAP_WEIGHTS, (0, 1)) for own in (vessels, share)]

    def log_density(sigma_mm: float) -> Array:
        blur = partial(ndimage.gaussian_filter1d, truncate=2.5)
        total, weight = (_across(own, blur, sigma_mm / LEVEL_MM) for own in along)
        return np.log(total / (weight + 1e-3) + _FEWEST_VESSELS)

    return _standardised(log_density(_AROUND_GAP_MM) - log_density(_GAP_MM), share)


def _across(values: Array, filter_1d: Callable[..., Array], size: float | Array) -> Array:
    """A linear filter along the levels, which is several times faster as a matrix."""
    matrix = filter_1d(np.eye(values.shape[2], dtype=np.float32), size)
    return product_on_one_thread(values.reshape(-1, len(matrix)), matrix).reshape(values.shape)


def _spread(deviations: Array, inside: Array) -> float:
    """The standard deviation, were it not for the vessels."""
    return 1.48 * float(np.median(np.abs(deviations.ravel()[::13][inside.ravel()[::13]])))


def _standardised(sign: Array, share: Array) -> Array:
    usual, high = np.percentile(sign[share >= share.max() / 2], (50, 84)).tolist()
    return (sign - usual) / max(high - usual, 1e-3) * share


def _by_cell(samples: Array) -> Array:
    rows = reduce(
        partial(np.add, dtype=np.float32), (samples[n::PER_CELL] for n in range(PER_CELL))
    )
    return reduce(np.add, (rows[:, n::PER_CELL] for n in range(PER_CELL))) / PER_CELL**2


def _sums_along(values: Array, axis: int, slopes: Array) -> Iterator[Array]:
    """For each slope, over a cell's three columns, and then over it and its two neighbours.

    A plate stands out from heavy noise only over so wide a patch.
    """
    first, middle, last = (
        values.take(range(n, values.shape[axis], PER_CELL), axis) for n in range(PER_CELL)
    )
    cell = middle.strides[axis] // middle.itemsize
    for slope in slopes:
        cells = _shifted_sum(first, middle, last, round(slope))
        yield _shifted_sum(cells, cells, cells, cell + round(PER_CELL * slope))


def _shifted_sum(before: Array, middle: Array, after: Array, shift: int) -> Array:
    total, count = middle.copy(), middle.size - abs(shift)
    for own, step in ((before, -shift), (after, shift)):
        total.ravel()[max(-step, 0) :][:count] += own.ravel()[max(step, 0) :][:count]
    return total
