import numpy as np
import pytest
from scipy import stats
from scipy.special import digamma, logsumexp, polygamma

from airway_mfn.inference._inverted_dirichlet import Mixture, _log_shares, _step, fit_online

ALPHA = np.array([[8.0, 40.0, 30.0], [45.0, 12.0, 25.0], [400.0, 500.0, 150.0]])
COUNTS = (2500, 1500, 1000)


def draw(alpha, count, rng):
    gammas = rng.gamma(alpha, size=(count, len(alpha)))
    return gammas[:, :-1] / gammas[:, -1:]


def three_clusters(seed):
    rng = np.random.default_rng(seed)
    return np.concatenate([draw(a, n, rng) for a, n in zip(ALPHA, COUNTS, strict=True)])


def by_weight(mixture):
    return mixture.only(np.argsort(-mixture.weights))


def converged(samples):
    """One component, after full steps on all the samples."""
    mixture = fit_online(samples, 1, len(samples))
    for _ in range(80):
        mixture = _step(mixture, _log_shares(samples), 1.0, 1.0)
    return mixture


def test_sure_components_share_a_sample_as_scipys_dirichlet_densities_do():
    alpha, counts = np.array([[2.5, 0.7, 4.0, 3.0], [1.5, 2.0, 3.0, 5.0]]), np.array([30.0, 70.0])
    samples = draw(alpha[0], 20, np.random.default_rng(0))
    shares = np.column_stack([samples, np.ones(20)]) / (1 + samples.sum(axis=1, keepdims=True))
    joint = counts * np.transpose([stats.dirichlet(own).pdf(shares.T) for own in alpha])
    sure = Mixture(1e9 * alpha, np.full_like(alpha, 1e9), counts)
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(sure.responsibilities(samples), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_learning_recovers_the_count_and_the_parameters(seed):
    mixture = by_weight(fit_online(three_clusters(seed), 8, 500, seed))
    np.testing.assert_allclose(mixture.weights, np.divide(COUNTS, 5000), atol=0.02)
    np.testing.assert_allclose(mixture.alpha, ALPHA, rtol=0.12)


def test_the_posterior_is_a_fixed_point_of_the_papers_update():
    samples = draw(ALPHA[0], 60, np.random.default_rng(0))
    mixture = converged(samples)
    shape, alpha = mixture.shape[0], mixture.alpha[0]
    bias = alpha * (digamma(shape) - np.log(shape))
    slope = digamma(alpha.sum()) - digamma(alpha) + polygamma(1, alpha.sum()) * (bias.sum() - bias)
    np.testing.assert_allclose(shape, 1 + 60 * alpha * slope, rtol=1e-8)


def test_the_lower_bound_lies_just_below_the_evidence_found_by_quadrature():
    samples = draw(np.array([3.0, 5.0]), 200, np.random.default_rng(0))
    grid = np.arange(1, 10, 0.05)
    a, b = (values.ravel() for values in np.meshgrid(grid, grid))
    joint = stats.betaprime.logpdf(samples, a, b).sum(axis=0)
    joint += stats.expon.logpdf(a, scale=1000) + stats.expon.logpdf(b, scale=1000)
    evidence = logsumexp(joint) + 2 * np.log(0.05)
    assert evidence - 2 < converged(samples).lower_bound(samples) < evidence


@pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
def test_values_that_are_not_positive_are_refused(bad):
    with pytest.raises(ValueError, match="above 0"):
        fit_online(np.array([[1.0, 2.0], [bad, 1.0]]), 2, 2)
