"""Make a CT look like a worse one: thick slices, another kernel, more noise."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import fft, ndimage

from airway_mfn.geometry._interpolation import even_weights
from airway_mfn.geometry._volume import Array, image_on
from airway_mfn.simulation._motion import with_motion

_KERNEL_SIGMA_MM = 0.7
_NOISE_GRAIN_MM = 0.4
_KERNEL_CYCLES_PER_MM = (0.25, 0.7)


@dataclass(frozen=True)
class Degradation:
    """`sharpness` runs from -1 (a soft kernel) through 0 (unchanged) to 1 and more (sharp).

    Noise that `is_streaky` is as filtered back projection leaves it. Other noise is a smooth grain.
    The lowest slices move by `drift_mm` while they are scanned, and the highest not at all.
    """

    slice_mm: float | None = None
    sharpness: float = 0.0
    noise_hu: float = 0.0
    is_streaky: bool = False
    drift_mm: float = 0.0


def random_degradation(rng: np.random.Generator) -> Degradation:
    """Over half keep their slices; the others become routine scans, of up to 5 mm."""
    slices = (None, rng.uniform(1.5, 3.2), rng.uniform(3.5, 5.5))
    kind = rng.choice(3, p=(0.57, 0.28, 0.15))
    # Thick slices have little noise, so scanners give them their sharpest kernels.
    sharpest, chance = (2.5, 0.75) if kind == 2 else (1.5, 0.5)
    return Degradation(
        slice_mm=slices[kind],
        sharpness=rng.uniform(-0.8, sharpest) * (rng.random() < chance),
        noise_hu=rng.exponential(33.0) * (rng.random() < 0.6),
    )


def degrade(hu: Array, spacing_mm: float, how: Degradation, rng: np.random.Generator) -> Array:
    """Rescan `hu` (z, y, x) and interpolate the new slices back onto its grid."""
    if how.drift_mm:
        drifts_mm = how.drift_mm * np.linspace(1.5, -0.5, len(hu)).clip(0, 1)
        hu = with_motion(hu, spacing_mm, drifts_mm, rng)
    if how.slice_mm is None:
        return _reconstruct(hu, spacing_mm, how, rng)
    average, interpolate = _slice_matrices(len(hu), how.slice_mm / spacing_mm, rng.random())
    slices = _reconstruct(np.tensordot(average, hu, 1), spacing_mm, how, rng)
    return np.tensordot(interpolate, slices, 1)


def averaged_to_slices(scan: sitk.Image, slice_mm: float) -> sitk.Image:
    """Each new axial slice is the mean of the old ones, weighted by how much of it they fill."""
    scan = sitk.DICOMOrient(scan, "LPS")
    hu, ratio = sitk.GetArrayViewFromImage(scan), slice_mm / scan.GetSpacing()[2]
    if ratio <= 1:
        return scan
    old, starts = np.arange(len(hu)), np.arange(int(len(hu) / ratio))[:, None] * ratio
    overlap = (np.minimum(old + 1, starts + ratio) - np.maximum(old, starts)).clip(0) / ratio
    thick = sitk.GetImageFromArray(
        np.tensordot(overlap.astype(np.float32), hu.astype(np.float32), 1)
    )
    thick.SetSpacing((*scan.GetSpacing()[:2], slice_mm))
    thick.SetDirection(scan.GetDirection())
    thick.SetOrigin(scan.TransformContinuousIndexToPhysicalPoint((0, 0, (ratio - 1) / 2)))
    return thick


def with_noise(scan: sitk.Image, noise_hu: float, rng: np.random.Generator) -> sitk.Image:
    """Noise that is correlated within axial slices, as a reconstruction kernel leaves it."""
    scan = sitk.DICOMOrient(scan, "LPS")
    hu = sitk.GetArrayViewFromImage(scan).astype(np.float32)
    how = Degradation(noise_hu=noise_hu)
    return image_on(scan, _reconstruct(hu, scan.GetSpacing()[0], how, rng))


def _slice_matrices(count: int, thickness: float, phase: float) -> tuple[Array, Array]:
    planes = np.arange(count)
    centres = np.arange(-phase * thickness, count - 1 + thickness, thickness)
    distance = np.abs(centres.clip(0, count - 1)[:, None] - planes)
    average = np.clip(thickness / 2 + 0.5 - distance, 0, 1)
    average /= average.sum(axis=1, keepdims=True)
    # As the working grid does.
    interpolate = even_weights(planes / thickness + phase, len(centres))
    return average.astype(np.float32), interpolate.toarray()


def _reconstruct(hu: Array, spacing_mm: float, how: Degradation, rng: np.random.Generator) -> Array:
    if how.sharpness:
        sigma = _KERNEL_SIGMA_MM / spacing_mm
        hu = hu + how.sharpness * (hu - ndimage.gaussian_filter(hu, (0, sigma, sigma), truncate=2))
    if how.noise_hu:
        noise = (_streaks if how.is_streaky else _grain)(hu.shape, spacing_mm, rng)
        hu = hu + noise * (how.noise_hu / noise.std())
    return hu.astype(np.float32, copy=False)


def _grain(shape: tuple[int, ...], spacing_mm: float, rng: np.random.Generator) -> Array:
    grain = _NOISE_GRAIN_MM / spacing_mm * rng.uniform(0.7, 1.5)
    return ndimage.gaussian_filter(
        rng.standard_normal(shape, np.float32), (0, grain, grain), truncate=2
    )


def _streaks(shape: tuple[int, ...], spacing_mm: float, rng: np.random.Generator) -> Array:
    """Its power rises with the ramp filter, falls with the kernel, and follows the dimmest rays.

    So dark spots come ringed with bright ones, and run on into the next slice, as twigs do.
    """
    down, across = fft.fftfreq(shape[1], spacing_mm)[:, None], fft.rfftfreq(shape[2], spacing_mm)
    frequency, angle = np.hypot(down, across), np.arctan2(down, across)
    power = frequency * np.exp(-((frequency / rng.uniform(*_KERNEL_CYCLES_PER_MM)) ** 2))
    power *= np.exp(rng.uniform(0, 2) * np.cos(2 * (angle - rng.uniform(0, np.pi))))
    spectrum = fft.rfft2(rng.standard_normal(shape, np.float32))
    spectrum *= np.sqrt(power).astype(np.float32)
    noise = fft.irfft2(spectrum, shape[1:], overwrite_x=True)
    return ndimage.gaussian_filter1d(noise, rng.uniform(0.1, 0.55) / spacing_mm, axis=0)
