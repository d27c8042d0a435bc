"""Read scans and masks, and refuse what is not one."""

import gzip
import math
import os
import zlib
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._volume import continuous_indices, image_on

ImageSource: TypeAlias = str | os.PathLike[str] | sitk.Image

_MAX_VOXELS = 2**31
_MAX_EXTENT_MM = 2500.0
_MAX_SLICE_OFFSET = 0.25


def read_volume(source: ImageSource) -> sitk.Image:
    """A 3D scalar image from a file, a DICOM folder or memory."""
    if isinstance(source, sitk.Image):
        _check_layout("the image", source, source.GetNumberOfComponentsPerPixel())
        return source
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    try:
        return _read_series(path) if path.is_dir() else _read_file(path)
    except RuntimeError as error:
        raise InputError(
            f"cannot read {path}: it is damaged, or not a NIfTI, NRRD, MetaImage or DICOM volume"
        ) from error


def read_mask(source: ImageSource) -> sitk.Image:
    """0 or 1 in bytes; every label above 0 counts as airway."""
    image = read_volume(source)
    values = sitk.GetArrayViewFromImage(image)
    if values.min() < 0:
        name = "the image" if isinstance(source, sitk.Image) else source
        raise InputError(f"{name} has negative values: it looks like a scan, not a mask")
    return image_on(image, values > 0)


def _read_file(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    _check_layout(str(path), reader, reader.GetNumberOfComponents())
    if reader.HasMetaDataKey("vox_offset"):
        _check_nifti_is_whole(path, reader)
    return reader.Execute()


def _check_nifti_is_whole(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK reads a truncated NIfTI file without complaint, and leaves the rest blank."""
    if header.GetMetaData("nifti_type") != "1":
        return
    voxel_bytes = math.prod(header.GetSize()) * int(header.GetMetaData("bitpix")) // 8
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        size = 0
    if size < float(header.GetMetaData("vox_offset")) + voxel_bytes:
        raise InputError(f"cannot read {path}: it is cut short or damaged. Copy it again.")


def _read_series(folder: Path) -> sitk.Image:
    series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    if not series:
        raise InputError(f"{folder} holds no DICOM images")
    if len(series) > 1:
        raise InputError(
            f"{folder} holds {len(series)} DICOM series. Put the CT in a folder of its own."
        )
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), series[0])
    if len(files) == 1:
        return _read_file(Path(files[0]))
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    _check_layout(str(folder), image, image.GetNumberOfComponentsPerPixel())
    _check_slice_positions(folder, reader, image)
    return image


def _check_slice_positions(folder: Path, reader: sitk.ImageSeriesReader, image: sitk.Image) -> None:
    """ITK stacks slices evenly and squarely, wherever their headers say that they are."""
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


def _check_layout(name: str, header: sitk.Image | sitk.ImageFileReader, channels: int) -> None:
    size = header.GetSize()
    shape = " x ".join(map(str, size))
    if len(size) < 3 or (len(size) == 3 and min(size) == 1):
        raise InputError(
            f"{name} is a 2D image ({shape}). Give a 3D volume, or a whole DICOM folder."
        )
    if len(size) > 3:
        raise InputError(f"{name} is a {len(size)}D image ({shape}). Give one 3D volume.")
    if channels != 1:
        raise InputError(f"{name} has {channels} values per voxel, as a colour image does, not one")
    if np.prod(size, dtype=float) > _MAX_VOXELS:
        raise InputError(f"{name} is too large ({shape}): the limit is {_MAX_VOXELS:,} voxels")
    extent_mm = np.multiply(size, header.GetSpacing()).max()
    if extent_mm > _MAX_EXTENT_MM:
        raise InputError(
            f"{name} spans {extent_mm:.0f} mm, and the limit is {_MAX_EXTENT_MM:.0f} mm. "
            "Check that its spacing is in millimetres."
        )
