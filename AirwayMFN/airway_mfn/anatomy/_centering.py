"""Move centerlines to the middle of the lumen, and take radii from its cross-sections."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from airway_mfn._volume import Array, Volume
from airway_mfn.anatomy._branching import POINT_SPACING_MM
from airway_mfn.anatomy._tree import Branch, Tree

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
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
        # Across a fork the section takes in the other branches, so the ends stay in place.
        along = np.arange(len(points)) * POINT_SPACING_MM
        freedom = np.ones(len(points))
        if branch.parent is not None:
            freedom = np.minimum(freedom, along / (2 * tree.branches[branch.parent].radii_mm[-1]))
        if branch.id in forks:
            freedom = np.minimum(freedom, along[::-1] / (2 * radii[-1]))
        sigma = max(1.0, 0.6 * float(np.median(radii))) / POINT_SPACING_MM
        for _ in range(_ROUNDS):
            shifts, measured = _cross_sections(_smoothed(points, sigma), branch.radii_mm, lumen)
            points = _smoothed(points, sigma) + freedom[:, None] * shifts
            radii = branch.radii_mm + freedom * (measured - branch.radii_mm)
        radii = np.maximum(ndimage.gaussian_filter1d(radii, sigma, mode="nearest"), _MIN_RADIUS_MM)
        branches.append(replace(branch, points=_smoothed(points, sigma), radii_mm=radii))
    return Tree(branches=tuple(branches))


def _smoothed(points: Array, sigma: float) -> Array:
    """Mirroring through the end points keeps them where they are."""
    reach = int(4 * sigma + 1)
    mirrored = np.pad(points, [(reach, reach), (0, 0)], "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(mirrored, sigma, axis=0)[reach:-reach]


def _cross_sections(points: Array, radii: Array, lumen: Volume) -> tuple[Array, Array]:
    """The shift to each section's centroid and its equivalent radius, from a fan of rays."""
    tangent = np.gradient(points, axis=0) + np.array([0, 0, 1e-9])
    tangent /= np.linalg.norm(tangent, axis=1, keepdims=True)
    first = np.cross(tangent, np.eye(3)[np.abs(tangent).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    second = np.cross(tangent, first)
    rays = first[:, None] * np.cos(_ANGLES)[:, None] + second[:, None] * np.sin(_ANGLES)[:, None]
    distances = (_RAY_RADII * radii + 0.5)[:, None, None] * _RAY_SHARES
    values = lumen.sample(points[:, None, None] + rays[:, :, None] * distances[..., None])
    values = np.minimum.accumulate(values, axis=-1)
    inner, outer = values[..., :-1], values[..., 1:]
    open_share = np.clip((inner - 0.5) / np.maximum(inner - outer, 1e-6), 0, 1)
    reach = open_share.sum(axis=-1) * distances[..., 1]
    squares = (reach**2).mean(axis=1)
    # The centroid of a star-shaped area is 2/3 of the mean of reach³ over the mean of reach².
    shifts = 2 / 3 * (reach[..., None] ** 3 * rays).mean(axis=1) / (squares[:, None] + 1e-9)
    return shifts, np.where(squares > 0, np.sqrt(squares), radii)
