"""Bands around airways, with each voxel's true label, for the CRF to learn from."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.extraction.classifier._classify import NEGLIGIBLE, classify_box
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.extraction.lumen._drawing import WALL_PROBABILITY, boundary_at
from airway_mfn.extraction.lumen._scan_grid import band_and_interior
from airway_mfn.extraction.lumen._wall import Band, read_band
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import (
    Array,
    Volume,
    bounds_mm,
    box_corners,
    continuous_indices,
    resample,
    true_voxels,
)
from airway_mfn.simulation._degrade import averaged_to_slices, with_noise
from airway_mfn.simulation._scanner import random_scanner
from airway_mfn.simulation._tubes import simulate_tube
from airway_mfn.training.labels._cases import Case

_BLOCK_MM = 33.0
# A mask shows no wall, so this much around it counts as one, and so does all dense tissue.
_WALL_MM = 0.8
_DENSE_HU = -500.0


@dataclass(frozen=True)
class LabelledBand:
    """`target` is (voxels, 3): the shares of lumen, wall and background."""

    band: Band
    target: Array


def classified(
    scan: sitk.Image, classifier: VoxelClassifier, device: str
) -> tuple[Volume, SparseVolume]:
    """A small scan in Hounsfield units on the working grid, and its airway probability."""
    hu = resample(scan, *bounds_mm(scan), classifier.spacing_mm, outside=np.nan)
    Calibration().to_hounsfield(hu.values)
    box = tuple(slice(0, size) for size in hu.values.shape)
    return hu, SparseVolume.of(
        hu.with_values(classify_box(hu.values, box, classifier, device)), NEGLIGIBLE
    )


def band_of_case(
    case: Case, classifier: VoxelClassifier, device: str, rng: np.random.Generator
) -> LabelledBand | None:
    """A random block of the scan, sometimes thickened or noisy, labelled by its mask."""
    mask = case.reference.lumen
    centres = (
        case.reference.skeleton_mm
        if rng.random() < 0.6
        else mask.to_points(true_voxels(mask.values))
    )
    centre = rng.choice(centres)
    corners = continuous_indices(
        case.scan, box_corners(centre - _BLOCK_MM / 2, centre + _BLOCK_MM / 2)
    )
    low, high = corners.min(axis=0).clip(0).astype(int), corners.max(axis=0).clip(1).astype(int) + 1
    scan = case.scan[tuple(map(slice, low[::-1].tolist(), high[::-1].tolist()))]
    if min(scan.GetSize()) < 8:
        return None
    if rng.random() < 0.3:
        scan = averaged_to_slices(scan, rng.uniform(1.5, 3.0))
    scan = with_noise(scan, rng.exponential(12.0), rng)
    hu, probability = classified(scan, classifier, device)
    lumen = mask.sample(hu.to_points(np.moveaxis(np.indices(hu.values.shape), 0, -1)))
    distance = hu.with_values(ndimage.distance_transform_edt(lumen < 0.4) * hu.spacing_mm)
    # Whether a fragment is airway is for the graph to say, not for the CRF.
    band = _band(scan, hu, probability, distance.values < 1.5)
    if band is None:
        return None
    wall = (distance.sample(band.points_mm) < _WALL_MM + 0.35) | (band.hu > _DENSE_HU)
    return _labelled(band, 2 * mask.sample(band.points_mm) - 0.7, wall)


def band_of_tube(
    classifier: VoxelClassifier, device: str, rng: np.random.Generator
) -> LabelledBand | None:
    tube = simulate_tube(np.exp(rng.uniform(np.log(1.3), np.log(20))), random_scanner(rng), rng)
    hu, probability = classified(tube.scan, classifier, device)
    points = hu.to_points(np.moveaxis(np.indices(hu.values.shape), 0, -1))
    band = _band(tube.scan, hu, probability, tube.distances_mm(points) < tube.radius_mm + 1)
    if band is None:
        return None
    beyond_mm = tube.distances_mm(band.points_mm) - tube.radius_mm
    # A ramp about a voxel wide, so that the marginals place the wall between voxels.
    return _labelled(
        band, 0.5 - beyond_mm / 0.9, (beyond_mm < tube.wall_mm) | (band.hu > _DENSE_HU)
    )


def _band(scan: sitk.Image, hu: Volume, probability: SparseVolume, allowed: Array) -> Band | None:
    lumen = boundary_at(probability, WALL_PROBABILITY)
    lumen = lumen.where(allowed.take(lumen.flat))
    if np.count_nonzero(lumen.values > 0.5) < 10:
        return None
    voxels, _ = band_and_interior(lumen, scan)
    return read_band(voxels, scan, Calibration(), hu, probability) if len(voxels) else None


def _labelled(band: Band, lumen: Array, wall: Array) -> LabelledBand:
    lumen = lumen.clip(0, 1)
    target = np.column_stack([lumen, (1 - lumen) * wall, (1 - lumen) * ~wall])
    return LabelledBand(band, target.astype(np.float32))
