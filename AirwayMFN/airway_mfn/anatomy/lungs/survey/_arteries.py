"""The diameter of the artery beside each measured section of an airway."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from airway_mfn.geometry._polylines import cross_axes
from airway_mfn.geometry._threads import in_chunks
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.tree._branches import Tree, sections

# A branch's artery is measured on at most so many sections, which bounds the time.
_SECTIONS_A_BRANCH = 8
# So many sections make one thread's piece of work.
_SECTIONS_AT_ONCE = 256
# A section's pixels, counted from the airway's middle.
_PIXELS = range(-18, 19)
# The artery's edge is sought along so many rays.
_RAYS = 16
# Each ray has so many samples.
_STEPS = 14
_DISC = np.array([(a, b) for a in _PIXELS for b in _PIXELS if a**2 + b**2 <= _PIXELS[-1] ** 2])
# The view reaches so many of the airway's outer radii, to hold the artery beside it.
_VIEW_RADII = 3.0
# And this much further, for the smallest airways.
_VIEW_MM = 3.5
# An artery is measured only in lung that is darker than this.
_LUNG_HU = -600.0
# A vessel is at least this much brighter than the lung around it.
_LEAST_CONTRAST_HU = 300.0
# A vessel that lies further from the airway's wall is not its artery.
_WIDEST_GAP_MM = 1.5
# Half of the rays must find the edge, for a circle to be fitted.
_LEAST_RAYS = 8
# An edge that strays further from its circle, as a share of the radius, is not one vessel's.
_WORST_SCATTER = 0.16
# A section with less scatter than this is always round enough.
_ROUND_SCATTER = 0.04
# Any other may have so many times the scatter of its branch's second roundest.
_SCATTER_MARGIN = 1.3
# A section is the mean of the first two planes. Its artery shows in the other two as well.
_ALONG_MM = (-0.6, 0.6, -2.5, 2.5)

_View = Callable[[Array | slice, Array, float], Array]
"""Gives these sections' values at pixels from their airways, so many millimetres along them."""


def artery_diameters(tree: Tree, hu: Sampler, point_count: int) -> Array:
    """By the table's point. NaN where no round vessel touches the airway within aerated lung."""
    found, branches = np.full(point_count, np.nan), [b for b in tree.branches if b.lobe]
    if not branches:
        return found
    rows, points, tangents, (diameters, _, _, walls) = (
        np.concatenate([b._rows for b in branches]),
        np.concatenate([b.points for b in branches]),
        np.concatenate([np.gradient(b.points, axis=0) for b in branches]),
        np.concatenate([sections(b) for b in branches]).T,
    )
    starts = np.cumsum([0, *(len(branch.points) for branch in branches)])
    by_branch = [
        start + _spread_out(np.flatnonzero(np.isfinite(diameters[start:end])))
        for start, end in pairwise(starts)
    ]
    used, scatter = np.concatenate(by_branch), np.full(len(points), np.inf)
    outer = diameters / 2 + np.where(np.isfinite(walls), walls, 0.1 * diameters + 0.35)

    def measure(part: slice) -> None:
        some = used[part]
        pixel_mm = (_VIEW_RADII * outer[some] + _VIEW_MM) / _PIXELS[-1]
        view = _view(hu, points[some], tangents[some], pixel_mm)
        radii, scatter[some] = _radii(view, outer[some] / pixel_mm, pixel_mm)
        found[rows[some]] = 2 * pixel_mm * radii

    if len(used):
        in_chunks(measure, len(used), _SECTIONS_AT_ONCE)
    # Where a vein or the next artery touches it, the outline is wider and less round.
    for own in (own for own in by_branch if len(own) > 2):
        most = max(_ROUND_SCATTER, _SCATTER_MARGIN * np.sort(scatter[own])[1])
        found[rows[own[scatter[own] > most]]] = np.nan
    return found


def _spread_out(places: Array) -> Array:
    count = min(len(places), _SECTIONS_A_BRANCH)
    return places[np.linspace(0, len(places) - 1, count).round().astype(int)]


def _view(hu: Sampler, points_mm: Array, tangents: Array, pixel_mm: Array) -> _View:
    across, down = cross_axes(tangents)
    frames = np.stack(
        [across * pixel_mm[:, None], down * pixel_mm[:, None], np.cross(across, down), points_mm], 1
    ).astype(np.float32)

    def view(own: Array | slice, pixels: Array, along_mm: float) -> Array:
        places = np.empty((*pixels.shape[:-1], 4), np.float32)
        places[..., :2], places[..., 2:] = pixels, (along_mm, 1)
        return hu(places @ frames[own])

    return view


def _widest_disc(view: _View, outer: Array, pixel_mm: Array) -> tuple[Array, Array, Array]:
    """Of those that lie alongside each airway: its middle and radius, and the lung's density."""
    values = view(np.s_[:], _DISC, _ALONG_MM[0])
    beyond_wall = np.hypot(*_DISC.T) - outer[:, None]
    is_beyond, each = beyond_wall > 0, np.arange(len(values))
    lung = np.sort(np.where(is_beyond, values, np.inf))[each, is_beyond.sum(axis=1) // 4]
    least = lung + _LEAST_CONTRAST_HU
    # A neighbour's vessel that only passes by may well be wider than its own artery.
    own, pixel = np.nonzero(is_beyond & (values > least[:, None]))
    for along_mm in _ALONG_MM[:0:-1]:
        is_solid = view(own, _DISC[pixel, None], along_mm)[:, 0] > least[own]
        own, pixel = own[is_solid], pixel[is_solid]
    depth = _depths(own, _DISC[pixel] + _PIXELS[-1] + 1, len(values))
    is_alongside = beyond_wall[own, pixel] - depth < _WIDEST_GAP_MM / pixel_mm[own]
    radii = np.zeros(values.shape)
    radii[own, pixel] = depth * is_alongside
    # Among equals, the brightest.
    best = ((radii + 1e-4 * values) * (radii > 0)).argmax(axis=1)
    return _DISC[best], radii[each, best], lung


def _depths(own: Array, pixels: Array, count: int) -> Array:
    """How far each of these pixels lies from any of its section's that is not among them."""
    squares = np.zeros((len(_PIXELS) + 2, len(_PIXELS) + 2, count), np.int16)
    squares[*pixels.T, own] = _PIXELS[-1] ** 2
    for rows in (squares, squares.swapaxes(0, 1)):
        for step in range(1, 2 * _PIXELS[-1], 2):
            # Odd numbers sum to the squares.
            np.minimum(rows[1:-1], np.minimum(rows[:-2], rows[2:]) + step, out=rows[1:-1])
    return np.sqrt(squares[*pixels.T, own])


def _radii(view: _View, outer: Array, pixel_mm: Array) -> tuple[Array, Array]:
    """In pixels, and each outline's scatter as a share of that.

    The edge is at half the vessel's own height, which blur hardly moves from 2 mm up.
    """
    centre, start, lung = _widest_disc(view, outer, pixel_mm)
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    step = (1.6 * start + 1.2 / pixel_mm) / _STEPS
    spokes = (rays[:, None] * np.arange(_STEPS)[:, None]).reshape(-1, 2)
    places = centre[:, None] + step[:, None, None] * spokes
    values = np.mean([view(np.s_[:], places, along_mm) for along_mm in _ALONG_MM[:2]], axis=0)
    values = values.reshape(-1, _RAYS, _STEPS)
    half = ((values[..., :2].max(axis=(1, 2)) + lung) / 2)[:, None, None]
    falling = np.minimum.accumulate(values, axis=-1)
    shares = (falling[..., :-1] - half) / np.maximum(-np.diff(falling), 1e-6)
    reach = shares.clip(0, 1).sum(axis=-1) * step[:, None]
    ends = centre[:, None] + reach[..., None] * rays
    # The airway's wall is as dense as blood, and would be taken for more of the vessel.
    is_clear = np.hypot(*np.moveaxis(ends, -1, 0)) > (outer + 0.6 / pixel_mm)[:, None]
    used = is_clear & (falling[..., -1] < half[..., 0])
    radius, misfit = _circles(ends - centre[:, None], used)
    is_vessel = (start > 0) & (lung < _LUNG_HU) & (used.sum(axis=1) >= _LEAST_RAYS)
    is_vessel &= misfit < _WORST_SCATTER * radius
    radius = np.where(is_vessel, radius, np.nan)
    return radius, np.where(is_vessel, misfit / radius, np.inf)


def _circles(points: Array, used: Array) -> tuple[Array, Array]:
    """The least-squares circle through each set's used points: its radius, and their scatter."""
    terms = np.dstack([2 * points, np.ones(used.shape)]) * used[..., None]
    solved = (np.linalg.pinv(terms) @ (points**2).sum(axis=-1, keepdims=True))[..., 0]
    distances = np.linalg.norm(points - solved[:, None, :2], axis=-1)
    counts = used.sum(axis=1).clip(1)
    radius = (distances * used).sum(axis=1) / counts
    return radius, np.sqrt(((distances - radius[:, None]) ** 2 * used).sum(axis=1) / counts)
