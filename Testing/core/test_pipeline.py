"""Stages run only when they must, and sparse work equals dense work."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.classifier import _cells, _classify
from airway_mfn.extraction.lumen import _finishing
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Volume
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model

CPU = "cpu"


@pytest.fixture(scope="module")
def pipeline(small_chest):
    return Pipeline(small_chest.scan, read_model(SHIPPED_MODEL))


def test_a_setting_reruns_its_own_stage_and_the_later_ones(pipeline):
    first = pipeline.run()
    probability, nodes = pipeline.probability(DEFAULTS), pipeline.nodes(DEFAULTS)
    assert pipeline.run(Settings(sensitivity=0.9)) is first
    assert pipeline.run(Settings(layers=3)) is not first
    assert pipeline.nodes(DEFAULTS) is nodes
    wider = Settings(blob_gap_mm=3.0)
    assert len(pipeline.nodes(wider).mean) < len(nodes.mean)
    assert pipeline.probability(wider) is probability


@pytest.mark.parametrize("network", ["extended", "paper"])
def test_the_networks_edges_are_those_that_stay_in_the_true_lumen(pipeline, small_chest, network):
    settings = Settings(network=network)
    along = pipeline.evidence(settings).graph.points_along_edges(8) / pipeline.zoom(settings)
    lumen = scan_sampler(sitk.Cast(small_chest.truth, sitk.sitkFloat32), np.asarray)(along) > 0.1
    # Edges between two nodes of airway, so that the classifier alone cannot tell them apart.
    is_between = lumen[:, 0] & lumen[:, -1]
    stays, probability = lumen.all(axis=1), pipeline.edge_probability(settings)
    assert probability[stays].mean() > 2 * probability[is_between & ~stays].mean()


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_cells_that_fill_a_box_give_what_torchs_convolutions_give_for_the_box(pipeline, library):
    torch = pytest.importorskip("torch")
    from airway_mfn.training.fits._classifier import patch_logits

    network, hu = pipeline.model.classifier, pipeline.hu(DEFAULTS)
    weights = {name: torch.from_numpy(weight) for name, weight in network.weights.items()}
    on_tensors = replace(network, weights=weights)
    z, y, x = hu.nearest_voxels(np.zeros(3))
    box = hu.values[z - 16 : z + 16, y - 12 : y + 12, x - 20 : x + 20].copy()
    cells = np.random.default_rng(0).permutation(list(np.ndindex(4, 3, 5)))
    whole = patch_logits(on_tensors, torch.from_numpy(box)[None])[0].sigmoid().numpy()
    assert whole.max() > 0.9
    expected = whole.reshape(4, 8, 3, 8, 5, 8)[cells[:, 0], :, cells[:, 1], :, cells[:, 2]]
    found = _cells.classify_cells(box, cells, on_tensors if library == "torch" else network)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_classifying_near_airways_alone_finds_what_classifying_everything_does(pipeline):
    hu, network = pipeline.hu(DEFAULTS), pipeline.model.classifier
    everything = _classify.classify_box(
        hu.values, tuple(map(slice, (0,) * 3, hu.shape)), network, CPU
    )
    pieces, _ = ndimage.label(everything > 0.5)
    tree = pieces == pieces[hu.nearest_voxels(pipeline.chest(DEFAULTS).longest_air_column[-5])]
    assert 10_000 < tree.sum() < 100_000
    assert (pipeline.probability(DEFAULTS).dense().values[tree] > 0.5).mean() > 0.99


def test_the_tree_is_followed_from_the_trachea_if_the_coarse_pass_sees_nothing(
    pipeline, monkeypatch
):
    usual = pipeline.probability(DEFAULTS).above(0.5)
    monkeypatch.setattr(
        _classify, "_coarse_pass", lambda _hu, region, *_: _classify._octants_of(region) & False
    )
    followed = pipeline.given().probability(DEFAULTS).above(0.5)
    assert np.isin(usual.flat, followed.flat).mean() > 0.9


def test_a_sparse_volume_samples_and_halves_as_a_dense_one():
    rng = np.random.default_rng(0)
    values = (rng.random((35, 20, 41)) * (rng.random((35, 20, 41)) < 0.2)).astype(np.float32)
    sparse = SparseVolume.of(Volume(values, np.array([5.0, -3, 2]), 0.7))
    indices = rng.uniform(-3, 44, (3000, 3))
    expected = ndimage.map_coordinates(values, indices.T, order=1, mode="nearest")
    np.testing.assert_allclose(sparse.sample(sparse.to_points(indices)), expected, atol=1e-4)
    padded = np.pad(values, ((0, 1), (0, 0), (0, 1)), "edge")
    means = padded.reshape(18, 2, 10, 2, 21, 2).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(sparse.halved().dense().values, means, atol=1e-6)


def test_the_crf_gives_the_same_lumen_in_parts_as_in_one_piece(pipeline, monkeypatch):
    def candidates(most):
        monkeypatch.setattr(_finishing, "_VOXELS_AT_ONCE", most)
        return pipeline.given(**earlier).run()

    stages = ("chest", "hu", "probability", "outline")
    earlier = {name: getattr(pipeline, name)(DEFAULTS) for name in stages}
    whole, parted = candidates(10**9), candidates(4000)
    assert len(np.setxor1d(whole.lumen.flat, parted.lumen.flat)) < len(whole.lumen.flat) / 2000
    assert np.abs(whole.table.radius_mm - parted.table.radius_mm).mean() < 0.001
