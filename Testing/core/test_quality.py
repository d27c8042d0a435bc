"""What is measured of a scan, and the findings that follow."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import fft, ndimage

import airway_mfn
from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.anatomy.findings._of_scan import scan_findings
from airway_mfn.anatomy.measuring._quality import quality_of
from airway_mfn.io.reading._images import read_scan
from airway_mfn.simulation._degrade import with_noise
from airway_mfn.tree._candidates import Quality
from dicom_files import ct_slice, write_slices
from shapes import image_like


@pytest.fixture(scope="module")
def real(data):
    name = "LIDC-IDRI-0002.nrrd"
    return sitk.ReadImage(data / "thin" / name), airway_mfn.analyze(data / "reference" / name).tree


def codes(scan, tree):
    return {finding.code for finding in scan_findings(quality_of(scan, Calibration(), tree))}


def in_motion(scan):
    """Each view measures one line of a slice's spectrum, while the lungs drift by 6 mm."""
    hu, spacing = sitk.GetArrayFromImage(scan).clip(-1024).astype(np.float32), scan.GetSpacing()
    down, across = np.meshgrid(*(fft.fftfreq(n, spacing[0]) for n in hu.shape[1:]), indexing="ij")
    for level in range(len(hu) // 2):
        moment = (np.arctan2(down, across) + level * spacing[2] / 9) % np.pi / np.pi - 0.5
        hu[level] = fft.ifft2(fft.fft2(hu[level]) * np.exp(-12j * np.pi * moment * down)).real
    return image_like(hu, scan)


def test_an_ordinary_scan_has_no_finding_in_any_orientation(real):
    assert codes(*real) == codes(sitk.DICOMOrient(real[0], "SRA"), real[1]) == set()


def test_motion_is_found(real):
    assert codes(in_motion(real[0]), real[1]) == {"motion"}


def test_thick_slices_that_overlap_are_found_by_their_blur(real):
    hu = ndimage.uniform_filter1d(sitk.GetArrayFromImage(real[0]), 3, axis=0)
    thick = image_like(hu, real[0])
    for scan in (thick, sitk.DICOMOrient(thick, "SRA")):
        assert quality_of(scan, Calibration(), real[1]).slice_mm == pytest.approx(3.75, abs=0.9)


def test_dicom_says_how_thick_its_slices_are(tmp_path):
    slices = [ct_slice(height, SliceThickness=3) for height in range(16)]
    assert read_scan(write_slices(tmp_path, slices)).thickness_mm == 3


def test_noise_is_measured_once_for_the_verdict_and_the_densities(small_chest):
    noisy = with_noise(small_chest.scan, 100, np.random.default_rng(0))
    result = airway_mfn.analyze(small_chest.truth, ct=noisy, lungs=True)
    said = {
        own.code: int(own.message.split()[2]) for own in result.findings if "Noise" in own.message
    }
    assert said["noise"] == said["density-bias"] == pytest.approx(102, abs=15)
    assert result.verdict == "check"


def test_lungs_that_are_breathed_out_have_no_pi10(small_chest, true_result):
    hu = sitk.GetArrayFromImage(small_chest.scan)
    hu += (110 * (ndimage.uniform_filter(hu, 3) > -930) * (hu < -700)).astype(hu.dtype)
    result = airway_mfn.analyze(small_chest.truth, ct=image_like(hu, small_chest.scan))
    assert [own.code for own in result.findings if own.severity == "check"] == ["breathed-out"]
    assert (true_result.verdict, result.verdict) == ("good", "check")
    assert result.summary["pi10_mm"] is None
    assert "breathed out" in result.summary["empty"]["pi10_mm"]


@pytest.mark.parametrize(
    ("slice_mm", "streaks", "is_moving"),
    [(1.0, 0.11, True), (3.0, 0.11, True), (5.0, 0.11, False), (5.0, 0.13, True)],
)
def test_the_smear_of_thick_slices_is_no_motion(slice_mm, streaks, is_moving):
    found = scan_findings(Quality(slice_mm=slice_mm, streaks=streaks))
    assert ("motion" in {finding.code for finding in found}) == is_moving
