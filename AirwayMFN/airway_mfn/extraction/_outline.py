"""Each method's tree and rough lumen, on the working grid."""

import math

import numpy as np

from airway_mfn._settings import Settings
from airway_mfn._volume import Array, Volume
from airway_mfn.anatomy._branching import split_into_branches
from airway_mfn.anatomy._centering import centre_tree
from airway_mfn.anatomy._mask_tree import tree_of_mask
from airway_mfn.anatomy._point_tree import PointTree
from airway_mfn.anatomy._pruning import LEAST_BELIEF, with_whole_stubs
from airway_mfn.anatomy._spheres import draw_spheres
from airway_mfn.anatomy._tree import Tree, all_points
from airway_mfn.extraction._assemble import has_any_edge, paying_part, span_graph
from airway_mfn.extraction._baselines import draw_smoothed_branches, grow_region
from airway_mfn.extraction._belief import node_beliefs
from airway_mfn.extraction._evidence import Evidence
from airway_mfn.extraction._lumen import WALL_PROBABILITY, boundary_at, draw_refined
from airway_mfn.inference._perceptron import Perceptron

# From one end of the sensitivity scale to the other, a threshold's odds change by e to this.
_SENSITIVITY_SPAN = 5.0


def believed_outline(
    evidence: Evidence, edge_probability: Array, judge: Perceptron, settings: Settings
) -> tuple[Tree, Volume]:
    """All that some sensitivity would keep."""
    nodes, spanning = evidence.graph.nodes, span_graph(evidence, edge_probability)
    belief = node_beliefs(evidence, spanning, edge_probability, judge)
    doubted = belief < LEAST_BELIEF
    points = PointTree(
        spanning.without(doubted), nodes.position_mm, nodes.radius_mm, belief, is_prunable=True
    )
    tree, lumen = _drawn(evidence, points, doubted, settings)
    return with_whole_stubs(tree), lumen


def paying_outline(
    evidence: Evidence, edge_probability: Array, threshold: float, settings: Settings
) -> tuple[Tree, Volume]:
    nodes, belief = evidence.graph.nodes, has_any_edge(evidence, edge_probability)
    spanning = span_graph(evidence, edge_probability)
    kept = paying_part(evidence, spanning, edge_probability, belief - threshold)
    points = PointTree(kept, nodes.position_mm, nodes.radius_mm, belief)
    return _drawn(evidence, points, belief < threshold, settings)


def _drawn(
    evidence: Evidence, points: PointTree, doubted: Array, settings: Settings
) -> tuple[Tree, Volume]:
    boundary = boundary_at(evidence.probability, WALL_PROBABILITY)
    tree = centre_tree(split_into_branches(points), boundary)
    if settings.lumen == "spheres":
        return tree, draw_spheres(boundary, *all_points(tree))
    rivals = evidence.graph.nodes.mean[doubted, :4]
    return tree, draw_refined(boundary, np.column_stack(all_points(tree)), rivals)


def baseline_outline(
    evidence: Evidence, threshold: float, settings: Settings
) -> tuple[Tree, Volume]:
    lumen = baseline_lumen(evidence, threshold, settings)
    mask = lumen.with_values(lumen.values > 0.5)
    tree = centre_tree(tree_of_mask(mask, evidence.trachea_mm, evidence.probability), lumen)
    if settings.lumen == "spheres" and settings.method == "region-growing":
        lumen = draw_spheres(evidence.probability, *all_points(tree))
    return tree, lumen


def baseline_lumen(evidence: Evidence, threshold: float, settings: Settings) -> Volume:
    if settings.method == "region-growing":
        return grow_region(evidence.probability, evidence.trachea_mm, threshold)
    return draw_smoothed_branches(
        evidence.graph.nodes,
        evidence.probability,
        evidence.trachea_mm,
        threshold,
        spheres=settings.lumen == "spheres",
    )


def loosened(tuned: float, settings: Settings) -> float:
    """A method's tuned threshold, loosened as sensitivity rises."""
    looser = math.exp(_SENSITIVITY_SPAN * (settings.sensitivity - 0.5))
    if settings.method == "smoothing":
        return tuned * math.sqrt(looser)
    return tuned / (tuned + (1 - tuned) * looser)
