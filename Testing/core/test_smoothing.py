from dataclasses import replace

import numpy as np
import pytest

from airway_mfn.extraction.graph._candidate_graph import candidate_graph
from airway_mfn.extraction.graph._cues import NODE_CUES
from airway_mfn.extraction.graph._refine import network_input
from airway_mfn.extraction.graph._smoothing import smooth_branches
from airway_mfn.extraction.lumen._baselines import validated_branches
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.inference._blobs import _tube_frames
from airway_mfn.inference._graph import connected_to
from airway_mfn.inference._mean_field import MeanFieldNetwork
from airway_mfn.inference._tracking import Nodes
from shapes import distance_to_segment, evidence_of, tubes


def nodes_of(probability):
    return smooth_branches(SparseVolume.of(probability))


@pytest.mark.parametrize("radius", [0.9, 1.5, 3.0, 6.0, 10.0])
def test_nodes_recover_a_tubes_axis_radius_and_direction(radius):
    end = np.array([2.0, 3.0, 6.0]) / 7 * (12 + 4 * radius)
    margin = end + 2 * radius + 3
    nodes = nodes_of(tubes([(-end, end, radius)], -margin, margin))
    middle = np.linalg.norm(nodes.position_mm, axis=1) < np.linalg.norm(end) - 1.5 * radius
    assert middle.sum() >= 4
    assert len(set(nodes.track[middle])) <= 2
    assert distance_to_segment(nodes.position_mm[middle], -end, end).max() < 0.2 + 0.05 * radius
    assert nodes.radius_mm[middle] == pytest.approx(radius, rel=0.15, abs=0.2)
    assert np.abs(nodes.mean[middle, 4:] @ end).min() > 0.97 * np.linalg.norm(end)


def test_no_track_jumps_between_tubes_that_run_side_by_side():
    pair = [((x, 0, -15), (x, 0, 15), 1.0) for x in (-2, 2)]
    nodes = nodes_of(tubes(pair, (-8, -6, -20), (8, 6, 20)))
    left, right = (set(nodes.track[side * nodes.position_mm[:, 0] > 1]) for side in (-1, 1))
    assert left
    assert right
    assert not left & right


def test_a_faint_tube_and_a_lone_speck_score_worse_than_a_clear_tube():
    shapes = [
        ((-8, 0, -15), (-8, 0, 15), 1.2),
        ((0, 0, -15), (0, 0, 15), 1.2, 0.25),
        ((8, 0, 0), (8, 0, 0.5), 1.2),
    ]
    nodes = nodes_of(tubes(shapes, (-14, -6, -20), (14, 6, 20)))
    clear, faint, speck = (nodes.score[abs(nodes.position_mm[:, 0] - x) < 2] for x in (-8, 0, 8))
    assert np.median(clear) < min(faint.min(), speck.min())


def test_the_smoothing_baseline_crosses_a_gap_to_a_sure_track_but_not_the_lung_to_a_stray_one():
    tree = [((0, 0, 40), (0, 0, 0), 3.0), ((0, 0, 0), (0, 0, -25), 1.2)]
    beyond_gap, stray = ((0, 0, -31), (0, 0, -60), 1.2), ((40, 0, 0), (40, 0, -30), 1.2)
    drawn = tubes([*tree, beyond_gap, stray], (-9, -9, -66), (46, 9, 46))
    evidence = evidence_of(drawn, (0, 0, 30))
    x, _, z = evidence.graph.nodes.position_mm.T
    strict, loose = (validated_branches(evidence, score).order for score in (0, 0.2))
    assert np.median(evidence.graph.nodes.score[x > 30]) < 0.2, "only its place speaks against it"
    assert z[strict].min() == pytest.approx(-25, abs=2)
    assert z[loose].min() == pytest.approx(-60, abs=2)
    assert x[loose].max() < 5


def test_a_bundle_of_thin_tubes_is_not_taken_for_a_wide_one():
    axes = [(0, 0), (3.2, 0), (-3.2, 0), (0, 3.2), (0, -3.2)]
    bundle = tubes([((x, y, -20), (x, y, 20), 1.0) for x, y in axes], (-18, -18, -26), (18, 18, 26))
    assert nodes_of(bundle).radius_mm.max() < 1.5


def test_nor_is_the_faint_halo_between_them():
    ring = [(3 * np.cos(turn), 3 * np.sin(turn)) for turn in np.arange(4) * np.pi / 2]
    box = (-18, -18, -26), (18, 18, 26)
    halo = ((0, 0, -14), (0, 0, 14), 4.0, 0.2)
    bundle = tubes([*(((x, y, -20), (x, y, 20), 1.0) for x, y in ring), halo], *box)
    assert nodes_of(bundle).radius_mm.max() < 2
    assert nodes_of(tubes([halo], *box)).radius_mm.max() > 3.5


def test_an_empty_image_has_no_nodes():
    assert nodes_of(tubes([], (0, 0, 0), (9, 9, 9))).mean.shape == (0, 7)


def test_what_the_papers_network_sees_ignores_the_origin_and_the_sign_of_directions():
    tube = tubes([((-8, -3, -9), (8, 3, 9), 1.3)], (-13,) * 3, (13,) * 3)
    evidence = evidence_of(tube, (8, 3, 9))
    nodes, low, high = evidence.graph.nodes, np.full(3, -50.0), np.full(3, 60.0)

    def seen(shift):
        graph = candidate_graph(nodes, low + shift, high + shift)
        edges = np.ones(len(graph.edges), bool)
        return network_input(replace(evidence, graph=graph), MeanFieldNetwork({}), edges)

    before, shift = seen(0), np.array([300, -20, 1000.0])
    nodes.mean[:, :3] += shift
    nodes.mean[::2, 4:] *= -1
    after = seen(shift)
    assert before.node.shape == (len(nodes.mean), 14)
    assert np.allclose(before.node, after.node, atol=1e-5)
    assert np.allclose(before.pair, after.pair, atol=1e-5)


def test_specks_around_the_trachea_do_not_crowd_out_the_edges_along_it():
    trachea = np.array([(0, 0, z, 9, 0, 0, 1) for z in range(0, 70, 14)])
    turns, heights = np.random.default_rng(0).uniform((0, -10), (7, 70), (900, 2)).T
    specks = np.column_stack(
        [10 * np.cos(turns), 10 * np.sin(turns), heights, np.tile((0.6, 0, 0, 1), (900, 1))]
    )
    mean = np.concatenate([trachea, specks])
    nodes = Nodes(mean, np.ones_like(mean), np.arange(len(mean)), np.ones(len(mean)))
    edges = candidate_graph(nodes, np.full(3, -99.0), np.full(3, 99.0)).edges
    along = edges[(edges < len(trachea)).all(axis=1)]
    assert len(connected_to(len(mean), along, 0)) == len(trachea)


def test_the_closed_form_eigenvectors_agree_with_lapack():
    halves = np.random.default_rng(0).normal(size=(500, 3, 3))
    round_tubes = np.array([np.diag(np.roll((-1.0, -1.0, 0.0), n)) for n in range(3)])
    hessians = np.concatenate([halves + halves.swapaxes(1, 2), round_tubes])
    (across, direction), (values, vectors) = _tube_frames(hessians), np.linalg.eigh(hessians)
    np.testing.assert_allclose(across, values[:, :2], atol=1e-7)
    np.testing.assert_allclose(np.abs((direction * vectors[:, :, 2]).sum(axis=1)), 1)


def test_a_node_knows_whether_it_points_outwards_and_how_sure_its_piece_is():
    tree = [((0, 0, 25), (0, 0, -25), 3.0), ((0, 0, 0), (22, 0, 0), 1.0)]
    across = ((-20, -9, 0), (-20, 9, 0), 1.0, 0.45)
    evidence = evidence_of(tubes([*tree, across], (-26, -14, -30), (27, 14, 30)), (0, 0, 20))
    x = evidence.graph.nodes.position_mm[:, 0]
    cues = dict(zip(NODE_CUES, evidence.node_cues.T, strict=True))
    assert np.median(cues["outward alignment"][x > 10]) == pytest.approx(1, abs=0.1)
    assert cues["outward alignment"][x < -10].max() < 0
    assert cues["piece's log odds"][x < -10].max() < 0 < cues["piece's log odds"][x > 10].min()
