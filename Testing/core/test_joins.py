"""Right and wrong joins, plugs and mere bridges, and the same tree from a cropped scan."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.special import ndtr

import airway_mfn
from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy.lungs.figures._mucus import mucus_band
from airway_mfn.anatomy.measuring._filled_ends import with_filled_ends
from airway_mfn.anatomy.measuring._obstructions import with_obstructions
from airway_mfn.api._extraction import extraction_of
from airway_mfn.evaluation._joins import tips_reached_otherwise, tree_in
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.graph._assemble import span_graph
from airway_mfn.extraction.graph._evidence import with_edges
from airway_mfn.extraction.graph._offers import Hanging
from airway_mfn.extraction.graph._rejoining import rejoined
from airway_mfn.extraction.lumen._outline import believed_outline
from airway_mfn.inference._graph import spanning_tree
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._motion import with_motion
from airway_mfn.simulation._small_plugs import with_filled_bronchi
from airway_mfn.tree._beliefs import kept_points
from airway_mfn.tree._branches import Branch, lineage
from airway_mfn.tree._points import table_of
from shapes import evidence_of, mask_image, middle, named, tubes

TRUNK = [((0, 0, 60), (0, 0, 20), 5), *(((0, 0, 20), (x, 0, -20), 3) for x in (-25, 25))]
TWIGS = [((x, 0, -20), (x + dx, 0, -45), 1.6) for x in (-25, 25) for dx in (-12, 12)]


def test_a_tip_that_hangs_from_the_wrong_parent_counts_though_its_length_is_found():
    def mask(*segments):
        drawn = tubes([*TRUNK, *TWIGS[:3], *segments], (-45, -25, -75), (50, 12, 65))
        return mask_image(drawn)

    beyond = (37, 0, -45), (37, 0, -68), 1.6
    right, wrong = mask(TWIGS[3], beyond), mask(((13, 0, -45), (37, 0, -45), 1.6), beyond)
    assert airway_mfn.evaluate(right, right).other_way == 0
    scores = airway_mfn.evaluate(wrong, right, tolerance_mm=1)
    assert (scores.other_way, scores.td > 85) == (pytest.approx(100 / 3), True)


def test_a_pruned_tree_reaches_its_tips_by_the_same_way(true_result):
    pruned = true_result.not_airway(middle(named(true_result, "RML")))
    tips = tips_reached_otherwise(pruned.tree, true_result.tree)
    assert (len(tips) > 15, tips.any()) == (True, False)


def bronchus_with(what):
    """4 mm wide along z, beside its artery. `what` lies across it at z = 25."""

    def within(distance, radius):
        return ndtr((radius - distance) / 0.45)

    def hu(points):
        x, y, z = np.moveaxis(points, -1, 0)
        lumen = within(np.hypot(x, y), 2)
        solid = np.maximum(within(np.hypot(x, y), 2.8), within(np.hypot(x - 4.6, y), 2))
        if what == "plug":
            lumen = lumen * (1 - within(np.abs(z - 25), 4))
        if what == "vessel":
            gap, vessel = within(np.abs(z - 25), 4), within(np.hypot(y, z - 25), 2.5)
            lumen, solid = lumen * (1 - gap), np.maximum(solid * (1 - gap), vessel)
        if what in ("filled", "fades"):
            lumen = lumen * ndtr((25 - z) / 0.45)
        if what == "fades":
            # The artery bends into the place where the bronchus would have gone on.
            artery = within(np.hypot(x - np.interp(z, (23, 30), (4.6, 0.5)), y), 2)
            solid = np.maximum(artery, within(np.hypot(x, y), 2.8) * ndtr((25 - z) / 0.45))
        return -870 + 900 * solid - 1020 * lumen

    return hu


@pytest.mark.parametrize(
    ("what", "skirted_mm", "is_open", "is_plug"),
    [
        ("nothing", 0, True, False),
        ("plug", 0, False, True),
        ("plug", 4, False, True),
        ("vessel", 0, False, False),
    ],
)
def test_a_plug_is_solid_as_wide_as_its_lumen_and_in_line(what, skirted_mm, is_open, is_plug):
    z = np.arange(0, 70, 0.7)
    # Centering can draw a path off its plug, into the lung beside it.
    aside = -skirted_mm * np.clip(2 - np.abs(z - 25) / 2, 0, 1)
    shape = {"points": np.column_stack([aside, 0 * z, z]), "radii_mm": np.full(len(z), 2.0)}
    table = table_of([Branch(id=0, parent=None, generation=0, name=None, belief=1.0, **shape)])
    hu = bronchus_with(what)
    judged = with_obstructions(table, hu, lambda points: 1.0 * (hu(points) < -920))
    within, clear = np.abs(z - 25) < 2, np.abs(z - 25) > 6
    assert (set(judged.is_open[within]), set(judged.is_plug[within])) == ({is_open}, {is_plug})
    assert judged.is_open[clear].all()


@pytest.mark.parametrize(("what", "is_straight"), [("plug", True), ("nothing", False)])
@pytest.mark.parametrize(("x", "seen"), [(-2.5, 0.06), (-3.5, 0.5)], ids=["trace", "nodes"])
def test_the_centerline_goes_through_a_plug_and_not_along_its_rim(what, is_straight, x, seen):
    rim = [(0, 0, 31), (x, 0, 27), (x, 0, 23), (0, 0, 19)]
    shapes = [((0, 0, 60), (0, 0, 32), 2.0), ((0, 0, 18), (0, 0, -10), 2.0)]
    shapes += [(a, b, 0.9, seen) for a, b in pairwise(rim)]
    evidence = evidence_of(tubes(shapes, (-9, -9, -16), (9, 9, 66)), (0, 0, 58))
    edges, sure = np.exp(-evidence.graph.lengths_mm), np.ones(len(evidence.node_cues))
    hanging = Hanging(evidence, span_graph(evidence, edges), edges, sure, 0 * edges)
    after = rejoined(hanging, bronchus_with(what), read_model(SHIPPED_MODEL).judge)
    tree = believed_outline(replace(after, belief=sure), 0.0, DEFAULTS)[0].whole
    last = min(tree.branches, key=lambda branch: branch.points[-1, 2])
    way = np.concatenate([branch.points for branch in lineage(tree, last.id)])
    across = way[np.abs(way[:, 2] - 25) < 3]
    assert (np.abs(across[:, 0]).max() < 1) == is_straight


@pytest.mark.parametrize(("what", "is_filled"), [("filled", True), ("fades", False)])
def test_a_bronchus_is_filled_to_its_end_only_if_it_goes_on_beside_its_artery(what, is_filled):
    z = np.arange(0, 24.5, 0.7)
    shape = {"points": np.column_stack([0 * z, 0 * z, z]), "radii_mm": np.full(len(z), 2.0)}
    table = table_of([Branch(id=0, parent=None, generation=0, name=None, belief=1.0, **shape)])
    judged = with_filled_ends(table, bronchus_with(what))
    (branch,) = judged.whole.branches
    assert (len(branch.not_seen_open), judged.is_plug.any()) == (is_filled, False)
    assert (branch.points[-1, 2] > 32) == is_filled
    assert np.abs(branch.points[:, :2]).max() < 1


def test_a_filled_bronchus_is_found_though_the_tree_runs_on_along_its_rim():
    z = np.arange(0, 34, 0.7)
    points = np.column_stack([-np.interp(z, (24, 28), (0, 3.5)), 0 * z, z])
    shape = {"points": points, "radii_mm": np.interp(z, (24, 28), (2, 0.7))}
    rim = Branch(id=0, parent=None, generation=0, name=None, belief=1.0, **shape)
    judged = with_filled_ends(table_of([rim], [np.ones(len(z))]), bronchus_with("filled"))
    (branch,) = judged.tree(kept_points(judged, 0.5)).branches
    assert (len(branch.not_seen_open), branch.points[-1, 2] > 30) == (1, True)
    assert np.abs(branch.points[:, :2]).max() < 1.5


@pytest.mark.parametrize(("across_mm", "is_open"), [(0.7, True), (9, False)])
def test_a_wide_bronchus_is_open_if_its_centerline_only_grazes_a_ridge(across_mm, is_open):
    z = np.arange(0, 40, 0.7)
    shape = {"points": np.column_stack([0 * z, 0 * z, z]), "radii_mm": np.full(len(z), 4.0)}
    table = table_of([Branch(id=0, parent=None, generation=0, name=None, belief=1.0, **shape)])

    def hu(points):
        is_solid = (np.abs(points[..., 0]) < across_mm) & (np.abs(points[..., 2] - 20) < 2)
        return np.where(is_solid | (np.hypot(points[..., 0], points[..., 1]) > 4), 0.0, -990.0)

    assert (
        with_obstructions(table, hu, lambda points: np.ones(len(points))).is_open.all() == is_open
    )


@pytest.fixture(scope="module")
def plugged():
    chest = simulate_chest(2, small_plugs=8)
    return chest, airway_mfn.extract(chest.scan, lungs=True)


def test_small_plugs_keep_their_subtrees_and_are_scored_by_segment(plugged):
    chest, result = plugged
    drawn = np.array([b.points[1:3].mean(axis=0) for b in chest.tree.branches if b.not_seen_open])
    plugs = [plug for plug in result.summary["mucus_plugs"] if plug["is_plug"]]
    places = np.array([[plug[f"{axis}_mm"] for axis in "xyz"] for plug in plugs])
    assert np.linalg.norm(places[:, None] - drawn, axis=2).min(axis=1).max() < 5
    assert len(plugs) > len(drawn) / 2
    assert 3 <= result.summary["mucus_score"] <= len(plugs)
    assert result.summary["mucus_band"] == "3 or more"
    assert tips_reached_otherwise(result.tree, tree_in(chest.truth)).mean() < 0.1


def test_a_bronchus_that_is_filled_to_its_end_is_to_review_and_scores_once_accepted():
    chest = simulate_chest(2)
    tree = airway_mfn.analyze(chest.truth).tree
    filled, starts_mm = with_filled_bronchi(chest.scan, tree, np.random.default_rng(0))
    result = airway_mfn.extract(filled, lungs=True)
    places = np.array([own.point for own in result.doubts if "filled" in own.reason])
    away = np.linalg.norm(places[:, None] - starts_mm, axis=2)
    assert ((away.min(axis=0) < 8).mean() >= 1 / 2, away.min(axis=1).max() < 8) == (True, True)
    assert sum("ends in" in finding.message for finding in result.findings) == len(places)
    assert result.summary["mucus_score"] == 0
    for place in places:
        result = result.accept(place)
    assert len(places) / 2 < result.summary["mucus_score"] <= len(places)


def test_any_other_bridge_scores_nothing_until_it_is_accepted(plugged):
    _, result = plugged
    scored = next(plug for plug in result.summary["mucus_plugs"] if plug["is_scored"])
    table = result._candidates.table
    unsure = replace(result._candidates, table=replace(table, is_plug=np.zeros(len(table), bool)))
    bridged = extraction_of(unsure, result.provenance)
    assert bridged.summary["mucus_score"] == 0
    (doubt,) = (d for d in bridged.doubts if d.branch == scored["branch"] and "bridge" in d.reason)
    accepted = bridged.accept(doubt.point)
    assert (accepted.summary["mucus_score"], accepted.undo().summary["mucus_score"]) == (1, 0)


def test_the_bands_are_the_published_ones():
    assert [*map(mucus_band, (0, 1, 2, 3, 18))] == ["0", *["1 to 2"] * 2, *["3 or more"] * 2]


def test_a_subtree_that_was_hung_by_its_tip_goes_back_to_its_parent(small_chest):
    pipeline = Pipeline(small_chest.scan, read_model(SHIPPED_MODEL))
    right = pipeline.spanned(DEFAULTS)
    hu = pipeline.hu(DEFAULTS).magnified(pipeline.zoom(DEFAULTS)).sample
    position, tree = right.evidence.graph.nodes.position_mm, right.tree
    sure, sizes, restored = np.flatnonzero(right.belief > 0.9), np.diff(right.spans)[:, 0], []
    for top in sure[(sizes[sure] > 12) & (sizes[sure] < 40)][::8]:
        own, others = (sure[right.is_below(sure, top) == side] for side in (True, False))
        tip = own[np.linalg.norm(position[own] - position[top], axis=1).argmax()]
        wrong = others[np.linalg.norm(position[others] - position[tip], axis=1).argmin()]
        evidence = with_edges(right.evidence, np.sort([[tip, wrong]]), hu)
        if evidence.seen[-1].min() > 0.3:  # It runs through a lumen, and is no bridge.
            continue
        costs = np.where(np.isin(np.arange(len(evidence.seen)), tree.edge), 1, np.inf)
        costs[[tree.edge[top], -1]] = np.inf, 1
        hung = spanning_tree(len(sizes), evidence.graph.edges, costs, tree.order[0])
        edges = np.append(right.edge_probability, 0.5)
        after = rejoined(
            Hanging(evidence, hung, edges, right.belief, 0 * edges), hu, pipeline.model.judge
        )
        restored.append(
            after.is_below(tip, top) and after.is_below(top, tree.parent[tree.parent[top]])
        )
    assert len(restored) > 5
    assert np.mean(restored) > 0.8


def test_a_crop_or_another_origin_leaves_the_working_grid_where_it_was(plugged):
    def grid_of(scan):
        return Pipeline(scan, read_model(SHIPPED_MODEL)).hu(DEFAULTS)

    first = plugged[0].scan
    moved = sitk.Image(first)
    moved.SetOrigin(np.add(moved.GetOrigin(), 3.3).tolist())
    whole = grid_of(first)
    for scan, shift_mm in ((first[1:, 1:, 3:], 0), (moved, 3.3)):
        place = whole.to_indices(grid_of(scan).origin_mm - shift_mm)
        assert np.abs((place + 12) % 24 - 12).max() < 0.7


def test_faint_twigs_do_not_change_the_count_of_resolved_branches(true_result):
    trunk = named(true_result, "LMB")
    twig = true_result.draw([middle(trunk) + np.array([0, -14, 0])])
    assert twig.summary["airway_count"] == true_result.summary["airway_count"] + 2
    count = true_result.summary["resolved_airway_count"]
    assert twig.summary["resolved_airway_count"] == count > 20


def test_motion_smears_a_point_about_where_it_was():
    hu = np.zeros((2, 65, 65), np.float32)
    hu[:, 31:34, 31:34] = 1000
    moved = with_motion(hu, 1.0, np.array([0, 8.0]), np.random.default_rng(0))
    assert np.array_equal(moved[0], hu[0])
    assert moved[1].sum() == pytest.approx(9000, rel=1e-3)
    assert (moved[1].max() < 900, moved[1].min() < -100) == (True, True)
