"""Checks on a target, and the values around it."""

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn.anatomy.lungs._lungs import lungs_of
from airway_mfn.geometry._polylines import fan_of_rays
from airway_mfn.geometry._volume import Array, Sampler, Volume, check_in_scan
from airway_mfn.tree._candidates import Candidates

SOLID_HU = -550.0
_WIDEST_LESION_MM = 30.0
_BEYOND_MASK_MM = 120.0
# A solid thing with at least this radius is taken for more than a vessel.
_LEAST_LESION_MM = 2.5
# With lung on at least this share of its sides, it is not an organ.
_LUNG_AROUND = 0.6


def cube_around(centre_mm: Array, reach_mm: float, voxel_mm: float, sample: Sampler) -> Volume:
    side = 2 * round(reach_mm / voxel_mm) + 1
    grid = Volume(np.zeros(0), centre_mm - side // 2 * voxel_mm, voxel_mm)
    voxels = np.moveaxis(np.indices((side,) * 3, np.float32), 0, -1)
    return grid.with_values(sample(grid.to_points(voxels)))


def check_was_scanned(target_mm: Array, candidates: Candidates, scan: sitk.Image | None) -> None:
    grid, point_mm = lungs_of(candidates) or candidates.lumen, target_mm[None]
    if scan is not None:
        check_in_scan(scan, scan.GetSize()[::-1], point_mm, "target")
        return
    # Only an extraction knows of lung around its tree. An analysed mask may have been cropped.
    may_be_cropped = grid is candidates.lumen and not len(candidates.lung_mm)
    away_mm = np.linalg.norm(candidates.table.position_mm - target_mm, axis=1).min()
    if not may_be_cropped or away_mm > _BEYOND_MASK_MM:
        check_in_scan(grid.frame, grid.shape, point_mm, "target")


def check_not_ras(target_mm: Array, hu: Sampler) -> None:
    """For a target whose frame nobody has stated."""
    reach = _solid_reach_mm(target_mm * (-1, -1, 1), hu)
    is_bounded = np.mean(reach < _WIDEST_LESION_MM) > _LUNG_AROUND
    is_lesion = is_bounded and np.percentile(reach, 40) >= _LEAST_LESION_MM
    around = cube_around(target_mm, _LEAST_LESION_MM, _LEAST_LESION_MM, hu).values
    is_plain = np.median(around) < SOLID_HU and np.median(_solid_reach_mm(target_mm, hu)) < 2
    if is_lesion and is_plain:
        raise InputError(
            "the target lies in plain lung, and there is a solid lesion where it would lie if it "
            "were RAS, as Slicer shows points. Give --ras, or --lps if the point is right."
        )


def _solid_reach_mm(point_mm: Array, hu: Sampler) -> Array:
    steps = np.arange(0, _WIDEST_LESION_MM, 0.5)
    rays = fan_of_rays(np.eye(3), 16).reshape(-1, 1, 3) * steps[:, None]
    return 0.5 * np.logical_and.accumulate(hu(point_mm + rays) > SOLID_HU, axis=1).sum(axis=1)
