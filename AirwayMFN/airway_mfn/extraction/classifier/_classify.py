"""Classify where airways can be: look at half resolution, then closely around whatever shows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from airway_mfn._progress import Progress
from airway_mfn.extraction.chest._chest import Chest
from airway_mfn.extraction.chest._columns import with_columns_settled
from airway_mfn.extraction.classifier._cells import CELL, classify_cells, slabs
from airway_mfn.extraction.classifier._closer import looked_closer
from airway_mfn.extraction.classifier._device import on_device
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.geometry._morphology import grown, shrunk
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._threads import in_chunks
from airway_mfn.geometry._volume import Array, Volume, ravel, true_voxels, unravel

# No threshold in use is lower.
NEGLIGIBLE = 0.01
# What is worth a look after the coarse pass, and what may go on or have more airway behind a gap.
_LEVELS = (NEGLIGIBLE, 0.1)
# A network that was taught twigs is less quick to dismiss them, and so needs higher levels.
_TAUGHT_LEVELS = (0.05, 0.3)
# The set of cells keeps at least this many voxels around whatever is worth following.
_OCTANT = CELL // 2
_MOST_ROUNDS = 10
_BEYOND_LUNG_CELLS = 4
_Classify = Callable[[Array, Array], Array]


def classify_voxels(
    chest: Chest,
    hu: Volume,
    network: VoxelClassifier,
    device: str,
    progress: Progress,
    *,
    mirrored: tuple[int, ...] = (),
    may_look_closer: bool = True,
) -> SparseVolume:
    """Airway probability on the working grid; 0 outside the body and the chest's region."""
    network = on_device(network, device)
    classify = partial(classify_cells, network=network, mirrored=mirrored)
    progress("Classifying voxels", 0.0)
    counts = _cell_counts(hu.shape)
    cells = np.moveaxis(np.indices(counts), 0, -1)
    region = chest.region.values[chest.region.nearest_voxels(hu.to_points((cells + 0.5) * CELL))]
    worth_a_look, worth_following = _TAUGHT_LEVELS if network.looks_closer else _LEVELS
    # Its cells are twice as large, and line up with the anchor too.
    skipped = np.rint(hu.to_indices(chest.anchor_mm) / CELL).astype(int) % 2
    part, cells_part = (tuple(slice(side * n, None) for n in skipped) for side in (CELL, 1))
    seeds = _coarse_pass(hu.values[part], region[cells_part], classify, worth_a_look)
    seeds = np.pad(seeds, [(2 * n, 0) for n in skipped])
    for axis in chest.trachea_candidates:
        seeds[tuple(index // _OCTANT for index in hu.nearest_voxels(axis))] = True
    # An airway is followed out of aerated lung, as into a mass, but not as far as the skin.
    region = _octants_of(ndimage.binary_dilation(region, iterations=_BEYOND_LUNG_CELLS))
    voxels, values, settled = np.zeros((0, 3), np.intp), np.zeros(0), np.zeros_like(region)
    for number in range(_MOST_ROUNDS):
        progress("Classifying voxels", 1 - 0.8 / 4**number)
        active = _cells_with(true_voxels(grown(seeds, 3)) * _OCTANT, counts)
        renewed = _octants_of(active) & region & ~settled
        more, likelihood = _noticed(hu.values, active, active, classify)
        new, stay = renewed[tuple(more.T // _OCTANT)], ~renewed[tuple(voxels.T // _OCTANT)]
        voxels, values = (
            np.vstack([voxels[stay], more[new]]),
            np.append(values[stay], likelihood[new]),
        )
        # An octant at the edge of the set saw too little around it.
        settled |= shrunk(_octants_of(active), 3)
        seeds = _octants_with(voxels[values > worth_following], counts) & ~settled
        if not seeds.any():
            break
    probability = SparseVolume.on(hu, ravel(voxels, hu.shape), values)
    if network.looks_closer and may_look_closer:
        probability = looked_closer(probability, hu.values, network)
    # Seen through a small window, the air along the skin is much like a trachea.
    points = probability.points_mm
    is_outside = chest.outside.values[chest.outside.nearest_voxels(points)]
    probability = probability.where(~is_outside & (points >= chest.scan_low_mm).all(axis=1))
    columns = (*chest.trachea_candidates, chest.longest_air_column)
    return with_columns_settled(probability, hu, columns)


def classify_box(hu: Array, box: tuple[slice, ...], network: VoxelClassifier, device: str) -> Array:
    """Every voxel of it."""
    network = on_device(network, device)
    classify = partial(classify_cells, network=network)
    wanted = np.zeros(_cell_counts(hu.shape), bool)
    wanted[tuple(slice(side.start // CELL, -(-side.stop // CELL)) for side in box)] = True
    voxels, values = _noticed(hu, ndimage.binary_dilation(wanted), wanted, classify)
    probability = np.zeros(hu.shape, np.float32)
    probability[tuple(voxels.T)] = values
    return probability[box]


def _coarse_pass(hu: Array, region: Array, classify: _Classify, level: float) -> Array:
    """The octants in which the same network sees anything at half the resolution."""
    wanted = _cells_with(
        true_voxels(region) * CELL // 2, _cell_counts([CELL * n // 2 for n in region.shape])
    )
    voxels, values = _noticed(_halved(hu), wanted, wanted, classify)
    return _octants_with(2 * voxels[values > level], region.shape) & _octants_of(region)


def _halved(hu: Array) -> Array:
    halved = np.empty([size // 2 for size in hu.shape], np.float32)

    def fill(part: slice) -> None:
        sums = hu[2 * part.start : 2 * part.stop]
        sums = sums[::2] + sums[1::2]
        sums = sums[:, :-1:2] + sums[:, 1::2]
        halved[part] = (sums[..., :-1:2] + sums[..., 1::2]) / 8

    in_chunks(fill, len(halved), 2)
    return halved


def _noticed(hu: Array, active: Array, wanted: Array, classify: _Classify) -> tuple[Array, Array]:
    """Voxels (n, 3) of the `wanted` cells and their probabilities, as far as those matter."""
    # One more layer of cells lets a trachea run on past the scan's top.
    cells = true_voxels(np.pad(active, ((0, 1), (0, 0), (0, 0)), "edge"))
    own = cells[:, 0] < len(wanted)
    own[own] = wanted[tuple(cells[own].T)]
    found = [(np.zeros((0, 3), np.intp), np.zeros(0, np.float32))]
    for near, is_own in slabs(cells[:, 0]):
        probability = classify(hu, cells[near])
        flat = np.flatnonzero(probability > NEGLIGIBLE)
        number, within = np.divmod(flat, CELL**3)
        voxels = CELL * cells[near][number] + unravel(within, [CELL] * 3)
        kept = (own[near] & is_own)[number]
        kept &= (voxels < hu.shape).all(axis=1)
        found.append((voxels[kept], probability.take(flat[kept])))
    voxels, values = map(np.concatenate, zip(*found, strict=True))
    return voxels, values


def _cell_counts(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // CELL) for size in shape)


def _cells_with(voxels: Array, counts: Sequence[int]) -> Array:
    cells = np.zeros(counts, bool)
    cells[tuple(voxels.T // CELL)] = True
    return cells


def _octants_with(voxels: Array, counts: Sequence[int]) -> Array:
    return _cells_with(2 * voxels, [2 * count for count in counts])


def _octants_of(cells: Array) -> Array:
    return cells.repeat(2, 0).repeat(2, 1).repeat(2, 2)
