"""Classify where airways can be: look at half resolution, then closely around whatever shows."""

import copy
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from airway_mfn._progress import Progress
from airway_mfn.extraction.chest._chest import Chest
from airway_mfn.extraction.classifier._cells import CELL, classify_cells
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import ALL_NEIGHBOURS, Array, Volume, ravel, true_voxels, unravel

# Below every threshold in use.
NEGLIGIBLE = 0.004

# What is this probable may go on, or have more airway behind a gap.
_WORTH_FOLLOWING = 0.1
_MOST_ROUNDS = 8
_BEYOND_LUNG_CELLS = 4
_CELLS_AT_ONCE = 4000


def classify_voxels(
    chest: Chest, hu: Volume, network: VoxelClassifier, device: torch.device, progress: Progress
) -> SparseVolume:
    """Airway probability on the working grid; 0 outside the body and the chest's region."""
    network = copy.deepcopy(network).to(device)
    progress("Classifying voxels", 0.0)
    cells = np.moveaxis(np.indices(_cell_counts(hu.shape)), 0, -1)
    region = chest.region.values[chest.region.nearest_voxels(hu.to_points((cells + 0.5) * CELL))]
    seeds = _coarse_pass(hu.values, region, network)
    for axis in chest.trachea_candidates:
        seeds[tuple(index // CELL for index in hu.nearest_voxels(axis))] = True
    # An airway is followed out of aerated lung, as into a mass, but not as far as the skin.
    region = ndimage.binary_dilation(region, iterations=_BEYOND_LUNG_CELLS)
    voxels, values, settled = np.zeros((0, 3), np.intp), np.zeros(0), np.zeros_like(region)
    for number in range(_MOST_ROUNDS):
        progress("Classifying voxels", 1 - 0.8 / 4**number)
        active = ndimage.binary_dilation(seeds, ALL_NEIGHBOURS)
        renewed = active & region & ~settled
        more = _noticed(hu.values, active, renewed, network)
        stay = ~renewed[tuple(voxels.T // CELL)]
        voxels, values = np.vstack([voxels[stay], more[0]]), np.append(values[stay], more[1])
        # A cell at the edge of the set saw too little around it.
        settled |= ndimage.binary_erosion(active, border_value=1)
        seeds = _cells_with(voxels[values > _WORTH_FOLLOWING], region.shape) & ~settled
        if not seeds.any():
            break
    probability = SparseVolume.on(hu, ravel(voxels, hu.shape), values)
    # Seen through a small window, the air along the skin is much like a trachea.
    return probability.where(
        ~chest.outside.values[chest.outside.nearest_voxels(probability.points_mm)]
    )


def classify_box(
    hu: Array, box: tuple[slice, ...], network: VoxelClassifier, device: torch.device
) -> Array:
    """Every voxel of it."""
    network = copy.deepcopy(network).to(device)
    wanted = np.zeros(_cell_counts(hu.shape), bool)
    wanted[tuple(slice(side.start // CELL, -(-side.stop // CELL)) for side in box)] = True
    voxels, values = _noticed(hu, ndimage.binary_dilation(wanted), wanted, network)
    probability = np.zeros(hu.shape, np.float32)
    probability[tuple(voxels.T)] = values
    return probability[box]


def _coarse_pass(hu: Array, region: Array, network: VoxelClassifier) -> Array:
    """The cells in which the same network sees anything at half the resolution."""
    halved = functional.avg_pool3d(torch.from_numpy(hu)[None], 2, ceil_mode=True)[0].numpy()
    wanted = _cells_with(true_voxels(region) * CELL // 2, _cell_counts(halved.shape))
    return _cells_with(2 * _noticed(halved, wanted, wanted, network)[0], region.shape) & region


def _noticed(
    hu: Array, active: Array, wanted: Array, network: VoxelClassifier
) -> tuple[Array, Array]:
    """Voxels (n, 3) of the `wanted` cells and their probabilities, as far as those matter."""
    # One more layer of cells lets a trachea run on past the scan's top.
    cells = true_voxels(np.pad(active, ((0, 1), (0, 0), (0, 0)), "edge"))
    own = cells[:, 0] < len(wanted)
    own[own] = wanted[tuple(cells[own].T)]
    found = [(np.zeros((0, 3), np.intp), np.zeros(0, np.float32))]
    for low, high in _slabs(cells[:, 0]):
        near = (cells[:, 0] >= low - 1) & (cells[:, 0] <= high)
        probability = classify_cells(hu, cells[near], network)
        flat = np.flatnonzero(probability > NEGLIGIBLE)
        number, within = np.divmod(flat, CELL**3)
        voxels = CELL * cells[near][number] + unravel(within, [CELL] * 3)
        kept = (own & (cells[:, 0] >= low) & (cells[:, 0] < high))[near][number]
        kept &= (voxels < hu.shape).all(axis=1)
        found.append((voxels[kept], probability.take(flat[kept])))
    voxels, values = map(np.concatenate, zip(*found, strict=True))
    return voxels, values


def _slabs(layers: Array) -> Iterator[tuple[int, int]]:
    """Ranges of the ascending `layers` that hold about equal numbers of cells, to bound memory."""
    parts = np.array_split(layers, -(-len(layers) // _CELLS_AT_ONCE)) if len(layers) else []
    return itertools.pairwise(sorted({*(part[0] for part in parts), *(layers[-1:] + 1)}))


def _cell_counts(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // CELL) for size in shape)


def _cells_with(voxels: Array, counts: Sequence[int]) -> Array:
    cells = np.zeros(counts, bool)
    cells[tuple(voxels.T // CELL)] = True
    return cells
