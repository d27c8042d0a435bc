"""Copies of a clear scan, with plugs drawn into its bronchi and then a worse scanner."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from airway_mfn._progress import silent
from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.chest._chest import normalised
from airway_mfn.extraction.classifier._classify import classify_voxels
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.simulation._capsules import tube_shares
from airway_mfn.simulation._degrade import Degradation, degrade
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.joining._blocks import block_around
from airway_mfn.training.labels._augmentation import kept_probability
from airway_mfn.tree._branches import Branch, Tree, children_of, lengths_below_mm, lineage

_SCANNERS = {
    "clear": Degradation(),
    "noisy": Degradation(sharpness=0.8, noise_hu=60.0, is_streaky=True),
    "low-dose": Degradation(noise_hu=45.0),
    "thick": Degradation(slice_mm=2.5, noise_hu=10.0),
    "thicker": Degradation(slice_mm=3.5, noise_hu=8.0),
    "moving": Degradation(slice_mm=1.5, noise_hu=10.0, drift_mm=7.0),
}
PLUGGED_RADII_MM = (0.95, 5.5)
# In one copy; more would leave little of the tree open.
_MOST_PLUGS = 26
# The shortest and the longest.
_PLUG_MM = (2.0, 18.0)
# So that each gap has one plug in it.
_APART_MM = 15.0
# A plug with less tree behind it cannot be bridged.
_LEAST_BEYOND_MM = 15.0
# Ranges: of the density of mucus, of how far it is drawn into the wall, and of its blur.
_MUCUS_HU = (-30.0, 60.0)
_INTO_WALL_MM = (0.3, 1.0)
_BLUR_MM = (0.3, 0.6)


@dataclass(frozen=True)
class Copy:
    """`plugs_mm` are the centerline points that were filled."""

    name: str
    pipeline: Pipeline
    plugs_mm: Array


def copies_of(clear: Pipeline, tree: Tree, number: int, checkpoint: Checkpoint) -> Iterator[Copy]:
    """`tree` is the clear scan's, and `number` tells that scan from the others."""
    chest, clean, trachea = clear.chest(DEFAULTS), clear.hu(DEFAULTS), clear.trachea(DEFAULTS)
    for kind, (name, scanner) in enumerate(_SCANNERS.items()):
        rng, hu = np.random.default_rng([number, kind]), clean.with_values(clean.values.copy())
        plugs_mm = np.concatenate([np.zeros((0, 3)), *_draw_plugs(hu, tree, rng)])
        hu = hu.with_values(degrade(hu.values, hu.spacing_mm, scanner, rng))
        normalised(hu, Calibration(), chest.longest_air_column)
        network, device = clear.model.classifier, clear.device
        classify = partial(classify_voxels, chest, hu, network, device, silent)
        probability = kept_probability(checkpoint, f"{number}-{name}", hu, classify)
        given = clear.given(chest=chest, hu=hu, trachea=trachea, probability=probability)
        yield Copy(name, given, plugs_mm)


def _draw_plugs(hu: Volume, tree: Tree, rng: np.random.Generator) -> Iterator[Array]:
    """In place. None lies behind another."""
    children, below_mm, plugged = children_of(tree), lengths_below_mm(tree), list[Branch]()
    for branch in (tree.branches[1 + number] for number in rng.permutation(len(below_mm) - 1)):
        is_free = not any(
            other in lineage(tree, branch.id)
            or branch in lineage(tree, other.id)
            or np.linalg.norm(other.points[0] - branch.points[0]) < _APART_MM
            for other in plugged
        )
        is_sized = PLUGGED_RADII_MM[0] < np.median(branch.radii_mm) < PLUGGED_RADII_MM[1]
        has_tree_beyond = below_mm[branch.id] - branch.length_mm > _LEAST_BEYOND_MM
        if is_free and is_sized and has_tree_beyond and len(plugged) < _MOST_PLUGS:
            plugged.append(branch)
            yield fill(hu, branch, [tree.branches[n] for n in children[branch.id]], rng)


def fill(hu: Volume, branch: Branch, children: list[Branch], rng: np.random.Generator) -> Array:
    """Half have the lumen's round ends. The others have flat ones, and can run through the fork."""
    along, is_round = arc_lengths(branch.points), rng.random() < 0.5
    length_mm = rng.uniform(_PLUG_MM[0], min(_PLUG_MM[1], max(along[-1], 4)))
    middle = np.abs(along - along[-1] * rng.uniform(0.45, 0.7 if is_round else 0.95)).argmin()
    centre, reach_mm = branch.points[middle], length_mm / 2 + branch.radii_mm[middle] / 2
    tubes = [(own.points, own.radii_mm) for own in (branch, *children)]
    if is_round:
        part = np.abs(along - along[middle]) <= max(length_mm / 2, 0.8)
        tubes, reach_mm = [(branch.points[part], branch.radii_mm[part])], reach_mm + 4
    block = block_around(hu, centre, reach_mm + 3)
    into_mm, spacing = rng.uniform(*_INTO_WALL_MM), np.full(3, hu.spacing_mm)
    shares = tube_shares(
        [(points, radii + into_mm) for points, radii in tubes],
        block.shape,
        block.origin_mm,
        spacing,
    )
    away = np.linalg.norm(
        block.to_points(np.moveaxis(np.indices(block.shape), 0, -1)) - centre, axis=-1
    )
    shares *= np.clip(
        (max(reach_mm, branch.radii_mm[middle] + 1) - away) / hu.spacing_mm + 0.5, 0, 1
    )
    shares = with_mucus(block, shares, rng)
    points = np.concatenate([points for points, _ in tubes])
    return points[block.with_values(shares).sample(points) > 0.5]


def with_mucus(block: Volume, shares: Array, rng: np.random.Generator) -> Array:
    """In place, keeping the scan's noise. Returns each voxel's share as the scanner blurs it."""
    shares = ndimage.gaussian_filter(shares, rng.uniform(*_BLUR_MM) / block.spacing_mm)
    mucus_hu, level = rng.uniform(*_MUCUS_HU), ndimage.gaussian_filter(block.values, 0.6)
    block.values[:] += shares * (mucus_hu - np.minimum(level, mucus_hu))
    return shares
