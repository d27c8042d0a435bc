"""Find the lung of a lobe that its airways do not show: aerated behind a block, or airless.

Airless lung is as dense as the chest wall, the heart and the liver, so the other lung's mirror
image bounds it. Where a lobe was removed, the others have filled its place, and neither is found.
"""

from collections.abc import Collection

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.anatomy.findings._limits import LOBE_PERCENT
from airway_mfn.anatomy.lungs._parts import lobes_on
from airway_mfn.anatomy.lungs.survey._sides import LEFT, RIGHT, is_buried
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._morphology import closed, grown, opened
from airway_mfn.geometry._volume import Array, Volume, bounding_box, true_voxels
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._points import POINT_SPACING_MM

# Each lobe's usual middle, towards the back and the head, in standard deviations of its lung.
_MIDDLES = {
    "RUL": (-0.35, 1.0),
    "RML": (-1.2, -0.7),
    "RLL": (0.6, -0.6),
    "LUL": (-0.6, 0.5),
    "LLL": (0.6, -0.5),
}
# An airless lobe reaches so much further, wherever its neighbour is not aerated.
_SLACK = 1.0
# A lobe is blocked if this share of its usual place is far from all airways.
_UNSERVED_SHARE = 0.38
# Far means so many times as far as well-served lung is.
_UNSERVED_TIMES = 2.2
# Less airway than this is buried in solid tissue at a healthy hilum too.
_LEAST_BURIED_MM = 25.0
# So is less than this share of a lobe's airways.
_LEAST_BURIED_SHARE = 0.2
# Of a lobe's usual volume, the least that is worth looking at.
_LEAST_SIZE = 0.3
# Of a lobe's place. After surgery, the mediastinum and the diaphragm take less of it than this.
_SOLID_SHARE = 0.62
_BONE_HU = 250.0
# What is thinner is a vessel, or lies between two ribs.
_THINNEST_MM = 10.5
_BESIDE_MIDLINE_MM = 15.0
# On the left, tissue lies above the heart if it is less than this far below the carina.
_ABOVE_HEART_MM = 35.0
# It lies behind the heart if it is this far behind the carina.
_BEHIND_HEART_MM = 5.0
_ON_DIAPHRAGM_PERCENT = 8


class LobePlaces:
    """Where each lobe usually lies among `space_mm`, the points that one lung would fill."""

    def __init__(self, space_mm: Array, side: int, back: int) -> None:
        self._side, self._back = side, back
        places = self._plane(space_mm)
        self._middle, self._spread = places.mean(axis=0), places.std(axis=0)

    def _plane(self, points_mm: Array) -> Array:
        return points_mm[:, 1:] * (self._back, 1)

    def is_in_place_of(self, lobe: str, points_mm: Array, slack: float = 0.0) -> Array:
        """Whether no other lobe's usual middle is nearer, by more than `slack`."""
        places = (self._plane(points_mm) - self._middle) / self._spread
        away = {own: np.linalg.norm(places - _MIDDLES[own], axis=1) for own in lobes_on(self._side)}
        return away[lobe] <= np.min(list(away.values()), axis=0) + slack

    def unserved(self, lobe: str, lung_mm: Array, airways_mm: Array) -> Array:
        """Points of the lung in this lobe's place, if the other lobes' airways keep out of it."""
        is_placed, away = self.is_in_place_of(lobe, lung_mm), KDTree(airways_mm).query(lung_mm)[0]
        usual = LOBE_PERCENT[lobe][0] / sum(LOBE_PERCENT[own][0] for own in lobes_on(self._side))
        if not _LEAST_SIZE * usual < is_placed.mean() < 1:
            return lung_mm[:0]
        least_mm = _UNSERVED_TIMES * min(np.median(away[~is_placed]), np.percentile(away, 30))
        is_far = is_placed & (away > least_mm)
        return lung_mm[is_far & (is_far.sum() > _UNSERVED_SHARE * is_placed.sum())]


class Hemithorax:
    """The space that one lung would fill. `back` is 1, or -1 if the header has it the wrong way."""

    def __init__(self, hu: Volume, sides: Array, side: int, tree: Tree, back: int) -> None:
        self._hu, self._side, self._tree, self._back = hu, side, tree, back
        self._own, self._mirror = sides == side, _mirrored(hu, sides, side, tree)
        space = true_voxels((self._own | self._mirror)[::2, ::2, ::2])
        self.places = LobePlaces(hu.to_points(2 * space), side, back)

    def airless(self, tissue_hu: float, missing: Collection[str], absent: Collection[str]) -> Array:
        """Each solid voxel's lobe, from 1. Open airways vouch for it, or else its own size."""
        hu, lobes, solid = self._hu, np.zeros(self._hu.shape, np.uint8), None
        for lobe in (lobe for lobe in lobes_on(self._side) if lobe not in absent):
            points = _airways_within(self._tree, lobe)
            buried = points[is_buried(hu, tissue_hu, points)]
            least = max(_LEAST_BURIED_MM / POINT_SPACING_MM, _LEAST_BURIED_SHARE * len(points))
            is_vouched = len(buried) >= least and lobe not in missing
            if not (self._mirror.any() and (is_vouched or lobe in missing)):
                continue
            solid = self._solid(tissue_hu) if solid is None else solid
            near = solid[self.places.is_in_place_of(lobe, hu.to_points(solid), _SLACK)]
            voxels = _thick_pieces(hu, near, buried if is_vouched else None)
            if is_vouched or self._fills_place_of(lobe, voxels):
                lobes[tuple(voxels.T)] = LOBES.index(lobe) + 1
        return lobes

    def _fills_place_of(self, lobe: str, voxels: Array) -> bool:
        solid, aerated = (
            np.count_nonzero(self.places.is_in_place_of(lobe, self._hu.to_points(own)))
            for own in (voxels, true_voxels(self._own))
        )
        other = sum(LOBE_PERCENT[own][0] for own in lobes_on(RIGHT + LEFT - self._side))
        usual = np.count_nonzero(self._mirror) * LOBE_PERCENT[lobe][0] / other
        return bool(solid > max(_LEAST_SIZE * usual, _SOLID_SHARE * (solid + aerated)))

    def _solid(self, tissue_hu: float) -> Array:
        """The voxels of soft tissue in this space, above the diaphragm and clear of the heart."""
        # Closed over its own large airways.
        hu, mirror = self._hu, closed(self._mirror, 9)
        aerated = self._own & (hu.values < tissue_hu)
        # Where aerated lung reaches lowest against the mirror's, it lies on the diaphragm.
        both = aerated.any(axis=0) & mirror.any(axis=0)
        rises = (aerated.argmax(axis=0) - mirror.argmax(axis=0))[both]
        rise = max(np.percentile(rises, _ON_DIAPHRAGM_PERCENT), 0) if len(rises) else 0
        is_soft = (hu.values > tissue_hu) & ~grown(hu.values > _BONE_HU, 3)
        voxels = true_voxels(mirror & is_soft)
        voxels = voxels[voxels[:, 0] > mirror.argmax(axis=0)[voxels[:, 1], voxels[:, 2]] + rise]
        if self._side == RIGHT:
            return voxels
        behind_mm = self._back * (hu.to_points(voxels) - self._tree.branches[0].points[-1])[:, 1]
        is_high = (
            hu.to_points(voxels)[:, 2] > self._tree.branches[0].points[-1, 2] - _ABOVE_HEART_MM
        )
        return voxels[is_high | (behind_mm > _BEHIND_HEART_MM)]


def _airways_within(tree: Tree, lobe: str) -> Array:
    """Its segments' points. A collapse can leave them too small to name; then all but its trunk."""
    branches = [b for b in tree.branches if b.lobe == lobe]
    within = [b for b in branches if b.segment] or [b for b in branches if b.name != lobe]
    return np.concatenate([np.zeros((0, 3)), *(b.points for b in within)])


def _thick_pieces(hu: Volume, voxels: Array, airways_mm: Array | None) -> Array:
    """Those that the airways enter, or without airways the largest."""
    if not len(voxels):
        return voxels
    solid = np.zeros(hu.shape, bool)
    solid[tuple(voxels.T)] = True
    box, size = bounding_box(solid, 8), round(_THINNEST_MM / hu.spacing_mm)
    # The closing takes in the airways themselves.
    whole = closed(solid[box], 3)
    pieces = hu.crop(box).with_values(ndimage.label(opened(whole, size))[0])
    if airways_mm is None:
        entered = np.bincount(pieces.values[pieces.values > 0], minlength=1).argmax(
            0, keepdims=True
        )
    else:
        around = airways_mm[:, None] + _THINNEST_MM / 2 * np.vstack([np.eye(3), -np.eye(3)])
        entered = pieces.values[pieces.nearest_voxels(around)]
    kept = grown(np.isin(pieces.values, entered) & (pieces.values > 0), 5) & whole
    return true_voxels(kept) + [side.start for side in box]


def _mirrored(hu: Volume, sides: Array, side: int, tree: Tree) -> Array:
    """The other lung, about the plane midway between the ribs, and clear of the spine."""
    own, other = ((sides == each).any(axis=1) for each in (side, RIGHT + LEFT - side))
    columns = np.arange(hu.shape[2])
    middle = hu.to_indices(tree.branches[0].points[0])[2]
    if (both := own.any(axis=1) & other.any(axis=1)).any():
        lungs = (own | other)[both]
        first, last = lungs.argmax(axis=1), columns[-1] - lungs[:, ::-1].argmax(axis=1)
        middle = np.median((first + last)[last - first >= np.median(last - first)]) / 2
    across = np.rint(2 * middle - columns).astype(int).clip(0, columns[-1])
    outward = np.sign(other.sum(axis=0) @ (middle - columns))
    is_clear = (columns - middle) * hu.spacing_mm * outward > _BESIDE_MIDLINE_MM
    return (sides.take(across, 2) == RIGHT + LEFT - side) & is_clear
