"""Erase a patch of a real fissure, so that the share which is missing is known."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.lungs._lungs import Patch
from airway_mfn.anatomy.lungs.figures._valves import measured_borders
from airway_mfn.geometry._volume import (
    Array,
    box_corners,
    continuous_indices,
    image_on,
    nearest_image_voxels,
    patient_points,
)

# The layer that is replaced reaches this far to each side, and holds all of the fissure's blur.
_LAYER_MM = 3.5
# The lung that replaces it comes from this far aside, clear of the fissure.
_SOURCE_MM = 8.0
_FLAT_OVER = 40


def with_patches_erased(
    scan: sitk.Image, outcome: Outcome, shares: tuple[float, float], rng: np.random.Generator
) -> tuple[sitk.Image, dict[str, float]]:
    """Each fissure loses a round patch, of between those shares of it. With the percentage of each
    border that this takes."""
    assert outcome.lungs is not None
    lost = {}
    for name, border in measured_borders(outcome.lungs, outcome.summary["lungs"]).items():
        places_mm, area_mm2 = border.place_mm.astype(float), border.area_mm2.astype(float)
        if (own := border.shows == Patch.FISSURE).sum() < _FLAT_OVER:
            continue
        away_mm = np.linalg.norm(places_mm - (middle_mm := rng.choice(places_mm[own])), axis=1)
        radius_mm = float(np.quantile(away_mm[own], rng.uniform(*shares)))
        scan = _fused(scan, places_mm[own], middle_mm, radius_mm)
        whole_mm2 = area_mm2[border.shows != Patch.HIDDEN].sum()
        lost[name] = float(100 * area_mm2[own & (away_mm <= radius_mm)].sum() / whole_mm2)
    return scan, lost


def _fused(scan: sitk.Image, fissure_mm: Array, middle_mm: Array, radius_mm: float) -> sitk.Image:
    """Within that ball, the lung from beside the fissure takes its place, vessels and noise too."""
    source = sitk.GetArrayViewFromImage(scan)
    values, last = source.copy(), np.array(source.shape) - 1
    corners = continuous_indices(scan, box_corners(middle_mm - radius_mm, middle_mm + radius_mm))
    low, high = (end.astype(int).clip(0, last) for end in (corners.min(0), corners.max(0) + 1))
    voxels = np.argwhere(np.ones(high - low + 1, bool)) + low
    points_mm, fissure = patient_points(scan, voxels), KDTree(fissure_mm)
    away_mm, nearest = fissure.query(points_mm, distance_upper_bound=_LAYER_MM)
    own = np.isfinite(away_mm) & (np.linalg.norm(points_mm - middle_mm, axis=1) < radius_mm)
    around = fissure_mm[fissure.query(fissure_mm, _FLAT_OVER)[1]]
    normals = np.linalg.svd(around - around.mean(axis=1, keepdims=True), False)[2][:, 2]
    normals *= np.sign(normals @ normals[fissure.query(middle_mm)[1]])[:, None]
    sides = [
        source[*nearest_image_voxels(scan, source.shape, points_mm[own] + step)[0].T]
        for step in np.multiply.outer((_SOURCE_MM, -_SOURCE_MM), normals[nearest[own]])
    ]
    # The darker side has less of the chest wall in it.
    values[*voxels[own].T] = min(sides, key=np.mean)
    return image_on(scan, values)
