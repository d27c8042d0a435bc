"""Find the series in a folder of DICOM files, and read the one that is meant."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn.geometry._volume import continuous_indices

_MAX_SLICE_OFFSET = 0.25
# Fewer images than this beside a volume are its scouts and dose reports.
_LEAST_SLICES = 8


@dataclass(frozen=True)
class Series:
    """`header` has read the first file's."""

    uid: str
    files: tuple[str, ...]
    header: sitk.ImageFileReader

    @property
    def size(self) -> tuple[int, ...]:
        width, height, *frames = self.header.GetSize()
        return width, height, len(self.files) * int(np.prod(frames))

    def tag(self, key: str) -> str:
        return self.header.GetMetaData(key).strip() if self.header.HasMetaDataKey(key) else ""

    @property
    def number(self) -> str:
        return self.tag("0020|0011")


def choose_series(folder: Path, wanted: str | None) -> Series:
    """`wanted` is a series number or UID."""
    found = _series_below(folder)
    if not found:
        raise InputError(f"{folder} holds no DICOM images")
    if wanted is None:
        chosen = [series for series in found if series.size[2] >= _LEAST_SLICES] or found
    else:
        chosen = [series for series in found if wanted.strip() in (series.uid, series.number)]
    if len(chosen) == 1:
        return chosen[0]
    listing = "; ".join(
        f"{series.number or 'no number'}: {series.tag('0008|0060')} "
        f"{' x '.join(map(str, series.size))}, UID {series.uid}"
        for series in chosen or found
    )
    problem = f"holds {len(chosen)} DICOM series" if chosen else f"has no series {wanted}"
    raise InputError(f"{folder} {problem}. Give --series a number or UID from: {listing}")


def read_slices(folder: Path, series: Series) -> sitk.Image:
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(series.files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    # ITK stacks slices evenly and squarely, wherever their headers say that they are.
    stated = [reader.GetMetaData(k, "0020|0032").split("\\") for k in range(image.GetDepth())]
    indices = continuous_indices(image, np.array(stated, float))
    if np.abs(indices[:, 0] - np.arange(len(indices))).max() > _MAX_SLICE_OFFSET:
        raise InputError(
            f"{folder} has missing or unevenly spaced slices. Export the whole series again."
        )
    if np.abs(indices[:, 1:]).max() > 1:
        raise InputError(
            f"{folder} was scanned with a tilted gantry. Resample it to a regular grid first."
        )
    return image


def _series_below(folder: Path) -> list[Series]:
    uids = {
        uid
        for below, _, files in os.walk(folder)
        if files
        for uid in sitk.ImageSeriesReader.GetGDCMSeriesIDs(below)
    }
    found = []
    for uid in sorted(uids):
        files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), uid, recursive=True)
        header = sitk.ImageFileReader()
        header.SetImageIO("GDCMImageIO")
        header.SetFileName(files[0])
        header.ReadImageInformation()
        found.append(Series(uid, files, header))
    return found
