"""Interpolation of arrays, shared among the user's threads."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from airway_mfn.geometry._threads import in_chunks

_POINTS_PER_CHUNK = 2**16
_PLANES_PER_CHUNK = 16
# B and C of a cubic kernel. With B + 2 C = 1 its variance is B / 3 at every phase, which here is a
# little sharper than linear interpolation is on average.
_EVEN_CUBIC = (0.4, 0.3)


def at_points(
    values: NDArray[Any], points: NDArray[Any], to_indices: Callable[[NDArray[Any]], NDArray[Any]]
) -> NDArray[Any]:
    """`points` is (..., 3). Those outside get the border's value."""
    values, rows = np.ascontiguousarray(values), points.reshape(-1, 3)
    found = np.empty(len(rows), np.float32)

    def fill(part: slice) -> None:
        # NumPy is several times faster along a long axis than across three columns.
        found[part] = _trilinear(values, to_indices(np.asfortranarray(rows[part])).T)

    in_chunks(fill, len(rows), _POINTS_PER_CHUNK)
    return found.reshape(points.shape[:-1])


def _trilinear(values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    """`indices` is (3, n). This is three times as fast as SciPy's general splines."""
    flat, shares, steps = np.zeros(indices.shape[1], np.intp), [], [0]
    for along, size in zip(indices, values.shape, strict=True):
        along = np.fmin(np.fmax(along, 0), size - 1)
        low = np.minimum(along.astype(np.intp), max(size - 2, 0))
        flat *= size
        flat += low
        shares.append((along - low).astype(np.float32))
        steps = [size * step + further * (size > 1) for step in steps for further in (0, 1)]
    corners = [values.ravel()[step:].take(flat).astype(np.float32, copy=False) for step in steps]
    for share in reversed(shares):
        pairs = zip(corners[::2], corners[1::2], strict=True)
        corners = [_blend(low, high, share) for low, high in pairs]
    return corners[0]


def on_grid(
    values: NDArray[Any], axes: Sequence[NDArray[Any]], outside: float, *, evenly: bool = False
) -> NDArray[Any]:
    """At every combination of the indices in `axes`. As in ITK, the border reaches half a voxel.

    One axis at a time, this is several times faster than ITK's general resampling. It is linear,
    which blurs most between voxels. `evenly` blurs every place alike instead.
    """
    clipped = [axis.clip(0, size - 1) for axis, size in zip(axes, values.shape, strict=True)]
    found = np.empty([len(axis) for axis in axes], np.float32)
    (_fill_evenly if evenly else _fill_linearly)(found, values, clipped)
    for number, (axis, size) in enumerate(zip(axes, values.shape, strict=True)):
        np.moveaxis(found, number, 0)[(axis < -0.5) | (axis >= size - 0.5)] = outside
    return found


def _fill_linearly(found: NDArray[Any], values: NDArray[Any], axes: Sequence[NDArray[Any]]) -> None:
    box = [slice(int(axis.min()), int(np.ceil(axis.max())) + 1) for axis in axes]
    block = values[tuple(box)]
    z, y, x = (_neighbours(axis - side.start) for axis, side in zip(axes, box, strict=True))

    def in_plane(number: int) -> NDArray[Any]:
        above, below = (block[number][rows].astype(np.float32, copy=False) for rows in y[:2])
        rows = _blend(above, below, y[2][:, None])
        return _blend(rows.take(x[0], axis=1), rows.take(x[1], axis=1), x[2])

    def fill(part: slice) -> None:
        plane = functools.lru_cache(2)(in_plane)
        for made, low, high, share in zip(found[part], *(a[part] for a in z), strict=True):
            first, made[:] = plane(low), plane(high)
            _blend(first, made, share)

    in_chunks(fill, len(found), _PLANES_PER_CHUNK)


def _fill_evenly(found: NDArray[Any], values: NDArray[Any], axes: Sequence[NDArray[Any]]) -> None:
    z, *within = map(even_weights, axes, values.shape)
    (y, rows), (x, columns) = map(_trimmed, within)

    def fill(part: slice) -> None:
        weights, slices = _trimmed(z[part])
        planes = np.empty((weights.shape[1], *found.shape[1:]), np.float32)
        for made, plane in zip(planes, values[slices, rows, columns], strict=True):
            made[:] = y @ (x @ plane.T.astype(np.float32, "C")).T
        found[part] = (weights @ planes.reshape(len(planes), -1)).reshape(found[part].shape)

    in_chunks(fill, len(found), _PLANES_PER_CHUNK)


def _trimmed(weights: sparse.csr_array) -> tuple[sparse.csr_array, slice]:
    """The columns that are used, and which those are."""
    used = slice(int(weights.indices.min()), int(weights.indices.max()) + 1)
    return weights[:, used], used


def even_weights(indices: NDArray[Any], size: int) -> sparse.csr_array:
    """(indices, size). Past the border, its voxel repeats."""
    taps = np.floor(indices).astype(np.intp)[:, None] + np.arange(-1, 3)
    weights = cubic_kernel(indices[:, None] - taps, *_EVEN_CUBIC)
    rows = np.repeat(np.arange(len(indices)), 4)
    return sparse.csr_array(
        (weights.ravel(), (rows, taps.clip(0, size - 1).ravel())), (len(indices), size)
    )


def cubic_kernel(offsets: NDArray[Any], b: float, c: float) -> NDArray[Any]:
    """Of Mitchell and Netravali (1988). B blurs, and C sharpens."""
    away = np.abs(offsets)
    inner = ((12 - 9 * b - 6 * c) * away - (18 - 12 * b - 6 * c)) * away**2 + 6 - 2 * b
    outer = (2 - away).clip(0) ** 2 * (2 * b + 6 * c - (b + 6 * c) * away)
    return (np.where(away < 1, inner, outer) / 6).astype(np.float32)


def _neighbours(indices: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The voxel on either side, and the second's share. A whole index has one, so NaN stays put."""
    indices = indices.round(6)
    low = np.floor(indices)
    return low.astype(np.intp), np.ceil(indices).astype(np.intp), (indices - low).astype(np.float32)


def _blend(low: NDArray[Any], high: NDArray[Any], share: NDArray[Any]) -> NDArray[Any]:
    """Overwrites `high`."""
    with np.errstate(invalid="ignore", over="ignore"):
        high -= low
        high *= share
        high += low
    return high
