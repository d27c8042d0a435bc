"""A second look, on a finer grid, wherever the first saw a twig end or grow faint."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from airway_mfn.extraction.classifier._cells import CELL, classify_cubes, slabs
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.geometry._interpolation import cubic_kernel
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._threads import product_on_one_thread
from airway_mfn.geometry._volume import Array, ravel, true_voxels, unravel

# A cell of the finer grid spans this many voxels of the working grid.
_SPAN = 6
# A cell whose greatest probability is lower holds nothing worth a closer look.
_FAINT = 0.25
# One in which it is higher needs none.
_CLEAR = 0.9
# A cell with more voxels of lumen holds an airway that the working grid resolves.
_WIDE_VOXELS = 40
_NEGLIGIBLE = 0.05
_FINE_SHARE = 0.7
# Where the finer voxels of a cell and its rim lie, in the working grid's.
_PLACES = (np.arange(-1, CELL + 1) + 0.5) * _SPAN / CELL - 0.5


def looked_closer(probability: SparseVolume, hu: Array, network: VoxelClassifier) -> SparseVolume:
    """What it finds is mixed in on the working grid, where a twig is about one voxel wide."""
    counts = tuple(-(-size // _SPAN) for size in hu.shape)
    own = ravel(probability.voxels // _SPAN, counts)
    greatest = np.zeros(np.prod(counts), np.float32)
    np.maximum.at(greatest, own, probability.values)
    filled = np.bincount(own[probability.values > 0.5], minlength=len(greatest))
    is_wide = ndimage.binary_dilation((filled > _WIDE_VOXELS).reshape(counts))
    wanted = ((greatest > _FAINT) & (greatest < _CLEAR)).reshape(counts) & ~is_wide
    cells = true_voxels(ndimage.binary_dilation(wanted))
    cells = cells[((cells > 0) & ((cells + 1) * _SPAN + 2 <= hu.shape)).all(axis=1)]
    found = [(np.zeros(0, np.intp), np.zeros(0, np.float32))]
    for near, is_own in slabs(cells[:, 0]):
        values = _on_working_grid(
            classify_cubes(_finer_cubes(hu, cells[near]), cells[near], network)
        )
        flat = np.flatnonzero((values > _NEGLIGIBLE) & is_own[:, None, None, None])
        number, within = np.divmod(flat, _SPAN**3)
        voxels = _SPAN * cells[near][number] + unravel(within, [_SPAN] * 3)
        found.append((ravel(voxels, hu.shape), values.take(flat)))
    fine = SparseVolume.on(probability, *map(np.concatenate, zip(*found, strict=True)))
    fine = fine.where(~is_wide[tuple(fine.voxels.T // _SPAN)])
    first = probability.sample(fine.points_mm)
    mixed = _FINE_SHARE * fine.values + (1 - _FINE_SHARE) * first
    return probability.maximum(SparseVolume.on(fine, fine.flat, mixed))


def _finer_cubes(hu: Array, cells: Array) -> Array:
    """By cubic convolution (Keys, 1981), since a second linear interpolation would blur twigs."""
    weights = cubic_kernel(_PLACES[:, None] - np.arange(-2, _SPAN + 2), b=0, c=0.75)
    cubes = sliding_window_view(hu, (_SPAN + 4,) * 3)[tuple((cells * _SPAN - 2).T)]
    count, (fine, coarse) = len(cubes), weights.shape
    rows = product_on_one_thread(cubes.reshape(-1, coarse), weights.T)
    planes = weights @ rows.reshape(-1, coarse, fine)
    return (weights @ planes.reshape(count, coarse, -1)).reshape(count, fine, fine, fine)


def _on_working_grid(cubes: Array) -> Array:
    """Each voxel takes the greatest of the finer ones that lie in it."""
    firsts = np.searchsorted(np.rint(_PLACES[1:-1]), np.arange(_SPAN))
    lasts = np.append(firsts[1:], CELL) - 1
    for axis in (1, 2, 3):
        cubes = np.maximum(cubes.take(firsts, axis), cubes.take(lasts, axis))
    return cubes
