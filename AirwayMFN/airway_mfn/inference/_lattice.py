"""Gaussian filtering in any number of dimensions, in linear time: the permutohedral lattice.

Values are splatted onto the corners of the simplex around each point, blurred along the
lattice's d + 1 axes, and read back (Adams, Baek and Davis).
"""

import math

import numpy as np
from scipy.sparse import csr_matrix

from airway_mfn.geometry._volume import Array


class GaussianFilter:
    """Approximates, for each point i, the sum over j ≠ i of exp(-|f_i - f_j|² / 2) · value_j.

    `features` is (points, d), in units of the kernel's standard deviations.
    """

    def __init__(self, features: Array) -> None:
        count, d = features.shape
        keys, weights, axis_steps = _simplices(features)
        corners, which = np.unique(keys.T, return_inverse=True)
        self._slice = _rows(which.reshape(count, d + 1), weights.T, len(corners))
        self._blurs = [_blur(corners, step) for step in axis_steps]
        # The Gaussian's integral over the volume that one lattice point stands for.
        self._gain = np.float32((4 * math.pi / 3) ** (d / 2) * math.sqrt(d + 1))
        self._own = self._gain * ((_corner_to_corner(d) @ weights) * weights).sum(axis=0)[:, None]

    def __call__(self, values: Array, *, transposed: bool = False) -> Array:
        """`values` is (points, channels). Missing corners make the order of blurs matter."""
        lattice = self._slice.T @ values
        for blur in reversed(self._blurs) if transposed else self._blurs:
            lattice = blur @ lattice
        return self._gain * (self._slice @ lattice) - self._own * values


def _simplices(features: Array) -> tuple[Array, Array, Array]:
    """Each point's corners as integers (d + 1, points), their weights, and each axis's step."""
    d = features.shape[1]
    basis = np.triu(np.ones((d + 1, d))) - np.eye(d + 1, d, -1) * np.arange(1, d + 1)
    basis *= math.sqrt(2 / 3) / np.linalg.norm(basis, axis=0)
    # In units of d + 1, so that the nearest corner of remainder 0 is found by rounding.
    lifted = basis @ np.ascontiguousarray(features.T)
    nearest = np.rint(lifted).astype(np.int64)
    offsets = (lifted - nearest).astype(np.float32)
    rank = np.tile(nearest.sum(axis=0).astype(np.int8), (d + 1, 1))
    for first in range(d):
        for second in range(first + 1, d + 1):
            behind = offsets[first] < offsets[second]
            rank[first] += behind
            rank[second] += ~behind
    # Rounding can leave the plane on which the coordinates sum to 0.
    wrap = rank // (d + 1)
    nearest -= wrap
    rank -= wrap * np.int8(d + 1)
    ranked = np.empty_like(offsets)
    np.put_along_axis(ranked, d - rank, offsets + wrap, axis=0)
    weights = np.diff(ranked, axis=0, prepend=ranked[-1:] - 1)

    spans = [(d + 1) * (int(np.ptp(row)) + 4) for row in nearest[:d]]
    if math.prod(spans) >= 2**62:
        raise ValueError("the kernel is too narrow for the extent of these features")
    strides = np.array([*np.cumprod([1, *spans[:-1]]), 0], np.int64)
    axis_steps = strides.sum() - (d + 1) * strides
    keys = np.empty_like(nearest)
    np.put_along_axis(keys, d - rank, axis_steps[:, None], axis=0)
    first_corner = (d + 1) * (strides @ (nearest - nearest.min(axis=1, keepdims=True)))
    return first_corner + np.cumsum(keys, axis=0) - keys, weights, axis_steps


def _blur(corners: Array, step: int) -> csr_matrix:
    own = np.arange(len(corners))
    ahead = np.searchsorted(corners, corners + step).clip(max=len(corners) - 1)
    linked = corners[ahead] == corners + step
    columns = np.column_stack([own, own, np.where(linked, ahead, own)])
    columns[ahead[linked], 0] = own[linked]
    weights = np.float32(0.25) * (columns != own[:, None])
    weights[:, 1] = 0.5
    return _rows(columns, weights, len(corners))


def _rows(columns: Array, weights: Array, width: int) -> csr_matrix:
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    return csr_matrix((weights.ravel(), columns.ravel(), starts), shape=(len(columns), width))


def _corner_to_corner(d: int) -> Array:
    """What the blurs carry between a simplex's corners, one way round it and the other."""
    apart = np.abs(np.subtract.outer(np.arange(d + 1), np.arange(d + 1)))
    carried = 0.25**apart * 0.5 ** (d + 1 - apart) + 0.5**apart * 0.25 ** (d + 1 - apart)
    return (carried + (apart == 0) * 0.25 ** (d + 1)).astype(np.float32)
