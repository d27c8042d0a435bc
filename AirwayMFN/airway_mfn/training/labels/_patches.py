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
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import (
    AIR_HU,
    Array,
    Volume,
    box_corners,
    continuous_indices,
    mask_of_points,
    resample,
    true_voxels,
)
from airway_mfn.simulation._degrade import degrade, random_degradation
from airway_mfn.simulation._lesions import Labelled, with_random_lesion
from airway_mfn.training.labels._cases import THICK_MM, Case
from airway_mfn.training.labels._lookalikes import with_random_lookalike

_CENTERLINE_WEIGHT = 12.0
# More weight in a box about a centerline that was drawn shut, so that no way round it is found.
_CLOSED_WEIGHT = 3.0
_AROUND_CLOSED_VOXELS = 9
# Patches centred on: centerlines, twigs beyond them, lumen (so mostly large airways), any air, air
# inside tissue, and an earlier model's mistakes.
_CENTRE_SHARES = (0.27, 0.44, 0.1, 0.09, 0.05, 0.05)
_LUMEN = 2
# Past these a twig cannot be seen, and asking for it would teach the network to guess.
_TWIG_SLICE_MM = 3.0
_TWIG_NOISE_HU = 80.0
_TWIG_DRIFT_MM = 3.0
# Breathing and the heartbeat put dark streaks beside vessels, which look like airways.
_DRIFTS_MM = (1.5, 9.0)
_MOTION_CHANCE = 0.2
_FLIP_CHANCES = (0.5, 0.25, 0.5)
_ROTATION_SD = np.radians(17)
# Millimetres of the scan in one of the patch: for the working grid, and for the finer look at tips.
_SCALES = (0.85, 1.25)
_FINE_SCALES = (0.62, 0.85)
_FINE_CHANCE = 0.5
# Breathing out flattens the large airways from front to back.
_FLATTENINGS = (1.3, 2.6)
_FLATTENING_CHANCE = 0.25
_LYING_ASKEW_CHANCE = 0.2


@dataclass(frozen=True)
class PatchSource:
    """`labels` has three channels: lumen, centerline, and left out of the loss."""

    scan: sitk.Image
    labels: Volume
    twigs: Array
    top_mm: float
    centres_mm: tuple[Array, ...]
    weight: float
    is_teachers: bool


@dataclass(frozen=True)
class Batch:
    """Each is (patches, z, y, x). Where a target `may_not_show`, the patch may hide the airway."""

    hu: Tensor
    target: Tensor
    weight: Tensor
    may_not_show: Tensor


def patch_source(case: Case) -> PatchSource:
    # Cropped to the labels, so that many scans fit in memory.
    lumen = case.reference.lumen
    unsure_mm = np.concatenate([case.reference.unsure_mm, case.loose_mm])
    lumen_mm = lumen.to_points(true_voxels(lumen.values))
    lumen = mask_of_points(np.concatenate([lumen_mm, unsure_mm]), lumen)
    lumen.values[:] = False
    lumen.values[lumen.nearest_voxels(lumen_mm)] = True
    centerline = np.zeros_like(lumen.values)
    centerline[lumen.nearest_voxels(case.reference.skeleton_mm)] = True
    unsure = np.zeros_like(lumen.values)
    unsure[lumen.nearest_voxels(unsure_mm)] = True
    unsure = ndimage.binary_dilation(unsure) & ~lumen.values
    air, enclosed = _air_around(case.scan, lumen_mm)
    confusers = case.confusers_mm if len(case.confusers_mm) else air
    twigs_mm = case.twigs[:, :3] if len(case.twigs) else case.reference.skeleton_mm
    centres = (case.reference.skeleton_mm, twigs_mm, lumen_mm, air, enclosed, confusers)
    return PatchSource(
        scan=case.scan,
        labels=lumen.with_values(np.stack([lumen.values, centerline, unsure])),
        twigs=case.twigs,
        top_mm=float(lumen_mm[:, 2].max()),
        centres_mm=tuple(points if len(points) else lumen_mm for points in centres),
        weight=case.weight,
        is_teachers=case.is_teachers,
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


def _random_patch(source: PatchSource, size: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
    corners_mm = _random_corners(source, size, rng)
    scan = sitk.GetArrayViewFromImage(source.scan)[None]
    hu = _cut(scan, continuous_indices(source.scan, corners_mm), size, "border")[0].numpy()
    lumen, centerline, unsure = _cut(
        source.labels.values, source.labels.to_indices(corners_mm), size, "zeros"
    )
    how = random_degradation(rng)
    if max(source.scan.GetSpacing()) > THICK_MM:
        how = replace(how, slice_mm=None)
    if rng.random() < _MOTION_CHANCE:
        how = replace(how, drift_mm=rng.uniform(*_DRIFTS_MM))
    twigs, axes = _twigs_in(source.twigs, corners_mm, size)
    is_smeared = how.drift_mm > _TWIG_DRIFT_MM
    is_dimmed = (how.slice_mm or 0) > _TWIG_SLICE_MM or how.noise_hu > _TWIG_NOISE_HU
    only_twigs = (lumen < 0.3) & (twigs > 0)
    may_not_show = only_twigs | (is_smeared or is_dimmed or source.is_teachers)
    if is_smeared:
        # A moving airway is smeared, and its image next to the label is no mistake.
        smeared = ndimage.maximum_filter(((twigs > 0) | (lumen > 0.3)).numpy(), (1, 5, 5))
        unsure = torch.maximum(unsure, torch.from_numpy(smeared) & (lumen < 0.3))
    elif is_dimmed:
        unsure = torch.maximum(unsure, only_twigs)
    else:
        lumen, centerline = torch.maximum(lumen, twigs), torch.maximum(centerline, axes)
        unsure = unsure * (1 - axes)
    block = Labelled(np.maximum(hu, AIR_HU), lumen.numpy(), centerline.numpy())
    block = with_random_lesion(block, rng)
    is_closed = (centerline.numpy() > 0.3) & (block.centerline < 0.1)
    near_closed = torch.from_numpy(ndimage.maximum_filter(is_closed, _AROUND_CLOSED_VOXELS))
    block = with_random_lookalike(block, rng)
    hu = degrade(
        block.hu, float(np.linalg.norm(corners_mm[1] - corners_mm[0])) / (size - 1), how, rng
    )
    hu = (hu + 1000) * rng.uniform(0.88, 1.12) - 1000 + rng.normal(0, 20)
    lumen, centerline = torch.from_numpy(block.lumen), torch.from_numpy(block.centerline)
    # Interpolation dims the thinnest branches, so their centerline restores them.
    target = torch.maximum(2 * lumen - 0.5, 3 * centerline).clamp(0, 1)
    below_top = _fill_cube(corners_mm[:, 2:], size)[..., 0] <= source.top_mm
    weight = 1 + _CENTERLINE_WEIGHT * centerline + _CLOSED_WEIGHT * near_closed
    weight *= (1 - unsure) * below_top
    return torch.from_numpy(hu), target, weight, may_not_show


def _twigs_in(twigs: Array, corners_mm: Array, size: int) -> tuple[Tensor, Tensor]:
    """Their lumen and centerline, drawn on the patch's own grid, which may be finer than a mask."""
    steps = (corners_mm[[1, 2, 4]] - corners_mm[0]) / (size - 1)
    places = (twigs[:, :3] - corners_mm[0]) @ np.linalg.inv(steps)
    near = ((places > -2) & (places < size + 1)).all(axis=1)
    grid = Volume(np.zeros((size,) * 3), np.zeros(3), TRAINING_SPACING_MM)
    points = TRAINING_SPACING_MM * places[near]
    radii = TRAINING_SPACING_MM * twigs[near, 3] / np.cbrt(abs(np.linalg.det(steps)))
    lumen, core = (draw_spheres(grid, points, each).dense().values for each in (radii, 0 * radii))
    return torch.from_numpy(lumen), torch.from_numpy(0.6 * (2 * core - 1).clip(0))


def _random_corners(source: PatchSource, size: int, rng: np.random.Generator) -> Array:
    """The eight corner voxels of a shifted, turned, flipped and zoomed patch, in millimetres."""
    kind = rng.choice(len(_CENTRE_SHARES), p=_CENTRE_SHARES)
    centres, is_central = source.centres_mm[kind], kind == _LUMEN
    half_mm = np.full(3, (size - 1) / 2 * TRAINING_SPACING_MM)
    corners = box_corners(-half_mm, half_mm)[:, ::-1] + rng.uniform(-0.5, 0.5, 3) * half_mm
    scales = _FINE_SCALES if rng.random() < _FINE_CHANCE and not is_central else _SCALES
    corners *= np.where(rng.random(3) < _FLIP_CHANCES, -1, 1) * np.exp(rng.uniform(*np.log(scales)))
    if is_central and rng.random() < _FLATTENING_CHANCE:
        corners[:, 1] *= rng.uniform(*_FLATTENINGS)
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
