import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from airway_mfn.inference._dense_crf import DenseCrf, KernelWidths
from airway_mfn.inference._lattice import GaussianFilter

WIDTHS = KernelWidths(appearance_mm=1.5, intensity=200.0, smoothness_mm=1.0)
POTTS = np.stack([3 * (1 - np.eye(3)), 1 - np.eye(3)])


def exact_kernel(features):
    return np.exp(-cdist(features, features, "sqeuclidean") / 2) - np.eye(len(features))


def noisy_tube(spacing, seed=0):
    """Points, intensities, true labels and a poor classifier's scores."""
    rng = np.random.default_rng(seed)
    points = np.indices((13, 13, 9)).reshape(3, -1).T * spacing
    labels = np.digitize(np.linalg.norm((points - points.mean(0))[:, :2], axis=1), (2.0, 3.3))
    intensity = np.array([-1000.0, -200, -800])[labels] + rng.normal(0, 50, len(labels))
    return points, intensity, labels, np.eye(3)[labels] + rng.normal(0, 0.6, (len(labels), 3))


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4, 5])
def test_the_lattice_approximates_the_exact_gaussian_sum(dimensions):
    rng = np.random.default_rng(dimensions)
    features = rng.uniform(0, 5, (2500, dimensions)) + 1000
    values = np.column_stack([np.ones(2500), np.sin(features[:, 0]) + 1.5])
    exact, found = exact_kernel(features) @ values, GaussianFilter(features)(values)
    assert 0.75 < np.median(found / exact) < 1.05
    assert np.abs(found[:, 1] / found[:, 0] - exact[:, 1] / exact[:, 0]).mean() < 0.04


def test_a_point_sends_itself_no_message():
    features = np.random.default_rng(0).uniform(0, 6, (1500, 3))
    inner = np.flatnonzero(np.abs(features - 3).max(axis=1) < 1)
    heard = GaussianFilter(features)(np.eye(1500)[:, inner])
    assert np.abs(heard[inner, np.arange(len(inner))]).max() < 0.01
    assert heard.max() > 0.7


@pytest.mark.parametrize("spacing", [(0.7, 0.7, 0.7), (0.6, 0.6, 2.5)])
def test_marginals_match_exact_message_passing_between_all_pairs(spacing):
    points, intensity, labels, unary = noisy_tube(spacing)
    kernels = [exact_kernel(np.column_stack([points / 1.5, intensity / 200])), exact_kernel(points)]
    kernels = [k / np.sqrt(np.outer(1 + k.sum(1), 1 + k.sum(1))) for k in kernels]
    exact = softmax(unary, axis=1)
    for _ in range(5):
        energy = sum(k @ exact @ mu for k, mu in zip(kernels, POTTS, strict=True))
        exact = softmax(unary - energy, axis=1)
    found = DenseCrf(points, intensity, WIDTHS).marginals(unary, POTTS, 5)
    assert np.abs(found - exact).mean() < 0.02
    assert np.abs(softmax(unary, axis=1) - exact).mean() > 0.15
    assert np.mean(found.argmax(1) != labels) < 0.4 * np.mean(unary.argmax(1) != labels)


def test_the_gradients_match_finite_differences():
    points, intensity, labels, unary = noisy_tube((0.7, 0.7, 1.0))
    crf, target = DenseCrf(points, intensity, WIDTHS), np.eye(3)[labels]
    _, by_unary, by_compatibility = crf.loss_and_gradients(unary, POTTS, 3, target)
    rng = np.random.default_rng(0)
    for du, dc in ((rng.normal(size=unary.shape), 0), (0, rng.normal(size=POTTS.shape))):
        up, down = (
            crf.loss_and_gradients(unary + h * du, POTTS + h * dc, 3, target)[0]
            for h in (1e-5, -1e-5)
        )
        expected = (by_unary * du).sum() + (by_compatibility * dc).sum()
        assert (up - down) / 2e-5 == pytest.approx(expected, rel=1e-4)
