"""Files that do not belong together, and values or frames that are not what they seem."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid

import airway_mfn
from airway_mfn import InputError
from airway_mfn.cli._main import build_parser, main
from airway_mfn.io.reading._images import read_scan
from airway_mfn.io.reading._masks import read_airways
from airway_mfn.io.reading._values import read_ct
from airway_mfn.simulation._chest import simulate_chest
from dicom_files import AXIAL, SIDE, ct_slice, save_dicom, write_slices
from shapes import image_like, middle, named, patient_points

RAS = np.array([-1, -1, 1])


@pytest.fixture(scope="module")
def study(small_chest):
    return airway_mfn.analyze(small_chest.truth, ct=small_chest.scan, lungs=True)


@pytest.fixture
def folder(study, tmp_path):
    study.save(tmp_path / "result")
    return tmp_path / "result"


def words(point):
    return [str(coordinate) for coordinate in point]


def point_list(path, points, frame):
    markup = {"coordinateSystem": frame, "controlPoints": [{"position": [*p]} for p in points]}
    path.write_text(json.dumps({"markups": [markup]}))
    return str(path)


@pytest.mark.parametrize(
    ("numbers", "cause"),
    [
        ((0, 2, 1, 3, 4, 5), "RUL lie in its RML and the airways of the RML lie in its RUL"),
        ((0, 1, 3, 3, 4, 5), "RML lie in its RLL"),
    ],
)
def test_given_lobes_are_checked_one_by_one(numbers, cause, small_chest, study):
    lobes = image_like(
        np.array(numbers, np.uint8)[sitk.GetArrayFromImage(study.lobes)], study.lobes
    )
    with pytest.raises(InputError, match=cause):
        airway_mfn.analyze(small_chest.truth, ct=small_chest.scan, lobes=lobes)


@pytest.mark.parametrize("size", [0.88, 1.15])
def test_the_lobes_of_a_larger_or_smaller_patient_are_refused(size, small_chest, study):
    lobes = sitk.Image(study.lobes)
    lobes.SetSpacing([size * each for each in lobes.GetSpacing()])
    lobes.SetOrigin([size * each for each in lobes.GetOrigin()])
    with pytest.raises(InputError, match="do not end where the CT's lungs do"):
        airway_mfn.analyze(small_chest.truth, ct=small_chest.scan, lobes=lobes)


def test_another_patients_ct_is_refused_though_the_trachea_lies_alike(small_chest, study, tmp_path):
    other = simulate_chest(2, scale=0.66).scan
    assert other[other.TransformPhysicalPointToIndex(middle(study.tree.branches[0]))] < -900
    for use in (
        lambda: airway_mfn.analyze(small_chest.truth, ct=other),
        lambda: study.route(middle(named(study, "RML")), ct=other),
        lambda: study.export(tmp_path, ct=other),
    ):
        with pytest.raises(InputError, match="belong together"):
            use()


def test_a_point_is_the_same_in_lps_in_ras_and_in_a_point_list(study, folder, tmp_path, capsys):
    point = np.array(middle(named(study, "LB6")))
    for given in (
        words(point),
        [*words(RAS * point), "--ras"],
        [point_list(tmp_path / "a.mrk.json", [RAS * point], "RAS")],
        [point_list(tmp_path / "b.mrk.json", [point], "LPS"), "--ras"],
    ):
        assert main(["route", str(folder), *given]) == 0
        said = capsys.readouterr().out
        assert said.startswith("The target is on the patient's left, in the left lower lobe (LLL)")
        route = json.loads((folder / "route.json").read_bytes())
        assert (route["target_lobe"], route["target"]) == ("LLL", pytest.approx(point, abs=1e-3))
    assert main(["correct", str(folder), "--ras", "--not-airway", *words(RAS * point)]) == 0
    cut = study.not_airway(tmp_path / "a.mrk.json")
    assert len(airway_mfn.load(folder).tree.branches) == len(cut.tree.branches)
    assert len(cut.tree.branches) < len(study.tree.branches)
    assert (
        main(["route", str(folder), point_list(tmp_path / "c.mrk.json", [point] * 2, "LPS")]) == 2
    )
    assert "holds 2 points" in capsys.readouterr().err


def test_a_nodules_ras_point_is_refused_unless_its_frame_is_stated(small_chest, study):
    hu, nodule = sitk.GetArrayFromImage(small_chest.scan), np.array([52.0, 12, -35])
    hu[np.linalg.norm(patient_points(small_chest.scan) - nodule, axis=-1) < 6] = 20
    scan = image_like(hu, small_chest.scan)
    with pytest.raises(InputError, match="--ras"):
        study.route(RAS * nodule, ct=scan)
    assert study.route(RAS * nodule, ct=scan, ras=False).target_side == "right"
    assert study.route(RAS * nodule, ct=scan, ras=True).target_side == "left"
    assert study.route(nodule, ct=scan).target_side == "left"


def test_a_point_outside_the_scan_is_refused(study):
    top = study.tree.branches[0].points[0]
    for use in (study.route, study.airway_here, lambda point: study.draw([point])):
        with pytest.raises(InputError, match="outside the scan"):
            use(top + np.array([0, 0, 25]))


@pytest.mark.parametrize("text", ["-50,5", "-50.5", "-5.05e1", "-505.e-1", "\N{MINUS SIGN}50.5,"])
def test_a_coordinate_is_read_however_it_is_written(text):
    assert build_parser().parse_args(["route", "out", text, text, "-1."]).y == -50.5


def test_every_command_takes_threads():
    (commands,) = build_parser()._subparsers._group_actions
    assert all("--threads" in own.format_help() for own in commands.choices.values())


@pytest.mark.parametrize("slope", [0.73, 1.3])
def test_rescaled_values_are_scaled_back_and_named(slope, small_chest):
    hu = sitk.GetArrayFromImage(small_chest.scan).astype(np.float32)
    reading = read_ct(image_like(-1024 + (hu + 1024) * slope, small_chest.scan))
    assert [finding.code for finding in reading.findings] == ["rescaled"]
    errors = np.abs(sitk.GetArrayFromImage(reading.image) - hu)
    assert errors[hu < -800].mean() < 8
    assert errors.mean() < 20
    assert read_ct(small_chest.scan).image is small_chest.scan


@pytest.mark.parametrize("offset", [0, 1024])
def test_padding_that_was_resampled_is_not_taken_for_air(offset, small_chest):
    scan = sitk.Cast(small_chest.scan, sitk.sitkFloat32) + offset
    padded = sitk.ConstantPad(scan, (30, 30, 0), (30, 30, 0), -2800)
    assert read_ct(sitk.AdditiveGaussianNoise(padded, 1, seed=1)).findings == ()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: ((hu + 1400) / 1500).clip(0, 1), "normalised"),
        (lambda hu: (hu - hu.mean()) / hu.std(), "normalised"),
        (lambda hu: hu.clip(-160, 240), "window"),
        (lambda hu: hu.clip(-600, 600), "window"),
    ],
)
def test_a_processed_ct_is_refused_as_what_it_is(change, cause, small_chest):
    hu = sitk.GetArrayFromImage(small_chest.scan).astype(np.float32)
    with pytest.raises(InputError, match=cause):
        airway_mfn.extract(image_like(change(hu), small_chest.scan))


def test_dicom_that_says_it_is_lossy_padded_or_of_iodine_is_heeded(tmp_path):
    def series(name, **tags):
        return write_slices(tmp_path / name, [ct_slice(z, **tags) for z in range(9)])

    lossy = read_scan(series("lossy", LossyImageCompression="01"))
    assert [(own.code, own.severity) for own in lossy.findings] == [("lossy", "check")]
    with pytest.raises(InputError, match="concentration"):
        read_scan(series("iodine", RescaleType="MGML"))
    slices = [ct_slice(z) for z in range(9)]
    for image in slices:
        stored = image.pixel_array.copy()
        stored[:, :2] = stored[5, 8] = 1500
        image.PixelData = stored.tobytes()
        image.add_new("PixelPaddingValue", "SS", 1500)
    padded = sitk.GetArrayFromImage(read_scan(write_slices(tmp_path / "padded", slices)).image)
    assert (padded[0, 3, 0], padded[0, 3, 2], padded[0, 5, 8]) == (0, 3, 500)


def test_slices_with_a_series_each_are_one_volume(tmp_path):
    slices = [ct_slice(z, SeriesInstanceUID=uid.generate_uid()) for z in range(40)]
    for source in (write_slices(tmp_path, slices), tmp_path / "IM7"):
        assert sitk.GetArrayFromImage(read_scan(source).image)[:, 0, 0].tolist() == [
            *range(0, 400, 10)
        ]


def test_a_nifti_with_two_affines_gives_a_mask_that_lies_on_it_by_either(small_chest, tmp_path):
    sitk.WriteImage(small_chest.truth, path := tmp_path / "given.nii")
    nibabel = pytest.importorskip("nibabel")
    stored = nibabel.load(path, mmap=False)
    given = nibabel.Nifti1Image(np.asanyarray(stored.dataobj), None, stored.header)
    given.set_sform(nibabel.affines.from_matvec(np.eye(3), (20, -15, 30)) @ stored.affine, 2)
    given.to_filename(path)
    (result := airway_mfn.analyze(path)).save(tmp_path / "out")
    assert "two-affines" in {finding.code for finding in result.findings}
    airway_mfn.load(tmp_path / "out").not_airway(middle(named(result, "RML"))).save(
        tmp_path / "out"
    )
    written = nibabel.load(tmp_path / "out" / "mask.nii.gz")
    assert np.allclose(written.affine, given.affine, atol=1e-2)
    assert np.allclose(written.get_qform(), given.get_qform(), atol=1e-2)


def dicom_seg(path, segments):
    """Each segment has frames only where it is, as most writers leave them."""

    def item(**tags):
        (dataset := Dataset()).update(tags)
        return [dataset]

    image = ct_slice(0, SOPClassUID=uid.SegmentationStorage, Modality="SEG")
    del image.ImagePositionPatient, image.RescaleSlope, image.RescaleIntercept
    frames = [
        (number, z, own)
        for number, mask in enumerate(segments.values(), 1)
        for z, own in enumerate(mask)
        if own.any()
    ]
    image.SegmentSequence = [
        item(SegmentNumber=number, SegmentLabel=name)[0] for number, name in enumerate(segments, 1)
    ]
    image.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=[1, 1], SpacingBetweenSlices=2),
        PlaneOrientationSequence=item(ImageOrientationPatient=list(AXIAL)),
    )
    image.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, 2 * z]),
            SegmentIdentificationSequence=item(ReferencedSegmentNumber=number),
        )[0]
        for number, z, _ in frames
    ]
    bits = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelRepresentation": 0}
    image.update({"SegmentationType": "BINARY", "NumberOfFrames": len(frames), **bits})
    image.PixelData = np.packbits([own for _, _, own in frames], bitorder="little").tobytes()
    save_dicom(image, path)
    return path


def test_a_dicom_segmentation_is_read_segment_by_segment(tmp_path):
    lung, airway = np.zeros((2, 30, SIDE, SIDE), bool)
    lung[:12, 2:14, 2:14] = airway[[*range(5, 20), 28], 4:6, 7:10] = True
    path = dicom_seg(tmp_path / "seg.dcm", {"Lung": lung, "Trachea": airway})
    for source, label, wanted in ((path, None, airway), (tmp_path, "lung", lung)):
        mask = read_airways(source, label).image
        places = patient_points(mask)[sitk.GetArrayFromImage(mask) > 0]
        assert np.allclose(places, np.argwhere(wanted)[:, ::-1] * (1, 1, 2))
    with pytest.raises(InputError, match="segmentation, not a scan"):
        airway_mfn.extract(path)
