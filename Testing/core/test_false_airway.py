"""Three independent tests of false airway.

Each also shows that it can fail, on the same tree made half false, and that a tree which is
cleaner because it is shorter passes. No weight was fitted to the real patient.
"""

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._degrade import with_noise
from airway_mfn.simulation._scanner import Scanner
from false_airway import (
    TWIG_RADIUS_MM,
    courses_of,
    decoys_of,
    half_false,
    lengths_mm,
    share_off,
    share_without_wall,
)
from shapes import assert_five_lobes_in_their_places

PATIENT = "COVID-19-NY-SBU-A042359"


@pytest.fixture(scope="module")
def scan(data):
    return sitk.ReadImage(data / "unlabelled" / f"{PATIENT}.nrrd")


@pytest.fixture(scope="module")
def thin(scan):
    return airway_mfn.extract(scan)


def assert_false_share_below(bound, measure, result, scan, widest_mm=np.inf):
    courses = courses_of(result.tree, widest_mm)
    assert measure(courses) < bound
    assert measure(courses_of(result.with_sensitivity(0.2).tree, widest_mm)) < bound
    assert measure(half_false(courses, result.tree, scan)) > bound


def test_little_is_false_in_a_noisy_chest_with_holes_vessels_and_an_oesophagus():
    chest = simulate_chest(
        1002,
        scale=0.6,
        smallest_mm=0.8,
        diseases=("emphysema", "ground-glass"),
        scanner=Scanner(noise_hu=60.0),
    )
    result = airway_mfn.extract(chest.scan)
    assert_false_share_below(0.02, lambda own: share_off(own, chest.truth), result, chest.scan)
    assert share_off(courses_of(chest.tree), result.mask) < 0.6, "a stump has nothing false either"


def test_a_real_scans_twigs_show_a_ring_of_wall_that_decoys_lack(scan, thin):
    twigs = courses_of(thin.tree, TWIG_RADIUS_MM)
    decoys = decoys_of(twigs, thin.tree, scan, 0)
    assert_false_share_below(
        0.2, lambda own: share_without_wall(own, decoys, scan), thin, scan, TWIG_RADIUS_MM
    )
    assert lengths_mm(twigs).sum() > 1000, "a stump has nothing false either"


def test_two_versions_of_a_scan_confirm_each_others_tree(scan, thin):
    """With other noise, and half a voxel aside. A doubted branch is enough to confirm one."""
    aside = sitk.TranslationTransform(3, [step / 2 for step in scan.GetSpacing()])
    moved = sitk.Resample(scan, scan, aside, sitk.sitkLinear, -1024, sitk.sitkFloat32)
    moved.SetOrigin(aside.TransformPoint(scan.GetOrigin()))
    other = airway_mfn.extract(with_noise(moved, 25, np.random.default_rng(0)))
    for one, two in ((thin, other), (other, thin)):
        seen = two.with_sensitivity(1).mask
        assert_false_share_below(0.2, lambda own, seen=seen: share_off(own, seen), one, scan)


def test_the_thin_scan_confirms_most_of_what_the_scanners_5_mm_slices_give(data, scan, thin):
    thick = airway_mfn.extract(data / "hard" / f"{PATIENT}-5mm.nrrd")
    seen = thin.with_sensitivity(1).mask
    assert_false_share_below(0.3, lambda own: share_off(own, seen), thick, scan)
    assert_five_lobes_in_their_places(thick.tree)


def test_a_level_bronchus_that_5_mm_slices_hide_does_not_cost_its_lobe(data):
    """Its middle lobe hangs by a chain of faint links."""
    thick = airway_mfn.extract(data / "hard" / "Lung-PET-CT-Dx-A0126-5mm.nrrd")
    assert_five_lobes_in_their_places(thick.tree)
