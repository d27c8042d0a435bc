"""The few pictures of the CT that a preview needs, so that it can be redrawn without the scan."""

from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._volume import MASK_SPACING_MM, Array, Volume

_WINDOW_HU = (-1050.0, 200.0)
_MARGIN_MM = 25.0


@dataclass(frozen=True)
class Backdrop:
    """Grey levels on a working grid: its means from the front and the side, and some slices."""

    origin_mm: Array
    front: Array
    side: Array
    levels: Array
    slices: Array

    def grid(self, spacing_mm: float) -> Volume:
        shape = (*self.side.shape, self.front.shape[1])
        return Volume(np.broadcast_to(np.float32(0), shape), self.origin_mm, spacing_mm)


def backdrop_of(hu: Volume, points_mm: Array) -> Backdrop:
    levels = np.percentile(hu.nearest_voxels(points_mm)[0], (85, 55, 25)).astype(int)
    front, side, slices = (
        np.interp(values, _WINDOW_HU, (0, 255)).astype(np.uint8)
        for values in (hu.values.mean(axis=1), hu.values.mean(axis=2), hu.values[levels])
    )
    return Backdrop(hu.origin_mm, front, side, levels, slices)


def box_around(points_mm: Array) -> tuple[Array, Array]:
    return points_mm.min(axis=0) - _MARGIN_MM, points_mm.max(axis=0) + _MARGIN_MM


def blank_backdrop(points_mm: Array) -> Backdrop:
    low, high = box_around(points_mm)
    shape = tuple(((high - low)[::-1] / MASK_SPACING_MM).astype(int))
    black = np.broadcast_to(np.float32(_WINDOW_HU[0]), shape)
    return backdrop_of(Volume(black, low, MASK_SPACING_MM), points_mm)
