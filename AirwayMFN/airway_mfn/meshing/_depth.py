"""The depth below the lumen's wall, on a grid: the mask's shape in wide airways, tubes in the rest.

A narrow airway's mask is a few voxels across, and its measured width is the better guide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special
from scipy.spatial.distance import cdist

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._interpolation import at_points
from airway_mfn.geometry._polylines import arc_lengths, fan_of_rays
from airway_mfn.geometry._volume import Array, Sampler, Volume, continuous_indices, ravel, unravel
from airway_mfn.meshing._tubes import GAP, THINNEST, Opening, Tube, spheres_of

PER_MM = 1000
# In voxels: how far outside the wall the depth is known.
_BAND = 3.0
# In voxels: how far the mask may bulge from its tube.
_BULGE = 5.0
# On thin slices, the mask's shape begins to take over from the tube at this radius.
_WIDE_MM = 2.2
# It has wholly taken over at a radius that is this much larger.
_BLEND_MM = 1.3
# How much wider than its tube an end may be, so that a sound one is left as it is.
_LEEWAY_MM = 0.1
# Voxels, few enough to stay in the processor's cache.
_AT_ONCE = 100_000


@dataclass(frozen=True)
class Depth:
    """`grid` holds micrometres above `outside_mm`. `band` are its voxels that are not 0."""

    grid: Volume
    band: Array
    outside_mm: float

    def sample(self, points_mm: Array) -> Array:
        return self.grid.sample(points_mm) / PER_MM - self.outside_mm

    def stored(self, depth_mm: float) -> int:
        return round((depth_mm + self.outside_mm) * PER_MM)


def voxel_mm_of(outcome: Outcome) -> float:
    return outcome.candidates.spacing_mm * 5 / 7


def depth_in(
    outcome: Outcome, tubes: Sequence[Tube], voxel_mm: float, reach_mm: float = 0
) -> Depth:
    """It is known to `reach_mm` further outside than a surface needs."""
    points, radii, _ = spheres_of(tubes)
    outside_mm, bulge_mm = _BAND * voxel_mm + reach_mm, _BULGE * voxel_mm
    margin = radii[:, None] + outside_mm + bulge_mm + 3 * voxel_mm
    low, high = (points - margin).min(axis=0), (points + margin).max(axis=0)
    shape = tuple(((high - low)[::-1] / voxel_mm).astype(int))
    grid = Volume(np.zeros(shape, np.int16), low, voxel_mm)
    wide_mm = max(_WIDE_MM, max(outcome.frame.GetSpacing()))
    shares = np.concatenate([tube.is_own for tube in tubes]) * ((radii - wide_mm) / _BLEND_MM).clip(
        0, 1
    )
    # Smoothing takes this much from a tube.
    radii = radii + voxel_mm**2 / (3 * radii)
    used = np.concatenate([_enough_of(tube) for tube in tubes])
    wide = np.flatnonzero(used & (shares > 0))
    narrow = np.where(shares > 0, THINNEST * voxel_mm, radii)
    used |= shares > 0
    _raise(grid, points[used], narrow[used] + outside_mm)
    values = grid.values.ravel()
    if len(wide):
        reach = radii[wide] + outside_mm + bulge_mm
        first = np.array(grid.nearest_voxels((points - margin)[wide].min(axis=0)))
        last = np.array(grid.nearest_voxels((points + margin)[wide].max(axis=0)))
        nearest = Volume(np.zeros(last - first + 1, np.int32), grid.to_points(first), voxel_mm)
        _raise(nearest, points[wide], reach, np.rint(255 * shares[wide]).astype(np.int32))
        own = np.flatnonzero(nearest.values.ravel() > 0)
        tube, share = np.divmod(nearest.values.ravel()[own], 256)
        indices = unravel(own, nearest.shape) + first
        voxels = ravel(indices, shape)
        del nearest
        tube = tube / PER_MM - outside_mm - bulge_mm
        mask = _depth_in_mask(outcome, tubes, reach_mm)(grid.to_points(indices))
        depth = tube + share / 255 * np.minimum(mask - tube, bulge_mm)
        values[voxels] = np.maximum(values[voxels], PER_MM * (depth + outside_mm))
    band = np.flatnonzero(values > 0)
    smooth = values.take(band).astype(np.int32)
    for stride in ravel(np.eye(3, dtype=np.intp), shape).tolist():
        around = values.take(band - stride).astype(np.int32) + values.take(band + stride)
        values[band] = smooth = (around + 2 * smooth) >> 2
    return Depth(grid, band, outside_mm)


def clear_around(depth: Depth, tubes: Sequence[Tube], openings: Sequence[Opening]) -> None:
    """Openings keep clear of other tubes, but a wide airway's own shape may bulge into one."""
    grid, by_id = depth.grid, {tube.branch.id: tube for tube in tubes}
    points, radii, branch = spheres_of(tubes)
    is_wide = radii > _WIDE_MM
    points, radii, branch = points[is_wide], radii[is_wide], branch[is_wide]
    for opening in openings:
        room_mm = opening.radius_mm + (GAP + 1) * grid.spacing_mm
        away = cdist([opening.centre_mm], points)[0] - radii - room_mm
        if not (away[branch != opening.branch.id] < _BULGE * grid.spacing_mm).any():
            continue
        low, high = np.transpose(
            grid.nearest_voxels(np.add.outer([-room_mm, room_mm], opening.centre_mm))
        )
        box = grid.crop(tuple(map(slice, low, high + 1)))
        places = box.to_points(np.indices(box.shape).reshape(3, -1).T)
        tube = by_id[opening.branch.id]
        near = cdist([opening.centre_mm], tube.points_mm)[0] < 2 * room_mm
        own = (tube.radii_mm[near] - cdist(places, tube.points_mm[near])).max(axis=1)
        beyond = cdist([opening.centre_mm], places)[0] - room_mm
        most = PER_MM * (np.maximum(own + _LEEWAY_MM, beyond) + depth.outside_mm)
        np.minimum(box.values, most.reshape(box.shape).astype(box.values.dtype), out=box.values)


def _enough_of(tube: Tube) -> Array:
    """Spheres so far apart leave ripples of 0.02 mm."""
    steps = np.diff(arc_lengths(tube.points_mm), prepend=0) / (0.4 * np.sqrt(tube.radii_mm))
    used = np.diff(np.floor(np.cumsum(steps)), prepend=-1) > 0
    used[-1] = True
    return used


def _raise(grid: Volume, points_mm: Array, radii_mm: Array, tags: Array | None = None) -> None:
    """To the depth in the deepest sphere, whose tag becomes the lowest byte. All fit the grid."""
    centres, radii = grid.to_indices(points_mm), radii_mm / grid.spacing_mm
    lows, sides = np.ceil(centres - radii[:, None]).astype(int), (2 * radii).astype(int) + 1
    scale = PER_MM * grid.spacing_mm
    for side in np.unique(sides).tolist():
        alike = np.flatnonzero(sides == side)
        for rows in np.array_split(alike, min(1 + len(alike) * side**3 // _AT_ONCE, len(alike))):
            offsets = scale * ((lows[rows] - centres[rows])[..., None] + np.arange(side))
            z, y, x = (offsets**2).astype(np.float32).swapaxes(0, 1)
            planes = (y[:, :, None] + x[:, None]).reshape(len(rows), 1, -1)
            depth = np.sqrt(squares := z[:, :, None] + planes, out=squares)
            np.subtract((scale * radii[rows, None, None]).astype(np.float32), depth, out=depth)
            cubes = depth.astype(grid.values.dtype)
            if tags is not None:
                cubes = (256 * cubes + tags[rows, None, None]) * (cubes > 0)
            # A slice for each sphere is several times faster than an index for each voxel.
            for cube, (k, j, i) in zip(cubes, lows[rows].tolist(), strict=True):
                box = grid.values[k : k + side, j : j + side, i : i + side]
                np.maximum(box, cube.reshape(box.shape), out=box)


def _depth_in_mask(outcome: Outcome, tubes: Sequence[Tube], reach_mm: float) -> Sampler:
    """Blurred past its terraces, and moved to the measured wall."""
    lumen, keep = outcome.candidates.lumen, np.zeros_like(outcome.keep)
    for tube in tubes:
        keep[tube.branch._rows] |= tube.branch.radii_mm.max() > _WIDE_MM - 1
    voxels, spacing = lumen.voxels[lumen.kept(keep)], np.array(lumen.frame.GetSpacing()[::-1])
    margin = np.ceil((reach_mm + 4) / spacing).astype(int)
    low = voxels.min(axis=0) - margin
    values = np.zeros(voxels.max(axis=0) - low + margin + 1, np.float32)
    values[tuple((voxels - low).T)] = 1
    blur_mm = np.maximum(0.9, 0.5 * spacing)
    outside = ndimage.distance_transform_edt(values == 0, spacing) if reach_mm else None
    ndimage.gaussian_filter(values, blur_mm / spacing, output=values, truncate=3)
    # A blurred edge is an error function of the depth.
    near = values > 0
    depths = np.full(values.shape, -np.float32(3.1 * blur_mm.min()))
    depths[near] = blur_mm.min() * special.ndtri(values[near].clip(1e-3, 1 - 1e-3))
    if outside is not None:
        depths = np.where(outside > 2, spacing.min() / 4 - outside, depths)

    def depth(points_mm: Array) -> Array:
        return at_points(depths, points_mm, lambda own: continuous_indices(lumen.frame, own) - low)

    points, radii, _ = spheres_of(tubes)
    # An extension lies outside the mask, and says nothing of where its wall is.
    wide = (radii > _WIDE_MM) & (np.concatenate([tube.is_own for tube in tubes]) > 0)
    rays = fan_of_rays(np.gradient(points, axis=0)[wide], 12) * radii[wide, None, None]
    offset = np.median(depth(points[wide, None] + rays).mean(axis=1))
    return lambda points_mm: depth(points_mm) - offset
