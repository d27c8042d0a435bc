"""The quick ways of reading a volume, against plain ones."""

import numpy as np
import pytest
from scipy import ndimage

from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._threads import product_on_one_thread
from airway_mfn.geometry._volume import Volume

SHAPES = [(27, 16, 9), (1, 8, 17), (2, 1, 1)]


def patchy(shape, rng):
    values = rng.random(shape, np.float32) * (rng.random(shape) < 0.4)
    return Volume(values, rng.normal(0, 50, 3), 0.7)


@pytest.mark.parametrize("shape", SHAPES)
def test_dense_and_sparse_samples_are_scipys_within_and_beyond_the_grid(shape):
    rng = np.random.default_rng(0)
    volume = patchy(shape, rng)
    indices = np.concatenate(
        [rng.uniform(-3, np.add(shape, 3), (2000, 3)), list(np.ndindex(shape))]
    )
    expected = ndimage.map_coordinates(volume.values, indices.T, order=1, mode="nearest")
    for each in (volume, SparseVolume.of(volume)):
        np.testing.assert_allclose(each.sample(volume.to_points(indices)), expected, atol=1e-5)


def test_unsigned_values_fall_between_voxels_without_wrapping():
    volume = Volume(np.array([[[250, 10]]], np.uint8), np.zeros(3), 1.0)
    assert volume.sample(np.array([0.25, 0, 0])) == 190


@pytest.mark.parametrize("shape", SHAPES)
def test_slabs_show_each_voxel_the_surroundings_that_it_has_in_the_whole_volume(shape):
    rng = np.random.default_rng(1)
    volume, offset = patchy(shape, rng), np.array([-3, 2, 3])
    voxels = rng.integers(shape, size=(500, 3))
    found = SparseVolume.of(volume).in_slabs(
        voxels, 3, lambda rows, slab, places: np.stack([rows, slab[tuple((places + offset).T)]])
    )
    rows, values = np.hstack(found)
    expected = volume.values[tuple((voxels + offset).clip(0, np.subtract(shape, 1)).T)]
    assert sorted(rows) == list(range(500))
    np.testing.assert_array_equal(values, expected[rows.astype(int)])


@pytest.mark.parametrize("count", [0, 5, 11, 100])
def test_a_product_in_pieces_is_the_whole_product(count):
    rng = np.random.default_rng(2)
    rows, matrix = rng.random((count, 729)), rng.random((729, 30))
    np.testing.assert_allclose(product_on_one_thread(rows, matrix), rows @ matrix)
