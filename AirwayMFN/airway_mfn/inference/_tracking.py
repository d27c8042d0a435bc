"""Chain blobs into tubes with gated Kalman filters, and smooth each chain.

The state is (x, y, z, r, vx, vy, vz) and a measurement (x, y, z, r). Position advances along v,
while r and v walk at random.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.geometry._volume import Array
from airway_mfn.inference._blobs import Blobs, strongest_apart
from airway_mfn.inference._kalman import (
    Gaussian,
    diagonal_matrices,
    predict,
    smooth_tracks,
    squared_mahalanobis,
    update,
)

_CANDIDATES = 8
_SEED_DISTANCE_MM = 20.0
_SEED_DISTANCE_RADII = 8.0
_LONGEST_STEP_MM = 4.0
_LONGEST_STEP_RADII = 2.5
# Standard deviations. Lengths are in radii, so that one model serves every size of tube.
_MEASUREMENT_SD = np.array([0.2, 0.2, 0.2, 0.15])
_DRIFT_SD_PER_RADIUS = np.array([0.1, 0.1, 0.1, 0.08, 0.12, 0.12, 0.12])
_PRIOR_SD = np.array([3.0, 3.0, 3.0, 3.0, 0.3, 0.3, 0.3])


@dataclass(frozen=True)
class Nodes:
    """Smoothed states, each track's in a row. `mean` and `variance` are (nodes, 7).

    `score` is the mean covariance trace of the node's track, in radii: lower is surer.
    """

    mean: Array
    variance: Array
    track: Array
    score: Array

    @property
    def position_mm(self) -> Array:
        return self.mean[:, :3]

    @property
    def radius_mm(self) -> Array:
        return self.mean[:, 3]


def track_blobs(blobs: Blobs, *, gate: float) -> Nodes:
    """Every blob becomes one node; a blob that joins no track is a track of its own."""
    measured = np.column_stack([blobs.position_mm, blobs.radius_mm])
    # A faint blob is a poor measurement. This is how the image's confidence reaches the variances.
    # The radius follows the odds, which still tell 0.99 from 0.9.
    brightness = blobs.brightness.clip(max=1)
    doubt = np.column_stack(
        [*[1 / brightness] * 3, 0.3 + 2 * (1.05 - brightness) / (brightness + 0.05)]
    )
    variance = (_MEASUREMENT_SD * blobs.radius_mm[:, None]) ** 2 * doubt
    measurements = Gaussian(measured, diagonal_matrices(variance))
    track, place = _associate(blobs, measurements, gate)
    order = np.lexsort((place, track))
    _, track, lengths = np.unique(track[order], return_inverse=True, return_counts=True)
    states = _smooth(measurements[order], blobs.direction[order], lengths)

    mean, variance = states.mean, np.diagonal(states.covariance, axis1=1, axis2=2).copy()
    mean[:, 4:] /= np.linalg.norm(mean[:, 4:], axis=1, keepdims=True)
    trace = (variance / _units(mean[:, 3]) ** 2).sum(axis=1)
    return Nodes(mean, variance, track, (np.bincount(track, trace) / lengths)[track])


def _units(radius_mm: Array) -> Array:
    return np.where(np.arange(7) < 4, radius_mm[..., None], 1.0)


def _prior(measured: Array, direction: Array) -> Gaussian:
    variance = (_PRIOR_SD * _units(measured[:, 3])) ** 2
    return Gaussian(np.column_stack([measured, direction]), diagonal_matrices(variance))


def _motion(step_mm: Array, radius_mm: Array) -> tuple[Array, Array]:
    """Transition and process noise for a step along the tube."""
    transition = np.eye(7) + step_mm[..., None, None] * np.eye(7, k=4)
    variance = (_DRIFT_SD_PER_RADIUS * _units(radius_mm)) ** 2 * (step_mm / radius_mm)[..., None]
    return transition, diagonal_matrices(variance)


def _associate(blobs: Blobs, measurements: Gaussian, gate: float) -> tuple[Array, Array]:
    """Each blob's track and its signed place along it. Large, bright blobs seed first."""
    count = len(blobs.radius_mm)
    track, place = np.full(count, -1), np.zeros(count, int)
    rank = np.argsort(np.argsort(-blobs.radius_mm * blobs.brightness, kind="stable"))
    tree = KDTree(blobs.position_mm)
    while (free := np.flatnonzero(track < 0)).size:
        seeds = _seeds(free[np.argsort(rank[free])], blobs)
        track[seeds] = rank[seeds]
        heads, ways = np.repeat(seeds, 2), np.tile([1, -1], len(seeds))
        prior = _prior(measurements.mean[heads], ways[:, None] * blobs.direction[heads])
        states = update(prior, measurements[heads])
        while len(heads):
            following, predicted = _next_blobs(states, heads, measurements, tree, gate)
            # A track ends on meeting another; if two want one blob, the earlier seed's wins.
            going = np.flatnonzero((following >= 0) & (track[following] < 0))
            going = np.sort(going[np.unique(following[going], return_index=True)[1]])
            following, ways = following[going], ways[going]
            track[following], place[following] = track[heads[going]], place[heads[going]] + ways
            heads, states = following, update(predicted[going], measurements[following])
    return track, place


def _seeds(ranked: Array, blobs: Blobs) -> Array:
    """Blobs far from every better one. Seeds close together would cut one tube into pieces."""
    position = blobs.position_mm[ranked]
    reach = np.maximum(_SEED_DISTANCE_MM, _SEED_DISTANCE_RADII * blobs.radius_mm[ranked])
    return ranked[strongest_apart(position, reach, -np.arange(len(ranked)))]


def _next_blobs(
    states: Gaussian, heads: Array, measurements: Gaussian, tree: KDTree, gate: float
) -> tuple[Array, Gaussian]:
    """The nearest blob ahead that passes the gate (or -1), and the state predicted there."""
    position, radius, velocity = states.mean[:, :3], states.mean[:, 3:4], states.mean[:, 4:]
    direction = velocity / np.linalg.norm(velocity, axis=1, keepdims=True)
    longest = np.maximum(_LONGEST_STEP_MM, _LONGEST_STEP_RADII * radius)
    ranks = np.arange(1, min(_CANDIDATES, tree.n) + 1)
    _, candidates = tree.query(position + direction * longest / 2, ranks)
    offsets = tree.data[candidates] - tree.data[heads, None]
    steps = np.linalg.norm(offsets, axis=-1)
    predicted = predict(states[:, None], *_motion(steps, radius))
    passes = (
        (np.einsum("tcx,tx->tc", offsets, direction) > 0.5 * steps)
        & (steps < longest)
        & (squared_mahalanobis(predicted, measurements[candidates]) < gate)
    )
    chosen = (np.arange(len(heads)), np.where(passes, steps, np.inf).argmin(axis=1))
    return np.where(passes[chosen], candidates[chosen], -1), predicted[chosen]


def _smooth(measurements: Gaussian, direction: Array, lengths: Array) -> Gaussian:
    measured, starts = measurements.mean, np.cumsum(lengths) - lengths
    offsets = np.diff(measured[:, :3], axis=0, prepend=measured[:1, :3])
    onward = offsets[starts + (lengths > 1)]
    signs = np.where((direction[starts] * onward).sum(axis=1, keepdims=True) < 0, -1, 1)
    priors = _prior(measured[starts], signs * direction[starts])
    motion = _motion(np.linalg.norm(offsets, axis=1), measured[:, 3])
    return smooth_tracks(priors, lengths, measurements, *motion)
