"""What a CT scanner makes of an ideal volume."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn.geometry._volume import Volume
from airway_mfn.simulation._degrade import with_noise


@dataclass(frozen=True)
class Scanner:
    """`blur_mm` is the point spread's standard deviation; `sharpness` the kernel's overshoot."""

    pixel_mm: float = 0.78
    slice_mm: float = 1.0
    blur_mm: float = 0.45
    sharpness: float = 0.0
    noise_hu: float = 25.0


def random_scanner(rng: np.random.Generator) -> Scanner:
    return Scanner(
        pixel_mm=rng.uniform(0.55, 0.85),
        slice_mm=rng.uniform(0.6, 1.3) if rng.random() < 0.8 else rng.uniform(1.5, 3.0),
        blur_mm=rng.uniform(0.3, 0.65),
        sharpness=rng.uniform(0, 0.6) * (rng.random() < 0.4),
        noise_hu=rng.uniform(5, 50),
    )


def scan_with(scanner: Scanner, ideal: Volume, rng: np.random.Generator) -> sitk.Image:
    # The ideal voxels are averages already, and a slice's profile is as wide as a box of its size.
    variances = np.array([0.3**2 + scanner.slice_mm**2 / 12, *[scanner.blur_mm**2] * 2])
    sigmas = np.sqrt((variances - ideal.spacing_mm**2 / 12).clip(0)) / ideal.spacing_mm
    hu = ndimage.gaussian_filter(ideal.values, sigmas, truncate=3)
    if scanner.sharpness:
        hu += scanner.sharpness * (hu - ndimage.gaussian_filter(hu, (0, *1.3 * sigmas[1:])))
    spacing = np.array([scanner.pixel_mm, scanner.pixel_mm, scanner.slice_mm])
    size = (np.array(hu.shape[::-1]) - 1) * ideal.spacing_mm // spacing + 1
    scan = sitk.Resample(
        ideal.with_values(hu).to_image(),
        size=size.astype(int).tolist(),
        outputOrigin=ideal.origin_mm.tolist(),
        outputSpacing=spacing.tolist(),
    )
    return sitk.Cast(sitk.Round(with_noise(scan, scanner.noise_hu, rng)), sitk.sitkInt16)
