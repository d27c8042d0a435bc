"""Read a volume from wherever a user points: a file, a folder, an archive or memory."""

import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, is_out_of_memory, marked, private
from airway_mfn.io._plain_paths import plain_folder
from airway_mfn.io.reading._dicom import (
    Stack,
    check_units,
    choose_stack,
    compression_findings,
    read_stack,
    stacks_of,
    with_series_restored,
)
from airway_mfn.io.reading._dicom_headers import frames_in
from airway_mfn.io.reading._dicom_seg import read_dicom_seg
from airway_mfn.io.reading._folders import files_below, folder_meant_by, volume_files, volume_suffix
from airway_mfn.io.reading._limits import MAX_VOXELS, check_layout
from airway_mfn.io.reading._regular_grid import Reading, on_regular_grid, squared
from airway_mfn.io.reading._volume_files import read_file

ImageSource: TypeAlias = str | os.PathLike[str] | sitk.Image

_MOST_UNPACKED_BYTES = 8 * MAX_VOXELS


def read_volume(source: ImageSource, series: str | None = None) -> sitk.Image:
    return read_scan(source, series).image


def read_scan(source: ImageSource, series: str | None = None) -> Reading:
    """A 3D scalar image on a regular grid, and what had to be done to get that."""
    found = read_as_stored(source, series, layers=False)
    regular = squared(name_of(source), scalar(found.image), is_labels=False)
    return found.with_grid_of(regular)


def name_of(source: ImageSource) -> str:
    return "the image" if isinstance(source, sitk.Image) else str(source)


def read_as_stored(source: ImageSource, series: str | None, *, layers: bool) -> Reading:
    """`layers` says that it holds labels, perhaps in several layers."""
    if isinstance(source, sitk.Image):
        channels = source.GetNumberOfComponentsPerPixel()
        if layers and source.HasMetaDataKey("Segment0_ID"):
            channels = 1
        check_layout("the image", source.GetSize(), source.GetSpacing(), channels)
        return Reading(source)
    if not (path := Path(source)).exists():
        raise InputError(f"{private(path)} does not exist")
    try:
        return _read(path, series, layers)
    except (RuntimeError, MemoryError) as error:
        cause = "it is damaged, or not a NIfTI, NRRD, MetaImage or DICOM volume"
        if is_out_of_memory(error):
            cause = "there is not enough memory. Close other programs, or crop it to the chest"
        raise InputError(f"cannot read {private(path)}: {cause}") from error
    except OSError as error:
        raise InputError(f"cannot read {private(path)}: {error.strerror or error}") from error


def scalar(image: sitk.Image, layer: int = 0) -> sitk.Image:
    """Without the axes of length one that some programs add."""
    if image.GetDimension() > 3:
        image = image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]
    is_vector = "vector" in image.GetPixelIDTypeAsString()
    return sitk.VectorIndexSelectionCast(image, layer) if is_vector else image


def stacks_with(path: Path) -> list[Stack]:
    """The volumes that one DICOM file is part of; none for any other file."""
    if volume_suffix(path) or not (own := frames_in([path])):
        return []
    beside = [] if len(own) > 1 else frames_in(sorted(set(path.parent.iterdir()) - {path}))
    frames = with_series_restored([*beside, *own])
    stacks = stacks_of(frame for frame in frames if frame.series_uid == frames[-1].series_uid)
    return [stack for stack in stacks if any(f.path == path for f in stack.frames)] or stacks


def _read(path: Path, series: str | None, layers: bool) -> Reading:
    if folder := folder_meant_by(path):
        return _read_folder(str(path), folder, series, layers)
    if path.suffix.lower() == ".zip":
        with plain_folder() as folder:
            unpack(path, folder)
            try:
                return _read_folder(str(path), folder, series, layers)
            except InputError as error:
                raise InputError(marked(error).replace(str(folder), str(path))) from error
    if stacks := stacks_with(path):
        return _read_dicom(str(path), stacks, series, layers)
    if series is not None:
        raise InputError(
            f"a series can be chosen only among DICOM files, which {private(path)} is not"
        )
    return read_file(path, layers=layers)


def _read_folder(name: str, folder: Path, series: str | None, layers: bool) -> Reading:
    files = files_below(folder)
    stacks = stacks_of(frames_in(path for path in files if not volume_suffix(path)))
    volumes = volume_files(files)
    if stacks and (not volumes or max(len(stack.frames) for stack in stacks) > 1):
        return _read_dicom(name, stacks, series, layers)
    if len(volumes) > 1:
        listed = ", ".join(str(path.relative_to(folder)) for path in volumes[:8])
        raise InputError(
            f"{private(name)} holds {len(volumes)} volume files ({private(listed, '...')}). Name "
            "one of them."
        )
    others = [path for path in files if path.suffix.lower() in (".dcm", ".zip")]
    if len(only := volumes or others) != 1:
        raise InputError(f"{private(name)} holds no DICOM images, and no volume file")
    return _read(only[0], series, layers)


def _read_dicom(name: str, stacks: Sequence[Stack], series: str | None, layers: bool) -> Reading:
    if all(stack.frames[0].modality == "SEG" for stack in stacks):
        return _read_segmentation(name, stacks, layers)
    stack = choose_stack(name, stacks, series)
    check_units(name, stack)
    ends = np.array([stack.frames[0].position_mm, stack.frames[-1].position_mm])
    step_mm = float(np.linalg.norm(ends[1] - ends[0])) / len(stack.frames)
    check_layout(name, stack.size, (*stack.plane.spacing_mm, step_mm), stack.plane.channels)
    reading = on_regular_grid(name, read_stack(stack), is_labels=layers)
    first, findings = stack.frames[0], (*reading.findings, *compression_findings(stack))
    return replace(reading, findings=findings, kernel=first.kernel, thickness_mm=first.thickness_mm)


def _read_segmentation(name: str, stacks: Sequence[Stack], layers: bool) -> Reading:
    paths = {frame.path for stack in stacks for frame in stack.frames}
    if not layers:
        raise InputError(f"{private(name)} is a DICOM segmentation, not a scan")
    if len(paths) > 1:
        raise InputError(f"{private(name)} holds {len(paths)} segmentations. Name one of them.")
    return Reading(read_dicom_seg(frames_in(paths)))


def unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
                raise InputError(
                    f"{private(path)} unpacks to more than the limit of "
                    f"{_MOST_UNPACKED_BYTES >> 30} GiB. Unpack it, and give the folder."
                )
            if any(Path(name).suffix.lower() == ".zip" for name in archive.namelist()):
                raise InputError(
                    f"{private(path)} holds further archives. Unpack it, and give one of them."
                )
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"cannot unpack {private(path)}: it is damaged, has a password or is packed in a "
            "rare way"
        ) from error
