"""Notice a breathing or tracheostomy tube, whose bore would pass for a narrow trachea."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from airway_mfn._findings import Code, Finding, Findings
from airway_mfn.geometry._polylines import cross_axes
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.tree._points import PointTable

_PIXEL_MM = 0.5
_OFFSETS_MM = np.arange(-16, 16.1, _PIXEL_MM)
_EVERY = 3
_AIR_HU = -500.0
_BORE_MM = (2.5, 10.0)
# All round a tube's bore lies something denser than mucus can be.
_PLASTIC_HU = 150.0
# Or else a wall, air and another wall: the air is this much darker than both.
_GAP_HU = 400.0
# The share of the rays that must meet such a gap.
_GAP_SHARE = 0.4
_SHORTEST_MM = 10.0
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)[:, None]
_BEYOND_BORE_MM = np.arange(0.25, 10, 0.25)


def without_tube(table: PointTable, hu: Sampler) -> tuple[PointTable, Findings]:
    """The table without the sections of the trachea that hold a tube, and a finding of it."""
    trachea = table.whole.branches[0]
    points, tangents = trachea.points[::_EVERY], np.gradient(trachea.points, axis=0)[::_EVERY]
    first, second = cross_axes(tangents)
    planes = points[:, None, None] + first[:, None, None] * _OFFSETS_MM[:, None, None]
    bores = np.array(list(map(_bore_mm, hu(planes + second[:, None, None] * _OFFSETS_MM[:, None]))))
    step_mm = trachea.length_mm / len(points)
    if np.count_nonzero(bores) * step_mm < _SHORTEST_MM:
        return table, ()
    # It comes from above, and its cuff or its bend can hide it for a stretch.
    last = _EVERY * (
        np.flatnonzero(ndimage.median_filter(bores, 3, mode="nearest")).max(initial=0) + 2
    )
    sections, along = table.sections.copy(), trachea.points[min(last, len(trachea.points) - 1) :]
    sections[trachea._rows[:last]] = np.nan
    message = (
        f"A tube with a bore of about {np.median(bores[bores > 0]):.0f} mm lies in the trachea, "
        f"and ends about {np.linalg.norm(along[-1] - along[0]):.0f} mm above its fork. The "
        "trachea is measured only below it."
    )
    return replace(table, sections=sections), (Finding(Code.TUBE, message, tuple(along[0])),)


def _bore_mm(section: Array) -> float:
    """The diameter of the round hole of a tube in this section, or 0."""
    pieces, count = ndimage.label(section < _AIR_HU)
    diameters = 2 * _PIXEL_MM * np.sqrt(np.bincount(pieces.ravel(), minlength=count + 1) / np.pi)
    for label in np.flatnonzero((diameters > _BORE_MM[0]) & (diameters < _BORE_MM[1])):
        pixels = np.argwhere(pieces == label)
        middle, radius = pixels.mean(axis=0), diameters[label] / 2
        is_round = np.linalg.norm(pixels - middle, axis=1).max() * _PIXEL_MM < 1.25 * radius
        if label and is_round and np.abs(middle * _PIXEL_MM + _OFFSETS_MM[0]).max() < 9:
            reach = (radius + _BEYOND_BORE_MM) / _PIXEL_MM
            rays = middle[:, None, None] + np.array([np.cos(_ANGLES), np.sin(_ANGLES)]) * reach
            values = ndimage.map_coordinates(section, rays, order=1, mode="nearest")
            if _is_tube_wall(values):
                return float(2 * radius)
    return 0.0


def _is_tube_wall(values: Array) -> bool:
    """`values` (rays, samples) run outwards from the bore."""
    crest = values[:, _BEYOND_BORE_MM < 2].max(axis=1)
    before = np.maximum.accumulate(values, axis=1)
    after = np.maximum.accumulate(values[:, ::-1], axis=1)[:, ::-1]
    has_gap = (np.minimum(before, after) - values).max(axis=1) > _GAP_HU
    is_dense = np.percentile(crest, 25) > _PLASTIC_HU
    return bool(is_dense or (crest.min() > _AIR_HU + 100 and has_gap.mean() > _GAP_SHARE))
