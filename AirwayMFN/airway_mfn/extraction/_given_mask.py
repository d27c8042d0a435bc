"""Analyse an existing mask, with the CT for walls and true diameters if there is one."""

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._settings import DEFAULTS
from airway_mfn._volume import bounds_mm, continuous_indices, patient_points, resample, true_voxels
from airway_mfn.anatomy._analysis import analyse_mask
from airway_mfn.anatomy._candidates import Candidates
from airway_mfn.anatomy._on_grid import scan_sampler
from airway_mfn.anatomy._plausibility import scan_doubts
from airway_mfn.extraction._calibration import Calibration, calibrate

_LEAST_SHARE_IN_SCAN = 0.9
_DENSEST_LUMEN_HU = -500.0


def analyse_with_scan(mask: sitk.Image, scan: sitk.Image) -> tuple[Candidates, Calibration]:
    voxels = true_voxels(sitk.GetArrayViewFromImage(mask) > 0)
    if not len(voxels):
        raise InputError("the mask is empty")
    points = patient_points(mask, voxels[:: len(voxels) // 20000 + 1])
    indices = continuous_indices(scan, points)
    inside = np.all((indices > -1) & (indices < scan.GetSize()[::-1]), axis=1)
    if inside.mean() < _LEAST_SHARE_IN_SCAN:
        raise InputError("the mask lies outside the CT. Check both files' origin and direction.")
    coarse = resample(scan, *bounds_mm(scan), 2.0, outside=np.nan)
    calibration = calibrate(coarse.values, DEFAULTS.tissue_components)
    if not calibration.warnings:
        # A small offset would rest on room air alone, which may be padding or out of view.
        calibration = Calibration()
    hu = scan_sampler(scan, calibration.to_hounsfield)
    if (level := np.median(hu(points))) > _DENSEST_LUMEN_HU:
        raise InputError(
            f"the CT shows tissue ({level:.0f} HU) inside the mask, not air. Check that the "
            "two belong together."
        )
    return analyse_mask(mask, hu, calibration.warnings + scan_doubts(scan)), calibration
