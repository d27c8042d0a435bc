import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, stats

import airway_mfn
from airway_mfn import InputError
from airway_mfn.anatomy.lungs.survey._given_lobes import lobes_that_fit
from airway_mfn.anatomy.lungs.survey._levels import levels_around
from airway_mfn.api._extraction import extraction_of
from airway_mfn.cli._main import main
from airway_mfn.cohort._overview import write_overview
from airway_mfn.inference._flooding import flooded
from airway_mfn.io.reading._lobe_masks import read_lobes
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._degrade import with_noise
from shapes import dice, distance_to_segment, image_like, middle, named, patient_points

LOBES = ("RUL", "RML", "RLL", "LUL", "LLL")
FILES = ("upper_lobe_right", "middle_lobe_right", "lower_lobe_right")
FILES += ("upper_lobe_left", "lower_lobe_left")


def rows_in(path):
    return list(csv.DictReader(path.open(encoding="utf-8")))


@pytest.fixture(scope="module")
def true_lobes(small_chest):
    points = patient_points(small_chest.scan)[::2, ::2, ::2]
    lobes = small_chest.lobes(points.reshape(-1, 3)).reshape(points.shape[:3])
    return image_like(lobes.astype(np.uint8), small_chest.scan[::2, ::2, ::2])


@pytest.fixture(scope="module")
def study(small_chest):
    return airway_mfn.analyze(small_chest.truth, ct=small_chest.scan, lungs=True)


@pytest.fixture(scope="module")
def plugged_adult():
    chest = simulate_chest(2, diseases=["plug"])
    return chest, airway_mfn.analyze(chest.truth, ct=chest.scan, lungs=True)


def test_lobes_are_the_simulated_ones_on_the_masks_grid(study, true_lobes):
    assert study.lobes.GetSize() == study.mask.GetSize()
    for number in range(1, 6):
        assert dice(true_lobes == number, study.lobes == number) > 0.9
    trachea = study.lobes.TransformPhysicalPointToIndex(middle(study.tree.branches[0]))
    assert study.lobes[trachea] == 0


@pytest.fixture(scope="module")
def shaped():
    """A chest of real shape, and the true lobe of every second voxel."""
    chest = simulate_chest(1, scale=0.7, real_shape=True)
    return chest, chest.lobes(patient_points(chest.scan)[::2, ::2, ::2])


def lobes_found(chest, scan):
    result = airway_mfn.analyze(chest.truth, ct=scan, lungs=True)
    return result, sitk.GetArrayFromImage(result.lobes)[::2, ::2, ::2]


def test_lobes_of_real_shape_are_found_in_heavy_noise_and_leave_out_the_domes(shaped):
    chest, true = shaped
    result, found = lobes_found(chest, with_noise(chest.scan, 100, np.random.default_rng(0)))
    # Most of this chest's horizontal fissure is missing, so the middle lobe's top is a guess.
    assert any("horizontal fissure is seen along only" in warning for warning in result.warnings)
    for lobes, least in (([1, 2], 0.95), ([2], 0.85), ([3], 0.95), ([4], 0.95), ([5], 0.95)):
        own, truth = np.isin(found, lobes), np.isin(true, lobes)
        assert 2 * np.sum(own & truth) / (own.sum() + truth.sum()) > least
    domes = np.array([ndimage.binary_fill_holes(own) for own in true > 0]) & (true == 0)
    assert domes.sum() > 500
    assert np.mean(found[domes] > 0) < 0.25


def test_a_solid_lobe_with_open_airways_is_lung_and_is_said_to_be_estimated(shaped):
    chest, true = shaped
    hu, lumen = (sitk.GetArrayFromImage(image) for image in (chest.scan, chest.truth))
    upper = sitk.Resample(
        image_like((true == 1).astype(np.uint8), chest.scan[::2, ::2, ::2]), chest.scan
    )
    hu[ndimage.binary_dilation(sitk.GetArrayFromImage(upper)) & (lumen == 0)] = 30
    result, found = lobes_found(chest, image_like(hu, chest.scan))
    assert np.mean(found[true == 1] == 1) > 0.7
    assert np.mean(true[found == 1] == 1) > 0.9
    assert np.mean(true[found == 2] == 2) > 0.9
    assert any("(RUL) is collapsed or consolidated" in warning for warning in result.warnings)


def test_two_basins_meet_at_the_ridge_however_far_it_is_from_midway():
    levels = np.random.default_rng(0).integers(5, size=(4, 9, 30)).astype(np.uint8)
    levels[..., 5], markers, mask = 9, np.zeros(levels.shape, int), np.ones(levels.shape, bool)
    markers[2, 4, 3], markers[2, 4, 29], mask[:, 7] = 1, 2, False
    basins = flooded(levels, markers, mask)
    assert (basins[:, :7, :5] == 1).all()
    assert (basins[:, :7, 6:] == 2).all()
    assert not basins[:, 7:].any()


def test_a_lost_offset_is_put_back(study, small_chest):
    assert levels_around(study.tree, small_chest.scan).offset == 0
    assert levels_around(study.tree, small_chest.scan + 1024).offset == 1024


def test_densities_are_those_of_the_scans_own_voxels(study, small_chest):
    hu, lobes = sitk.GetArrayFromImage(small_chest.scan), sitk.GetArrayFromImage(study.lobes)
    lungs = study.summary["lungs"]
    groups = [(lungs, lobes > 0), (lungs["by_lung"]["left"], lobes > 3)]
    groups += [(lungs["by_lobe"][name], lobes == n) for n, name in enumerate(LOBES, 1)]
    for figures, inside in groups:
        assert figures["volume_ml"] == pytest.approx(inside.sum() * 0.8**3 / 1000)
        assert figures["mean_hu"] == pytest.approx(hu[inside].mean(), abs=0.1)
        assert figures["laa950_percent"] == pytest.approx(100 * np.mean(hu[inside] < -950))
        assert figures["laa910_percent"] == pytest.approx(100 * np.mean(hu[inside] < -910))
        assert figures["laa856_percent"] == pytest.approx(100 * np.mean(hu[inside] <= -856))
        assert figures["haa600_percent"] == pytest.approx(100 * np.mean(hu[inside] > -600))
        grams = np.sum(hu[inside] / 1000 + 1) * 0.8**3 / 1000
        assert figures["mass_g"] == pytest.approx(grams, rel=1e-3)
        assert figures["perc15_hu"] == pytest.approx(np.percentile(hu[inside], 15), abs=1)


def test_a_scan_in_another_orientation_has_the_same_lungs(study, small_chest):
    turned = sitk.DICOMOrient(small_chest.scan, "SRA")
    again = airway_mfn.analyze(small_chest.truth, ct=turned, lungs=True)
    for number in range(1, 6):
        assert dice(study.lobes == number, again.lobes == number) > 0.99


def test_arteries_have_their_simulated_width_whatever_their_bronchus_has():
    chest = simulate_chest(1, scale=0.8, lumen_to_artery=(0.5, 2))
    study, rows = airway_mfn.analyze(chest.truth, ct=chest.scan, lungs=True), []
    for branch, measured in zip(study.tree.branches, study.measurements, strict=True):
        true = min(
            chest.tree.branches,
            key=lambda own: distance_to_segment(middle(branch), *own.points),
        )
        if branch.segment and (artery := measured["artery_diameter_mm"]):
            true_mm = chest.artery_mm[true.id]
            if true_mm < 1.5:  # Narrower than the scan resolves.
                continue
            flag = measured["bronchiectasis_by_ratio"]
            rows.append((artery - true_mm, 2 * true.radii_mm[0] / true_mm, flag))
            assert measured["lumen_to_artery"] == pytest.approx(measured["diameter_mm"] / artery)
    errors, ratios, flags = np.array(rows).T
    for plain, is_dilated in ((ratios < 0.8, False), (ratios > 1.25, True)):
        assert plain.sum() > 8
        assert np.median(np.abs(errors[plain])) < 0.3
        assert np.mean(flags[plain] == is_dilated) > 0.85
    assert study.measurements[0]["empty"]["artery_diameter_mm"]


def test_the_airway_to_lung_ratio_is_that_of_the_simulated_diameters_and_lungs(plugged_adult):
    chest, study = plugged_adult
    true = chest.tree.branches
    first = {branch.name: branch for branch in true[::-1]}
    paths = ("RB1", "RB4", "RB10", "LB1+2", "LB10")
    names = ("Trachea", "RMB", "LMB", "BronInt", *LOBES, *paths)
    sites = {name: 2 * first[name].radii_mm[0] for name in names}
    for name in paths:
        sites[f"s{name}"] = np.mean([2 * b.radii_mm[0] for b in true if b.parent == first[name].id])
    in_lung = chest.lobes(patient_points(chest.scan[::5, ::5, ::5]).reshape(-1, 3)) > 0
    lung_mm3 = in_lung.sum() * 4.0**3
    expected = stats.gmean([*sites.values()]) / np.cbrt(lung_mm3)
    assert study.summary["airway_to_lung_ratio"] == pytest.approx(expected, rel=0.04)

    exported = study.summary["airway_to_lung_sites"]
    found = {name: site["diameter_mm"] for name, site in exported.items()}
    assert found == pytest.approx(sites, abs=0.5)
    assert study.summary["n_airway_to_lung_ratio"] == 19


def test_the_ratio_outlasts_the_loss_of_segments_but_not_of_a_lobe(plugged_adult):
    _, study = plugged_adult
    cut = study.not_airway(middle(named(study, "RB1"))).not_airway(middle(named(study, "LB10")))
    whole = study.summary["airway_to_lung_ratio"]
    assert cut.summary["airway_to_lung_ratio"] == pytest.approx(whole, rel=0.04)
    sites = cut.summary["airway_to_lung_sites"]
    assert {"RB1", "sRB1"} <= {name for name, site in sites.items() if not site["is_measured"]}
    cut = study.not_airway(middle(named(study, "RML"))).summary
    assert cut["airway_to_lung_ratio"] is None
    assert "RML" in cut["empty"]["airway_to_lung_ratio"]


def test_subsegments_divide_their_segment_and_generations_count_from_it(study):
    branches = study.tree.branches
    assert len({branch.subsegment for branch in branches}) > 20
    for branch in branches[1:]:
        parent = branches[branch.parent]
        assert branch.subsegment is None or branch.subsegment[:-1] == branch.segment
        assert parent.subsegment in (None, branch.subsegment)
        if parent.segment and branch.name != parent.segment:
            assert branch.segment_generation == parent.segment_generation + 1
    assert named(study, "RB4").segment_generation == 0
    assert named(study, "RML").segment_generation is None


def test_a_plug_is_listed_with_its_place_and_segment(study, plugged_adult):
    assert (study.summary["mucus_plugs"], study.summary["mucus_score"]) == ([], 0)
    chest, result = plugged_adult
    ((branch, (first, last)),) = [(b, s) for b in chest.tree.branches for s in b.not_seen_open]
    summary = result.summary
    (plug,) = summary["mucus_plugs"]
    place = [plug[f"{axis}_mm"] for axis in "xyz"]
    assert np.linalg.norm(place - branch.points[first : last + 1].mean(axis=0)) < 3
    # It is drawn with round ends.
    true_mm = np.linalg.norm(branch.points[last] - branch.points[first]) + 2 * branch.radii_mm[0]
    assert plug["length_mm"] == pytest.approx(true_mm, abs=2.5)
    assert plug["segment"] == branch.name
    assert (plug["is_plug"], plug["is_scored"], summary["mucus_score"]) == (True, True, 1)


def test_the_mucus_score_counts_each_segment_once_and_leaves_out_the_periphery(small_chest):
    hu, x = sitk.GetArrayFromImage(small_chest.scan), patient_points(small_chest.scan)[..., 0]
    # The left chest wall moves in, to a centimetre from the outermost branch.
    wall_mm = max(branch.points[-1, 0] for branch in small_chest.tree.branches) + 10
    hu[(x > wall_mm) & (x < 80)] = 30
    study = airway_mfn.analyze(small_chest.truth, ct=image_like(hu, small_chest.scan), lungs=True)
    table, twice, once = study._candidates.table, named(study, "RB3"), named(study, "RB4")
    outermost = max(study.tree.branches, key=lambda branch: branch.points[-1, 0])
    is_plug = np.zeros(len(table), bool)
    for rows in (twice._rows[2:5], twice._rows[8:11], once._rows[2:5], outermost._rows[-4:-1]):
        is_plug[rows] = True
    table = replace(table, is_open=~is_plug, is_plug=is_plug)
    summary = extraction_of(replace(study._candidates, table=table), study.provenance).summary
    scored = [plug["segment"] for plug in summary["mucus_plugs"] if plug["is_scored"]]
    assert (len(summary["mucus_plugs"]), sorted(scored)) == (4, ["RB3", "RB3", "RB4"])
    assert summary["mucus_score"] == 2


@pytest.mark.parametrize("values", [(1, 2, 3, 4, 5), (3, 4, 5, 1, 2), (12, 13, 14, 10, 11), None])
def test_other_tools_lobes_are_renumbered(values, small_chest, true_lobes, true_result, tmp_path):
    ours, source = sitk.GetArrayFromImage(true_lobes), tmp_path
    if values:
        theirs = image_like(np.array((0, *values), np.int16)[ours], true_lobes)
        sitk.WriteImage(sitk.DICOMOrient(theirs, "RAS"), source := tmp_path / "lobes.nii.gz")
    else:
        for number, name in enumerate(FILES, 1):
            sitk.WriteImage(true_lobes == number, tmp_path / f"lung_{name}.nii.gz")
    lobes = lobes_that_fit(read_lobes(source), true_result.tree, small_chest.scan, ())
    lobes = sitk.DICOMOrient(lobes, "LPS")
    assert np.array_equal(sitk.GetArrayFromImage(lobes), ours)


def test_given_lobes_are_kept_and_a_mask_of_two_lungs_is_refused(small_chest, true_lobes):
    given = airway_mfn.analyze(small_chest.truth, ct=small_chest.scan, lobes=true_lobes)
    assert all(dice(given.lobes == n, true_lobes == n) == 1 for n in range(1, 6))
    assert given.summary["lungs"]["fissure_completeness_percent"]["left oblique"] > 80
    with pytest.raises(InputError, match="lie in their own lobe"):
        airway_mfn.analyze(
            small_chest.truth, ct=small_chest.scan, lobes=(true_lobes > 0) + (true_lobes > 3)
        )
    with pytest.raises(InputError, match="--ct"):
        airway_mfn.analyze(small_chest.truth, lungs=True)


def test_a_plug_that_a_reader_joined_and_accepted_is_scored(releases):
    result = airway_mfn.load(next(own / "result" for own in releases if own.name == "37012e7"))
    joined = result.airway_here(middle(named(result, "RB3")) - np.array([0, 0, 12]))
    (span,) = (own for own in joined.summary["mucus_plugs"] if own["segment"] == "RB3")
    accepted = joined.accept([span[f"{axis}_mm"] for axis in "xyz"])
    scores = [own.summary["mucus_score"] for own in (result, joined, accepted)]
    assert np.diff(scores).tolist() == [0, 1]


def test_thick_slices_and_unseen_fissures_are_warned_of(study, small_chest):
    assert not any("LAA-950" in warning for warning in study.warnings)
    blurred = sitk.SmoothingRecursiveGaussian(sitk.BinShrink(small_chest.scan, (1, 1, 4)), 1.2)
    result = airway_mfn.analyze(small_chest.truth, ct=blurred, lungs=True)
    assert result.summary["empty"]["bronchiectasis_by_taper_percent"] == "the slices are too thick"
    lungs = result.summary["lungs"]
    assert set(lungs["fissure_completeness_percent"].values()) == {None}
    assert set(lungs["fissure_completeness_empty"].values()) == {"the slices are too thick"}
    said = " ".join(result.warnings)
    assert "Slices of 3.2 mm lower LAA-950" in said
    assert "fissure is seen along only" in said


def test_lungs_are_stored_survive_a_correction_and_reach_the_cohort(study, true_result, tmp_path):
    study.save(folder := tmp_path / "with")
    true_result.save(tmp_path / "without")
    assert (
        main(["correct", str(folder), "--rename", *map(str, middle(named(study, "LB4"))), "x"]) == 0
    )
    document = json.loads((folder / "tree.json").read_text("utf-8"))
    volume_ml = study.summary["lungs"]["by_lobe"]["RML"]["volume_ml"]
    assert document["summary"]["lungs"]["by_lobe"]["RML"]["volume_ml"] == round(volume_ml, 3)
    assert dice(sitk.ReadImage(folder / "lobes.nii.gz") == 2, study.lobes == 2) == 1

    write_overview(
        tmp_path,
        {name: tmp_path / name for name in ("without", "with")},
        {},
        {"with": {}, "without": {}},
        print,
    )
    assert [row["RML_volume_ml"] for row in rows_in(tmp_path / "cohort.csv")] == [
        "",
        str(round(volume_ml, 3)),
    ]
    long = [row for row in rows_in(tmp_path / "cohort-branches.csv") if row["scan"] == "with"]
    assert [row["subsegment"] or None for row in long] == [
        branch["subsegment"] for branch in document["branches"]
    ]

    true_result.save(folder)
    assert not (folder / "lobes.nii.gz").exists()
    assert (folder / "earlier-1" / "lobes.nii.gz").exists()


def test_the_report_shows_sections_of_its_own_scan_only(study, small_chest, tmp_path):
    study.export(tmp_path, ct=small_chest.scan)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<figure>") == 5 + sum(bool(m["diameter_mm"]) for m in study.measurements)
    assert f"{study.summary['lungs']['volume_ml']:.0f}" in page
    assert f">{study.summary['resolved_airway_count']}<" in page.partition("Repeatability")[2]
    assert f"(n = {study.summary['n_airway_to_lung_ratio']})" in page
    study.not_airway(middle(named(study, "RML"))).export(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Airway-to-lung ratio: none, since there are no airways in the RML" in page
    with pytest.raises(InputError, match="belong together"):
        study.export(tmp_path, ct=sitk.CyclicShift(small_chest.scan, (25, 15, 0)))
