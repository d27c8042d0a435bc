"""Read scans and masks, and refuse what is not one."""

import gzip
import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn.geometry._volume import image_on
from airway_mfn.io.reading._dicom import choose_series, read_slices

ImageSource: TypeAlias = str | os.PathLike[str] | sitk.Image

_MAX_VOXELS = 2**31
_MAX_EXTENT_MM = 2500.0


def read_volume(source: ImageSource, series: str | None = None) -> sitk.Image:
    """A 3D scalar image from a file, a DICOM folder or memory."""
    if isinstance(source, sitk.Image):
        _check_layout(
            "the image",
            source.GetSize(),
            source.GetSpacing(),
            source.GetNumberOfComponentsPerPixel(),
        )
        return _three_dimensional(source)
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if series is not None and not path.is_dir():
        raise InputError(f"a series can be chosen only in a DICOM folder, which {path} is not")
    try:
        return _read_series(path, series) if path.is_dir() else _read_file(path)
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
    _check_layout(str(path), reader.GetSize(), reader.GetSpacing(), reader.GetNumberOfComponents())
    if reader.HasMetaDataKey("vox_offset"):
        _check_nifti_is_whole(path, reader)
    return _three_dimensional(reader.Execute())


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


def _read_series(folder: Path, wanted: str | None) -> sitk.Image:
    series = choose_series(folder, wanted)
    if len(series.files) == 1:
        return _read_file(Path(series.files[0]))
    _check_layout(
        str(folder), series.size, series.header.GetSpacing(), series.header.GetNumberOfComponents()
    )
    image = read_slices(folder, series)
    _check_layout(str(folder), image.GetSize(), image.GetSpacing(), 1)
    return image


def _three_dimensional(image: sitk.Image) -> sitk.Image:
    """Without the axes of length one that some programs add."""
    if image.GetDimension() > 3:
        image = image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]
    return (
        sitk.VectorIndexSelectionCast(image)
        if "vector" in image.GetPixelIDTypeAsString()
        else image
    )


def _check_layout(name: str, size: Sequence[int], spacing: Sequence[float], channels: int) -> None:
    shape = " x ".join(map(str, size))
    if len(size) < 3 or (min(size[:3]) == 1):
        raise InputError(
            f"{name} is a 2D image ({shape}). Give a 3D volume, or a whole DICOM folder."
        )
    if math.prod(size[3:]) > 1:
        raise InputError(f"{name} is a {len(size)}D image ({shape}). Give one 3D volume.")
    if channels != 1:
        raise InputError(f"{name} has {channels} values per voxel, as a colour image does, not one")
    if np.prod(size, dtype=float) > _MAX_VOXELS:
        raise InputError(f"{name} is too large ({shape}): the limit is {_MAX_VOXELS:,} voxels")
    extent_mm = np.multiply(size[:3], spacing[:3]).max()
    if extent_mm > _MAX_EXTENT_MM:
        raise InputError(
            f"{name} spans {extent_mm:.0f} mm, and the limit is {_MAX_EXTENT_MM:.0f} mm. "
            "Check that its spacing is in millimetres."
        )
