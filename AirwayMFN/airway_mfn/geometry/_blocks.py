"""Look up the values around a few voxels of a large grid, without an array of all of it."""

from collections.abc import Sequence

import numpy as np

from airway_mfn.geometry._volume import Array, ravel

_SIDE = 16


class Blocks:
    """The blocks of the grid that hold any of `voxels` (n, 3), stacked along z as `values`.

    Each has a rim of `reach` voxels from its neighbours, so that all within that reach of a voxel
    lies around its place here as it does in the grid. The rest of the grid shares one block of 0.
    """

    def __init__(self, shape: Sequence[int], voxels: Array, values: Array, reach: int) -> None:
        self._reach, self._width = reach, _SIDE + 2 * reach
        counts = [-(-size // _SIDE) for size in shape]
        own, rows = voxels // _SIDE, np.arange(len(voxels))
        # A voxel near a face is copied into the rim of the block beyond.
        for axis, count in enumerate(counts):
            within = voxels[rows, axis] - _SIDE * own[:, axis]
            step = (within >= _SIDE - reach).astype(int) - (within < reach)
            beyond = own[:, axis] + step
            copied = np.flatnonzero((step != 0) & (beyond >= 0) & (beyond < count))
            others = own[copied]
            others[:, axis] = beyond[copied]
            own, rows = np.concatenate([own, others]), np.concatenate([rows, rows[copied]])
        own = own.clip(0, np.array(counts) - 1)
        used = np.zeros(counts, bool)
        used[tuple(own.T)] = True
        self._slots = (np.cumsum(used) * used.ravel()).reshape(counts)
        self.values = np.zeros(((used.sum() + 1) * self._width, *[self._width] * 2), values.dtype)
        self.values[tuple(self._placed(voxels[rows], own).T)] = values[rows]

    def places(self, indices: Array) -> Array:
        """Where whole or continuous indices (..., 3) within the grid lie in `values`."""
        return self._placed(indices, indices.astype(np.intp) // _SIDE)

    def around(self, voxels: Array, offsets: Array) -> Array:
        """(offsets, voxels)."""
        steps, centres = (ravel(each, self.values.shape) for each in (offsets, self.places(voxels)))
        return self.values.take(steps[:, None] + centres)

    def _placed(self, indices: Array, blocks: Array) -> Array:
        places = indices + (self._reach - _SIDE * blocks)
        places[..., 0] += self._width * self._slots.take(ravel(blocks, self._slots.shape))
        return places
