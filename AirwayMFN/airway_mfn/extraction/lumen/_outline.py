"""Each method's tree and rough lumen, on the working grid."""

import math
from dataclasses import replace

import numpy as np

from airway_mfn._settings import Drawing, Method, Settings
from airway_mfn.extraction.graph._assemble import has_any_edge, prize_collecting_tree, span_graph
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.extraction.graph._offers import Hanging
from airway_mfn.extraction.graph._paths import following_paths
from airway_mfn.extraction.lumen._baselines import grow_region, validated_branches
from airway_mfn.extraction.lumen._drawing import WALL_PROBABILITY, boundary_at, draw_refined
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._beliefs import LEAST_BELIEF, raised, with_whole_stubs
from airway_mfn.tree._points import PointTable
from airway_mfn.tree.tracing._branching import split_into_branches
from airway_mfn.tree.tracing._carina import with_fork_over_ridge
from airway_mfn.tree.tracing._centering import centred
from airway_mfn.tree.tracing._mask_tree import tree_of_mask
from airway_mfn.tree.tracing._node_tree import NodeTree

# From one end of the sensitivity scale to the other, a threshold's odds change by e to this.
_SENSITIVITY_SPAN = 5.0


def outline_of(
    evidence: Evidence, edge_probability: Array, tuned: float, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    """Of a method that has one threshold, for which `tuned` is the model's value."""
    return thresholded_outline(evidence, edge_probability, _loosened(tuned, settings), settings)


def thresholded_outline(
    evidence: Evidence, edge_probability: Array, threshold: float, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    """Of the methods that have one threshold: the baselines, and the network without beliefs."""
    if settings.method is Method.REGION_GROWING:
        return _grown_outline(evidence, threshold, settings)
    if settings.method is Method.SMOOTHING:
        return _smoothed_outline(evidence, threshold, settings)
    return _prize_collecting_outline(evidence, edge_probability, threshold, settings)


def believed_outline(
    hanging: Hanging, caution: float, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    """All that some sensitivity would keep."""
    evidence, spanning, belief = hanging.evidence, hanging.tree, hanging.belief
    nodes = evidence.graph.nodes
    doubted = belief < raised(LEAST_BELIEF, caution)
    points = NodeTree(
        spanning.without(doubted), nodes.position_mm, nodes.radius_mm, belief, is_prunable=True
    )
    tree, lumen = _drawn(evidence, points, doubted, settings)
    return replace(with_whole_stubs(tree), caution=caution), lumen


def _prize_collecting_outline(
    evidence: Evidence, edge_probability: Array, threshold: float, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    nodes, belief = evidence.graph.nodes, has_any_edge(evidence, edge_probability)
    spanning = span_graph(evidence, edge_probability)
    kept = prize_collecting_tree(evidence, spanning, edge_probability, belief - threshold)
    points = NodeTree(kept, nodes.position_mm, nodes.radius_mm, belief)
    return _drawn(evidence, points, belief < threshold, settings)


def _drawn(
    evidence: Evidence, points: NodeTree, doubted: Array, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    points = following_paths(points, evidence.graph, evidence.paths)
    boundary = boundary_at(evidence.probability, WALL_PROBABILITY)
    tree = with_fork_over_ridge(
        centred(split_into_branches(points), boundary.sample), boundary.sample
    )
    if settings.lumen is Drawing.SPHERES:
        return tree, draw_spheres(boundary, tree.position_mm, tree.radius_mm)
    rivals = evidence.graph.nodes.mean[doubted, :4]
    return tree, draw_refined(boundary, np.column_stack([tree.position_mm, tree.radius_mm]), rivals)


def _smoothed_outline(
    evidence: Evidence, max_score: float, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    nodes, kept = evidence.graph.nodes, validated_branches(evidence, max_score)
    seen = evidence.probability.sample(nodes.position_mm)
    points = NodeTree(kept, nodes.position_mm, nodes.radius_mm, seen)
    return _drawn(evidence, points, ~np.isin(np.arange(len(seen)), kept.order), settings)


def _grown_outline(
    evidence: Evidence, threshold: float, settings: Settings
) -> tuple[PointTable, SparseVolume]:
    lumen = grow_region(evidence.probability, evidence.trachea_mm, threshold)
    traced = tree_of_mask(lumen.mask(), evidence.trachea_mm, evidence.probability.sample)
    tree = centred(traced, lumen.sample)
    if settings.lumen is Drawing.SPHERES:
        lumen = draw_spheres(evidence.probability, tree.position_mm, tree.radius_mm)
    return tree, lumen


def _loosened(tuned: float, settings: Settings) -> float:
    """A method's tuned threshold, loosened as sensitivity rises."""
    looser = _SENSITIVITY_SPAN * (settings.sensitivity - 0.5)
    if settings.method is Method.SMOOTHING:
        return tuned * math.exp(looser / 2)
    return raised(tuned, -looser)
