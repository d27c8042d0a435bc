"""Check another tool's lobes against the CT, and number them so that they hold our airways."""

from collections.abc import Collection, Sequence

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn.anatomy._belonging import check_lungs_belong
from airway_mfn.anatomy.lungs.survey._densitometry import labels_in
from airway_mfn.anatomy.lungs.survey._levels import levels_around
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.anatomy.naming._naming import missing_lobes
from airway_mfn.geometry._volume import Array, bounds_mm, image_on, nearest_image_voxels, resample
from airway_mfn.tree._branches import Tree

Numberings = Sequence[tuple[sitk.Image, Array]]
"""Images of bytes, each with the lobe that every value would be."""

# Unless this share of our airways lies in their own lobe, the mask is not this scan's five lobes.
_LEAST_AGREEMENT = 0.6
# The same for each lobe by itself, which tells when two small ones are swapped.
_LEAST_OF_A_LOBE = 0.5
_SPACING_MM = 2.0
_NUMBERED = (
    "Give this scan's five lobes from TotalSegmentator or lungmask, or numbered 1 RUL, 2 RML, "
    "3 RLL, 4 LUL, 5 LLL."
)


def lobes_that_fit(
    numberings: Numberings, tree: Tree, scan: sitk.Image, absent: Collection[str]
) -> sitk.Image:
    branches = [branch for branch in tree.branches if branch.segment and branch.lobe]
    if not branches:
        raise InputError("the lobes cannot be checked: no segmental bronchus was named")
    # Tools leave wide airways out of their lobes, so a branch's far end is asked.
    ends = np.array([branch.points[-1] for branch in branches])
    named = np.array([LOBES.index(str(branch.lobe)) + 1 for branch in branches])
    found = [table[_values_at(image, ends)] for image, table in numberings]
    best = int(np.argmax([np.mean(own == named) for own in found]))
    if (share := np.mean(found[best] == named)) < _LEAST_AGREEMENT:
        raise InputError(
            f"only {share:.0%} of the airways lie in their own lobe of the given lobes. {_NUMBERED}"
        )
    image, table = numberings[best]
    lobes = image_on(image, table[sitk.GetArrayViewFromImage(image)])
    hu = resample(scan, *bounds_mm(scan), _SPACING_MM, outside=np.nan)
    levels_around(tree, scan).to_hounsfield(hu.values)
    check_lungs_belong(labels_in(hu.to_image(), lobes) > 0, hu)
    _check_each(named, found[best], {*missing_lobes(tree), *absent})
    return lobes


def _check_each(named: Array, found: Array, exempt: Collection[str]) -> None:
    faults = []
    for number, lobe in enumerate(LOBES, 1):
        own = found[named == number]
        if len(own) and lobe not in exempt and np.mean(own == number) < _LEAST_OF_A_LOBE:
            other = ("no lobe", *(f"its {each}" for each in LOBES))[
                np.bincount(own[own != number]).argmax()
            ]
            faults.append(f"the airways of the {lobe} lie in {other}")
    if faults:
        raise InputError(
            f"in the given lobes, {' and '.join(faults)}. {_NUMBERED} If it is our names that are "
            "wrong, correct them first, and then give --corrections-from too."
        )


def _values_at(image: sitk.Image, points_mm: Array) -> Array:
    values = sitk.GetArrayViewFromImage(image)
    voxels, is_inside = nearest_image_voxels(image, values.shape, points_mm)
    return values[tuple(voxels.T)] * is_inside
