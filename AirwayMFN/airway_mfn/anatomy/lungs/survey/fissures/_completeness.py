"""Which patches of the borders between lobes have a fissure, and which are gaps.

A patch is judged against the contrast of this scan's own fissures, not against its noise. Noise
then only blurs a gap's edge, and a kernel scales both sides of the comparison.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from airway_mfn.anatomy.lungs._lungs import Borders, Patch
from airway_mfn.anatomy.lungs._parts import SIDES, lobes_on
from airway_mfn.anatomy.lungs.survey.fissures._sheets import (
    CELL_MM,
    Fissure,
    on_nearest_plate,
    sheet_through,
)
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._morphology import grown, opened, shrunk
from airway_mfn.geometry._nearest import nearest_sampler
from airway_mfn.geometry._threads import side_by_side
from airway_mfn.geometry._volume import Array, Sampler, Volume, bounding_box, true_voxels

# Samples along a cell's side, which puts them about a voxel apart.
_PER_CELL = 4
# Every second sample is stored.
_KEPT = np.s_[::2, ::2]
_SAMPLE_MM = CELL_MM / _PER_CELL
# Across the border: lung, fissure, lung. Blur spreads a fissure over about 2.5 mm.
_ACROSS_MM = np.array([[-2.7, -1.9], [-0.35, 0.35], [1.9, 2.7]])
# With less than a stamp's area, two lobes merely touch, and a plate is no fissure.
_LEAST_MM2 = 300.0
_SOLID_HU = -500.0
# Where a lobe is thinner than this, its border only grazes the pleura.
_DEEP_MM = 4.5
# The usual contrast in the faintest scan that we have seen. It keeps noise from setting the scale.
_FAINTEST_HU = 20.0
# Where all the borders together have less fissure than this, blur is the likelier cause.
_LEAST_SHARE = 0.1
# One that lies in the plane of the slices can have half the contrast of the scan's others.
_FAINTEST_SHARE = 0.6
# A gap begins below this share of the usual contrast.
_GAP_BELOW = 0.35
# The most that one sample counts for or against a fissure, as a share of the usual contrast.
_MOST_VOTE = 0.8
# A vessel stands above its surroundings by the usual contrast, and by so many times the noise.
_VESSEL_NOISES = 4.0
# Anything bright that is broader is a thickened fissure.
_WIDEST_VESSEL_MM = 7.0
# Of the usual contrast. Smoothing leaves a third of it, which then passes for a gap or a fissure.
_MOST_NOISE = 0.8
# Smoothing by no more than this keeps vessels apart.
_FINE_MM = 1.0
# Smoothing by this hides noise.
_NEAR_MM = 3.0
# Smoothing by this hides gaps of under a centimetre.
_WIDE_MM = 4.5
# Between the last two, so that a bright patch does not spread into the gap beside it.
_MOST_NEAR_VOTE = 0.2
# A patch is judged by what is clear within so many samples of it.
_REACH = 3


@dataclass(frozen=True)
class _Reading:
    """Images of one border. `contrast` is the fissure's over the lung on both sides, in HU."""

    places_mm: Array
    area_mm2: Array
    cells: Array
    is_border: Array
    is_clear: Array
    contrast: Array


def borders_between(cells: Volume, lobe_of: Array, hu: Sampler) -> Borders | str:
    """`cells` labels the lungs, and `lobe_of` gives each cell's lobe from 1, or 0 if airless.

    A string says why they cannot be measured.
    """
    lobes = cells.with_values(lobe_of.astype(np.uint8).take(cells.values))
    found = side_by_side(*(partial(_read, each, cells, hu) for each in _lower_and_upper(lobes)))
    if not (readings := [reading for reading in found if reading]):
        return "no two aerated lobes lie side by side"
    usual = _usual_contrast(readings)
    columns = [
        [
            image[_KEPT][own.is_border[_KEPT]]
            for image in (own.places_mm, 4 * own.area_mm2, own.cells, _judged(own, usual))
        ]
        for own in readings
    ]
    places_mm, area_mm2, beside, shows = map(np.concatenate, zip(*columns, strict=True))
    if np.sum(shows == Patch.FISSURE) <= _LEAST_SHARE * len(shows):
        return "noise or blur hides all the fissures of this scan"
    # Rounded, they compress well.
    places_mm = (np.rint(8 * places_mm) / 8).astype(np.float32)
    return Borders(places_mm, area_mm2.astype(np.float16), beside, shows)


def _lower_and_upper(lobes: Volume) -> Iterator[Volume]:
    """For each lobe but a lung's highest: -1 within it, and 1 in the lobes above."""
    for side in range(1, len(SIDES) + 1):
        numbers = [LOBES.index(lobe) + 1 for lobe in lobes_on(side)]
        for lowest in numbers[1:]:
            lower = lobes.values == lowest
            upper = (lobes.values >= numbers[0]) & (lobes.values < lowest)
            if (touching := lower & grown(upper, 3)).any():
                box = bounding_box(touching, 12)
                yield lobes.crop(box).with_values(upper[box].view(np.int8) - lower[box])


def _read(sides: Volume, cells: Volume, hu: Sampler) -> _Reading | None:
    lower, upper = sides.values < 0, sides.values > 0
    below, above = (
        sides.to_points(true_voxels(own & grown(other, 3)))
        for own, other in ((lower, upper), (upper, lower))
    )
    if len(below) * sides.spacing_mm**2 < _LEAST_MM2:
        return None
    between = np.concatenate([below, above])
    border = sheet_through(between, between, above.mean(axis=0) - below.mean(axis=0), 1.0)
    # The pleura is a plate too, and so is the next fissure.
    in_core = nearest_sampler(sides.with_values(shrunk(lower | upper, 5)))
    places_mm, normals = _surface(on_nearest_plate(border, hu, in_core))
    beside_mm = _surface(border)[0][..., None, :] + np.outer((-2, 2), border.axes[2])
    is_border = (nearest_sampler(sides)(beside_mm) == (-1, 1)).all(axis=-1)
    deep_mm = places_mm[..., None, :] + np.outer((-_DEEP_MM, _DEEP_MM), border.axes[2])
    is_border &= nearest_sampler(sides)(deep_mm).all(axis=-1)
    stretch = np.linalg.norm(normals, axis=-1)
    across_mm = (normals / stretch[..., None])[is_border, None, None] * _ACROSS_MM[..., None]
    values = np.zeros((*is_border.shape, 3), np.float32)
    values[is_border] = hu(places_mm[is_border, None, None] + across_mm).mean(axis=-1)
    return _Reading(
        places_mm,
        stretch * _SAMPLE_MM**2,
        nearest_sampler(cells)(beside_mm),
        is_border,
        shrunk(is_border & (values[..., ::2].max(axis=-1) < _SOLID_HU), 3),
        values[..., 1] - values[..., ::2].mean(axis=-1),
    )


def _surface(sheet: Fissure) -> tuple[Array, Array]:
    """Its points, and normals whose length is its area over that of its plane."""
    cells = np.indices(_PER_CELL * np.array(sheet.heights_mm.shape)) / _PER_CELL
    heights = ndimage.map_coordinates(sheet.heights_mm, cells, order=2, mode="nearest")
    normals = np.dstack([*np.negative(np.gradient(heights, _SAMPLE_MM)), np.ones_like(heights)])
    places = np.dstack([*CELL_MM * cells, heights])
    return sheet.corner_mm + places @ sheet.axes, normals @ sheet.axes


def _usual_contrast(readings: list[_Reading]) -> float:
    """Of the fissures, not of the gaps: the median of all that has over half of it."""
    around = [_smoothed(own.contrast, own.is_clear, _NEAR_MM)[own.is_clear] for own in readings]
    contrasts = np.concatenate([[_FAINTEST_HU], *around])
    usual = _FAINTEST_HU
    for _ in range(5):
        usual = max(float(np.median(contrasts[contrasts > usual / 2])), _FAINTEST_HU)
    return usual


def _judged(reading: _Reading, of_scan: float) -> Array:
    usual = np.clip(_usual_contrast([reading]), _FAINTEST_SHARE * of_scan, of_scan)
    is_clear, share = reading.is_clear, reading.contrast / usual
    fine = _smoothed(share, is_clear, _FINE_MM)
    above = fine - _smoothed(fine.clip(0, 1.5), is_clear, _NEAR_MM)
    noise = 1.48 * np.median(np.abs(above[is_clear])) if is_clear.any() else 0
    # Where the lobes are fused, vessels run in the border. A thickened fissure is broad.
    is_bright = is_clear & (above > np.hypot(1, _VESSEL_NOISES * noise))
    is_broad = grown(opened(is_bright, round(_WIDEST_VESSEL_MM / _SAMPLE_MM)), 5)
    votes = np.where(grown(is_bright & ~is_broad, 3), -_MOST_VOTE, fine - _GAP_BELOW)
    near = _smoothed(votes.clip(-_MOST_VOTE, _MOST_VOTE), is_clear, _NEAR_MM)
    wide = _smoothed(near.clip(-_MOST_NEAR_VOTE, _MOST_NEAR_VOTE), is_clear, _WIDE_MM)
    pieces = ndimage.label((wide > 0) & reading.is_border)[0]
    # A sheet that seeks a plate finds a few small ones among any vessels.
    is_large = np.bincount(pieces.ravel(), reading.area_mm2.ravel()) >= _LEAST_MM2
    shows = np.where((pieces > 0) & is_large[pieces], Patch.FISSURE, Patch.GAP)
    is_seen = grown(is_clear, 2 * _REACH + 1) & (noise < _MOST_NOISE)
    return np.where(is_seen, shows, Patch.HIDDEN).astype(np.uint8)


def _smoothed(image: Array, is_known: Array, sigma_mm: float) -> Array:
    total, weight = (
        ndimage.gaussian_filter(own.astype(np.float32), sigma_mm / _SAMPLE_MM, truncate=3)
        for own in (image * is_known, is_known)
    )
    return total / np.maximum(weight, 1e-6)
