"""Run the voxel classifier over the chest, tile by tile."""

import copy
import itertools

import numpy as np
import torch

from airway_mfn._progress import Progress
from airway_mfn._volume import Array, Volume, bounding_box
from airway_mfn.extraction._chest import Chest
from airway_mfn.extraction._network import SIZE_MULTIPLE, VoxelClassifier
from airway_mfn.extraction._precision import quickest_arithmetic

_TILE = 112
_HALO = 4


def classify_voxels(
    chest: Chest, network: VoxelClassifier, device: torch.device, progress: Progress
) -> Volume:
    """Airway probability on the chest's working grid; 0 outside the body and its region."""
    network = copy.deepcopy(network).to(device)
    probability = np.zeros(chest.hu.values.shape, np.float32)
    tiles = _tiles(chest)
    for number, tile in enumerate(tiles):
        progress("Classifying voxels", number / len(tiles))
        probability[tile] = classify_box(chest.hu.values, tile, network, device)
    # Seen through a small window, the air along the skin is much like a trachea.
    probability[_on_working_grid(chest.outside, chest.hu)] = 0
    return chest.hu.with_values(probability)


def classify_box(
    hu: Array, box: tuple[slice, ...], network: VoxelClassifier, device: torch.device
) -> Array:
    """`network` is on `device` already."""
    core = tuple(slice(_HALO, _HALO + side.stop - side.start) for side in box)
    with torch.inference_mode(), quickest_arithmetic(device):
        logits = network(torch.from_numpy(_with_halo(hu, box)).to(device)[None])
        return logits[0][core].float().sigmoid_().cpu().numpy()


def _on_working_grid(coarse: Volume, fine: Volume) -> Array:
    diagonal = fine.to_points(np.repeat(np.arange(max(fine.values.shape))[:, None], 3, axis=1))
    values = coarse.values
    for axis, nearest in enumerate(coarse.nearest_voxels(diagonal)):
        values = values.take(nearest[: fine.values.shape[axis]], axis)
    return values


def _tiles(chest: Chest) -> list[tuple[slice, ...]]:
    """Boxes that cover the region, each shrunk to the part of it that it holds."""
    shape = chest.hu.values.shape
    # The region, with one voxel for each of the network's coarsest cells.
    cells = np.moveaxis(np.indices([-(-size // SIZE_MULTIPLE) for size in shape]), 0, -1)
    centres = chest.hu.to_points((cells + 0.5) * SIZE_MULTIPLE)
    wanted = chest.region.values[chest.region.nearest_voxels(centres)]
    cuts = [
        np.linspace(0, count, -(-count * SIZE_MULTIPLE // _TILE) + 1).astype(int)
        for count in wanted.shape
    ]
    tiles = []
    for spans in itertools.product(*map(itertools.pairwise, cuts)):
        part = wanted[tuple(slice(*span) for span in spans)]
        if part.any():
            tiles.append(
                tuple(
                    slice(
                        (first + side.start) * SIZE_MULTIPLE,
                        min((first + side.stop) * SIZE_MULTIPLE, size),
                    )
                    for (first, _), side, size in zip(spans, bounding_box(part), shape, strict=True)
                )
            )
    return tiles


def _with_halo(hu: Array, tile: tuple[slice, ...]) -> Array:
    """The tile and its surroundings. Edges repeat, so a trachea runs on past the scan's top."""
    inner, padding = [], []
    for side, size in zip(tile, hu.shape, strict=True):
        start, stop = (
            side.start - _HALO,
            side.stop + _HALO + (side.start - side.stop - 2 * _HALO) % SIZE_MULTIPLE,
        )
        inner.append(slice(max(start, 0), min(stop, size)))
        padding.append((max(-start, 0), max(stop - size, 0)))
    return np.pad(hu[tuple(inner)], padding, mode="edge")
