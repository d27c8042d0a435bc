"""Run the network on any set of cells, which are cubes of 8 voxels.

Between layers each cell takes a rim from its neighbours. So a set of any shape is classified as
one piece, at a cost that follows its size alone.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional

from airway_mfn.extraction.classifier._network import SIZE_MULTIPLE, VoxelClassifier
from airway_mfn.extraction.classifier._precision import quickest_arithmetic
from airway_mfn.geometry._volume import Array, ravel

CELL = SIZE_MULTIPLE

_AROUND = np.array(list(np.ndindex(3, 3, 3))) - 1
# Their features then stay in the processor's cache.
_PLACES_AT_ONCE = 2**14
_CELLS_AT_ONCE = 6000
# A convolution is several times faster on long rows than on a cell's few places. So the places of
# this many cells alternate along one row, and a dilated kernel steps over the other cells'.
_INTERLEAVED = 16


def classify_cells(
    hu: Array, cells: Array, network: VoxelClassifier, mirrored: tuple[int, ...] = ()
) -> Array:
    """(cells, 8, 8, 8) probabilities for `cells` (n, 3). Past the volume's faces, values repeat.

    The network sees the volume `mirrored` along those axes.
    """
    if not mirrored:
        return classify_cubes(_cubes(hu, cells), cells, network)
    axes, signs = tuple(1 + axis for axis in mirrored), np.where(np.isin(range(3), mirrored), -1, 1)
    cubes = np.flip(_cubes(hu, cells), axes).copy()
    return np.flip(classify_cubes(cubes, cells * signs, network), axes)


def classify_cubes(cubes: Array, cells: Array, network: VoxelClassifier) -> Array:
    """The same from each cell's own Hounsfield units, with a rim of one voxel."""
    device = network.head.weight.device
    with torch.inference_mode(), quickest_arithmetic(device):
        across = _AcrossCells(cells, device)
        parts = torch.split(torch.from_numpy(cubes).to(device), _PLACES_AT_ONCE // 4**3)
        features = [network.first_features(part).permute(0, 2, 3, 4, 1) for part in parts]
        spare = features[0].new_zeros(across.spare_cells, *features[0].shape[1:])
        logits = network.logits(torch.cat([*features, spare]).permute(0, 4, 1, 2, 3), across)
        return logits[: len(cells)].float().sigmoid_().cpu().numpy()


def slabs(layers: Array) -> Iterator[tuple[Array, Array]]:
    """Cut cells with these ascending `layers` into about equal parts, to bound memory.

    For each: the cells to classify, and which of those are its own and not merely adjoin it.
    """
    parts = np.array_split(layers, -(-len(layers) // _CELLS_AT_ONCE)) if len(layers) else []
    for low, high in itertools.pairwise(sorted({*(part[0] for part in parts), *(layers[-1:] + 1)})):
        near = (layers >= low - 1) & (layers <= high)
        yield near, (layers[near] >= low) & (layers[near] < high)


def _cubes(hu: Array, cells: Array) -> Array:
    """Each with a rim of one voxel."""
    side = CELL + 2
    first = cells * CELL - 1
    inner = ((first >= 0) & (first + side <= hu.shape)).all(axis=1)
    cubes = np.empty((len(cells), side, side, side), np.float32)
    if inner.any():
        cubes[inner] = sliding_window_view(hu, (side,) * 3)[tuple(first[inner].T)]
    z, y, x = (
        (start[:, None] + np.arange(side)).clip(0, size - 1)
        for start, size in zip(first[~inner].T, hu.shape, strict=True)
    )
    cubes[~inner] = hu[z[:, :, None, None], y[:, None, :, None], x[:, None, None]]
    return cubes


class _AcrossCells:
    """Applies a 3x3x3 layer. A cell outside the set has features of 0, as padding does.

    The first of the `spare_cells` stands for all of those, and the rest fill up the last rows.
    """

    def __init__(self, cells: Array, device: torch.device) -> None:
        self._count = len(cells)
        # Rows go in pairs, since torch takes a slow path for a batch of one.
        self.spare_cells = 2 * _INTERLEAVED - len(cells) % (2 * _INTERLEAVED)
        cells = cells - cells.min(axis=0) + 1
        numbers = np.full(cells.max(axis=0) + 2, len(cells), np.int32)
        numbers[tuple(cells.T)] = np.arange(len(cells))
        neighbours = numbers[tuple((cells[:, None] + _AROUND).T)].T
        neighbours = np.pad(neighbours, ((0, self.spare_cells), (0, 0)), "edge")
        by_row = neighbours.reshape(-1, _INTERLEAVED, len(_AROUND)).swapaxes(1, 2)
        self._sources = {
            side: torch.from_numpy(_sources(by_row, side)).to(device) for side in (1, 2, 4)
        }

    def __call__(self, layer: nn.Module, features: Tensor) -> Tensor:
        assert isinstance(layer, nn.Conv3d)
        channels, side = features.shape[1:3]
        features[self._count] = 0
        places = features.permute(0, 2, 3, 4, 1).contiguous()
        made, step = torch.empty_like(places), _PLACES_AT_ONCE // _INTERLEAVED // max(side, 2) ** 3
        rows = made.view(-1, _INTERLEAVED, side**3, channels).transpose(1, 2)
        for first in range(0, len(rows), step):
            sources, row = self._sources[side][first : first + step], rows[first : first + step]
            rimmed = places.view(-1, channels).index_select(0, sources.flatten())
            rimmed = rimmed.view(len(row), side + 2, side + 2, -1, channels).permute(0, 4, 1, 2, 3)
            part = functional.conv3d(rimmed, layer.weight, layer.bias, 1, 0, (1, 1, _INTERLEAVED))
            row.copy_(part.permute(0, 2, 3, 4, 1).reshape(row.shape))
        return made.permute(0, 4, 1, 2, 3)


def _sources(neighbours: Array, side: int) -> Array:
    """Where each place of a cell and its rim lies among all the cells' places.

    (rows, 27, cells) to (rows, places, cells).
    """
    beyond, within = np.divmod(np.array(list(np.ndindex(*[side + 2] * 3))) - 1, side)
    places = ravel(within, [side] * 3).astype(np.int32)[:, None]
    return np.ascontiguousarray(neighbours.take(ravel(beyond + 1, (3, 3, 3)), 1) * side**3 + places)
