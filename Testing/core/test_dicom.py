"""DICOM as hospitals export it."""

import shutil
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.fileset import FileSet

from airway_mfn import InputError
from airway_mfn.geometry._volume import patient_points
from airway_mfn.io.reading._images import read_scan
from dicom_files import SIDE, ct_slice, enhanced_ct, write_slices

HEIGHTS = range(0, 24, 2)


def series(heights=HEIGHTS, **tags):
    return [ct_slice(height, **tags) for height in heights]


def assert_is_the_clean_volume(image):
    assert image.GetSize() == (SIDE, SIDE, len(HEIGHTS))
    assert (*image.GetSpacing(), *image.GetOrigin()) == pytest.approx((1, 1, 2, 0, 0, 0), abs=0.01)
    k, j, _ = np.indices(image.GetSize()[::-1])
    assert np.array_equal(sitk.GetArrayFromImage(image), 20 * k + j)


def duplicated_slice(folder):
    images = series()
    return write_slices(folder, [*images, images[5]])


def duplicate_with_a_new_uid(folder):
    return write_slices(folder, [*series(), ct_slice(HEIGHTS[5])])


def exported_twice(folder):
    shutil.copytree(write_slices(folder / "export", series()), folder / "export (2)")
    return folder


def exported_twice_with_new_uids(folder):
    write_slices(folder / "first", series())
    write_slices(folder / "second", series(SeriesInstanceUID="1.2.9"))
    return folder


def with_a_localizer(folder):
    tags = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    scouts = ct_slice(0, **tags), ct_slice(5, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    return write_slices(folder, [*scouts, *series()])


def acquired_in_two_steps(folder):
    low, high = series(HEIGHTS[:6], AcquisitionNumber=1), series(HEIGHTS[6:], AcquisitionNumber=2)
    return write_slices(folder, high + low)


def zipped(folder):
    return shutil.make_archive(folder / "étude", "zip", write_slices(folder / "files", series()))


def dicomdir(folder):
    write_slices(folder / "DICOM" / "S1", series())
    FileSet().write(folder)
    return folder / "DICOMDIR"


def one_file_of_two_series(folder):
    return write_slices(folder, series() + series(range(9), SeriesInstanceUID="1.2.4")) / "IM4"


def frames_slightly_uneven(folder):
    heights = [height + 0.04 * (k % 3) * (k < 11) for k, height in enumerate(HEIGHTS)]
    return write_slices(folder, [enhanced_ct(heights, [0] * len(HEIGHTS))])


def frames_rescaled_and_reversed(folder):
    offsets = [100 * (k % 4) + 7 for k in range(len(HEIGHTS))]
    return write_slices(folder, [enhanced_ct(HEIGHTS[::-1], offsets)]) / "IM0"


@pytest.mark.parametrize(
    "export",
    [
        duplicated_slice,
        duplicate_with_a_new_uid,
        exported_twice,
        exported_twice_with_new_uids,
        with_a_localizer,
        acquired_in_two_steps,
        zipped,
        dicomdir,
        one_file_of_two_series,
        frames_slightly_uneven,
        frames_rescaled_and_reversed,
    ],
)
def test_it_reads_as_the_clean_series_does(export, tmp_path):
    reading = read_scan(export(tmp_path))
    assert_is_the_clean_volume(reading.image)
    assert reading.findings == ()


@pytest.mark.parametrize(
    ("lacking", "warning"),
    [({8}, "missing between z = 6.0 and 10.0 mm"), ({2, 6, 10, 14}, "unevenly spaced")],
)
def test_missing_slices_are_interpolated_with_a_warning(lacking, warning, tmp_path):
    reading = read_scan(write_slices(tmp_path, series(sorted({*HEIGHTS} - lacking))))
    assert_is_the_clean_volume(reading.image)
    assert warning in reading.findings[0].message


@pytest.mark.parametrize(("intercept", "kind"), [(-1000, np.int16), (-40_000, np.int32)])
def test_slices_take_16_bits_unless_one_needs_more(intercept, kind, tmp_path):
    images = [*series(HEIGHTS[:-1]), ct_slice(HEIGHTS[-1], RescaleIntercept=intercept)]
    values = sitk.GetArrayFromImage(read_scan(write_slices(tmp_path, images)).image)
    assert values.dtype == kind
    assert values[-2:, 0, 0].tolist() == [200, 1220 + intercept]


def test_a_wide_gap_is_refused_with_its_place(tmp_path):
    with pytest.raises(InputError, match=r"gap of 18.0 mm between z = 22.0 and 40.0"):
        read_scan(write_slices(tmp_path, series([*HEIGHTS, 40, 42, 44])))


def test_a_tilted_gantry_leaves_each_value_in_its_place(tmp_path):
    sine, cosine = 0.28, 0.96
    tilted = series(ImageOrientationPatient=[1, 0, 0, 0, cosine, sine])
    reading = read_scan(write_slices(tmp_path, tilted))
    values = sitk.GetArrayFromImage(reading.image)
    _, y, z = patient_points(reading.image, np.argwhere(values == values)).T
    row = y / cosine
    scanned = (row > 0.01) & (row < SIDE - 1.01)
    assert np.abs(values.ravel() - (10 * (z - sine * row) + row))[scanned].max() < 0.6
    assert scanned.mean() > 0.5
    assert "sheared by 16.3 degrees" in reading.findings[0].message


@pytest.mark.parametrize("numbers", [(1, 2), (1, 1)])
def test_two_acquisitions_are_listed_and_either_can_be_chosen(numbers, tmp_path):
    first = series(AcquisitionNumber=numbers[0], InstanceNumber=1)
    second = series(AcquisitionNumber=numbers[1], InstanceNumber=2, RescaleIntercept=-1500)
    write_slices(tmp_path, second + first)
    with pytest.raises(InputError, match=r"2 acquisitions.*--series 3:1.*3:2: CT 16 x 16 x 12"):
        read_scan(tmp_path)
    assert_is_the_clean_volume(read_scan(tmp_path, "3:1").image)
    assert_is_the_clean_volume(read_scan(tmp_path, "3:2").image + 500)


def test_each_header_is_read_once(tmp_path, monkeypatch):
    for number in range(4):
        tags = {"SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number + 1}
        write_slices(tmp_path / str(number), series(range(number, number + 9), **tags))
    read, opened = pydicom.dcmread, []
    monkeypatch.setattr(
        pydicom, "dcmread", lambda f, *a, **k: opened.append(f.name) or read(f, *a, **k)
    )
    with pytest.raises(InputError, match="4 DICOM series"):
        read_scan(tmp_path)
    assert len(opened) == len(set(opened)) == 36


def test_a_slice_that_is_cut_short_is_named(tmp_path):
    path = write_slices(tmp_path, series()) / "IM7"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="IM7: it is cut short"):
        read_scan(tmp_path)


def test_a_damaged_or_empty_archive_is_refused(tmp_path):
    (tmp_path / "cut.zip").write_bytes(b"PK")
    with zipfile.ZipFile(tmp_path / "notes.zip", "w") as archive:
        archive.writestr("notes.txt", "no scan")
    for name, cause in (("cut.zip", "cannot unpack"), ("notes.zip", "notes.zip holds no DICOM")):
        with pytest.raises(InputError, match=cause):
            read_scan(tmp_path / name)


@pytest.mark.parametrize("kernel", ["B30f", ["B30f", "3"]])
def test_the_kernel_is_read(kernel, tmp_path):
    assert read_scan(write_slices(tmp_path, series(ConvolutionKernel=kernel))).kernel == "B30f"
