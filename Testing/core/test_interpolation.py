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
