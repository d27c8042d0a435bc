"""Read one NIfTI, NRRD or MetaImage file."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._findings import Code, Finding
from airway_mfn.geometry._threads import side_by_side
from airway_mfn.geometry._volume import box_corners, patient_points
from airway_mfn.io._plain_paths import under_names
from airway_mfn.io.reading._folders import companions, volume_suffix
from airway_mfn.io.reading._limits import check_layout
from airway_mfn.io.reading._regular_grid import Reading

# These name their data's file, which may lie anywhere.
_DETACHED = (".mhd", ".nhdr")
_NIFTI_UNITS_MM = {1: 1000.0, 3: 0.001}
_SAME_PLACE_MM = 0.1
_ACCEPT_SHEAR = "ITK_NIFTI_SFORM_PERMISSIVE"


def read_file(path: Path, *, layers: bool) -> Reading:
    """With `layers`, a Slicer segmentation may have several values per voxel."""
    with _alone(path) as (header_path, data_path), _accepting_shear():
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(header_path))
        try:
            reader.ReadImageInformation()
        except RuntimeError:
            _refuse_nifti_2(path, header_path)
            raise
        is_layered = layers and reader.HasMetaDataKey("Segment0_ID")
        channels = 1 if is_layered else reader.GetNumberOfComponents()
        check_layout(str(path), reader.GetSize(), reader.GetSpacing(), channels)
        if is_nifti := reader.HasMetaDataKey("vox_offset"):
            # Each unpacks the whole file.
            check = partial(_check_is_whole, path, data_path, _end_of_voxels(reader))
            image = side_by_side(check, reader.Execute)[1]
        else:
            image = reader.Execute()
    return _with_sform(image) if is_nifti and image.GetDimension() == 3 else Reading(image)


def bytes_of(path: Path) -> int:
    """Of its voxels in memory, from the header alone."""
    with _alone(path) as (header_path, _), _accepting_shear():
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(header_path))
        reader.ReadImageInformation()
        voxel = sitk.Image(1, 1, 1, reader.GetPixelID())
        return math.prod(reader.GetSize()) * voxel.GetSizeOfPixelComponent()


@contextmanager
def _alone(path: Path) -> Iterator[tuple[Path, Path]]:
    """The header's and the data's file, under plain names, with no twin beside them."""
    suffix, others = volume_suffix(path) or path.suffix.lower(), companions(path)
    if suffix in _DETACHED and str(path).isascii() and path.name.endswith(suffix):
        yield path, path
        return
    own = f"volume{suffix if suffix.isascii() else ''}"
    if suffix in _DETACHED:
        with under_names({**{each.name: each for each in others}, own: path}) as folder:
            yield folder / own, folder / own
        return
    names = {own: path, **{f"volume{volume_suffix(each)}": each for each in others}}
    with under_names(names) as folder:
        # Of a pair, .hdr comes before .img.
        yield folder / min(names), folder / max(names)


@contextmanager
def _accepting_shear() -> Iterator[None]:
    before = os.environ.get(_ACCEPT_SHEAR)
    os.environ[_ACCEPT_SHEAR] = "1"
    try:
        yield
    finally:
        os.environ.pop(_ACCEPT_SHEAR, None)
        if before is not None:
            os.environ[_ACCEPT_SHEAR] = before


def _with_sform(image: sitk.Image) -> Reading:
    """ITK squares a sheared sform's axes and leaves the voxels, which moves them."""
    if not (image.HasMetaDataKey("srow_x") and int(image.GetMetaData("sform_code")) > 0):
        return Reading(image)
    stored = np.array([image.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float)
    stored *= _NIFTI_UNITS_MM.get(int(image.GetMetaData("xyzt_units") or 0) % 8, 1)
    rows = stored * [[-1], [-1], [1]]
    if not (spacing := np.linalg.norm(rows[:, :3], axis=0)).all():
        return Reading(image)
    direction = rows[:, :3] / spacing
    if np.abs(direction.T @ direction - np.eye(3)).max() > 1e-4:
        image.SetOrigin(rows[:, 3].tolist())
        image.SetSpacing(spacing.tolist())
        image.SetDirection(direction.ravel().tolist())
    corners = box_corners(np.zeros(3), np.array(image.GetSize()))
    apart = corners @ rows[:, :3].T + rows[:, 3] - patient_points(image, corners[:, ::-1])
    if (apart_mm := np.linalg.norm(apart, axis=1).max()) < _SAME_PLACE_MM:
        return Reading(image)
    message = (
        f"The NIfTI file's qform and sform lie up to {apart_mm:.0f} mm apart. Coordinates follow "
        "the qform, as in Slicer. The NIfTI files that are written have both, as it does."
    )
    sform = {name: int(image.GetMetaData(name)) for name in ("qform_code", "sform_code")}
    findings = (Finding(Code.TWO_AFFINES, message),)
    return Reading(image, findings, sform=sform | {"rows": stored.ravel().tolist()})


def _end_of_voxels(header: sitk.ImageFileReader) -> float:
    voxel_bytes = math.prod(header.GetSize()) * int(header.GetMetaData("bitpix")) // 8
    return float(header.GetMetaData("vox_offset")) + voxel_bytes


def _check_is_whole(path: Path, data: Path, end: float) -> None:
    """ITK reads a truncated NIfTI or Analyze file without complaint, and leaves the rest blank."""
    try:
        with gzip.open(data) if data.suffix == ".gz" else data.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        size = 0
    if size < end:
        raise InputError(
            f"cannot read {private(path)}: its voxels are incomplete, cut short or damaged. Copy "
            "it again."
        )


def _refuse_nifti_2(path: Path, header: Path) -> None:
    with suppress(OSError, EOFError, zlib.error):
        with gzip.open(header) if header.suffix == ".gz" else header.open("rb") as file:
            start = file.read(7)
        if start[4:] in (b"n+2", b"ni2"):
            raise InputError(
                f"{private(path)} is NIfTI-2, which cannot be read here. Convert it to NIfTI-1, "
                "as in "
                "Python with nibabel.Nifti1Image.from_image(nibabel.load(path)).to_filename(new)."
            )
