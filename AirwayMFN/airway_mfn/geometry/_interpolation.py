"""Linear interpolation of arrays, shared among the user's threads."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from airway_mfn.geometry._threads import in_chunks

_POINTS_PER_CHUNK = 30_000
_PLANES_PER_CHUNK = 16


def at_points(
    values: NDArray[Any], points: NDArray[Any], to_indices: Callable[[NDArray[Any]], NDArray[Any]]
) -> NDArray[Any]:
    """`points` is (..., 3). Those outside get the border's value."""
    rows = points.reshape(-1, 3)
    found = np.empty(len(rows), np.float32)

    def fill(part: slice) -> None:
        indices = to_indices(rows[part]).T
        ndimage.map_coordinates(values, indices, found[part], order=1, mode="nearest")

    in_chunks(fill, len(rows), _POINTS_PER_CHUNK)
    return found.reshape(points.shape[:-1])


def on_grid(values: NDArray[Any], axes: Sequence[NDArray[Any]], outside: float) -> NDArray[Any]:
    """At every combination of the indices in `axes`. As in ITK, the border reaches half a voxel.

    One axis at a time, this is several times faster than ITK's general resampling.
    """
    clipped = [axis.clip(0, size - 1) for axis, size in zip(axes, values.shape, strict=True)]
    box = [slice(int(axis.min()), int(np.ceil(axis.max())) + 1) for axis in clipped]
    block = values[tuple(box)]
    z, y, x = (_neighbours(axis - side.start) for axis, side in zip(clipped, box, strict=True))
    found = np.empty([len(axis) for axis in axes], np.float32)

    def fill(part: slice) -> None:
        for k, low, high, share in zip(
            range(part.start, part.stop), *(a[part] for a in z), strict=True
        ):
            plane = _blend(block[low].astype(np.float32), block[high].astype(np.float32), share)
            plane = _blend(plane[y[0]], plane[y[1]], y[2][:, None])
            found[k] = _blend(plane.take(x[0], axis=1), plane.take(x[1], axis=1), x[2])

    in_chunks(fill, len(found), _PLANES_PER_CHUNK)
    for number, (axis, size) in enumerate(zip(axes, values.shape, strict=True)):
        np.moveaxis(found, number, 0)[(axis < -0.5) | (axis >= size - 0.5)] = outside
    return found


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
