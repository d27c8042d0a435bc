"""Lines through points: their lengths, resampling, smoothing, and the planes across them."""

import numpy as np
from scipy import ndimage

from airway_mfn.geometry._volume import Array


def arc_lengths(points: Array) -> Array:
    """The distance along a polyline to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def along_polyline(values: Array, along: Array, places: Array) -> Array:
    """Interpolate each column of `values`, known at the distances `along`, at `places`."""
    return np.column_stack([np.interp(places, along, column) for column in values.T])


def evenly_spaced(along: Array, step: float) -> Array:
    """Places from one end to the other, about `step` apart."""
    return np.linspace(0, along[-1], max(round(along[-1] / step), 1) + 1)


def cross_axes(tangents: Array) -> tuple[Array, Array]:
    """Two unit vectors across each tangent (n, 3), and across each other."""
    tangents = tangents + np.array([0, 0, 1e-9])
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    first = np.cross(tangents, np.eye(3)[np.abs(tangents).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return first, np.cross(tangents, first)


def fan_of_rays(tangents: Array, count: int) -> Array:
    """(n, count, 3): unit vectors evenly spread around each tangent."""
    first, second = cross_axes(tangents)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return first[:, None] * np.cos(angles) + second[:, None] * np.sin(angles)


def along_rays(points: Array, rays: Array, distances: Array) -> Array:
    """(n, rays, steps, 3), from (n, 3), (n, rays, 3) and distances that fit (n, rays, steps)."""
    # One coordinate at a time, which NumPy does several times faster.
    by_axis = [points[:, None, None, a] + rays[:, :, None, a] * distances for a in range(3)]
    return np.moveaxis(np.array(by_axis), 0, -1)


def runs(flags: Array) -> tuple[tuple[int, int], ...]:
    """The first and last index of each run of true values."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return tuple((first, stop - 1) for first, stop in changes.tolist())


def smoothed(points: Array, sigma: float) -> Array:
    """Mirroring through the end points keeps them where they are."""
    # Less the chord, that mirror image repeats itself, and one period of it is enough.
    chord = np.linspace(points[0], points[-1], len(points))
    period = np.concatenate([points - chord, (chord - points)[-2:0:-1]])
    return chord + ndimage.gaussian_filter1d(period, sigma, axis=0, mode="wrap")[: len(points)]


def unit(vectors: Array) -> Array:
    return vectors / (np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-12)


def angle_deg(one: Array, other: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(unit(one) @ unit(other), -1, 1))))
