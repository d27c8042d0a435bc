import numpy as np
import pytest
import SimpleITK as sitk

from airway_mfn.geometry._threads import using_threads
from airway_mfn.geometry._volume import bounds_mm, resample


def random_image(rng):
    image = sitk.GetImageFromArray(rng.normal(0, 100, rng.integers(5, 40, 3)).astype(np.float32))
    image.SetSpacing(rng.uniform(0.5, 3, 3))
    image.SetOrigin(rng.normal(0, 100, 3))
    image.SetDirection((np.eye(3)[rng.permutation(3)] * rng.choice((-1, 1), 3)).ravel())
    return image


@pytest.mark.parametrize("seed", range(12))
def test_resampling_in_any_orientation_agrees_with_itk(seed):
    image = random_image(np.random.default_rng(seed))
    low, high = bounds_mm(image)
    ours = resample(image, low - 3, high + 3, 0.9, outside=-5)
    theirs = sitk.Resample(image, ours.to_image(), defaultPixelValue=-5)
    np.testing.assert_allclose(ours.values, sitk.GetArrayFromImage(theirs), atol=0.01)


def test_the_number_of_threads_does_not_change_the_values():
    image, found = random_image(np.random.default_rng(0)), []
    for count in (1, 3):
        with using_threads(count):
            found.append(resample(image, *bounds_mm(image), 0.3, outside=0).values)
    assert np.array_equal(*found)


def test_nan_does_not_spread_on_the_images_own_grid():
    values = np.ones((4, 4, 4), np.float32)
    values[1, 2, 2] = np.nan
    image = sitk.GetImageFromArray(values)
    found = resample(image, np.zeros(3), np.full(3, 3.0), 1.0, outside=0)
    np.testing.assert_array_equal(found.values, values)


@pytest.mark.parametrize("axis", range(3))
def test_an_even_resampling_blurs_a_fine_pattern_alike_wherever_the_grid_falls(axis):
    wave = np.broadcast_to(np.cos(np.pi / 2 * np.arange(80)), (3, 3, 80)).astype(np.float32)
    scan = sitk.GetImageFromArray(np.swapaxes(wave, 2, 2 - axis).copy())

    def contrast(shift, evenly):
        low, high = np.ones((2, 3))
        low[axis], high[axis] = 8 + shift, 71 + shift
        return resample(scan, low, high, 1.0, outside=0, evenly=evenly).values.std()

    assert contrast(0.5, evenly=False) < 0.75 * contrast(0, evenly=False)
    assert contrast(0.5, evenly=True) == pytest.approx(contrast(0, evenly=True), rel=0.1)


def test_an_even_resampling_moves_and_scales_nothing():
    z, y, x = np.indices((30, 30, 30), np.float32)
    scan = sitk.GetImageFromArray(100 * z + 7 * y - 3 * x)
    grid = np.array([2.2, 3.1, 1.4]), np.array([26.0, 25.0, 27.5]), 0.7
    even, linear = (resample(scan, *grid, outside=0, evenly=own).values for own in (True, False))
    assert np.allclose(even, linear, atol=1e-3)
