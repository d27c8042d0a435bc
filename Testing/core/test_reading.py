"""Scans as users save them."""

import gzip
import os
import struct
import sys
import tempfile
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import airway_mfn
from airway_mfn import InputError
from airway_mfn.geometry._volume import continuous_indices, patient_points
from airway_mfn.io.reading._images import read_scan, read_volume
from airway_mfn.io.results._result_files import write_image
from shapes import dice, image_like, working_scan


def write_series(folder, heights, number=3, compressor=""):
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    writer.SetUseCompression(bool(compressor))
    writer.SetCompressor(compressor)
    folder.mkdir(parents=True, exist_ok=True)
    for index, height in enumerate(heights):
        image = sitk.Image(32, 32, sitk.sitkInt16) + (height - 1000)
        for tag, value in {
            "0008|0060": "CT",
            "0010|0010": "Doe^Jane",
            "0020|000e": f"1.2.{number}",
            "0020|0011": str(number),
            "0020|0032": f"0\\0\\{height}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(folder / "slice.dcm"))
        writer.Execute(image)
        (folder / "slice.dcm").rename(folder / f"IM{number}{index}")


@pytest.mark.parametrize(
    ("compressor", "syntax"),
    [("", "1.2.840.10008.1.2"), ("JPEG", "1.2.4.70"), ("JPEG2000", "1.2.4.90")],
)
def test_nested_dicom_is_ordered_by_position_whatever_lies_beside_it(compressor, syntax, tmp_path):
    heights, nested = [4, 0, 6, 2, 8, 14, 12, 10], tmp_path / "étude 1" / "series"
    write_series(nested, heights, compressor=compressor)
    assert syntax.encode() in (nested / "IM30").read_bytes()
    write_series(tmp_path / "scout", [0], number=1)
    (tmp_path / "notes.xml").write_text("<notes/>")
    volume = read_volume(tmp_path)
    assert (sitk.GetArrayFromImage(volume)[:, 0, 0] + 1000).tolist() == sorted(heights)
    assert volume.GetSpacing()[2] == 2


def test_one_file_of_many_frames_is_a_volume(tmp_path):
    values = np.arange(9 * 8 * 8, dtype=np.int16).reshape(9, 8, 8) - 1000
    image = sitk.GetImageFromArray(values)
    image.SetSpacing((0.7, 0.7, 2.0))
    image.SetOrigin((5, 6, 7))
    image.SetMetaData("0008|0016", "1.2.840.10008.5.1.4.1.1.2.1")
    sitk.WriteImage(image, tmp_path / "enhanced.dcm")
    volume = read_volume(tmp_path)
    assert np.array_equal(sitk.GetArrayFromImage(volume), values)
    assert (*volume.GetSpacing(), *volume.GetOrigin()) == pytest.approx((0.7, 0.7, 2, 5, 6, 7))


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    write_series(tmp_path, range(0, 18, 2))
    write_series(tmp_path / "thin", range(10), number=4)
    with pytest.raises(InputError, match=r"2 DICOM series.*3: CT 32 x 32 x 9.*4: CT 32 x 32 x 10"):
        read_volume(tmp_path)
    assert (read_volume(tmp_path, "3").GetDepth(), read_volume(tmp_path, "1.2.4").GetDepth()) == (
        9,
        10,
    )
    with pytest.raises(InputError, match="no series 5"):
        read_volume(tmp_path, "5")


def unpacked(path):
    if path.suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_no_dicom_tag_reaches_any_output(small_chest, tmp_path):
    scan, mask = sitk.Image(small_chest.scan), sitk.Image(small_chest.truth)
    for image in (scan, mask):
        for key in ("0010|0010", "descrip", "ITK_FileNotes"):
            image.SetMetaData(key, "Doe^Jane")
    result = airway_mfn.analyze(mask, ct=scan)
    result.save(tmp_path)
    result.export(tmp_path, split="segment")
    assert [path.name for path in tmp_path.iterdir() if b"Doe^Jane" in unpacked(path)] == []
    sitk.WriteImage(mask, tmp_path / "control.nii.gz")
    assert b"Doe^Jane" in unpacked(tmp_path / "control.nii.gz")


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
def test_any_format_order_and_spare_axis_gives_the_same_chest(small_chest, suffix, tmp_path):
    path = tmp_path / f"thorax é.{suffix}"
    sitk.WriteImage(
        sitk.JoinSeries([sitk.Cast(sitk.DICOMOrient(small_chest.scan, "SRA"), sitk.sitkFloat32)]),
        path,
    )
    clean, saved = working_scan(small_chest.scan), working_scan(read_volume(path))
    assert np.abs(saved.values - clean.values).max() < 1.5
    np.testing.assert_allclose(saved.origin_mm, clean.origin_mm, atol=1e-3)


def test_padding_and_nans_give_the_same_tree(small_chest, small_result):
    hu = sitk.GetArrayFromImage(small_chest.scan).astype(np.float32)
    hu[:, :14, :40], hu[:, :14, -40:], hu[:, -14:, :40] = -2048, -3024, np.nan
    assert dice(airway_mfn.extract(image_like(hu, small_chest.scan)).mask, small_result.mask) > 0.98


@pytest.mark.parametrize("seed", range(10))
def test_points_and_indices_round_trip_and_agree_with_itk(seed):
    rng, image = np.random.default_rng(seed), sitk.Image(4, 5, 6, sitk.sitkUInt8)
    image.SetDirection(
        (Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice((-1, 1), 3))
        .ravel()
        .tolist()
    )
    image.SetSpacing(rng.uniform(0.3, 5, 3).tolist())
    image.SetOrigin(rng.normal(0, 500, 3).tolist())
    index = rng.uniform(-50, 500, 3)
    point = patient_points(image, index)
    np.testing.assert_allclose(point, image.TransformContinuousIndexToPhysicalPoint(index[::-1]))
    np.testing.assert_allclose(continuous_indices(image, point), index)


def ramp():
    return sitk.GetImageFromArray(np.arange(12 * 14 * 16, dtype=np.int16).reshape(12, 14, 16))


def assert_is_the_ramp(image):
    assert np.array_equal(*map(sitk.GetArrayFromImage, (image, ramp())))


@pytest.mark.parametrize(("own", "twin"), [("a.nii.gz", "a.nii"), ("a.nii", "a.nii.gz")])
def test_a_file_is_read_with_its_own_voxels_and_not_its_twins(own, twin, tmp_path):
    sitk.WriteImage(ramp(), tmp_path / own)
    sitk.WriteImage(ramp() * 0, tmp_path / twin)
    assert_is_the_ramp(read_volume(tmp_path / own))


@pytest.mark.parametrize("suffix", ["mha", "nii.gz", "nrrd", "hdr"])
def test_a_suffix_in_capitals_is_known(suffix, tmp_path):
    sitk.WriteImage(ramp(), tmp_path / f"a.{suffix}")
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    assert_is_the_ramp(read_volume(tmp_path / f"A.{suffix.upper()}"))


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.hdr", "a.img"), ("a.img", "a.img"), ("a.mhd", "a.raw"), ("a.nhdr", "a.raw")],
)
def test_a_pair_is_read_whole_or_refused(name, data, tmp_path):
    sitk.WriteImage(ramp(), tmp_path / name)
    assert_is_the_ramp(read_volume(tmp_path / name))
    (tmp_path / data).write_bytes((tmp_path / data).read_bytes()[:-500])
    with pytest.raises(InputError, match="cannot read"):
        read_volume(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", ["a.nii.gz", "a.mhd", "dicom"])
def test_folders_whose_names_are_not_utf_8_work(name, tmp_path, monkeypatch):
    (plain := tmp_path / "plain").mkdir()
    if name == "dicom":
        write_series(plain / name, range(12))
    else:
        sitk.WriteImage(ramp(), plain / name)
    folder = plain.rename(tmp_path / os.fsdecode(b"M\xfcller"))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    image = read_volume(folder / name)
    write_image(folder / "copy.nii.gz", image)
    assert read_volume(folder / "copy.nii.gz").GetDepth() == image.GetDepth() == 12


def sheared_file(path, shear):
    """The ramp, with each slice `shear` further back than the last."""
    if path.suffix == ".nrrd":
        image, length = ramp(), np.hypot(1, shear)
        image.SetSpacing((1, 1, length))
        image.SetDirection((1, 0, 0, 0, 1, shear / length, 0, 0, 1 / length))
        sitk.WriteImage(image, path)
    else:
        sitk.WriteImage(ramp(), path)
        content = bytearray(path.read_bytes())
        # No qform, and the third entry of srow_y, which is in RAS.
        struct.pack_into("<h", content, 252, 0)
        struct.pack_into("<f", content, 304, -shear)
        path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii"])
def test_a_sheared_volume_is_squared_with_each_value_in_its_place(name, tmp_path):
    reading = read_scan(sheared_file(tmp_path / name, 1.0))
    image, warnings = reading.image, [finding.message for finding in reading.findings]
    assert image.GetDirection() == pytest.approx(np.eye(3).ravel())
    for i, j, k in ((0, 0, 0), (3, 13, 11), (15, 2, 7)):
        assert image[image.TransformPhysicalPointToIndex((i, j + k, k))] == ramp()[i, j, k]
    assert "sheared by 45.0" in warnings[0]
    barely = read_scan(sheared_file(tmp_path / name, 0.001))
    assert_is_the_ramp(barely.image)
    assert barely.findings == ()


def test_nifti_2_and_a_lack_of_memory_are_not_called_damage(tmp_path, monkeypatch):
    (tmp_path / "a.nii").write_bytes((struct.pack("<i", 540) + b"n+2\0\r\n\x1a\n").ljust(999))
    with pytest.raises(InputError, match=r"NIfTI-2.*Convert"):
        read_volume(tmp_path / "a.nii")

    def fail(_):
        raise RuntimeError("Failed to allocate memory for image.")

    sitk.WriteImage(ramp(), tmp_path / "b.nii")
    monkeypatch.setattr(sitk.ImageFileReader, "Execute", fail)
    with pytest.raises(InputError, match="not enough memory"):
        read_volume(tmp_path / "b.nii")
