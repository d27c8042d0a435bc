"""Augmented training patches for the voxel classifier, cut straight from each scan's own grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from airway_mfn._settings import TRAINING_SPACING_MM
from airway_mfn.geometry._volume import (
    AIR_HU,
    Array,
    Volume,
    bounding_box,
    box_corners,
    continuous_indices,
    resample,
    true_voxels,
)
from airway_mfn.simulation._degrade import degrade, random_degradation
from airway_mfn.simulation._lesions import Labelled, with_random_lesion
from airway_mfn.training.labels._cases import Case

_CENTERLINE_WEIGHT = 12.0
# Patches centred on: centerlines, lumen (so mostly large airways), any air, air inside tissue,
# and an earlier model's mistakes.
_CENTRE_SHARES = (0.66, 0.09, 0.12, 0.06, 0.07)
# A scan that only a model labelled is drawn this often, against one with a mask.
_TEACHER_LABEL_WEIGHT = 0.3
_THICK_MM = 1.5
_FLIP_CHANCES = (0.5, 0.25, 0.5)
_ROTATION_SD = np.radians(17)
_ZOOMS = (0.8, 1.25)
_CHILD_ZOOMS = (1.25, 1.8)
_CHILD_CHANCE = 0.08
_LYING_ASKEW_CHANCE = 0.2


@dataclass(frozen=True)
class PatchSource:
    """`labels` has three channels: lumen, centerline, and left out of the loss."""

    scan: sitk.Image
    labels: Volume
    top_mm: float
    centres_mm: tuple[Array, ...]
    weight: float


@dataclass(frozen=True)
class Batch:
    """Each is (patches, z, y, x)."""

    hu: Tensor
    target: Tensor
    weight: Tensor


def patch_source(case: Case) -> PatchSource:
    # Cropped to the labels, so that many scans fit in memory.
    lumen = case.reference.lumen
    labelled = lumen.values.copy()
    labelled[lumen.nearest_voxels(case.reference.unsure_mm)] = True
    lumen = lumen.crop(bounding_box(labelled, margin=3))
    centerline = np.zeros_like(lumen.values)
    centerline[lumen.nearest_voxels(case.reference.skeleton_mm)] = True
    unsure = np.zeros_like(lumen.values)
    unsure[lumen.nearest_voxels(case.reference.unsure_mm)] = True
    unsure = ndimage.binary_dilation(unsure) & ~lumen.values
    lumen_mm = lumen.to_points(true_voxels(lumen.values))
    air, enclosed = _air_around(case.scan, lumen_mm)
    confusers = case.confusers_mm if len(case.confusers_mm) else air
    centres = (case.reference.skeleton_mm, lumen_mm, air, enclosed, confusers)
    return PatchSource(
        scan=case.scan,
        labels=lumen.with_values(np.stack([lumen.values, centerline, unsure])),
        top_mm=float(lumen_mm[:, 2].max()),
        centres_mm=tuple(points if len(points) else lumen_mm for points in centres),
        weight=_TEACHER_LABEL_WEIGHT if case.labelled_by_teacher else 1.0,
    )


def _air_around(scan: sitk.Image, lumen_mm: Array) -> tuple[Array, Array]:
    """All air near the tree, and the part in mostly solid places, such as oesophagus and bowel."""
    coarse = resample(scan, lumen_mm.min(axis=0) - 10, lumen_mm.max(axis=0) + 10, 2.0, outside=0)
    air = coarse.values < -600
    air[coarse.nearest_voxels(lumen_mm)] = False
    enclosed = air & (ndimage.uniform_filter((coarse.values < -600).astype(np.float32), 7) < 0.3)
    return coarse.to_points(true_voxels(air)), coarse.to_points(true_voxels(enclosed))


def random_batch(
    sources: Sequence[PatchSource], count: int, size: int, rng: np.random.Generator
) -> Batch:
    weights = np.array([source.weight for source in sources])
    chosen = rng.choice(len(sources), count, p=weights / weights.sum())
    patches = [_random_patch(sources[number], size, rng) for number in chosen]
    return Batch(*(torch.stack(part) for part in zip(*patches, strict=True)))


def _random_patch(
    source: PatchSource, size: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    corners_mm = _random_corners(source, size, rng)
    scan = sitk.GetArrayViewFromImage(source.scan)[None]
    hu = _cut(scan, continuous_indices(source.scan, corners_mm), size, "border")[0].numpy()
    lumen, centerline, unsure = _cut(
        source.labels.values, source.labels.to_indices(corners_mm), size, "zeros"
    )
    block = Labelled(np.maximum(hu, AIR_HU), lumen.numpy(), centerline.numpy())
    block = with_random_lesion(block, rng)
    how = random_degradation(rng)
    if max(source.scan.GetSpacing()) > _THICK_MM:
        how = replace(how, slice_mm=None)
    hu = degrade(block.hu, TRAINING_SPACING_MM, how, rng)
    hu = (hu + 1000) * rng.uniform(0.88, 1.12) - 1000 + rng.normal(0, 20)
    lumen, centerline = torch.from_numpy(block.lumen), torch.from_numpy(block.centerline)
    # Interpolation dims the thinnest branches, so their centerline restores them.
    target = torch.maximum(2 * lumen - 0.5, 3 * centerline).clamp(0, 1)
    below_top = _fill_cube(corners_mm[:, 2:], size)[..., 0] <= source.top_mm
    weight = (1 + _CENTERLINE_WEIGHT * centerline) * (1 - unsure) * below_top
    return torch.from_numpy(hu), target, weight


def _random_corners(source: PatchSource, size: int, rng: np.random.Generator) -> Array:
    """The eight corner voxels of a shifted, turned, flipped and zoomed patch, in millimetres."""
    centres = source.centres_mm[rng.choice(len(_CENTRE_SHARES), p=_CENTRE_SHARES)]
    half_mm = np.full(3, (size - 1) / 2 * TRAINING_SPACING_MM)
    corners = box_corners(-half_mm, half_mm)[:, ::-1] + rng.uniform(-0.5, 0.5, 3) * half_mm
    zooms = _CHILD_ZOOMS if rng.random() < _CHILD_CHANCE else _ZOOMS
    corners *= np.where(rng.random(3) < _FLIP_CHANCES, -1, 1) * np.exp(rng.uniform(*np.log(zooms)))
    roll = rng.uniform(-np.pi, np.pi) * (rng.random() < _LYING_ASKEW_CHANCE)
    turn = Rotation.from_rotvec(rng.normal(0, _ROTATION_SD, 3)) * Rotation.from_rotvec((0, 0, roll))
    return turn.apply(corners) + centres[rng.integers(len(centres))]


def _fill_cube(corners: Array, size: int) -> Tensor:
    """An affine function's values (size, size, size, n) from those at a cube's corners (8, n)."""
    at = torch.from_numpy(np.ascontiguousarray(corners, np.float32))
    along = torch.linspace(0, 1, size)[:, None]
    z, y, x = (along * (at[corner] - at[0]) for corner in (4, 2, 1))
    return (at[0] + z)[:, None, None] + y[:, None] + x


def _cut(channels: Array, corners: Array, size: int, padding: str) -> Tensor:
    """Interpolate `channels` (n, z, y, x) on the cube with these corner indices."""
    shape = np.array(channels.shape[1:])
    low = np.clip(np.floor(corners.min(axis=0)).astype(int), 0, shape - 1)
    high = np.clip(np.ceil(corners.max(axis=0)).astype(int), low, shape - 1) + 1
    block = channels[(slice(None), *map(slice, low, high))].astype(np.float32)
    grid = _fill_cube(((2 * (corners - low) + 1) / (high - low) - 1)[:, ::-1], size)
    return functional.grid_sample(
        torch.from_numpy(block)[None], grid[None], padding_mode=padding, align_corners=False
    )[0]
