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
# B of the cubic of Mitchell and Netravali (1988), whose variance is B / 3 at every phase. This is
# a little sharper than linear interpolation is on average.
_EVEN_BLUR = 0.4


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
    which blurs most between voxels. `evenly` blurs every place of a plane alike instead.
    """
    clipped = [axis.clip(0, size - 1) for axis, size in zip(axes, values.shape, strict=True)]
    box = [
        slice(max(int(axis.min()) - evenly, 0), int(np.ceil(axis.max())) + 1 + evenly)
        for axis in clipped
    ]
    block = values[tuple(box)]
    planes, *within = (axis - side.start for axis, side in zip(clipped, box, strict=True))
    z, in_plane = _neighbours(planes), _cubic(within, block) if evenly else _bilinear(within)
    found = np.empty([len(axis) for axis in axes], np.float32)

    def fill(part: slice) -> None:
        plane = functools.lru_cache(2)(lambda number: in_plane(block[number]))
        for made, low, high, share in zip(found[part], *(a[part] for a in z), strict=True):
            first, made[:] = plane(low), plane(high)
            _blend(first, made, share)

    in_chunks(fill, len(found), _PLANES_PER_CHUNK)
    for number, (axis, size) in enumerate(zip(axes, values.shape, strict=True)):
        np.moveaxis(found, number, 0)[(axis < -0.5) | (axis >= size - 0.5)] = outside
    return found


def _bilinear(axes: Sequence[NDArray[Any]]) -> Callable[[NDArray[Any]], NDArray[Any]]:
    y, x = map(_neighbours, axes)

    def resampled(plane: NDArray[Any]) -> NDArray[Any]:
        above, below = (plane[rows].astype(np.float32, copy=False) for rows in y[:2])
        rows = _blend(above, below, y[2][:, None])
        return _blend(rows.take(x[0], axis=1), rows.take(x[1], axis=1), x[2])

    return resampled


def _cubic(
    axes: Sequence[NDArray[Any]], block: NDArray[Any]
) -> Callable[[NDArray[Any]], NDArray[Any]]:
    y, x = map(_cubic_weights, axes, block.shape[1:])
    return lambda plane: np.asarray(y @ (x @ plane.T.astype(np.float32, "C")).T)


def _cubic_weights(indices: NDArray[Any], size: int) -> sparse.csr_array:
    """(indices, size). Past the border, its voxel repeats."""
    taps = np.floor(indices).astype(np.intp)[:, None] + np.arange(-1, 3)
    away, b = np.abs(indices[:, None] - taps), _EVEN_BLUR
    inner = ((9 - 6 * b) * away - (15 - 9 * b)) * away**2 + 6 - 2 * b
    outer = (2 - away) ** 2 * ((2 * b - 3) * away + 3 - b)
    weights = (np.where(away < 1, inner, outer) / 6).astype(np.float32)
    rows = np.repeat(np.arange(len(indices)), 4)
    return sparse.csr_array(
        (weights.ravel(), (rows, taps.clip(0, size - 1).ravel())), (len(indices), size)
    )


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
