"""Belief propagation at work in the pipeline."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy.special import expit

import airway_mfn
from airway_mfn._progress import silent
from airway_mfn.extraction.graph._assemble import span_graph
from airway_mfn.extraction.graph._belief import BELIEF_CUES, belief_cues, node_beliefs
from airway_mfn.extraction.graph._caution import caution_for
from airway_mfn.geometry._polylines import unit
from airway_mfn.inference._belief_propagation import nested_beliefs
from airway_mfn.simulation._degrade import averaged_to_slices
from airway_mfn.training.fits._belief import Forest, fit_belief
from airway_mfn.training.fits._mfn import LabelledGraph
from airway_mfn.tree._beliefs import LEAST_BELIEF, belief_threshold, kept_points
from airway_mfn.tree._branches import children_of
from airway_mfn.tree._candidates import Quality
from shapes import (
    as_stored,
    assert_keeps_the_contract,
    distance_to_segment,
    evidence_of,
    image_like,
    named,
    tubes,
)

CHAIN = np.arange(-1, 11)


def test_a_strong_subtree_carries_a_weak_link():
    link, own = np.full(12, 3.0), np.zeros(12)
    link[3] = -3
    assert nested_beliefs(CHAIN, link, own)[3] == pytest.approx(expit(3) ** 2 * expit(-3))
    own[4:] = 1.0
    assert nested_beliefs(CHAIN, link, own)[3] > 0.9


def test_a_leak_falls_as_a_whole_with_its_plausible_tip():
    own = np.array([0, 2, 2, 2, -2, -2, -2, -2, -2, 0.5, 0.5, 0.5])
    beliefs = nested_beliefs(CHAIN, np.full(12, 3.0), own)
    assert beliefs[3] > 0.8
    assert beliefs[9:].max() < 0.01


def test_training_scores_the_very_beliefs_that_pearls_messages_give():
    rng = np.random.default_rng(0)
    parents = np.array([-1, *(rng.integers(max(node - 4, 0), node) for node in range(1, 60))])
    link, own = rng.normal(2, 2, 60), rng.normal(0, 1, 60)
    forest = Forest(parents)
    closed_form = forest.log_beliefs(*(torch.tensor(x[forest.order]) for x in (link, own))).exp()
    np.testing.assert_allclose(
        closed_form, nested_beliefs(parents, link, own)[forest.order], atol=1e-7
    )


def spanned(evidence):
    edges = np.full(len(evidence.graph.edges), 0.5)
    return evidence, span_graph(evidence, edges), edges


def test_neither_a_bulla_at_a_tip_nor_gas_beside_the_trachea_is_airway(small_chest, small_result):
    scan, hu = small_chest.scan, sitk.GetArrayFromImage(small_chest.scan)
    points = np.moveaxis(np.indices(hu.shape)[::-1], 0, -1) * 0.8 + scan.GetOrigin()
    tree, trachea = small_result.tree, small_result.tree.branches[0]
    tips = [b for b, below in zip(tree.branches, children_of(tree), strict=True) if not below]
    drawn = []
    for tip in sorted(tips, key=lambda branch: -branch.belief)[::4][:6]:
        centre = tip.points[-1] + 4 * unit(tip.points[-1] - tip.points[-4])
        ball = (np.linalg.norm(points - centre, axis=-1) < 4.5) & (hu < -300)
        hu[ball] = -1000
        drawn.append(ball)
    aside = trachea.points[[5, -12]] + (np.median(trachea.radii_mm) + 4, 0, 0)
    drawn.append(distance_to_segment(points, *aside) < 2.2)
    hu[drawn[-1]] = -1000
    result = airway_mfn.extract(image_like(hu, scan))
    mask = sitk.GetArrayFromImage(result.mask)
    assert max(mask[own].mean() for own in drawn) < 0.25
    assert result.tree.length_mm > 0.85 * tree.length_mm


def test_the_noise_level_follows_the_thin_airways_that_reach_the_trachea():
    def noise_level(joined, apart):
        shapes = [
            ((0, 0, 20), (0, 0, 0), 3.0),
            ((0, 0, 0), (0, 0, -25), 1.0, joined),
            ((12, 0, 20), (12, 0, -25), 1.0, apart),
        ]
        evidence = evidence_of(tubes(shapes, (-9, -9, -30), (18, 9, 26)), (0, 0, 15))
        return -belief_cues(*spanned(evidence))[0, BELIEF_CUES.index("minus noise level")]

    assert noise_level(0.6, 1.0) == pytest.approx(noise_level(0.6, 0.4), abs=0.01)
    assert noise_level(0.6, 1.0) > noise_level(0.95, 1.0) + 0.5


@pytest.mark.parametrize(("true", "false"), [(1, 1), (1, 3), (120, 30)])
def test_a_twig_is_believed_as_often_as_it_was_true(true, false):
    shapes = [((0, 0, 20), (0, 0, 0), 3.0), ((0, 0, 0), (0, 0, -25), 1.0, 0.55)]
    evidence, tree, edges = spanned(
        evidence_of(tubes(shapes, (-9, -9, -30), (9, 9, 26)), (0, 0, 15))
    )
    twig = evidence.graph.nodes.position_mm[:, 2] < -5
    every = np.ones_like(twig)
    labels = [every] * true + [~twig] * false
    graphs = [(LabelledGraph(evidence, own, every, edges, edges), edges) for own in labels]
    judge = fit_belief(graphs, steps=150, seed=0, progress=silent)
    beliefs = node_beliefs(evidence, tree, edges, judge)[twig]
    assert beliefs == pytest.approx(true / (true + false), abs=0.05)


@pytest.mark.parametrize(
    ("quality", "needed"),
    [
        (Quality(noise_hu=150, slice_mm=1.25, streaks=0.06), 0.45),
        (Quality(slice_mm=2.5), 0.54),
        (Quality(slice_mm=5.0), 0.88),
        (Quality(slice_mm=1.0, streaks=0.2), 0.88),
    ],
)
def test_thick_slices_and_motion_need_more_belief(quality, needed):
    assert belief_threshold(0.5, caution_for(quality)) == pytest.approx(needed, abs=0.005)
    assert belief_threshold(1.0, caution_for(quality)) == LEAST_BELIEF


def test_a_thick_scans_caution_is_stored_and_outlasts_a_correction(small_chest, tmp_path):
    result = airway_mfn.extract(averaged_to_slices(small_chest.scan, 4.0))
    result.not_airway(result.tree.branches[-1].points[-1]).save(tmp_path)
    table = airway_mfn.load(tmp_path)._outcome.table
    assert table.caution == caution_for(Quality(slice_mm=4.0))
    assert table.belief[kept_points(table, 0.5)].min() >= belief_threshold(0.5, table.caution)


def test_every_sensitivity_gives_a_valid_tree_and_more_of_it_gives_more(small_chest, small_result):
    results = [small_result.with_sensitivity(s) for s in (0.0, 0.1, 0.5, 0.8, 1.0)]
    masks = [sitk.GetArrayFromImage(result.mask) for result in results]
    for result in results:
        assert_keeps_the_contract(as_stored(result.tree), result.mask, small_chest.scan)
    assert all((less <= more).all() for less, more in itertools.pairwise(masks))
    assert results[0].tree.length_mm < results[2].tree.length_mm < results[4].tree.length_mm
    assert np.array_equal(masks[2], sitk.GetArrayFromImage(small_result.mask))
    assert results[1].provenance["settings"]["sensitivity"] == 0.1
    with pytest.raises(airway_mfn.InputError, match="sensitivity must be"):
        small_result.with_sensitivity(float("nan"))


@pytest.fixture(scope="module")
def plugged(small_chest):
    """A ball of tissue 11 mm across, in the middle of the left main bronchus."""
    centre = small_chest.tree.branches[2].points.mean(axis=0)
    hu = sitk.GetArrayFromImage(small_chest.scan)
    points = np.moveaxis(np.indices(hu.shape)[::-1], 0, -1) * 0.8 + small_chest.scan.GetOrigin()
    hu[np.linalg.norm(points - centre, axis=-1) < 5.5] = 30
    return airway_mfn.extract(image_like(hu, small_chest.scan)), centre


def test_a_plugged_main_bronchus_is_bridged_and_marked(plugged, small_chest, small_result):
    result, centre = plugged
    assert_keeps_the_contract(as_stored(result.tree), result.mask, small_chest.scan)
    assert result.tree.length_mm > 0.9 * small_result.tree.length_mm
    (branch,) = (branch for branch in result.tree.branches if branch.not_seen_open)
    ((first, last),) = branch.not_seen_open
    assert branch.name == "LMB"
    assert np.linalg.norm(branch.points[first : last + 1].mean(axis=0) - centre) < 2.5
    (finding,) = (finding for finding in result.findings if finding.code == "closed-bronchus")
    assert "(LMB)" in finding.message
    assert np.linalg.norm(finding.point - centre) < 2.5


def test_the_span_is_a_segment_of_its_own_and_no_part_of_any_figure(plugged, tmp_path):
    result, centre = plugged
    result.save(tmp_path)
    segments = sitk.ReadImage(tmp_path / "airways.seg.nrrd")
    labels = sitk.GetArrayFromImage(segments)
    assert segments.GetMetaData("Segment1_Name") == "Not seen open"
    assert (
        np.linalg.norm(np.argwhere(labels == 2).mean(0)[::-1] * 0.8 + segments.GetOrigin() - centre)
        < 3
    )
    assert result.summary["volume_ml"] == pytest.approx((labels == 1).sum() * 0.8**3 / 1000)
    assert (
        result.measurements[named(result, "LMB").id]["empty"]["stenosis_percent"] == "not seen open"
    )

    through, clear = (result.route(named(result, name).points[-1]) for name in ("LLL", "RLL"))
    assert through.narrowest_diameter_mm is None
    assert "not seen open" in through.warnings[0]
    assert clear.warnings == ()
    assert "not seen open" in result.export(tmp_path)[0]
    assert b"not seen open" in (tmp_path / "airways.stl").read_bytes()[:80]
