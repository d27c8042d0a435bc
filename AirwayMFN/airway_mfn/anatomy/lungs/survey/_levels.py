"""The scan's offset and thresholds, from the air in the tree and the lung around it."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.tree._branches import Tree, all_points

_AIR_HU = -1000.0
_SOFT_HU = 30.0
_AROUND = np.vstack([np.eye(3), -np.eye(3)])
# The lung's density is sampled this far from small airways, clear of their walls.
_BESIDE_MM = 6.0
# Denser samples are of disease, and must not raise the threshold of tissue.
_DENSEST_LUNG_HU = -600.0
# Gas lies this far on the way from air to lung, and no higher than without a tree.
_GAS_SHARE = 0.3


def levels_around(tree: Tree, scan: sitk.Image) -> Calibration:
    values, (points, radii) = scan_sampler(scan, lambda values: values), all_points(tree)
    wide = points[radii > 0.6 * radii.max()]
    offset = round(np.nanmedian(values(wide[:, None] + 0.2 * radii.max() * _AROUND)) - _AIR_HU)
    plain = Calibration(offset).as_scanned
    narrow = points[radii <= np.median(radii)]
    around = plain.to_hounsfield(values(narrow[:, None] + _BESIDE_MM * _AROUND))
    lung = min(float(np.median(around)), _DENSEST_LUNG_HU)
    gas = min(_AIR_HU + _GAS_SHARE * (lung - _AIR_HU), plain.gas_hu)
    return replace(plain, tissue_hu=(lung + _SOFT_HU) / 2, gas_hu=gas)
