"""Measure the lumen and the wall on the plane across each centerline point."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from airway_mfn.geometry._polylines import (
    along_rays,
    arc_lengths,
    fan_of_rays,
    quantile,
    steps_along,
)
from airway_mfn.geometry._threads import in_chunks
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._ring_fit import fit_rings
from airway_mfn.tree._branches import (
    Branch,
    Tree,
    all_points,
    by_branch,
    children_of,
    seen_open,
)
from airway_mfn.tree._points import PointTable
from airway_mfn.tree.tracing._centering import RAYS, cast_rays

# So many rays that meet no wall are a side branch's mouth. More are a fork.
_MOST_OPEN_RAYS = 2
# Within a fork, so many rays must still meet the branch's own wall.
_LEAST_CLOSED_RAYS = 6
_GLANCING = 1.35
_LEAST_CROWDED_RADIUS_MM = 1.0
_APART_RADII = 0.4
_OFFSETS_MM = np.arange(-1.8, 5.0, 0.35)
_LUNG_HU = -600.0
_LEAST_RAYS_IN_LUNG = 5
# The fit's priors, since these are about known while radius and thickness are nearly free.
# A scanner's usual blur.
_BLUR_MM = 0.65
# The lumen holds air.
_AIR_HU = -990.0
# A wall is soft tissue, however much the blur dims it.
_WALL_HU = 20.0
_SPREAD = np.array([1.5, 1.5, 0.2, 20.0, 12.0, 400.0])
_NOISE_HU = 20.0
_WORST_MISFIT = 3.5
_FURTHEST_FROM_MASK_MM = 1.5
_FANS_AT_ONCE = 200


@dataclass(frozen=True)
class Outlines:
    """For each point a fan of `rays`, each one's reach to the wall, and that wall's thickness."""

    rays: Array
    reach_mm: Array
    wall_mm: Array

    @property
    def sections(self) -> Array:
        """(points, SECTION_COLUMNS)"""
        widths = self.reach_mm + np.roll(self.reach_mm, RAYS // 2, axis=1)
        diameters = 2 * np.sqrt((self.reach_mm**2).mean(axis=1))
        return np.column_stack([diameters, widths.min(axis=1), widths.max(axis=1), self.wall_mm])


def with_sections(table: PointTable, lumen: Sampler, hu: Sampler | None) -> PointTable:
    """`lumen` is above one half in the mask. Given `hu`, the scan itself places the wall."""
    tree, children = table.whole, children_of(table.whole)
    points, radii = all_points(tree)
    tangents = np.concatenate([steps_along(branch.points) for branch in tree.branches])
    fit = partial(fit_outlines, points, tangents, radii, lumen=lumen, hu=hu)
    usable = np.concatenate([_between_forks(b, tree, children) for b in tree.branches])
    found = fit(usable, most_open=_MOST_OPEN_RAYS).sections
    # A short bronchus lies within its forks throughout, yet part of its own wall is there to see.
    crowded = np.concatenate(
        [
            _middle_of(branch) & np.isnan(own[:, 0]).all()
            for branch, own in zip(tree.branches, by_branch(found, tree), strict=True)
        ]
    )
    found[crowded] = fit(crowded).sections[crowded]
    return table.with_columns(sections=by_branch(found, tree))


def fit_outlines(
    points: Array,
    tangents: Array,
    radii: Array,
    usable: Array,
    lumen: Sampler,
    hu: Sampler | None,
    most_open: int = RAYS - _LEAST_CLOSED_RAYS,
) -> Outlines:
    """NaN but at the `usable` points from which at most `most_open` rays meet no wall."""
    found = Outlines(
        fan_of_rays(tangents, RAYS),
        np.full((len(points), RAYS), np.nan),
        np.full(len(points), np.nan),
    )
    if not usable.any():
        return found
    rays, reach, is_open = cast_rays(points[usable], tangents[usable], radii[usable], lumen)
    # A few open rays are a side branch's mouth. Beside more, the next rays glance into the fork.
    in_fork = is_open.sum(axis=1, keepdims=True) > _MOST_OPEN_RAYS
    is_open |= in_fork & (reach > _GLANCING * np.percentile(reach, 25, axis=1, keepdims=True))
    ranked, count = np.sort(reach, axis=1), RAYS - (is_open * in_fork).sum(axis=1, keepdims=True)
    middle = np.mean([np.take_along_axis(ranked, at // 2, 1) for at in (count - 1, count)], 0)
    closed = (is_open.sum(axis=1) <= most_open) & (middle[:, 0] > 0)
    reach, measured = np.where(is_open, middle, reach)[closed], np.flatnonzero(usable)[closed]
    if hu is not None and len(measured):
        reach, found.wall_mm[measured] = _fit_to_scan(
            points[measured], rays[closed], reach, hu, measured
        )
    found.reach_mm[measured] = reach
    return found


def _middle_of(branch: Branch) -> Array:
    along = np.arange(len(branch.points)) / (len(branch.points) - 1)
    is_wide = quantile(branch.radii_mm, 0.5) > _LEAST_CROWDED_RADIUS_MM
    return (along > 0.35) & seen_open(branch) & is_wide


def _between_forks(branch: Branch, tree: Tree, children: list[list[int]]) -> Array:
    along = arc_lengths(branch.points)
    above = branch if branch.parent is None else tree.branches[branch.parent]
    first = min(above.radii_mm[-1] + 0.5, 0.45 * along[-1])
    last = along[-1] - min(
        branch.radii_mm[-1] * (1 if children[branch.id] else 1.5), 0.3 * along[-1]
    )
    usable = (along >= first) & (along <= last) & seen_open(branch)
    # At a narrow angle, siblings share one lumen well past their fork.
    for sibling in (
        tree.branches[n] for n in children[above.id] if above is not branch and n != branch.id
    ):
        apart = np.linalg.norm(branch.points[:, None] - sibling.points, axis=-1) - sibling.radii_mm
        usable &= apart.min(axis=1) > _APART_RADII * branch.radii_mm
    return usable


def _fit_to_scan(
    points: Array, rays: Array, reach: Array, hu: Sampler, places: Array
) -> tuple[Array, Array]:
    """Each ray's reach to the wall, and the wall's thickness where lung lies behind it."""
    profile, has_lung = np.empty((len(points), len(_OFFSETS_MM))), np.empty(len(points), bool)

    def read(part: slice) -> None:
        profile[part], has_lung[part] = _profiles(points[part], rays[part], reach[part], hu)

    in_chunks(read, len(points), _FANS_AT_ONCE)
    for step in (-1, 1):
        beside = np.roll(places, step) == places - step
        profile[beside] += (np.roll(profile, step, axis=0) - profile)[beside] / 3
    start = reach.mean(axis=1)
    prior = np.tile([0.0, 1.0, _BLUR_MM, _AIR_HU, _WALL_HU, 0.0], (len(points), 1))
    prior[:, 0], prior[:, 5] = start + 0.3, ndimage.uniform_filter1d(profile, 3, axis=1)[:, -2]
    rings = fit_rings(start[:, None] + _OFFSETS_MM, profile, prior, _SPREAD, _NOISE_HU)
    shift = np.where(
        np.abs(rings.radius - start) < _FURTHEST_FROM_MASK_MM, rings.radius - start, np.nan
    )
    trusted = (
        has_lung & (rings.outside < _LUNG_HU) & (rings.misfit < _WORST_MISFIT) & np.isfinite(shift)
    )
    return np.maximum(reach + shift[:, None], 0.05), np.where(trusted, rings.thickness, np.nan)


def _profiles(points: Array, rays: Array, reach: Array, hu: Sampler) -> tuple[Array, Array]:
    """Each section's densities from its lumen outward, and whether lung lies behind its wall."""
    # Rays are lined up on the mask's outline, so that a section need not be round.
    values = hu(along_rays(points, rays, reach[..., None] + _OFFSETS_MM))
    crest = np.maximum.accumulate(np.where(_OFFSETS_MM > -0.5, values, -np.inf), axis=2)
    in_lung = ((values < _LUNG_HU) & (values < crest - 30) & (_OFFSETS_MM > 1)).any(axis=2)
    has_lung = in_lung.sum(axis=1) >= _LEAST_RAYS_IN_LUNG
    # The median over the rays that end in lung leaves out the artery that runs alongside.
    used = in_lung | ~has_lung[:, None]
    ranked = np.sort(np.where(used[..., None], values, np.inf), axis=1)
    count, row = used.sum(axis=1), np.arange(len(points))
    return (ranked[row, (count - 1) // 2] + ranked[row, count // 2]) / 2, has_lung
