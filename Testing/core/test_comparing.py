import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import airway_mfn
from airway_mfn.anatomy._outcome import resolve
from airway_mfn.anatomy.naming._posture import transformed
from airway_mfn.cli._main import main
from airway_mfn.comparing._changes import changes_between
from airway_mfn.comparing._matching import match_trees
from airway_mfn.geometry._volume import nearest_image_voxels
from airway_mfn.io.reading._images import read_volume
from airway_mfn.rendering._change_colours import CHANGE_COLOURS, change_colours
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._degrade import with_noise
from airway_mfn.simulation._second_scan import after_breath, random_breath, with_narrowed
from airway_mfn.tree._branches import Tree, all_points
from shapes import middle, named, patient_points

# Two models' results of one real scan. Only the later has its lungs.
SCAN, EARLIER, LATER = "LIDC-IDRI-0004.nrrd", "4566415", "37012e7"


@pytest.fixture(scope="module")
def folders(releases):
    by_name = {release.name: release / "result" for release in releases}
    return by_name[EARLIER], by_name[LATER]


@pytest.fixture(scope="module")
def earlier(folders):
    return airway_mfn.load(folders[0])


@pytest.fixture(scope="module")
def later(folders):
    return airway_mfn.load(folders[1])


def share_right(pairs, first, second, moved=np.asarray):
    """Those of which the shorter runs along the other, once both are in one frame."""

    def apart_mm(one, two):
        courses = sorted((moved(first.branches[one].points), second.branches[two].points), key=len)
        return np.median(KDTree(courses[1]).query(courses[0])[0])

    return np.mean([apart_mm(*pair) < 2 for pair in pairs])


def ids_of(pairs):
    return [(pair["first"], pair["second"]) for pair in pairs]


def altered(result, **columns):
    candidates = result._outcome.candidates
    table = replace(candidates.table, **columns)
    return resolve(replace(candidates, table=table), 0.5, result._outcome.corrections)


def test_two_results_of_one_real_scan_are_paired_and_hardly_flagged(earlier, later):
    comparison = airway_mfn.compare(earlier, later)
    pairs = ids_of(comparison.pairs)
    assert len(pairs) > 0.85 * len(earlier.tree.branches)
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
    assert share_right(pairs, earlier.tree, later.tree) >= 0.97
    assert np.mean([pair["changed"] for pair in comparison.pairs]) <= 0.05
    assert not set(comparison.only_in_second) & set(dict(pairs).values())
    assert "different models" in comparison.warnings[0]
    assert {row["changed"] for row in comparison.figures} == {None}
    assert sorted(ids_of(airway_mfn.compare(later, earlier).pairs)) == sorted(
        p[::-1] for p in pairs
    )


def test_a_result_equals_itself(later):
    comparison = airway_mfn.compare(later, later)
    assert ids_of(comparison.pairs) == [(branch.id, branch.id) for branch in later.tree.branches]
    assert not any(row["changed"] for row in (*comparison.pairs, *comparison.figures))


@pytest.mark.parametrize("mirror", [1, -1])
def test_any_frame_and_lobes_that_slide_leave_the_pairs_right(earlier, later, mirror):
    rng, pivots, branches = np.random.default_rng(1), {}, []
    breath = random_breath(all_points(later.tree)[0], 0.4, rng)
    for branch in later.tree.branches:
        turn = Rotation.from_rotvec(rng.normal(0, 3, 3) * bool(branch.lobe), degrees=True)
        pivot, turn = pivots.setdefault(branch.lobe, (branch.points[0], turn))
        branches.append(
            replace(branch, points=breath.moved(turn.apply(branch.points - pivot) + pivot))
        )
    frame = Rotation.from_euler("xz", (40, 170), degrees=True).as_matrix() * (mirror, 1, 1)
    matching = match_trees(earlier.tree, transformed(Tree(branches=tuple(branches)), frame))
    pairs = [(stretch.first, stretch.second) for stretch in matching.stretches]
    assert matching.likeness > matching.least_likeness
    assert len(pairs) > 0.85 * len(earlier.tree.branches)
    assert share_right(pairs, earlier.tree, later.tree) >= 0.97


def test_a_short_stenosis_a_plug_and_a_thick_wall_are_each_told(later):
    table = later._outcome.candidates.table
    sections, radii, is_open = table.sections.copy(), table.radius_mm.copy(), table.is_open.copy()
    stenosis = later.tree.branches[0]._rows[60:78]
    sections[stenosis, :3] *= 0.7
    radii[stenosis] *= 0.7
    is_open[named(later, "LMB")._rows[20:30]] = False
    walled = max(
        later.tree.branches[3:],
        key=lambda b: np.isfinite(b._sections[:, 3]).sum() * b.radii_mm.min() ** 2,
    )
    sections[walled._rows, 3] *= 2
    after = altered(later, sections=sections, radius_mm=radii, is_open=is_open)
    changes = changes_between(later._outcome, after)
    assert {pair["first"]: pair["change"] for pair in changes.pairs if pair["changed"]} == {
        0: "narrower in one place",
        named(later, "LMB").id: "no longer seen open",
        walled.id: "wall thicker",
    }
    assert changes.pairs[0]["greatest_collapse_percent"] == pytest.approx(51, abs=2)
    assert change_colours(changes, 1)[0] == CHANGE_COLOURS["Narrower"]


def test_a_lobe_that_is_gone_is_told_and_the_patient_still_known(later):
    comparison = airway_mfn.compare(later, later.not_airway(middle(named(later, "LUL"))))
    gone = {branch.id for branch in later.tree.branches if branch.lobe == "LUL"}
    assert len(gone - set(comparison.only_in_first)) <= 1
    assert any(own.startswith("Only the first scan shows LUL") for own in comparison.warnings)
    assert next(r for r in comparison.figures if r["figure"] == "volume_ml")["changed"]


def test_another_real_patient_is_refused(later, data):
    other = airway_mfn.analyze(data / "reference" / "LIDC-IDRI-0002.nrrd")
    with pytest.raises(airway_mfn.InputError, match="not of the same patient"):
        airway_mfn.compare(later, other)


def test_two_small_trees_of_one_design_are_still_two_patients(small_chest):
    matching = match_trees(small_chest.tree, simulate_chest(2, scale=0.6).tree)
    assert matching.likeness < matching.least_likeness


def test_the_command_writes_its_files_without_paths_and_with_names_as_text(
    folders, later, tmp_path
):
    name, output = "=<b>x</b>", tmp_path / "out"
    later.rename(middle(named(later, "LMB")), name).save(tmp_path / "Doe")
    assert main(["compare", str(tmp_path / "Doe"), str(folders[0]), "-o", str(output)]) == 0
    document = json.loads((output / "comparison.json").read_text())
    rows = list(csv.DictReader((output / "comparison.csv").open()))
    assert document["format_version"] == 1
    assert [(int(row["first"]), int(row["second"])) for row in rows] == ids_of(document["pairs"])
    assert f"'{name}" in {row["name"] for row in rows}
    page = (output / "comparison.html").read_text(encoding="utf-8")
    assert name not in page
    assert "not a medical device" in page
    assert not any(b"Doe" in path.read_bytes() for path in output.iterdir())


def test_a_comparison_beside_a_result_makes_way_when_that_tree_changes(later, tmp_path):
    later.save(tmp_path)
    airway_mfn.compare(later, later).save(tmp_path)
    later.not_airway(middle(named(later, "RB1"))).save(tmp_path)
    assert {path.parent.name for path in tmp_path.rglob("comparison.*")} == {"earlier-1"}


def test_expiration_needs_the_lungs(earlier, later):
    with pytest.raises(airway_mfn.InputError, match=r"second result has no lungs.*--lungs"):
        airway_mfn.compare(later, earlier, expiration=True)


def test_a_real_scan_breathed_out_gives_its_known_figures(later, data, tmp_path):
    rng, bronchus = np.random.default_rng(0), named(later, "LMB")
    breath = random_breath(later._candidates.lung_mm, 0.3, rng)
    scan = read_volume(data / "thin" / SCAN)[40:-40, 80:-80, :]
    scan = sitk.BinShrink(with_narrowed(scan, [bronchus], 0.2), (2, 2, 1))
    scan = with_noise(after_breath(scan, breath), 15, rng)
    out = airway_mfn.extract(scan, lungs=True)
    comparison = airway_mfn.compare(later, out, expiration=True)
    assert share_right(ids_of(comparison.pairs), later.tree, out.tree, breath.moved) >= 0.97
    by_id = {pair["first"]: pair for pair in comparison.pairs}
    assert (by_id[0]["change"], by_id[bronchus.id]["change"]) == (None, "narrower")

    # The first scan's lobes, carried along by the known field. The middle one has only 110 mL.
    lobes = later.lobes[::4, ::4, ::4]
    labels, places, hu = (
        sitk.GetArrayFromImage(lobes),
        patient_points(lobes),
        sitk.GetArrayFromImage(scan),
    )
    in_copy = sitk.GetArrayFromImage(out.lobes)
    for label, lobe in ((1, "RUL"), (3, "RLL"), (4, "LUL"), (5, "LLL")):
        own, found = places[labels == label], comparison.expiration["by_lobe"][lobe]
        values = hu[tuple(nearest_image_voxels(scan, hu.shape, breath.moved(own))[0].T)]
        ratios, before = breath.volume_ratios(own), later.summary["lungs"]["by_lobe"][lobe]
        mean_hu = np.average(values, weights=ratios)
        assert found["volume_change_percent"] == pytest.approx(100 * (ratios.mean() - 1), abs=4)
        assert found["air_trapping_percent"] == pytest.approx(
            100 * np.mean(hu[in_copy == label].round() <= -856), abs=0.01
        )
        assert found["density_ratio"] == pytest.approx(mean_hu / before["mean_hu"], abs=0.02)
    own = places[labels > 0]
    values = hu[tuple(nearest_image_voxels(scan, hu.shape, breath.moved(own))[0].T)]
    trapped = 100 * np.average(values <= -856, weights=breath.volume_ratios(own))
    assert comparison.expiration["air_trapping_percent"] == pytest.approx(trapped, rel=0.1)
    # A fifth of the diameter is 36% of the area, and the breath takes some more.
    assert 36 < by_id[bronchus.id]["collapse_percent"] < 60
    assert abs(comparison.expiration["trachea_collapse_percent"]) < 15
    comparison.save(tmp_path)
    assert "Air trapping" in (tmp_path / "comparison.html").read_text(encoding="utf-8")
    with pytest.raises(airway_mfn.InputError, match="breathed-out scan second"):
        airway_mfn.compare(out, later, expiration=True)
