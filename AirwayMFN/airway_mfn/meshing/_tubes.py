"""The tree as tubes of its measured widths: cut back, kept apart, and with room at each end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from airway_mfn.geometry._polylines import (
    along_polyline,
    arc_lengths,
    cross_axes,
    evenly_spaced,
    smoothed,
    unit,
)
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree, sections, seen_open

# In voxels of the surface's grid: the step between a tube's spheres.
_STEP = 0.9
# In voxels: the least radius of a tube, so that the grid keeps it open.
THINNEST = 1.4
# In voxels: the least wall between two tubes, so that the grid keeps them apart.
GAP = 1.8
# In a stenosis too narrow to have sections, the mask's radius may be this much too small.
MASK_ERROR_MM = 0.7


@dataclass(frozen=True, eq=False)
class Tube:
    """`is_own` is 1 where the lumen's own shape holds, and falls to 0 towards a round opening."""

    branch: Branch
    points_mm: Array
    radii_mm: Array
    is_own: Array

    def reversed(self) -> "Tube":
        return Tube(self.branch, self.points_mm[::-1], self.radii_mm[::-1], self.is_own[::-1])


@dataclass(frozen=True, eq=False)
class Opening:
    """`normal` points out of the lumen."""

    branch: Branch
    centre_mm: Array
    normal: Array
    radius_mm: float
    extension_mm: float
    is_inlet: bool = False

    @cached_property
    def axes(self) -> Array:
        """Of its plane."""
        return np.concatenate(cross_axes(self.normal[None]))


def tubes_of(branches: Sequence[Branch], voxel_mm: float) -> list[Tube]:
    tubes = []
    for branch in branches:
        along, radii, measured = arc_lengths(branch.points), branch.radii_mm, sections(branch)[:, 0]
        if (known := np.isfinite(measured) & seen_open(branch)).any():
            of_sections = np.interp(along, along[known], measured[known] / 2)
            radii = np.minimum(of_sections, radii + MASK_ERROR_MM)
        if branch.parent is None:
            # A mask tapers off at its top.
            below = np.searchsorted(along, min(2 * np.median(radii), along[-1] / 2))
            radii = np.append(np.maximum(radii[:below], radii[below]), radii[below:])
        places = evenly_spaced(along, _STEP * voxel_mm)
        points = smoothed(along_polyline(branch.points, along, places), 2.0)
        radii = ndimage.gaussian_filter1d(np.interp(places, along, radii), 2.5, mode="nearest")
        tubes.append(Tube(branch, points, radii.clip(THINNEST * voxel_mm), np.ones(len(points))))
    return tubes


def spheres_of(tubes: Sequence[Tube]) -> tuple[Array, Array, Array]:
    """All points and radii, and the branch of each."""
    return (
        np.concatenate([tube.points_mm for tube in tubes]),
        np.concatenate([tube.radii_mm for tube in tubes]),
        np.concatenate([np.full(len(tube.radii_mm), tube.branch.id) for tube in tubes]),
    )


def kept_apart(tubes: Sequence[Tube], tree: Tree, voxel_mm: float) -> list[Tube]:
    """Narrowed where two touch that are far from their common fork."""
    points, radii, branch = spheres_of(tubes)
    fork_mm = np.zeros((len(tree.branches),) * 2)
    depths: dict[int | None, Array] = {None: np.zeros(1)}
    for tube in tubes:
        own, parent = tube.branch.id, tube.branch.parent
        start = 0 if parent is None else depths[parent][-1]
        depths[own] = start + arc_lengths(tube.points_mm)
        fork_mm[own] = fork_mm[:, own] = fork_mm[parent or 0]
        fork_mm[own, own] = depths[own][-1]
    depth, gap = np.concatenate([depths[tube.branch.id] for tube in tubes]), GAP * voxel_mm
    near = KDTree(points).query_ball_point(points, 2 * radii + gap, return_sorted=False)
    one, other = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near)
    common = np.minimum(fork_mm[branch[one], branch[other]], np.minimum(depth[one], depth[other]))
    both = radii[one] + radii[other]
    is_stranger = depth[one] + depth[other] - 2 * common > 4 * both + 8
    one, other, both = one[is_stranger], other[is_stranger], both[is_stranger]
    # The narrower of the two gives way the more, for its size.
    excess = (both + gap - np.linalg.norm(points[one] - points[other], axis=1)) / 2
    loss = np.zeros(len(points))
    np.maximum.at(loss, np.append(one, other), np.tile(excess, 2))
    losses = np.split(loss, np.flatnonzero(np.diff(branch)) + 1)
    return [
        replace(
            tube,
            radii_mm=(
                tube.radii_mm - ndimage.uniform_filter1d(ndimage.maximum_filter1d(own, 7), 7)
            ).clip(THINNEST * voxel_mm),
        )
        for tube, own in zip(tubes, losses, strict=True)
    ]


def with_openings(
    tubes: Sequence[Tube], diameters: float, voxel_mm: float
) -> tuple[list[Tube], list[Opening]]:
    """Each end goes straight on for so many diameters, as far as it stays clear of the others.

    A stub that never comes clear of its neighbours is left out.
    """
    by_id = {tube.branch.id: tube for tube in tubes}
    openings: list[Opening] = []
    points, radii, branch = spheres_of(tubes)
    spheres, rims = np.column_stack([points, radii, branch]), np.zeros((0, 4))
    children = Counter(tube.branch.parent for tube in tubes)
    for number in reversed([*by_id]):
        tube, is_end = by_id[number], not children[number]
        for is_inlet in [False] * is_end + [True] * (number == 0):
            others = spheres.compress(spheres[:, 4] != number, 0)
            outward = tube.reversed() if is_inlet else tube
            found = _opened(outward, others, rims, diameters, voxel_mm)
            if found:
                by_id[number] = tube = found[0].reversed() if is_inlet else found[0]
                openings.append(replace(found[1], is_inlet=is_inlet))
                rims = np.vstack([rims, [*found[1].centre_mm, found[1].radius_mm]])
                own = np.column_stack([tube.points_mm, tube.radii_mm, tube.radii_mm * 0 + number])
                spheres = np.concatenate([others, own])
            elif number:
                spheres = others
                children[by_id.pop(number).branch.parent] -= 1
    return [*by_id.values()], openings[::-1]


def _opened(
    tube: Tube, others: Array, rims: Array, diameters: float, voxel_mm: float
) -> tuple[Tube, Opening] | None:
    """`others` and `rims` are rows of a centre and a radius."""
    step, count, radius = _STEP * voxel_mm, len(tube.points_mm), float(tube.radii_mm[-1])
    back = min(round((2 * radius + 2) / step), count - 1)
    heading = unit(tube.points_mm[-1] - tube.points_mm[-1 - back])
    wanted = count - 1 + round(2 * radius * diameters / step)
    beyond = step * np.arange(1, wanted - count + round((3 * radius + 4) / step))
    points = np.concatenate([tube.points_mm, tube.points_mm[-1] + beyond[:, None] * heading])
    radii = np.append(tube.radii_mm, np.full(len(beyond), radius))
    reach = others[:, 3] + radii.max() + GAP * voxel_mm
    spread = np.linalg.norm(points - (middle := points.mean(axis=0)), axis=1).max()
    near = others[cdist(middle[None], others[:, :3])[0] < reach + spread]
    away = cdist(points, near[:, :3]) - near[:, 3]
    is_clear = away.min(axis=1, initial=np.inf) - radii > GAP * voxel_mm
    # Once it has come clear, an extension must not run into anything, and never into an opening.
    meets = ~is_clear & np.logical_or.accumulate(is_clear)
    to_rims = cdist(points, rims[:, :3]) - rims[:, 3]
    meets |= to_rims.min(axis=1, initial=np.inf) < radius + 1.5 * GAP * voxel_mm
    met = np.flatnonzero(meets[count:])
    is_clear[count + met.min(initial=len(points)) :] = False
    fits = np.flatnonzero(ndimage.minimum_filter1d(is_clear, 4, mode="constant", origin=1))
    if not len(fits):
        return None
    last = int(fits[np.abs(fits - wanted).argmin()])
    to_end = step * (min(last, count - 1) - np.arange(last + 1))
    is_own = np.minimum(
        np.append(tube.is_own, beyond * 0)[: last + 1], (to_end / (1.5 * radius) - 0.3).clip(0, 1)
    )
    normal = unit(points[last] - points[max(last - 5, 0)])
    extension_mm = step * max(last - count, 0)
    return (
        Tube(tube.branch, points[: last + 1], radii[: last + 1], is_own),
        Opening(tube.branch, points[last - 1], normal, float(radii[last - 1]), extension_mm),
    )
