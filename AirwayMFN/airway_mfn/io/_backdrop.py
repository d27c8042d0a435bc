"""The few pictures of the CT that a preview needs, so that it can be redrawn without the scan."""

from dataclasses import dataclass

import numpy as np

from airway_mfn._volume import WORKING_SPACING_MM, Array, Volume
from airway_mfn.anatomy._tree import Tree, all_points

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

    @property
    def grid(self) -> Volume:
        shape = (*self.side.shape, self.front.shape[1])
        return Volume(np.broadcast_to(np.float32(0), shape), self.origin_mm, WORKING_SPACING_MM)


def backdrop_of(hu: Volume, tree: Tree) -> Backdrop:
    levels = np.percentile(hu.nearest_voxels(all_points(tree)[0])[0], (85, 55, 25)).astype(int)
    front, side, slices = (
        np.interp(values, _WINDOW_HU, (0, 255)).astype(np.uint8)
        for values in (hu.values.mean(axis=1), hu.values.mean(axis=2), hu.values[levels])
    )
    return Backdrop(hu.origin_mm, front, side, levels, slices)


def box_around(tree: Tree) -> tuple[Array, Array]:
    points = all_points(tree)[0]
    return points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM


def blank_backdrop(tree: Tree) -> Backdrop:
    low, high = box_around(tree)
    shape = tuple(((high - low)[::-1] / WORKING_SPACING_MM).astype(int))
    black = np.broadcast_to(np.float32(_WINDOW_HU[0]), shape)
    return backdrop_of(Volume(black, low, WORKING_SPACING_MM), tree)
