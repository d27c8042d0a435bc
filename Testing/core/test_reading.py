"""Scans as users save them."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import airway_mfn
from airway_mfn import InputError
from airway_mfn.geometry._volume import continuous_indices, patient_points
from airway_mfn.io.reading._images import read_volume
from shapes import dice, image_like, working_scan


def write_series(folder, heights, number=3, shear=0, compressor=""):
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
            "0020|0032": f"0\\{shear * height}\\{height}",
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


@pytest.mark.parametrize(
    ("heights", "shear", "cause"),
    [
        ([0, 2, 4, 10, 12], 0, "missing or unevenly spaced"),
        ([0, 2, 4, 6, 8], 0.25, "tilted gantry"),
    ],
)
def test_an_irregular_stack_is_named_and_never_distorted(heights, shear, cause, tmp_path):
    write_series(tmp_path, heights, shear=shear)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path)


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


def test_no_dicom_tag_reaches_any_output(small_chest, tmp_path):
    scan, mask = sitk.Image(small_chest.scan), sitk.Image(small_chest.truth)
    for image in (scan, mask):
        image.SetMetaData("0010|0010", "Doe^Jane")
    result = airway_mfn.analyze(mask, ct=scan)
    result.save(tmp_path)
    result.export(tmp_path, split="segment")
    assert [path.name for path in tmp_path.iterdir() if b"Doe^Jane" in path.read_bytes()] == []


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
