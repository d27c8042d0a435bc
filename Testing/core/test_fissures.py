import csv

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import airway_mfn
from airway_mfn.anatomy._outcome import resolve
from airway_mfn.anatomy.lungs._lungs import Patch, surveyed
from airway_mfn.anatomy.lungs.survey._survey import with_lungs
from airway_mfn.anatomy.lungs.survey.fissures._sheets import fit_fissure
from airway_mfn.api._extraction import extraction_of
from airway_mfn.geometry._volume import Volume, patient_points
from airway_mfn.rendering._fissure_map import PATCH_COLOURS
from airway_mfn.simulation._degrade import with_noise
from airway_mfn.simulation._fused_lobes import with_patches_erased

OBLIQUE = ("right oblique", "left oblique")


def completeness(outcome):
    return outcome.summary["lungs"]["fissure_completeness_percent"]


@pytest.fixture(scope="module")
def stored(releases):
    """A released result of a real scan, which spares extracting its tree."""
    folders = (each / "result" for each in sorted(releases))
    return airway_mfn.load(next(own for own in folders if (own / "lungs.csv").exists()))


@pytest.fixture(scope="module")
def real(data, stored):
    scan = sitk.ReadImage(data / "thin" / "LIDC-IDRI-0004.nrrd")
    assert scan.GetOrigin() == pytest.approx(stored.mask.GetOrigin(), abs=0.01)
    sensitivity = stored.provenance["settings"]["sensitivity"]
    tree = resolve(surveyed(stored._outcome.stored, None), sensitivity)

    def survey(own):
        return resolve(with_lungs(tree, own), sensitivity)

    return scan, survey, survey(scan)


def test_patches_erased_from_real_fissures_are_recovered_within_five_points(real):
    scan, survey, before = real
    fused, lost = with_patches_erased(scan, before, (0.25, 0.4), np.random.default_rng(0))
    after = completeness(survey(fused))
    for name in OBLIQUE:
        assert lost[name] > 20
        assert completeness(before)[name] - after[name] == pytest.approx(lost[name], abs=5)


def test_real_oblique_fissures_and_the_lungs_mass_repeat_in_noise(real):
    scan, survey, before = real
    noisy = completeness(after := survey(with_noise(scan, 40, np.random.default_rng(0))))
    assert after.summary["lungs"]["mass_g"] == pytest.approx(
        before.summary["lungs"]["mass_g"], 0.02
    )
    for name in OBLIQUE:
        assert completeness(before)[name] > 80, "these fissures show plainly on sagittal slices"
        assert noisy[name] == pytest.approx(completeness(before)[name], abs=5)


def test_a_border_that_the_scan_cuts_off_has_no_figure(real):
    scan, survey, before = real
    borders = before.lungs.lungs.borders
    middle_mm = np.median(borders.place_mm, axis=0).tolist()
    cut = survey(scan[:, :, scan.TransformPhysicalPointToIndex(middle_mm)[2] - 20 :])
    assert "does not cover" in cut.summary["lungs"]["fissure_completeness_empty"]["left oblique"]


def test_an_earlier_releases_result_says_why_it_has_no_completeness(stored):
    lungs = stored.summary["lungs"]
    assert set(lungs["fissure_completeness_percent"].values()) == {None}
    assert "earlier release" in lungs["fissure_completeness_empty"]["horizontal"]


@pytest.fixture(scope="module")
def saved(real, stored, tmp_path_factory):
    result = extraction_of(real[2].stored, stored.provenance)
    result.save(folder := tmp_path_factory.mktemp("fissures"))
    return folder


def test_the_table_by_lobe_and_both_maps_agree_with_the_summary(real, saved):
    lungs = real[2].summary["lungs"]
    by_lobe, by_fissure = lungs["by_lobe"], completeness(real[2])
    rows = {row["lobe"]: row for row in csv.DictReader((saved / "lobes.csv").open())}
    assert [row["neighbour"] for row in rows.values()] == [
        "RLL",
        "RUL and RLL",
        "RUL",
        "LLL",
        "LUL",
    ]
    difference = by_lobe["RUL"]["laa910_percent"] - by_lobe["RLL"]["laa910_percent"]
    assert float(rows["RUL"]["laa910_difference_points"]) == pytest.approx(difference, abs=0.001)
    own = {lobe: float(row["fissure_completeness_percent"]) for lobe, row in rows.items()}
    assert own["LUL"] == own["LLL"] == pytest.approx(by_fissure["left oblique"], abs=0.001)
    assert by_fissure["horizontal"] < own["RUL"] < 100

    borders, labels = real[2].lungs.lungs.borders, sitk.ReadImage(saved / "fissures.seg.nrrd")
    for kind in (Patch.GAP, Patch.FISSURE):
        drawn = patient_points(labels, np.argwhere(sitk.GetArrayViewFromImage(labels) == kind + 1))
        assert KDTree(borders.place_mm[borders.shows == kind]).query(drawn)[0].max() < 3
    colours = {
        colour
        for _, colour in Image.open(saved / "fissures.png").crop((0, 100, 400, 560)).getcolors(9999)
    }
    assert {PATCH_COLOURS["Gap"], PATCH_COLOURS["Fissure"]} <= colours


def test_completeness_follows_a_correction_without_the_scan(real, saved):
    result, before = airway_mfn.load(saved), completeness(real[2])
    assert completeness(result) == before
    lungs = result.with_absent(["RML"]).summary["lungs"]
    assert lungs["fissure_completeness_empty"] == {"horizontal": "there is no RML"}
    assert lungs["by_lobe"]["RML"]["fissure_completeness_percent"] is None
    assert lungs["fissure_completeness_percent"]["left oblique"] == before["left oblique"]
    right = lungs["fissure_completeness_percent"]["right oblique"]
    assert lungs["by_lobe"]["RUL"]["fissure_completeness_percent"] == right


def test_where_no_fissure_shows_the_border_does_not_follow_the_noise():
    rng, origin = np.random.default_rng(0), np.full(3, -50.0)
    lung_mm = rng.uniform(-45, 45, (8000, 3))
    upper_mm, lower_mm = (lung_mm[side * lung_mm[:, 2] > 25] for side in (1, -1))
    vessels = 600 * (ndimage.gaussian_filter(rng.normal(size=(100,) * 3), 1.2) > 0.16)
    vessels[46:54] = 0

    def border_mm():
        hu = Volume((vessels + rng.normal(-850, 60, vessels.shape)).astype("f"), origin, 1.0)
        sheet = fit_fissure(
            hu.sample, lambda p: np.abs(p).max(-1) < 45, lung_mm, upper_mm, lower_mm
        )
        return sheet.above_mm(lung_mm * (1, 1, 0))

    assert np.abs(border_mm() - border_mm()).mean() < 0.15
