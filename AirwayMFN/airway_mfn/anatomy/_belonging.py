"""Whether a scan is the one that some airways, or some lobes, were drawn on."""

import numpy as np
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn.geometry._polylines import along_rays, fan_of_rays, quantile, steps_along
from airway_mfn.geometry._volume import Array, Sampler, Volume
from airway_mfn.tree._branches import Tree, all_points

# A narrower lumen can be lost in the blur of its own wall.
_RESOLVED_RADIUS_MM = 1.2
# The wall is looked for on so many rays, at these distances beyond the lumen.
_RAYS = 8
_BEYOND_MM = np.array([0.3, 1.0, 2.0, 3.0])
# An airway shows where its centre is darker than the first, and its wall denser by the second.
_LUMEN_HU = -500.0
_WALL_CONTRAST_HU = 200.0
# Halfway between lung and soft tissue.
_AERATED_HU = -400.0
# Twigs can be found where they show no wall, so only so many of the widest branches count.
_WIDEST_BRANCHES = 60
# Their own scan shows over four fifths of them, and another patient's at most a quarter.
# Thick slices with a soft kernel can show under three fifths, so less is asked of them.
_SLICES_MM, _LEAST_SHOWN = (1.5, 3.0), (0.6, 0.45)
_LEAST_PLEURA = 0.45
_TOGETHER = "Check that the two belong together, and were taken in the same breath."


def check_airways_belong(tree: Tree, hu: Sampler, slice_mm: float, whose: str) -> None:
    """Another scan has air in most of those places too, in its lungs, but no wall around it."""
    by_width = sorted(tree.branches, key=lambda branch: -quantile(branch.radii_mm, 0.5))
    tree = Tree(branches=tuple(by_width[:_WIDEST_BRANCHES]))
    points, radii = all_points(tree)
    tangents = np.concatenate([steps_along(branch.points) for branch in tree.branches])
    is_wide = radii >= min(max(_RESOLVED_RADIUS_MM, 0.6 * slice_mm), np.percentile(radii, 75))
    rays = fan_of_rays(tangents[is_wide], _RAYS)
    around = hu(along_rays(points[is_wide], rays, radii[is_wide, None, None] + _BEYOND_MM))
    wall, centre = np.percentile(around.max(axis=2), 30, axis=1), hu(points[is_wide])
    is_shown = (centre < _LUMEN_HU) & (wall - centre > _WALL_CONTRAST_HU)
    # By the branch, or a trachea that happens to lie alike would outweigh the rest.
    weights = np.concatenate([np.full(len(b.points), 1 / len(b.points)) for b in tree.branches])
    share = np.average(is_shown, weights=weights[is_wide])
    if share < np.interp(slice_mm, _SLICES_MM, _LEAST_SHOWN):
        raise InputError(
            f"the CT shows no airway at {1 - share:.0%} of {whose} larger bronchi. {_TOGETHER}"
        )


def check_lungs_belong(lungs: Array, hu: Volume) -> None:
    """`lungs` is a mask on that grid. At a true pleura there is air within, and none beyond."""
    is_air = hu.values < _AERATED_HU
    near, far = (ndimage.maximum_filter(lungs, size) for size in (3, 5))
    within = ndimage.minimum_filter(lungs, 3) & ~ndimage.minimum_filter(lungs, 5)
    beyond = far & ~near
    if not (within.any() and beyond.any()) or (
        is_air[within].mean() - is_air[beyond].mean() < _LEAST_PLEURA
    ):
        raise InputError(f"the given lobes do not end where the CT's lungs do. {_TOGETHER}")
