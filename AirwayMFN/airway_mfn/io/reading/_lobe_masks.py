"""Read lobes that another tool made, and number them as ours are."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn.anatomy.naming._atlas import LOBE_WORDS, LOBES
from airway_mfn.geometry._volume import Array, image_on
from airway_mfn.io.reading._folders import volumes_in
from airway_mfn.io.reading._images import ImageSource, name_of, read_as_stored, scalar
from airway_mfn.io.reading._masks import Label, read_mask, segments_in
from airway_mfn.io.reading._regular_grid import squared

# The values of RUL, RML, RLL, LUL and LLL: ours, lungmask's, and those of TotalSegmentator's
# second and first versions.
_NUMBERINGS = ((1, 2, 3, 4, 5), (3, 4, 5, 1, 2), (12, 13, 14, 10, 11), (15, 16, 17, 13, 14))


def read_lobes(source: ImageSource) -> list[tuple[sitk.Image, Array]]:
    """Each way to read it: an image of bytes, and the lobe from 1 that each value would be.

    A label map does not say whose numbering it has, so the airways have to choose.
    """
    if not isinstance(source, sitk.Image) and Path(source).is_dir():
        return [(_of_folder(Path(source)), np.arange(256, dtype=np.uint8))]
    name, stored = name_of(source), read_as_stored(source, None, layers=True).image
    if named := {lobe: own for own in segments_in(stored) if (lobe := _lobe_named(own.name))}:
        image = squared(name, _of_segments(stored, named), is_labels=True).image
        return [(image, np.arange(256, dtype=np.uint8))]
    values = sitk.GetArrayViewFromImage(stored := scalar(stored))
    if not values.min() >= 0 or (values.dtype.kind == "f" and (values % 1).any()):
        raise InputError(
            f"{private(name)} has negative values or fractions, so it is not a map of lobes"
        )
    image = squared(name, image_on(stored, values.clip(0, 255).astype(np.uint8)), is_labels=True)
    tables = np.zeros((len(_NUMBERINGS), 256), np.uint8)
    np.put_along_axis(tables, np.array(_NUMBERINGS), np.arange(1, len(LOBES) + 1), axis=1)
    return [(image.image, table) for table in tables]


def _lobe_named(name: str) -> int:
    """From 1, or 0. The words may come in any order, as in lung_upper_lobe_left."""
    said = re.sub("superior", "upper", re.sub("inferior", "lower", name.casefold()))
    words = set(re.findall("[a-z]+", said))
    for number, (lobe, spelled) in enumerate(LOBE_WORDS.items(), 1):
        if words == {lobe.casefold()} or words - {"lung", "of"} == set(spelled.split()):
            return number
    return 0


def _of_segments(stored: sitk.Image, segments: dict[int, Label]) -> sitk.Image:
    lobes = np.zeros(stored.GetSize()[2::-1], np.uint8)
    for number, segment in segments.items():
        layer = scalar(stored, segment.layer)
        lobes[sitk.GetArrayViewFromImage(layer) == segment.value] = number
    return image_on(layer, lobes)


def _of_folder(folder: Path) -> sitk.Image:
    """A file for each lobe, as TotalSegmentator writes by default."""
    paths = {_lobe_named(name): path for name, path in volumes_in(folder).items()}
    paths.pop(0, None)
    if not paths:
        raise InputError(
            f"{private(folder, 'the folder')} holds no lobe's mask, such as "
            "lung_upper_lobe_left.nii.gz"
        )
    grid = read_mask(next(iter(paths.values())))
    lobes = np.zeros(grid.GetSize()[::-1], np.uint8)
    for number, path in paths.items():
        mask = sitk.Resample(read_mask(path), grid, interpolator=sitk.sitkNearestNeighbor)
        lobes[sitk.GetArrayViewFromImage(mask) > 0] = number
    return image_on(grid, lobes)
