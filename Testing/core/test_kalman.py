import numpy as np
import pytest
from scipy import linalg, stats

from airway_mfn.inference._kalman import (
    Gaussian,
    predict,
    smooth_tracks,
    squared_mahalanobis,
    update,
)


def covariances(rng, count, size):
    factors = rng.normal(size=(count, size, size))
    return factors @ factors.transpose(0, 2, 1) / size + 0.1 * np.eye(size)


def random_track(seed, length):
    rng = np.random.default_rng(seed)
    prior = Gaussian(rng.normal(size=7), covariances(rng, 1, 7)[0])
    measurements = Gaussian(rng.normal(size=(length, 4)), covariances(rng, length, 4))
    transitions = np.eye(7) + rng.uniform(0.5, 2, (length, 1, 1)) * np.eye(7, k=4)
    return prior, measurements, transitions, covariances(rng, length, 7)


def exact_posterior(prior, measurements, transitions, noises, seen):
    """Condition the joint Gaussian of all states on the first `seen` measurements."""
    length = len(transitions)
    recursion = np.eye(7 * length)
    for k in range(1, length):
        recursion[7 * k : 7 * k + 7, 7 * k - 7 : 7 * k] = -transitions[k]
    spread = np.linalg.inv(recursion)
    mean = spread[:, :7] @ prior.mean
    covariance = spread @ linalg.block_diag(prior.covariance, *noises[1:]) @ spread.T
    observe = np.kron(np.eye(seen, length), np.eye(4, 7))
    total = observe @ covariance @ observe.T + linalg.block_diag(*measurements.covariance[:seen])
    gain = covariance @ observe.T @ np.linalg.inv(total)
    mean = mean + gain @ (measurements.mean[:seen].ravel() - observe @ mean)
    covariance = (covariance - gain @ observe @ covariance).reshape(length, 7, length, 7)
    return mean.reshape(length, 7), covariance[range(length), :, range(length)]


@pytest.mark.parametrize("seed", range(3))
def test_the_filter_matches_the_joint_gaussian_given_the_past(seed):
    state, measurements, transitions, noises = track = random_track(seed, 5)
    for k in range(5):
        state = update(predict(state, transitions[k], noises[k]) if k else state, measurements[k])
        mean, covariance = exact_posterior(*track, seen=k + 1)
        assert np.allclose(state.mean, mean[k])
        assert np.allclose(state.covariance, covariance[k])


def test_tracks_smoothed_together_match_each_ones_joint_gaussian():
    lengths = [4, 1, 6, 2]
    tracks = [random_track(seed, length) for seed, length in enumerate(lengths)]
    priors, measurements, transitions, noises = zip(*tracks, strict=True)
    smoothed = smooth_tracks(
        Gaussian(np.array([p.mean for p in priors]), np.array([p.covariance for p in priors])),
        np.array(lengths),
        Gaussian(
            np.concatenate([m.mean for m in measurements]),
            np.concatenate([m.covariance for m in measurements]),
        ),
        np.concatenate(transitions),
        np.concatenate(noises),
    )
    exact = [exact_posterior(*track, seen=len(track[2])) for track in tracks]
    assert np.allclose(smoothed.mean, np.concatenate([mean for mean, _ in exact]))
    assert np.allclose(smoothed.covariance, np.concatenate([cov for _, cov in exact]))


def test_the_gate_distance_is_the_exponent_of_the_predictive_density():
    state, measurements, _, _ = random_track(0, 1)
    density = stats.multivariate_normal(
        state.mean[:4], state.covariance[:4, :4] + measurements.covariance[0]
    )
    expected = 2 * (density.logpdf(state.mean[:4]) - density.logpdf(measurements.mean[0]))
    assert squared_mahalanobis(state, measurements[0]) == pytest.approx(expected)
