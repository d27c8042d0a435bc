"""A scan as it would be with routine slices, or at a quarter of the dose."""

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import Variant
from airway_mfn._volume import continuous_indices, true_voxels
from airway_mfn.anatomy._mask_tree import depths_mm
from airway_mfn.learning._cases import Case
from airway_mfn.learning._degrade import averaged_to_slices, with_noise

THICK_MM = 2.5


def variant_of(case: Case, variant: Variant, seed: int) -> sitk.Image:
    if variant == "thick":
        return averaged_to_slices(case.scan, THICK_MM)
    if variant == "low-dose":
        # A quarter of the photons doubles the noise, and variances add.
        return with_noise(case.scan, 3**0.5 * noise_hu(case), np.random.default_rng(seed))
    return case.scan


def noise_hu(case: Case) -> float:
    """In the middle of the widest airways, from the upper half only, since air is often clipped."""
    lumen = case.reference.lumen
    points = lumen.to_points(true_voxels(lumen.values))[::5]
    depth = depths_mm(lumen, points)
    voxels = np.rint(continuous_indices(case.scan, points[depth > 0.5 * depth.max()])).astype(int)
    hu = sitk.GetArrayViewFromImage(case.scan)
    values = hu[tuple(voxels.clip(0, np.array(hu.shape) - 1).T)]
    middle, two_deviations_up = np.nanpercentile(values, (50, 97.725))
    return float(two_deviations_up - middle) / 2
