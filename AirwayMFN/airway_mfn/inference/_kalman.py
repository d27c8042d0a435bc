"""Kalman filtering and Rauch-Tung-Striebel smoothing for many linear Gaussian tracks at once.

Leading axes are batch axes. A measurement observes the first entries of the state directly.
"""

from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._volume import Array


@dataclass(frozen=True)
class Gaussian:
    """`mean` is (..., n) and `covariance` (..., n, n)."""

    mean: Array
    covariance: Array

    def __getitem__(self, index: Array | slice | tuple[Array | slice | None, ...]) -> "Gaussian":
        return Gaussian(self.mean[index], self.covariance[index])


def _apply(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


def _transposed(matrix: Array) -> Array:
    return np.swapaxes(matrix, -1, -2)


def diagonal_matrices(diagonals: Array) -> Array:
    return diagonals[..., None] * np.eye(diagonals.shape[-1])


def predict(state: Gaussian, transition: Array, process_noise: Array) -> Gaussian:
    covariance = transition @ state.covariance @ _transposed(transition) + process_noise
    return Gaussian(_apply(transition, state.mean), covariance)


def _innovation(state: Gaussian, measurement: Gaussian) -> Gaussian:
    size = measurement.mean.shape[-1]
    return Gaussian(
        measurement.mean - state.mean[..., :size],
        state.covariance[..., :size, :size] + measurement.covariance,
    )


def squared_mahalanobis(state: Gaussian, measurement: Gaussian) -> Array:
    """Chi-squared distributed, if the measurement comes from the state."""
    innovation = _innovation(state, measurement)
    whitened = np.linalg.solve(innovation.covariance, innovation.mean[..., None])[..., 0]
    return (innovation.mean * whitened).sum(axis=-1)


def update(state: Gaussian, measurement: Gaussian) -> Gaussian:
    innovation = _innovation(state, measurement)
    observed = state.covariance[..., : measurement.mean.shape[-1], :]
    gain = _transposed(np.linalg.solve(innovation.covariance, observed))
    return Gaussian(state.mean + _apply(gain, innovation.mean), state.covariance - gain @ observed)


def smooth_tracks(
    priors: Gaussian,
    lengths: Array,
    measurements: Gaussian,
    transitions: Array,
    process_noises: Array,
) -> Gaussian:
    """The posterior of every state given all the measurements of its track.

    Tracks lie end to end in the last three arguments and in the result. `priors` describes each
    track's first state before its measurement; row k of `transitions` leads into row k, so a
    track's first is unused.
    """
    starts = np.cumsum(lengths) - lengths
    rows_by_step = [starts[lengths > step] + step for step in range(lengths.max(initial=0))]
    predicted = Gaussian(np.zeros(transitions.shape[:2]), np.zeros(transitions.shape))
    states = Gaussian(predicted.mean.copy(), predicted.covariance.copy())
    for step, rows in enumerate(rows_by_step):
        prior = (
            predict(states[rows - 1], transitions[rows], process_noises[rows]) if step else priors
        )
        filtered = update(prior, measurements[rows])
        predicted.mean[rows], predicted.covariance[rows] = prior.mean, prior.covariance
        states.mean[rows], states.covariance[rows] = filtered.mean, filtered.covariance
    for rows in reversed(rows_by_step[1:]):
        cross = transitions[rows] @ states.covariance[rows - 1]
        gain = _transposed(np.linalg.solve(predicted.covariance[rows], cross))
        states.mean[rows - 1] += _apply(gain, states.mean[rows] - predicted.mean[rows])
        change = states.covariance[rows] - predicted.covariance[rows]
        states.covariance[rows - 1] += gain @ change @ _transposed(gain)
    return states
