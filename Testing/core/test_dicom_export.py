import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

import airway_mfn
from airway_mfn.api._dicom_export import write_dicom
from airway_mfn.cli._main import main
from airway_mfn.io.reading._images import read_volume
from airway_mfn.io.results._slicer_files import AIRWAY_SEGMENTS, LOBE_SEGMENTS, territory_segments
from dicom_files import ct_slice, enhanced_ct, write_slices
from shapes import named

hd = pytest.importorskip("highdicom", reason="needs the extra [dicom]")

STUDY = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientName": "Łukasiewicz^Żaneta",
    "PatientSex": "unknown",
    "StudyInstanceUID": "1.2.4",
    "FrameOfReferenceUID": "1.2.5",
}


def exported(result, series, folder):
    notes = write_dicom(folder, result._outcome, result.provenance, series, None)
    return hd.seg.segread(folder / "dicom/seg.dcm"), hd.sr.srread(folder / "dicom/sr.dcm"), notes


def output_of(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program}, from dicom3tools or DCMTK")
    run = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    return run.returncode, run.stdout, run.stderr


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    """Made from a converted copy of the series, with its axes in another order."""
    series, folder = data / "thick" / "LIDC-IDRI-0023", tmp_path_factory.mktemp("real")
    result = airway_mfn.extract(sitk.DICOMOrient(read_volume(series), "ARI"), lungs=True)
    return result, series, folder / "dicom", *exported(result, series, folder)


@pytest.fixture(scope="module")
def coarse(small_chest):
    return sitk.Cast(small_chest.scan, sitk.sitkInt16)[:, :, ::3]


def slices_of(scan, **tags):
    images = []
    for level, hu in enumerate(sitk.GetArrayFromImage(scan)):
        place = [round(mm, 3) for mm in scan.TransformIndexToPhysicalPoint((0, 0, level))]
        spacing = [round(mm, 6) for mm in scan.GetSpacing()[:2]]
        with pydicom.config.disable_value_validation():
            image = ct_slice(0, ImagePositionPatient=place, PixelSpacing=spacing, **STUDY | tags)
        image.set_pixel_data(hu + 1000, "MONOCHROME2", 16, generate_instance_uid=False)
        images.append(image)
    return images


def voxels_of(segmentation, name, images):
    return segmentation.get_pixels_by_source_instance(
        [image.SOPInstanceUID for image in images],
        segmentation.get_segment_numbers(segment_label=name),
        assert_missing_frames_are_empty=True,
    )[..., 0]


def test_each_segment_is_the_results_on_the_images_that_it_refers_to(real):
    result, series, _, segmentation, _, notes = real
    images = sorted(
        map(pydicom.dcmread, series.glob("*.dcm")), key=lambda i: i.ImagePositionPatient[2]
    )
    mask, lobes = (
        sitk.GetArrayFromImage(sitk.DICOMOrient(own, "LPS")) for own in (result.mask, result.lobes)
    )
    airways = voxels_of(segmentation, "Airways", images) > 0
    hu = np.array([image.pixel_array + float(image.RescaleIntercept) for image in images])
    assert np.median(hu[airways]) < -900
    assert np.mean(airways[mask > 0]) > 0.99
    for label, lobe in enumerate(("RUL", "RML", "RLL", "LUL", "LLL"), 1):
        assert np.array_equal(voxels_of(segmentation, lobe, images), lobes == label)
    for keyword in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert segmentation[keyword] == images[0][keyword]
    assert len(notes) == 1


def test_the_reports_volumes_are_those_of_the_segments_that_it_names(real):
    *_, segmentation, report, _ = real
    measures = segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    voxel_ml = np.prod(measures.PixelSpacing) * measures.SliceThickness / 1000
    frames = segmentation.PerFrameFunctionalGroupsSequence
    owners = np.array([f.SegmentIdentificationSequence[0].ReferencedSegmentNumber for f in frames])
    counts = segmentation.pixel_array.sum(axis=(1, 2))
    groups = report.content.get_volumetric_roi_measurement_groups()
    assert len(groups) == 6
    for group in groups:
        assert group.referenced_segment.referenced_sop_instance_uid == segmentation.SOPInstanceUID
        count = counts[owners == group.referenced_segment.referenced_segment_numbers[0]].sum()
        (volume,) = group.get_measurements(codes.SCT.Volume)
        assert volume.value == pytest.approx(count * voxel_ml, rel=1e-4)


def test_a_bronchus_in_pieces_has_their_mean_diameter_by_length(true_result):
    from airway_mfn.io.dicom._report import _diameters

    outcome, pieces = true_result._outcome, [named(true_result, n) for n in ("RMB", "BronInt")]
    branches = [replace(b, name="RMB") if b is pieces[1] else b for b in outcome.tree.branches]
    naming = replace(outcome.naming, tree=replace(outcome.tree, branches=tuple(branches)))
    each_mm = [true_result.measurements[piece.id]["diameter_mm"] for piece in pieces]
    mean_mm = np.average(each_mm, weights=[piece.length_mm for piece in pieces])
    _, right, _ = _diameters(replace(outcome, naming=naming))
    assert right.value == pytest.approx(mean_mm, abs=0.01)
    assert np.abs(each_mm - mean_mm).min() > 0.05


@pytest.mark.parametrize(("name", "kind"), [("seg.dcm", "Segmentation"), ("sr.dcm", "EnhancedSR")])
def test_an_independent_validator_finds_no_error(real, name, kind):
    code, _, lines = output_of("dciodvfy", real[2] / name)
    assert kind in lines.splitlines()
    assert (code, [line for line in lines.splitlines() if "Error" in line]) == (0, [])


def test_dcmtk_reads_the_report(real):
    code, text, complaints = output_of("dsrdump", "+Pt", "+Pl", real[2] / "sr.dcm")
    assert (code, complaints) == (0, "")
    assert "TID 1500" in text
    assert "For research, not a medical device." in text
    assert f'"Airway count")="{len(real[0].tree.branches)}' in text


def test_another_patients_series_is_refused(real, coarse, tmp_path):
    middle = coarse.TransformIndexToPhysicalPoint([size // 2 for size in coarse.GetSize()])
    scan = sitk.ConstantPad(coarse, (120, 90, 40), (120, 90, 40), -1000)
    scan.SetOrigin(np.subtract(scan.GetOrigin(), middle) + real[0].tree.branches[0].points[-1])
    with pytest.raises(airway_mfn.InputError, match="belong together"):
        exported(real[0], write_slices(tmp_path / "ct", slices_of(scan)), tmp_path)
    assert not (tmp_path / "dicom").exists()


def test_a_zipped_series_with_a_gap_and_a_sloppy_header_keeps_its_patient(
    true_result, coarse, tmp_path
):
    images = slices_of(coarse)
    del images[20]
    images[3].ImageOrientationPatient = [1, 0.00001, 0, 0, 1, 0]
    archive = shutil.make_archive(tmp_path / "ct", "zip", write_slices(tmp_path / "ct", images))
    segmentation, report, notes = exported(true_result, archive, tmp_path)
    expected = np.delete(sitk.GetArrayFromImage(true_result.mask)[::3], 20, axis=0)
    assert np.array_equal(voxels_of(segmentation, "Airways", images), expected)
    for document in (segmentation, report):
        assert (document.PatientName, document.PatientID) == (STUDY["PatientName"], "")
    assert "resampled" in notes[1]
    assert "ukasiewicz" not in json.dumps([notes, true_result.provenance])


def test_an_enhanced_ct_is_referred_to_by_frame(true_result, coarse, tmp_path):
    slices = slices_of(coarse)[::-1]
    image = enhanced_ct(range(len(slices)), [0] * len(slices))
    image.update(STUDY | {"PatientSex": "F"})
    measures = image.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.update({"PixelSpacing": slices[0].PixelSpacing, "SliceThickness": 2.4})
    for group, own in zip(image.PerFrameFunctionalGroupsSequence, slices, strict=True):
        group.PlanePositionSequence[0].ImagePositionPatient = own.ImagePositionPatient
    image.set_pixel_data(np.array([own.pixel_array for own in slices]), "MONOCHROME2", 16)
    segmentation, *_ = exported(true_result, write_slices(tmp_path / "ct", [image]), tmp_path)
    masks = segmentation.get_pixels_by_source_frame(
        image.SOPInstanceUID, range(1, len(slices) + 1), [1], assert_missing_frames_are_empty=True
    )
    assert np.array_equal(masks[::-1, ..., 0], sitk.GetArrayFromImage(true_result.mask)[::3])


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"FrameOfReferenceUID": ""}, "share one FrameOfReferenceUID"),
        ({"SOPInstanceUID": "1.2.6"}, "their own SOPInstanceUID"),
        ({"SOPClassUID": pydicom.uid.EnhancedCTImageStorage}, "no DICOM segmentation can refer"),
    ],
)
def test_images_that_cannot_be_referred_to_are_refused(true_result, coarse, tags, cause, tmp_path):
    with pytest.raises(airway_mfn.InputError, match=cause):
        exported(true_result, write_slices(tmp_path / "ct", slices_of(coarse, **tags)), tmp_path)


def test_a_volume_file_is_no_series(true_result, coarse, tmp_path):
    sitk.WriteImage(coarse, tmp_path / "ct.nrrd")
    with pytest.raises(airway_mfn.InputError, match="not a DICOM series"):
        exported(true_result, tmp_path / "ct.nrrd", tmp_path)


def test_segments_have_dicoms_own_codes_and_a_lobes_airways_are_no_lobe():
    sct = codes.SCT
    expected = {
        "Airways": (sct.TracheaAndBronchus, None),
        "RUL": (sct.UpperLobeOfLung, sct.Right),
        "RML": (sct.MiddleLobeOfRightLung, None),
        "RLL": (sct.LowerLobeOfLung, sct.Right),
        "LUL": (sct.UpperLobeOfLung, sct.Left),
        "LLL": (sct.LowerLobeOfLung, sct.Left),
    }
    segments = (AIRWAY_SEGMENTS[0], *LOBE_SEGMENTS)
    assert [segment.name for segment in segments] == list(expected)
    for segment in segments:
        written = [f"SCT^{c.value}^{c.meaning}" if c else "^^" for c in expected[segment.name]]
        assert segment.terminology.split("~")[2:4] == written
    assert not territory_segments(["RUL"])[0].terminology


def test_the_command_writes_both_files_only_on_request_and_a_correction_sets_them_aside(
    small_result, coarse, tmp_path
):
    series, folder = write_slices(tmp_path / "ct", slices_of(coarse)), tmp_path / "result"
    small_result.save(folder)
    assert not (folder / "dicom").exists()
    assert main(["export", str(folder), "--dicom", str(series), "--max-generation", "1"]) == 0
    assert pydicom.dcmread(folder / "dicom" / "sr.dcm").PatientName == STUDY["PatientName"]
    assert "ukasiewicz" not in (folder / "report.html").read_text("utf-8")
    small_result.with_sensitivity(0.01).save(folder)
    assert [path.parts[-3] for path in folder.rglob("*.dcm")] == ["earlier-1"] * 2
