"""Lobes that are removed, blocked or airless; gas that is no lung; and the user's last word."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import airway_mfn
from airway_mfn.anatomy.lungs.survey._compartments import LungCutter
from airway_mfn.anatomy.lungs.survey._lost_lobes import LobePlaces
from airway_mfn.anatomy.lungs.survey._sides import RIGHT
from airway_mfn.cli._main import main
from airway_mfn.geometry._volume import Volume
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._surgery import after_surgery
from shapes import dice, image_like, middle, named, patient_points

LOBES = ("RUL", "RML", "RLL", "LUL", "LLL")


@pytest.fixture(scope="module")
def chest():
    return simulate_chest(3, scale=0.7, real_shape=True)


@pytest.fixture(scope="module")
def whole(chest):
    return airway_mfn.analyze(chest.truth, ct=chest.scan, lungs=True)


def volumes(result):
    return {lobe: row["volume_ml"] for lobe, row in result.summary["lungs"]["by_lobe"].items()}


def about_lobes(result):
    return {
        (finding.code, lobe)
        for finding in result.findings
        for lobe in LOBES
        if f"lobe ({lobe})" in finding.message and finding.code != "lobe-share"
    }


def stump_of(whole, lobe):
    return whole.not_airway(middle(named(whole, lobe))).mask


@pytest.mark.parametrize("lobe", ["RUL", "LLL"])
def test_a_lobe_whose_place_the_others_have_filled_is_missing_by_name(chest, whole, lobe):
    scan, true = after_surgery(chest.scan, whole.lobes, whole.tree, [lobe], 3)
    result = airway_mfn.extract(scan, lungs=True)
    assert about_lobes(result) == {("lobe-missing", lobe)}
    assert (result.verdict, volumes(result)[lobe]) == ("check", None)
    others = [other for other in LOBES if other != lobe and other[0] == lobe[0]]
    assert sum(map(volumes(result).get, others)) > 1.15 * sum(map(volumes(whole).get, others))
    for number in (LOBES.index(other) + 1 for other in others):
        assert dice(result.lobes == number, true == number) > 0.85
    assert about_lobes(result.with_absent(lobe)) == {("lobe-declared-absent", lobe)}


def test_an_aerated_lobe_behind_a_blocked_bronchus_keeps_its_lung(chest, whole):
    result = airway_mfn.analyze(stump_of(whole, "LLL"), ct=chest.scan, lungs=True)
    assert about_lobes(result) == {("lobe-blocked", "LLL")}
    assert dice(result.lobes == 5, whole.lobes == 5) > 0.85


@pytest.mark.parametrize(("tip_mm", "blocked"), [((-60, -50), ["RLL"]), ((30, -45), [])])
def test_a_place_that_holds_a_neighbours_airways_is_no_blocked_lobe(tip_mm, blocked):
    """Where the lower lobe has collapsed, the middle lobe swings back into its place."""
    lung = Volume(np.ones((60, 50, 30), bool), np.array([0.0, -75, -90]), 3.0)
    points = lung.to_points(np.argwhere(lung.values))
    upper = points[points[:, 2] > 25][::7]
    twig = np.linspace((45, *tip_mm), (45, tip_mm[0] + 15, tip_mm[1] + 5), 40)

    def plain_lung(points_mm):
        return np.full(points_mm.shape[:-1], -850, np.float32)

    cutter = LungCutter(lung, RIGHT, LobePlaces(points, RIGHT, 1), None, plain_lung)
    cut = cutter._cut({"RUL": upper, "RML": twig}, ["RLL"])
    assert (cut.blocked, cut.lobes) == (blocked, [*blocked, "RML", "RUL"])
    assert cut.lobe_with_most(twig) == "RML"


def test_a_consolidated_lower_lobe_without_airways_has_its_own_estimated_volume(chest, whole):
    hu, mask = sitk.GetArrayFromImage(chest.scan), stump_of(whole, "RLL")
    lower = ndimage.maximum_filter(sitk.GetArrayFromImage(whole.lobes) == 3, 5)
    hu[lower & (sitk.GetArrayFromImage(mask) == 0)] = 30
    result = airway_mfn.analyze(mask, ct=image_like(hu, chest.scan), lungs=True)
    assert about_lobes(result) == {("lobe-airless", "RLL")}
    assert volumes(result)["RLL"] == pytest.approx(volumes(whole)["RLL"], rel=0.35)
    estimates = [row["is_estimate"] for row in result.summary["lungs"]["by_lobe"].values()]
    assert estimates == [False, False, True, False, False]
    declared = volumes(result.with_absent("RLL"))
    assert (declared["RLL"], declared["RML"]) == (None, volumes(result)["RML"])


def test_stomach_gas_is_no_lung(chest, whole):
    hu, lungs = sitk.GetArrayFromImage(chest.scan), sitk.GetArrayFromImage(whole.lobes) > 0
    bubble = np.linalg.norm(patient_points(chest.scan) - (43, -10, -100), axis=-1) < 30
    bubble &= ~ndimage.maximum_filter(lungs, 3) & ~np.maximum.accumulate(lungs, 0)
    assert bubble.sum() * 0.8**3 > 20_000
    hu[bubble] = -1000
    result = airway_mfn.analyze(chest.truth, ct=image_like(hu, chest.scan), lungs=True)
    assert np.mean(sitk.GetArrayFromImage(result.lobes)[bubble] > 0) < 0.02
    assert volumes(result) == pytest.approx(volumes(whole), rel=0.02)


def test_pleural_air_is_a_finding_and_no_emphysema(chest, whole):
    hu, lobes = sitk.GetArrayFromImage(chest.scan), sitk.GetArrayFromImage(whole.lobes)
    right, x = (lobes > 0) & (lobes < 4), patient_points(chest.scan)[..., 0]
    hu[right & (x < -66)] = -600
    hu[right & (x < -67)] = -1000
    result = airway_mfn.extract(image_like(hu, chest.scan), lungs=True)
    (finding,) = (finding for finding in result.findings if finding.code == "pleural-air")
    assert (result.verdict, "right lung" in finding.message) == ("check", True)
    assert finding.point[0] < -67
    assert result.summary["lungs"]["by_lung"]["right"]["laa950_percent"] < 1


def test_padding_as_dense_as_water_does_not_make_lung_of_the_room(chest, whole):
    scan = sitk.ConstantPad(chest.scan, (25, 25, 0), (25, 25, 0), -900)
    scan = sitk.ConstantPad(scan, (8, 8, 4), (8, 8, 4), 0)
    result = airway_mfn.extract(scan, lungs=True)
    assert not {"unserved-lung", "cut-off", "pleural-air"} & {own.code for own in result.findings}
    assert volumes(result) == pytest.approx(volumes(whole), rel=0.05)


def test_only_a_fork_between_the_same_fissures_counts_against_parting_two_lobes(whole):
    cut = whole.not_airway(middle(named(whole, "RML")))
    before, after = (own._outcome.clues.parting for own in (whole, cut))
    assert not before[[named(whole, name).id for name in ("RMB", "BronInt", "LMB")]].any()
    assert after[named(cut, "RLL").id] > 1


def test_a_rename_redraws_the_lobes_and_undo_brings_them_back(whole):
    cut = whole.not_airway(middle(named(whole, "RML")))
    assert volumes(cut)["RML"] is None
    renamed, before = cut.rename(middle(named(cut, "RUL")), "rml"), volumes(cut)
    assert about_lobes(renamed) == {("lobe-missing", "RUL")}
    assert volumes(renamed)["RUL"] is None
    assert volumes(renamed)["RML"] == pytest.approx(before["RUL"], rel=0.01)
    assert dice(renamed.lobes == 2, cut.lobes == 1) > 0.99
    assert volumes(renamed.undo().undo()) == volumes(whole)


def test_an_absent_lobe_is_declared_without_the_scan_and_can_be_taken_back(whole, tmp_path):
    whole.not_airway(middle(named(whole, "RML"))).save(tmp_path)

    def after(*options):
        assert main(["correct", str(tmp_path), *options]) == 0
        return airway_mfn.load(tmp_path), json.loads((tmp_path / "tree.json").read_bytes())

    result, document = after("--absent", "rml")
    assert result.absent == ("RML",)
    assert document["summary"]["lungs"]["by_lobe"]["RML"]["empty"]["volume_ml"] == "declared absent"
    (finding,) = (own for own in document["findings"] if "(RML)" in own["message"])
    assert finding.keys() == {"code", "severity", "message", "point"}
    assert (finding["code"], finding["severity"]) == ("lobe-declared-absent", "note")
    result, _ = after("--absent", "LUL")
    assert result.absent == ("RML", "LUL")
    assert volumes(result)["LUL"] is None
    assert 4 not in sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "lobes.nii.gz"))
    assert after("--undo")[0].absent == ("RML",)
    assert after("--absent", "none")[0].absent == ()


def test_a_lobe_that_does_not_exist_is_refused_before_any_work(capsys, tmp_path):
    assert main(["extract", "no scan", "-o", str(tmp_path), "--absent", "LML"]) == 2
    assert "there is no lobe 'LML'" in capsys.readouterr().err


def test_a_stored_result_keeps_its_names_until_its_tree_changes(whole, tmp_path):
    whole.save(tmp_path)
    text = (tmp_path / "tree.json").read_text("utf-8")
    document, swap = json.loads(text), {"RB4": "RB5", "RB5": "RB4"}
    for branch in document["branches"]:
        branch |= {key: swap.get(branch[key], branch[key]) for key in ("name", "segment")}
    (tmp_path / "tree.json").write_text(json.dumps(document), "utf-8")
    stored, key = airway_mfn.load(tmp_path), named(whole, "RB4").key
    cut = stored.not_airway(middle(named(stored, "LB3")))
    for result in (stored, stored.accept(middle(named(stored, "LB3"))), cut.undo()):
        assert named(result, "RB5").key == key
    assert named(cut, "RB4").key == key
