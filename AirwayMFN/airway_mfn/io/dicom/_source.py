"""The series that a segmentation and a report refer to, and what they take over from it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._notice import VERSION
from airway_mfn.geometry._volume import Array
from airway_mfn.io._plain_paths import plain_folder
from airway_mfn.io.reading._dicom import Stack, choose_stack, stacks_of
from airway_mfn.io.reading._dicom_headers import frames_in
from airway_mfn.io.reading._folders import files_below, folder_meant_by
from airway_mfn.io.reading._images import stacks_with, unpack

MAKER = "AirwayMFN"
# highdicom insists on each of these and on its form, while anonymisers drop them or write anything.
_IDENTITY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_REFERENCES = (
    *("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"),
    *("SOPClassUID", "SOPInstanceUID"),
)


@dataclass(frozen=True)
class Source:
    """`headers` has one for each file, without its `identity`."""

    stack: Stack
    headers: Mapping[Path, pydicom.Dataset]
    identity: list[pydicom.DataElement]

    def frames_of(self, labels: sitk.Image) -> Array:
        """The label at each pixel of each of the files' frames, however those are spaced."""
        counts = [int(header.get("NumberOfFrames") or 1) for header in self.headers.values()]
        starts, plane = (
            dict(zip(self.headers, np.cumsum([0, *counts]), strict=False)),
            self.stack.plane,
        )
        frames = np.zeros((sum(counts), *plane.size[::-1]), np.uint8)
        axes = np.reshape(plane.axes, (2, 3))
        grid = sitk.Image(*plane.size, 1, sitk.sitkUInt8)
        grid.SetSpacing((*plane.spacing_mm, 1.0))
        grid.SetDirection(np.column_stack([*axes, np.cross(*axes)]).ravel().tolist())
        for frame in self.stack.frames:
            grid.SetOrigin(frame.position_mm)
            found = sitk.Resample(labels, grid, interpolator=sitk.sitkNearestNeighbor)
            frames[starts[frame.path] + frame.index] = sitk.GetArrayViewFromImage(found)[0]
        return frames

    def save(self, document: pydicom.Dataset, path: Path) -> None:
        """Under the patient and study of the series, exactly as that spells them."""
        for element in self.identity:
            document.add(copy.copy(element))
        document.save_as(path)


def new_series(number: int, description: str) -> dict[str, Any]:
    """What highdicom asks of each new file."""
    return {
        "series_instance_uid": hd.UID(),
        "series_number": number,
        "series_description": description,
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": MAKER,
        "manufacturer_model_name": MAKER,
        "software_versions": VERSION,
        "device_serial_number": "none",
    }


def read_source(path: Path, series: str | None) -> Source:
    """From a folder, a DICOMDIR, an archive, or any one of its files."""
    if path.is_file() and path.suffix.lower() == ".zip":
        with plain_folder() as folder:
            unpack(path, folder)
            return _source_among(path, stacks_of(frames_in(files_below(folder))), series)
    if meant := folder_meant_by(path):
        return _source_among(path, stacks_of(frames_in(files_below(meant))), series)
    return _source_among(path, stacks_with(path), series)


def _source_among(name: Path, stacks: list[Stack], series: str | None) -> Source:
    if not stacks:
        raise InputError(
            f"{private(name, 'the scan')} is not a DICOM series. A DICOM segmentation refers to "
            "the scan's own DICOM images, so give their folder."
        )
    stack = choose_stack(str(name), stacks, series)
    headers = {
        path: pydicom.dcmread(path, stop_before_pixels=True, force=True)
        for path in dict.fromkeys(frame.path for frame in stack.frames)
    }
    _check_references(name, list(headers.values()))
    first = next(iter(headers.values()))
    identity = [copy.copy(first[keyword]) for keyword in _IDENTITY if keyword in first]
    ends = np.array([stack.frames[0].position_mm, stack.frames[-1].position_mm])
    step_mm = np.linalg.norm(ends[1] - ends[0]) / (len(stack.frames) - 1)
    for header in headers.values():
        for keyword in _IDENTITY:
            setattr(header, keyword, "")
        if "ImageOrientationPatient" in first:
            # Slices of one series can differ by their rounding.
            header.update(first.group_dataset(0x28))
            header.ImageOrientationPatient = first.ImageOrientationPatient
            header.SliceThickness = f"{stack.frames[0].thickness_mm or step_mm:.6g}"
    return Source(stack, headers, identity)


def _check_references(name: Path, headers: list[pydicom.Dataset]) -> None:
    for keyword in _REFERENCES:
        values = {header.get(keyword) for header in headers}
        is_own = keyword == "SOPInstanceUID"
        if not all(values) or len(values) != (len(headers) if is_own else 1):
            raise InputError(
                f"the images of {private(name, 'the scan')} do not "
                f"{'each have their own' if is_own else 'share one'} {keyword}, as after some "
                "anonymisers, so nothing can refer to them. Use the series as the archive holds it."
            )
