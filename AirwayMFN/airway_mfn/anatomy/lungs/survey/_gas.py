"""Gas that is no lung: in the stomach or the bowel, or in the pleural space.

It has no vessels, and tissue seals it all round. Emphysema fades into the lung beside it, and a
bulla lies mostly against lung.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from airway_mfn.geometry._morphology import grown, shrunk
from airway_mfn.geometry._volume import Array, Volume, bounding_box, true_voxels

_AIR_HU = -1000.0
# What is denser than this is a wall, and no lung.
_SOLID_HU = -400.0
# A pocket needs a dark core this wide, which lung has too many vessels for.
_NARROWEST_MM = 6.0
# A pocket is sealed where something denser than lung lies within this distance.
_SEAL_MM = 4.0
# It is walled where solid tissue lies within this distance.
_WALL_MM = 4.0
# A pocket tapers, and runs on so far where it is narrower than that.
_THIN_EDGE_MM = 24.0
# A pocket whose core has under a quarter of this is not looked at.
_LEAST_ML = 2.0
# A smaller pocket against the chest wall is taken for a bulla, and stays lung.
_LEAST_PLEURAL_ML = 40.0
# Gas is sealed along at least this share of its surface. Emphysema fades into the lung.
_SEALED = 0.75
# Pleural air is walled along at least this share. A bulla lies mostly against lung.
_WALLED = 0.4
# A pocket that is walled along more than this share is in the stomach or the bowel.
_GUT = 0.78


@dataclass(frozen=True)
class Gas:
    """`pleural` has the middle and the millilitres of each pocket between lung and chest wall."""

    mask: Array
    pleural: list[tuple[Array, float]]


def gas_outside_lungs(hu: Volume, air: Array, airways_mm: Array) -> Gas:
    """`air` is all within the body. What holds one of the `airways_mm` is an airway."""

    def voxels(mm: float) -> int:
        return round(mm / hu.spacing_mm)

    gas = Gas(np.zeros(hu.shape, bool), [])
    if not (inner := shrunk(air, 3)).any():
        return gas
    # The denser half is lung, even where a whole side is gas.
    lung_hu = float(np.percentile(hu.values[inner], 60))
    size, millilitres = voxels(_NARROWEST_MM) | 1, hu.spacing_mm**3 / 1000
    is_dark = air & (hu.values < (lung_hu + _AIR_HU) / 2)
    if not (is_core := shrunk(is_dark, size)).any():
        return gas
    cores, span = np.zeros(hu.shape, np.int32), bounding_box(is_core)
    cores[span], count = ndimage.label(is_core[span])
    counts = np.bincount(cores[is_core], minlength=count + 1)
    counts[cores[hu.nearest_voxels(airways_mm)]] = 0
    margin = size + voxels(_THIN_EDGE_MM)
    for label, box in enumerate(ndimage.find_objects(cores[span]), 1):
        if counts[label] * millilitres < _LEAST_ML / 4:
            continue
        box = tuple(
            slice(max(at.start + side.start - margin, 0), at.start + side.stop + margin)
            for at, side in zip(span, box, strict=True)
        )
        own = grown(cores[box] == label, size)
        surface, around = own & ~ndimage.binary_erosion(own), hu.values[box]
        sealed = np.mean(ndimage.binary_dilation(around > lung_hu, None, voxels(_SEAL_MM))[surface])
        walled = np.mean(grown(around > _SOLID_HU, 2 * voxels(_WALL_MM) + 1)[surface])
        volume_ml = np.count_nonzero(own) * millilitres
        is_pleural = _WALLED < walled <= _GUT and volume_ml > _LEAST_PLEURAL_ML
        if sealed > _SEALED and (is_pleural or walled > _GUT):
            gas.mask[box] |= ndimage.binary_dilation(own, None, voxels(_THIN_EDGE_MM), is_dark[box])
            if is_pleural:
                places = hu.crop(box).to_points(true_voxels(cores[box] == label))
                middle = places[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()]
                gas.pleural.append((middle, volume_ml))
    return gas
