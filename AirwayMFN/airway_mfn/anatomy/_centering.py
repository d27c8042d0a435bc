"""Move centerlines to the middle of the lumen, and take radii from its cross-sections."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from airway_mfn._volume import Array, Volume
from airway_mfn.anatomy._branching import POINT_SPACING_MM
from airway_mfn.anatomy._tree import Branch, Tree, fan_of_rays

RAYS = 16
_RAY_SHARES = np.linspace(0, 1, 14)
_RAY_RADII = 1.7
_MIN_RADIUS_MM = 0.5
_ROUNDS = 2


def centre_tree(tree: Tree, lumen: Volume) -> Tree:
    """`lumen` is above one half inside. Where it shows none, points and radii are only smoothed."""
    branches: list[Branch] = []
    forks = {branch.parent for branch in tree.branches}
    for branch in tree.branches:
        points, radii = branch.points, branch.radii_mm
        freedom, sigma = _clear_of_forks(branch, tree, forks), _smoothing_points(branch)
        for _ in range(_ROUNDS):
            shifts, measured = _cross_sections(
                smoothed(points, sigma), branch.radii_mm, lumen.sample
            )
            points = smoothed(points, sigma) + freedom[:, None] * shifts
            radii = branch.radii_mm + freedom * (measured - branch.radii_mm)
        radii = np.maximum(ndimage.gaussian_filter1d(radii, sigma, mode="nearest"), _MIN_RADIUS_MM)
        branches.append(replace(branch, points=smoothed(points, sigma), radii_mm=radii))
    return Tree(branches=tuple(branches))


def with_radii_to(wall: Callable[[Array], Array], tree: Tree) -> Tree:
    """Widen or narrow the radii to where `wall` falls through one half at given points."""
    branches = []
    forks = {branch.parent for branch in tree.branches}
    last_change: dict[int | None, float] = {None: 0.0}
    for branch in tree.branches:
        _, measured = _cross_sections(branch.points, branch.radii_mm, wall)
        trust = _clear_of_forks(branch, tree, forks) ** 2 * (measured != branch.radii_mm)
        # Where no section can be trusted, the change carries on from the parent.
        changes = trust * (measured - branch.radii_mm) + 0.01 * last_change[branch.parent]
        changes, trust = ndimage.gaussian_filter1d(
            [changes, trust + 0.01], _smoothing_points(branch), mode="nearest"
        )
        last_change[branch.id] = float(np.median(changes / trust))
        radii = np.maximum(branch.radii_mm + changes / trust, _MIN_RADIUS_MM)
        branches.append(replace(branch, radii_mm=radii))
    return Tree(branches=tuple(branches))


def _clear_of_forks(branch: Branch, tree: Tree, forks: set[int | None]) -> Array:
    """From 0 at a fork, where a section takes in the other branches, to 1 well away from it."""
    along = np.arange(len(branch.points)) * POINT_SPACING_MM
    clear = np.ones(len(along))
    if branch.parent is not None:
        clear = np.minimum(clear, along / (2 * tree.branches[branch.parent].radii_mm[-1]))
    if branch.id in forks:
        clear = np.minimum(clear, along[::-1] / (2 * branch.radii_mm[-1]))
    return clear


def _smoothing_points(branch: Branch) -> float:
    return max(1.0, 0.6 * float(np.median(branch.radii_mm))) / POINT_SPACING_MM


def smoothed(points: Array, sigma: float) -> Array:
    """Mirroring through the end points keeps them where they are."""
    reach = int(4 * sigma + 1)
    mirrored = np.pad(points, [(reach, reach), (0, 0)], "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(mirrored, sigma, axis=0)[reach:-reach]


def _cross_sections(
    points: Array, radii: Array, lumen: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The shift to each section's centroid and its equivalent radius, from a fan of rays."""
    rays, reach, _ = cast_rays(points, np.gradient(points, axis=0), radii, lumen)
    squares = (reach**2).mean(axis=1)
    # The centroid of a star-shaped area is 2/3 of the mean of reach³ over the mean of reach².
    shifts = 2 / 3 * (reach[..., None] ** 3 * rays).mean(axis=1) / (squares[:, None] + 1e-9)
    return shifts, np.where(squares > 0, np.sqrt(squares), radii)


def cast_rays(
    points: Array, tangents: Array, radii: Array, lumen: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    """A fan across each point: its rays, how far each stays in the lumen, and which never leave."""
    rays = fan_of_rays(tangents, RAYS)
    distances = (_RAY_RADII * radii + 0.5)[:, None, None] * _RAY_SHARES
    values = lumen(points[:, None, None] + rays[:, :, None] * distances[..., None])
    values = np.minimum.accumulate(values, axis=-1)
    inner, outer = values[..., :-1], values[..., 1:]
    open_share = np.clip((inner - 0.5) / np.maximum(inner - outer, 1e-6), 0, 1)
    return rays, open_share.sum(axis=-1) * distances[..., 1], values[..., -1] > 0.5
