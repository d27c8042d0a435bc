"""Where the trachea begins. The larynx and the pharynx above it are no part of the tree."""

import numpy as np
from scipy import ndimage

from airway_mfn.extraction.chest._trachea import LUMEN_HU
from airway_mfn.geometry._polylines import runs
from airway_mfn.geometry._volume import IN_SLICE, Array, Volume

# Above the lungs' apex: the lowest and the highest that the cricoid lies.
NECK_MM = (5.0, 50.0)
# The glottis has less than this share of the trachea's section.
_NARROW = 0.5
# The pharynx has more than so many times that section.
_WIDE = 1.9
# The lumen starts to taper this far below where it has halved.
_SUBGLOTTIS_MM = 8.0
_USUAL_OVER_MM = 40.0
# A narrowing that is so many times deeper than wide could be the glottis.
_SLIT = 1.6
# It is a stenosis only if the trachea goes on above it for longer than the larynx's vestibule.
_ABOVE_SLIT_MM = 24.0
# Above any other narrowing, this much trachea is enough.
_ABOVE_STENOSIS_MM = 4.0


def top_of_trachea_mm(hu: Volume, column_mm: Array, apex_mm: float) -> float:
    """Follow the column's air upwards, until its section is no longer a trachea's."""
    highest_mm = apex_mm + NECK_MM[1]
    below = column_mm[column_mm[:, 2] <= apex_mm + NECK_MM[0]]
    if not len(below):
        return highest_mm
    z, y, x = (int(index) for index in hu.nearest_voxels(below[0]))
    first = max(z - round(_USUAL_OVER_MM / hu.spacing_mm), 0)
    sections, _ = ndimage.label(hu.values[first:] < LUMEN_HU, IN_SLICE)
    areas, own = np.bincount(sections.ravel()), sections[z - first] == sections[z - first, y, x]
    zs, ys, xs = hu.nearest_voxels(below[below[:, 2] >= hu.origin_mm[2] + first * hu.spacing_mm])
    usual = np.median(areas[sections[zs - first, ys, xs]])
    followed = _followed(sections[z - first :], own)
    area, slit = (np.reshape(followed, (-1, 2)) / (usual, 1)).T
    is_usual = (area > _NARROW) & (area < _WIDE)
    for start, last in runs(~is_usual):
        # The sections from its end until the next odd one.
        above_mm = hu.spacing_mm * np.logical_and.accumulate(is_usual[last + 1 :]).sum()
        needed_mm = _ABOVE_SLIT_MM if slit[start] > _SLIT else _ABOVE_STENOSIS_MM
        if area[start : last + 1].max() > _WIDE or above_mm < needed_mm:
            top_mm = hu.origin_mm[2] + (z + 1 + start) * hu.spacing_mm - _SUBGLOTTIS_MM
            return float(np.clip(top_mm, apex_mm + NECK_MM[0], highest_mm))
    return highest_mm


def _followed(sections: Array, own: Array) -> list[tuple[int, float]]:
    """Each section's pixels, and its depth over its width. A closed one keeps the shape below."""
    followed = []
    for labels in sections[1:]:
        if label := np.bincount(labels[own & (labels > 0)], minlength=1).argmax():
            own = labels == label
        depth, width = (int(own.any(axis=axis).sum()) for axis in (1, 0))
        followed.append((int(own.sum()) * bool(label), depth / max(width, 1)))
    return followed
