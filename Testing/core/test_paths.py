"""Edges between pieces follow the image, and the networks are told what lies along them."""

import itertools

import numpy as np
import pytest
from scipy.spatial import KDTree

from airway_mfn._settings import DEFAULTS
from airway_mfn.extraction.graph._assemble import span_graph
from airway_mfn.extraction.graph._offers import Hanging
from airway_mfn.extraction.graph._path_cues import PATH_CUES, path_cues
from airway_mfn.extraction.graph._paths import cheapest_paths
from airway_mfn.extraction.lumen._outline import believed_outline
from shapes import distance_to_segment, evidence_of, tubes


def arc(z):
    """Bows 3.5 mm aside between z = -9 and 9."""
    return np.column_stack([3.5 * np.cos(np.pi * z / 18), 0 * z, z])


ARC = arc(np.linspace(-9, 9, 60))
ENDS = ARC[None, [0, -1]]


def test_a_path_follows_a_faint_trace_that_the_straight_line_misses():
    def faint(points):
        return 0.15 * np.exp(-(KDTree(ARC).query(points)[0] ** 2))

    (path,) = cheapest_paths(ENDS, faint)
    assert KDTree(ARC).query(path)[0].max() < 0.8
    assert distance_to_segment(path, *ENDS[0]).max() > 2.5


def test_a_path_is_straight_where_nothing_is_seen_as_through_a_plug():
    (path,) = cheapest_paths(ENDS, lambda points: np.zeros(points.shape[:-1]))
    assert distance_to_segment(path, *ENDS[0]).max() < 1e-6


def two_pieces(*more):
    pieces = [((0, 0, 30), (0, 0, 10), 1.6), ((0, 0, -10), (0, 0, -30), 1.6)]
    return tubes([*pieces, *more], (-9, -9, -36), (12, 9, 36))


@pytest.mark.parametrize("wider", [0, 1])
def test_the_centerline_takes_the_path_whichever_end_its_edge_starts_from(wider):
    """The wider piece is tracked first, and so has the lower node of each edge."""
    thicker = (((0, 0, 30), (0, 0, 22), 2.4), ((0, 0, -22), (0, 0, -30), 2.4))[wider]
    course = arc(np.linspace(-9, 9, 7))
    trace = [(a, b, 0.9, 0.06) for a, b in itertools.pairwise(course)]
    evidence = evidence_of(two_pieces(thicker, *trace), (0, 0, 28))
    # As a trained network does, this prefers the shortest edge across the gap.
    edges = np.exp(-evidence.graph.lengths_mm)
    tree, sure = span_graph(evidence, edges), np.ones(len(evidence.node_cues))
    table, _ = believed_outline(Hanging(evidence, tree, edges, sure, 0 * edges), 0.0, DEFAULTS)
    (branch,) = table.whole.branches
    across = branch.points[np.abs(branch.points[:, 2]) < 7]
    assert len(across) > 15
    assert (np.diff(across[:, 2]) < 0).all()
    assert KDTree(ARC).query(across)[0].max() < 1.3


@pytest.mark.parametrize(
    ("solid", "raised"),
    [
        (lambda _, y, z: np.hypot(y, z) < 2, {"wall crossed", "vessel across"}),
        (lambda _x, _y, z: np.abs(z) < 0.6, {"wall crossed", "vessel across", "fissure across"}),
        (lambda x, y, z: (np.abs(z) < 0.6) & (np.hypot(x, y) < 2), {"wall crossed"}),
        (lambda x, y, _: np.hypot(x - 3.6, y) < 2, {"artery beside"}),
        (lambda x, y, _: np.abs(np.hypot(x, y) - 2.2) < 0.9, {"wall along", "artery beside"}),
    ],
    ids=["vessel", "sheet", "ridge", "artery", "wall"],
)
def test_each_thing_along_a_path_raises_its_own_cues(solid, raised):
    evidence = evidence_of(two_pieces(), (0, 0, 28))
    graph, paths = evidence.graph, evidence.paths
    edge = paths.edges[graph.lengths_mm[paths.edges].argmin()]

    def cues(is_solid):
        def hu(points):
            return np.where(is_solid(*np.moveaxis(points, -1, 0)), 30.0, -870.0)

        return path_cues(graph, paths, hu)[edge]

    rise = cues(solid) - cues(lambda x, _y, _z: x > 99)
    assert {name for name, own in zip(PATH_CUES, rise, strict=True) if own > 0.5} == raised
