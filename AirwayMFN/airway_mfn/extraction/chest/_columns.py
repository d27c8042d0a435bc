"""Settle which column of air is the trachea, which the classifier's small window cannot tell.

A narrow trachea looks like an oesophagus, and a wide oesophagus like a trachea. One has a tree.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.geometry._morphology import grown
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import ALL_NEIGHBOURS, Array, Volume, unravel

TREE_WIDTH_MM = 40.0
# From this probability up, a voxel counts towards the tree that hangs from a column.
_POSSIBLE = 0.2
# The probability that the trachea's air is given, since the classifier can doubt it.
_SURE = 0.97
_AIR_HU = -850.0
# That air lies within this distance of the column's axis.
_AROUND_MM = 14.0
# A tube without a tree that runs beside the trachea for longer is no airway.
_ALONGSIDE_MM = 20.0
# The oesophagus lies within this distance of the axis: 18 mm in an adult.
_BESIDE_VOXELS = 26
# The trachea goes on this near to its own axis. The oesophagus lies further aside.
_IN_LINE_MM = 5.0
# The longest gap in the trachea's column that is taken for a stenosis.
_LONGEST_STENOSIS_MM = 30.0
# The air this near to the way across that gap is the trachea's.
_SLIT_MM = 8.0


def coarse_mask(probability: SparseVolume, level: float) -> Volume:
    voxels = probability.above(level).voxels
    every_other = np.zeros([-(-size // 2) for size in probability.shape], bool)
    every_other[tuple(voxels[(voxels % 2 == 0).all(axis=1)].T // 2)] = True
    return Volume(every_other, probability.origin_mm, 2 * probability.spacing_mm)


def pieces_and_widths_mm(mask: Volume) -> tuple[Array, Array]:
    """Each voxel's label, and each label's extent from right to left."""
    pieces, _ = ndimage.label(mask.values)
    widths = np.array([0, *(x.stop - x.start for _, _, x in ndimage.find_objects(pieces))])
    return pieces, widths * mask.spacing_mm


def goes_on_above(lower: Array, upper: Array) -> bool:
    """A stenosis cuts the trachea's column in two. The oesophagus lies further aside."""
    x, y, rise = upper[-1] - lower[0]
    return bool(0 < rise < _LONGEST_STENOSIS_MM and np.hypot(x, y) < _IN_LINE_MM + rise / 4)


def with_columns_settled(
    probability: SparseVolume, hu: Volume, columns: Sequence[Array]
) -> SparseVolume:
    """The air in the column with the widest tree becomes sure, and lone tubes beside it go."""
    mask = coarse_mask(probability, _POSSIBLE)
    pieces, widths = pieces_and_widths_mm(mask)
    labels = [int(np.bincount(pieces[mask.nearest_voxels(axis)]).argmax()) for axis in columns]
    label, trachea = max(zip(labels, columns, strict=True), key=lambda c: (widths[c[0]], len(c[1])))
    if widths[label] < TREE_WIDTH_MM:
        return probability
    aboves = [axis for axis in columns if goes_on_above(trachea, axis)]
    for above in aboves:
        probability = probability.maximum(_air_between(trachea[0], above[-1], hu))
    points, values = probability.points_mm, probability.values.copy()
    piece = pieces[mask.nearest_voxels(points)]
    is_own = piece == label
    for above in aboves:
        # Between the lungs' apices or above them, the classifier doubts any tube of air.
        is_own |= KDTree(above).query(points, distance_upper_bound=2 * _IN_LINE_MM)[0] < np.inf
        trachea = np.concatenate([above, trachea])
    own = np.flatnonzero(is_own & (hu.values.ravel()[probability.flat] < _AIR_HU))
    own = own[KDTree(trachea).query(points[own], distance_upper_bound=_AROUND_MM)[0] < np.inf]
    values[own] = np.maximum(values[own], _SURE)
    for other, axis in zip(labels, columns, strict=True):
        alongside_mm = min(axis[0, 2], trachea[0, 2]) - max(axis[-1, 2], trachea[-1, 2])
        if other and widths[other] < TREE_WIDTH_MM and alongside_mm > _ALONGSIDE_MM:
            near = grown(pieces == other, 3)[mask.nearest_voxels(points)]
            values[near & ~is_own] = 0
    values[_narrow_tubes_beside(trachea, probability, points, is_own)] = 0
    return SparseVolume.on(probability, probability.flat[values > 0], values[values > 0])


def _air_between(lower_mm: Array, upper_mm: Array, hu: Volume) -> SparseVolume:
    """Where the trachea narrows to a slit, the classifier can dismiss it outright."""
    way = draw_spheres(hu, np.linspace(lower_mm, upper_mm, 10), np.full(10, _SLIT_MM)).above(0.5)
    flat = way.flat[hu.values.ravel()[way.flat] < _AIR_HU]
    return SparseVolume.on(hu, flat, np.full(len(flat), _SURE))


def _narrow_tubes_beside(
    trachea: Array, probability: SparseVolume, points: Array, is_own: Array
) -> Array:
    """The rows of their voxels. They are too narrow to make a column on the coarse grid."""
    axis = [np.interp(points[:, 2], trachea[::-1, 2], own[::-1]) for own in trachea.T[:2]]
    aside_mm = np.hypot(*(points.T[:2] - axis))
    rows = np.flatnonzero(aside_mm < _BESIDE_VOXELS * probability.spacing_mm)
    voxels = unravel(probability.flat[rows], probability.shape)
    voxels -= voxels.min(axis=0)
    possible = np.zeros(voxels.max(axis=0) + 1, bool)
    possible[tuple(voxels.T)] = probability.values[rows] > _POSSIBLE
    piece = ndimage.label(possible, ALL_NEIGHBOURS)[0][tuple(voxels.T)]
    # A stenosis can break the trachea itself in two.
    is_trachea = (is_own | (aside_mm < _IN_LINE_MM))[rows]
    others = np.setdiff1d(piece, np.append(piece[is_trachea], 0))
    heights = points[rows, 2].clip(trachea[-1, 2], trachea[0, 2])
    is_long = [np.ptp(heights[piece == own]) > _ALONGSIDE_MM for own in others]
    return rows[np.isin(piece, others[is_long])]
