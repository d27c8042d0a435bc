"""The carina, the larynx, tubes, narrowings and stumps; and the verdict that follows."""

import itertools
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn.anatomy._outcome import resolve
from airway_mfn.anatomy.findings._of_tree import narrowings
from airway_mfn.extraction.chest._chest import locate_chest
from airway_mfn.inference._graph import spanning_tree
from airway_mfn.tree._branches import Branch, Tree
from airway_mfn.tree._points import table_of
from airway_mfn.tree.tracing._branching import split_into_branches
from airway_mfn.tree.tracing._carina import with_fork_over_ridge
from airway_mfn.tree.tracing._node_tree import NodeTree, tree_from_trachea, with_forks_on_axes
from airway_mfn.tree.tracing._wide_forks import with_wide_forks_placed
from shapes import distance_to_segment, image_like, middle, named, patient_points, tubes


def branch_through(number, parent, radius, *corners):
    legs = itertools.pairwise(corners)
    points = np.vstack([corners[0], *(np.linspace(a, b, 40)[1:] for a, b in legs)])
    shape = {"points": points, "radii_mm": np.full(len(points), radius), "belief": 1.0}
    return Branch(id=number, parent=parent, generation=int(number > 0), name=None, **shape)


def test_a_fork_inside_one_main_bronchus_moves_to_where_the_axes_meet():
    top, right, left = (0, 0, 60), (-23, 0, -40), (35, 0, -35)
    lumen = tubes(
        [(top, (0, 0, 0), 8), ((0, 0, 0), right, 6.5), ((0, 0, 0), left, 5.5)],
        (-35, -12, -50),
        (45, 12, 70),
    )
    wrong = (-7, 0, -12)
    table = table_of(
        [
            branch_through(0, None, 8, top, (0, 0, 5), wrong),
            branch_through(1, 0, 6.5, wrong, right),
            branch_through(2, 0, 5.5, wrong, (2, 0, -5), (12, 0, -12), left),
        ]
    )
    trachea, *bronchi = with_fork_over_ridge(table, lumen.sample).whole.branches
    assert np.linalg.norm(trachea.points[-1]) < 3
    for bronchus, end in zip(bronchi, (right, left), strict=True):
        assert np.array_equal(bronchus.points[0], trachea.points[-1])
        assert distance_to_segment(bronchus.points, (0, 0, 0), end).max() < 2.5


@pytest.mark.parametrize("degrees", [30, 40, 50])
def test_the_trachea_ends_where_the_axes_of_its_bronchi_meet(degrees):
    aside, down = 45 * np.sin(np.radians(degrees)), -45 * np.cos(np.radians(degrees))
    top, fork, left, right = (0, 0, 60), (0, 0, 0), (aside, 0, down), (-aside, 0, down)
    axes = [(top, fork, 8), (fork, left, 5.6), (fork, right, 5.6)]

    def lumen(points):
        return np.any([distance_to_segment(points, a, b) < r for a, b, r in axes], axis=0) * 1.0

    too_low = (0, 0, -5)
    branches = [branch_through(0, None, 8, top, too_low)]
    for number, end in enumerate(np.array([left, right]), 1):
        branches.append(branch_through(number, 0, 5.6, too_low, end / 4, end))
    found = with_fork_over_ridge(table_of(branches), lumen).whole.branches[0].points[-1]
    assert found == pytest.approx(fork, abs=1.5)


def test_a_wide_bronchus_that_hangs_one_node_too_low_turns_no_hairpin():
    main = [(0, 0, 16, 6), (0, 0, 8, 6), (0, 0, 0, 6), (0, 0, -11, 4.5), (0, 0, -16, 4.5)]
    lobar = [(8, 0, -8, 4), (11, 0, -8, 4), (16, 0, -11, 4), (20, 0, -14, 4)]
    nodes = np.array(main + lobar, float)
    edges = np.array([(0, 1), (1, 2), (2, 3), (3, 4), (3, 5), (5, 6), (6, 7), (7, 8)])
    tree = tree_from_trachea(nodes[:, :3], nodes[:, 3], edges, np.ones(8), nodes[0, :3])
    moved = with_forks_on_axes(NodeTree(tree, nodes[:, :3], nodes[:, 3], np.ones(9)))
    assert (tree.parent[5], moved.tree.parent[5]) == (3, 2)


@pytest.mark.parametrize("hangs_from", [3, 4, 5])
@pytest.mark.parametrize("phase_mm", [0, 2, 4])
def test_a_wide_fork_lies_where_the_axes_meet_whichever_node_it_hung_from(phase_mm, hangs_from):
    trunk = [(0, 0, 26 - phase_mm - 6 * n, 6) for n in range(14)]
    side = [(0.8 * mm, 0, -0.6 * mm, 4) for mm in np.arange(8, 40, 3.5)]
    spheres = np.array(trunk + side, float)
    edges = np.array([(n - 1 if n != 14 else hangs_from, n) for n in range(1, len(spheres))])
    tree = spanning_tree(len(spheres), edges, np.ones(len(edges)), 0)
    belief = np.where(np.isin(np.arange(len(spheres)), range(hangs_from + 1, 14)), 0.9, 1.0)
    placed = with_wide_forks_placed(NodeTree(tree, spheres[:, :3], spheres[:, 3], belief, True))
    (fork,) = (node for node, below in enumerate(placed.children()) if len(below) > 1)
    assert np.linalg.norm(placed.position_mm[fork]) < 1
    assert np.array_equal(placed.tree.path_minima(placed.belief), placed.belief)


@pytest.mark.parametrize(("name", "count"), [("LMB", 1), (None, 0)])
@pytest.mark.parametrize("twigs", [0, 2])
def test_a_stump_can_be_narrowed_and_a_nameless_side_branch_cannot(name, count, twigs):
    trachea = branch_through(0, None, 8, (0, 0, 40), (0, 0, 0))
    side = replace(branch_through(1, 0, 5, (0, 0, 0), (12, 0, -5)), name=name)
    below = [branch_through(2 + n, 1, 1, (12, 0, -5), (20, 9 * n, -9)) for n in range(twigs)]
    measured = [
        SimpleNamespace(values={"stenosis_percent": lost, "narrowest_at_mm": 8})
        for lost in (0, 70, *[0] * twigs)
    ]
    assert len([*narrowings(Tree(branches=(trachea, side, *below)), measured)]) == count


def test_the_carina_is_where_the_lumen_parts_and_the_angles_are_true(
    small_chest, small_result, tmp_path
):
    small_result.save(tmp_path)
    carina = json.loads((tmp_path / "tree.json").read_bytes())["carina_mm"]
    truth, points = sitk.GetArrayFromImage(small_chest.truth) > 0, patient_points(small_chest.truth)
    on_midline = points[truth & (np.abs(points[..., 0]) < 0.8) & (np.abs(points[..., 1]) < 2)]
    assert np.linalg.norm(carina - on_midline[on_midline[:, 2].argmin()]) < 3
    trachea, *bronchi = (np.diff(b.points, axis=0)[0] for b in small_chest.tree.branches[:3])
    for name, heading in zip(("RMB", "LMB"), bronchi, strict=True):
        cosine = trachea @ heading / np.linalg.norm(trachea) / np.linalg.norm(heading)
        found = small_result.measurements[named(small_result, name).id]["branching_angle_deg"]
        assert found == pytest.approx(np.degrees(np.arccos(cosine)), abs=10)


def test_the_trachea_starts_below_the_glottis(small_chest):
    scan = sitk.ZeroFluxNeumannPad(small_chest.scan, (0, 0, 0), (0, 0, 50))
    hu, (x, y, z) = sitk.GetArrayFromImage(scan), np.moveaxis(patient_points(scan), -1, 0)
    assert locate_chest(scan).high_mm[2] > 85
    hu[(z > 72) & (np.abs(x) > 1) & (np.hypot(x, y + 9) < 12)] = 30
    hu[(z > 80) & (np.hypot(x, y + 9) < 12)] = -1000
    assert 58 < locate_chest(image_like(hu, scan)).high_mm[2] < 72


def test_a_stenosis_high_in_the_trachea_is_kept_and_measured(small_chest):
    scan = sitk.ZeroFluxNeumannPad(small_chest.scan, (0, 0, 0), (0, 0, 50))
    hu, (x, y, z) = sitk.GetArrayFromImage(scan), np.moveaxis(patient_points(scan), -1, 0)
    aside = np.hypot(x, y + 9.3)
    hu[(np.abs(z - 70) < 5) & (aside > 2.5) & (aside < 12)] = 30
    result = airway_mfn.extract(image_like(hu, scan))
    assert result.tree.branches[0].points[0, 2] > 85
    assert result.measurements[0]["narrowest_diameter_mm"] == pytest.approx(5, abs=1)
    (finding,) = (finding for finding in result.findings if finding.code == "narrowed")
    assert finding.point[2] == pytest.approx(70, abs=6)


def test_a_breathing_tube_is_named_and_its_bore_is_not_the_tracheas(small_chest):
    hu, points = sitk.GetArrayFromImage(small_chest.scan), patient_points(small_chest.scan)
    trachea = small_chest.tree.branches[0]
    away = distance_to_segment(points, *trachea.points)
    hu[(away > 2.4) & (away < 3.8) & (points[..., 2] > 22)] = 350
    result = airway_mfn.extract(image_like(hu, small_chest.scan))
    assert any("A tube with a bore" in warning for warning in result.warnings)
    assert result.measurements[0]["diameter_mm"] == pytest.approx(2 * trachea.radii_mm[0], abs=1)
    assert result.verdict == "check"


def test_a_flattened_main_bronchus_is_one_branch_and_is_reported(small_chest):
    hu, points = sitk.GetArrayFromImage(small_chest.scan), patient_points(small_chest.scan)
    bronchus = small_chest.tree.branches[2]
    centre = bronchus.points.mean(axis=0)
    near = (distance_to_segment(points, *bronchus.points) < 4.5) & (
        abs(points[..., 0] - centre[0]) < 4
    )
    hu[near & (np.abs(points[..., 1] - centre[1]) > 0.7)] = 30
    result = airway_mfn.extract(image_like(hu, small_chest.scan))
    assert [branch.name for branch in result.tree.branches].count("LMB") == 1
    assert named(result, "LUL").generation == 2
    assert any("(LMB) is narrowed" in warning for warning in result.warnings)


@pytest.mark.parametrize("lobe", ["RUL", "RML", "RLL", "LUL", "LLL"])
def test_a_blocked_lobe_is_named_by_its_stump_and_warned_of(true_result, lobe):
    candidates, bronchus = true_result._candidates, named(true_result, lobe)
    belief = candidates.table.belief.copy()
    for branch in (branch for branch in true_result.tree.branches if branch.lobe == lobe):
        belief[branch._rows[9:] if branch is bronchus else branch._rows] = 0
    found = resolve(replace(candidates, table=replace(candidates.table, belief=belief)), 0.5)
    (warning,) = [warning for warning in found.warnings if "lobe" in warning]
    assert f"({lobe}) has only a stump" in warning
    assert [branch.key for branch in found.tree.branches if branch.lobe == lobe] == [bronchus.key]
    others = {b.key: b.segment for b in true_result.tree.branches if b.segment and b.lobe != lobe}
    kept = {b.key: b.segment for b in found.tree.branches if b.key in others}
    assert kept.items() <= others.items()
    assert set(kept.values()) == set(others.values())


def test_a_wrong_header_is_named(small_chest):
    hu = sitk.GetArrayFromImage(small_chest.scan)
    with pytest.raises(airway_mfn.InputError, match=r"upside down.*orientation"):
        locate_chest(image_like(hu[::-1].copy(), small_chest.scan))
    assert "spacing" in [own.code for own in locate_chest(sitk.GetImageFromArray(hu)).findings]
    tiny = sitk.Image(small_chest.scan)
    tiny.SetSpacing([0.1] * 3)
    with pytest.raises(airway_mfn.InputError, match=r"size.*spacing"):
        locate_chest(tiny)


def test_the_verdict_follows_the_tree_and_is_in_every_output(small_result, tmp_path):
    assert (small_result.verdict, small_result.verdict_reasons) == ("good", ())
    result = small_result.not_airway(middle(named(small_result, "RLL")))
    assert result.verdict == "check"
    result.save(tmp_path)
    result.export(tmp_path)
    stored = json.loads((tmp_path / "tree.json").read_bytes())
    assert (stored["verdict"], *stored["verdict_reasons"]) == ("check", *result.verdict_reasons)
    assert airway_mfn.load(tmp_path).verdict_reasons == result.verdict_reasons
    assert "Verdict: needs checking" in (tmp_path / "report.html").read_text("utf-8")
    for name in ("LMB", "RUL"):
        result = result.not_airway(middle(named(result, name)))
    assert result.verdict == "failed"


def test_lung_that_no_airway_serves_and_noise_are_reasons_to_check(small_result):
    candidates = small_result._candidates
    more_lung = np.concatenate([candidates.lung_mm, candidates.lung_mm[::5] - (0, 0, 200)])
    noisy = replace(candidates.quality, noise_hu=90)
    for change, cause in (
        ({"lung_mm": more_lung}, "17% of the lung"),
        ({"quality": noisy}, "Noise"),
    ):
        (reason,) = resolve(replace(candidates, **change), 0.5).verdict.reasons
        assert reason.startswith(cause)


def test_small_plugs_are_marked_and_their_subtrees_keep_their_parents(small_chest, true_result):
    hu, points = sitk.GetArrayFromImage(small_chest.scan), patient_points(small_chest.scan)
    plugged = [named(true_result, name) for name in ("RB5", "LB3", "LB10")]
    for branch in plugged:
        hu[np.linalg.norm(points - middle(branch), axis=-1) < branch.radii_mm.mean() + 0.8] = 30
    result = airway_mfn.extract(image_like(hu, small_chest.scan))
    marked = [branch for branch in result.tree.branches if branch.not_seen_open]
    assert sorted(branch.segment for branch in marked) == ["LB10", "LB3", "RB5"]
    for branch in plugged:
        assert (
            np.linalg.norm(result.route(branch.points[-1]).points - branch.points[0], axis=1).min()
            < 2
        )


def test_a_main_bronchus_that_is_narrow_from_its_start_still_marks_the_carina():
    position, radius, edges = [(0, 0, 60)], [9.0], []

    def grow(start, step, count, width):
        for _ in range(count):
            edges.append((start, start := len(position)))
            position.append(np.add(position[edges[-1][0]], step))
            radius.append(width)
        return start

    carina = grow(0, (0, 0, -6), 10, 9.0)
    right, left = grow(carina, (-3, 0, -5), 4, 8.0), grow(carina, (5, 0, -4), 9, 2.5)
    for main, side, count in ((right, -1, 30), (left, 1, 20)):
        for rise in (1, -1):
            lobe = grow(main, (4 * side, 0, 3 * rise), 5, 5.0)
            for back in (1, -1):
                grow(lobe, (side, 2 * back, rise), count, 1.5)
    position, radius = np.array(position, float), np.array(radius)
    tree = tree_from_trachea(position, radius, np.array(edges), np.ones(len(edges)), position[0])
    table = split_into_branches(NodeTree(tree, position, radius, np.ones(len(radius))))
    assert np.linalg.norm(table.whole.branches[0].points[-1]) < 7
