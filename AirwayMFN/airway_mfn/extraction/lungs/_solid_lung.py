"""Lung without air: a collapsed or consolidated lobe, or a mass, with airways open within it.

It is as dense as the chest wall and the mediastinum, so the other lung's mirror image bounds it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.extraction.lungs._sides import LEFT, RIGHT, is_buried
from airway_mfn.geometry._volume import Array, Volume, bounding_box, true_voxels
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._points import POINT_SPACING_MM

# Less airway than this is buried in a healthy hilum too.
_LEAST_BURIED_MM = 25.0
_AIRLESS_SHARE = 0.6
_BONE_HU = 250.0
# What is thinner is a vessel, or lies between two ribs.
_THINNEST_MM = 10.5
_AROUND_AIRWAYS_MM, _BESIDE_MIDLINE_MM = 20.0, 15.0


@dataclass(frozen=True)
class SolidLung:
    """`lobes` has each solid voxel's lobe, from 1. The `airless` ones have no other part."""

    lobes: Array
    airless: tuple[str, ...]


def solid_lung(hu: Volume, tissue_hu: float, sides: Array, tree: Tree) -> SolidLung:
    lobes, airless = np.zeros_like(sides), []
    buried: dict[int, dict[int, Array]] = {RIGHT: {}, LEFT: {}}
    for number, lobe in enumerate(LOBES, 1):
        points = _airways_within(tree, lobe)
        own = points[is_buried(hu, tissue_hu, points)]
        if len(own) * POINT_SPACING_MM >= _LEAST_BURIED_MM:
            buried[LEFT if lobe.startswith("L") else RIGHT][number] = own
            airless += [lobe] * (len(own) > _AIRLESS_SHARE * len(points))
    for side, by_lobe in buried.items():
        if by_lobe and (sides == RIGHT + LEFT - side).any():
            airways = KDTree(np.concatenate(list(by_lobe.values())))
            owners = np.repeat(list(by_lobe), [len(own) for own in by_lobe.values()])
            voxels = _solid_voxels(hu, tissue_hu, sides, side, airways, tree)
            lobes[tuple(voxels.T)] = owners[airways.query(hu.to_points(voxels), eps=0.2)[1]]
    return SolidLung(lobes, tuple(lobe for lobe in airless if LOBES.index(lobe) + 1 in lobes))


def _airways_within(tree: Tree, lobe: str) -> Array:
    """Its segments' points. A collapse can leave them too small to name; then all but its trunk."""
    branches = [b for b in tree.branches if b.lobe == lobe]
    within = [b for b in branches if b.segment] or [b for b in branches if b.name != lobe]
    return np.concatenate([np.zeros((0, 3)), *(b.points for b in within)])


def _solid_voxels(
    hu: Volume, tissue_hu: float, sides: Array, side: int, airways: KDTree, tree: Tree
) -> Array:
    is_soft = (hu.values > tissue_hu) & ~ndimage.maximum_filter(hu.values > _BONE_HU, 3)
    aerated = (sides == side) & (hu.values < tissue_hu)
    voxels = true_voxels(_mirrored(hu, sides, side, tree) & is_soft)
    points = hu.to_points(voxels)
    # Below aerated lung are the heart and the liver, so there only the airways vouch for it.
    is_under_lung = np.maximum.accumulate(aerated[::-1], 0)[::-1][tuple(voxels.T)]
    is_cap = ~is_under_lung & (points[:, 2] > airways.mins[2] - _AROUND_AIRWAYS_MM)
    is_near = np.isfinite(airways.query(points, distance_upper_bound=_AROUND_AIRWAYS_MM)[0])
    solid = np.zeros(hu.shape, bool)
    solid[tuple(voxels[is_cap | is_near].T)] = True
    if not solid.any():
        return voxels[:0]
    box, size = bounding_box(solid, 8), round(_THINNEST_MM / hu.spacing_mm)
    # The closing takes in the airways themselves.
    whole = ndimage.grey_closing(solid[box], 3)
    pieces = hu.crop(box).with_values(ndimage.label(ndimage.grey_opening(whole, size))[0])
    around = airways.data[:, None] + _THINNEST_MM / 2 * np.vstack([np.eye(3), -np.eye(3)])
    entered = np.isin(pieces.values, pieces.values[pieces.nearest_voxels(around)])
    kept = ndimage.maximum_filter(entered & (pieces.values > 0), 5) & whole
    return true_voxels(kept) + [side.start for side in box]


def _mirrored(hu: Volume, sides: Array, side: int, tree: Tree) -> Array:
    """The other lung, about the plane midway between the ribs, and clear of the spine."""
    right, left = ((sides == own).any(axis=1) for own in (RIGHT, LEFT))
    columns = np.arange(hu.shape[2])
    middle = hu.to_indices(tree.branches[0].points[0])[2]
    if (both := right.any(axis=1) & left.any(axis=1)).any():
        first, last = right[both].argmax(axis=1), columns[-1] - left[both, ::-1].argmax(axis=1)
        is_wide = last - first >= np.median(last - first)
        middle = np.median((first + last)[is_wide]) / 2
    across = np.rint(2 * middle - columns).astype(int).clip(0, columns[-1])
    outward_mm = (columns - middle) * hu.spacing_mm * (1 if side == LEFT else -1)
    return (sides[..., across] == RIGHT + LEFT - side) & (outward_mm > _BESIDE_MIDLINE_MM)
