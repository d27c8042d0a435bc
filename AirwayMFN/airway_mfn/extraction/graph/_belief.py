"""Each node's belief that it is airway, by Pearl's propagation over the spanning tree.

A node can be airway only if its parent is. So a strong subtree carries a weak link, a leak falls
as a whole, and whatever passes a threshold on belief is connected to the trachea.
"""

import numpy as np

from airway_mfn.extraction.graph._assemble import gaps_on_the_way, has_any_edge
from airway_mfn.extraction.graph._cues import EDGE_CUES, NODE_CUES, log_odds
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.extraction.graph._patterns import PATTERN_CUES, lung_nodes_beyond, pattern_cues
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._belief_propagation import nested_beliefs
from airway_mfn.inference._graph import RootedTree
from airway_mfn.inference._perceptron import Perceptron

BELIEF_CUES = (
    *NODE_CUES,
    *EDGE_CUES,
    *("edge log odds", "any edge's log odds", "widening", "widening since the narrowest"),
    *("straightness", "gaps on the way", "parent's log odds", "lung beyond", "minus noise level"),
    *PATTERN_CUES,
    "dimness",
)

# The radius below which noise and thick slices dim an airway.
_THIN_MM = 1.3


def belief_cues(evidence: Evidence, tree: RootedTree, edge_probability: Array) -> Array:
    """For each node in the tree's order: its own cues, and those of its link to its parent."""
    position, radius = evidence.graph.nodes.position_mm, evidence.graph.nodes.radius_mm
    parent = np.where(tree.parent >= 0, tree.parent, np.arange(len(radius)))
    step = position - position[parent]
    course = position[parent] - position[parent[parent[parent]]]
    lengths = np.linalg.norm(step, axis=1) * np.linalg.norm(course, axis=1)
    lung_nodes, noise = lung_nodes_beyond(evidence, tree), noise_level(evidence)
    cues = [
        evidence.node_cues,
        evidence.edge_cues[tree.edge],
        log_odds(np.nan_to_num(edge_probability[tree.edge])) / 3,
        log_odds(has_any_edge(evidence, edge_probability)) / 3,
        # Airways taper; a leak widens, against its parent or the narrowest place upstream.
        2 * np.log(radius / radius[parent]),
        2 * np.log(radius / tree.path_minima(radius)),
        2 * (step * course).sum(axis=1) / (lengths + 1e-6) - 1,
        np.minimum(gaps_on_the_way(evidence, tree), 4) / 2,
        evidence.node_cues[parent, 0],
        np.log1p(np.minimum(lung_nodes, 30)) / 2 - 1,
        np.full(len(radius), -noise),
        pattern_cues(evidence, tree, lung_nodes),
        np.full(len(radius), max(noise, 0)),
    ]
    return np.column_stack(cues)[tree.order].astype(np.float32)


def noise_level(evidence: Evidence) -> float:
    """How unsure the classifier is of the thin airways that it joins to the trachea unaided.

    Noise and thick slices dim them all. A faint branch then counts for more than in a clear scan.
    """
    thin = evidence.pieces.holds_trachea & (evidence.graph.nodes.radius_mm < _THIN_MM)
    if not thin.any():
        return 0.0
    return float(np.clip(3 * (0.7 - np.median(evidence.node_cues[thin, 0])), -1.5, 1.5))


def node_beliefs(
    evidence: Evidence,
    tree: RootedTree,
    edge_probability: Array,
    judge: Perceptron,
    told: Array | None = None,
) -> Array:
    """0 for the nodes off the tree. `told` has more log odds for each edge as a link."""
    link, own = judge(belief_cues(evidence, tree, edge_probability)).T
    if told is not None:
        link = link + told[tree.edge[tree.order]]
    beliefs = np.zeros(len(tree.parent))
    beliefs[tree.order] = nested_beliefs(ordered_parents(tree), link, own)
    return tree.path_minima(beliefs)


def ordered_parents(tree: RootedTree) -> Array:
    """Each node's parent, both as places in the tree's order; -1 for the root."""
    place = np.full(len(tree.parent) + 1, -1)
    place[tree.order] = np.arange(len(tree.order))
    return place[tree.parent[tree.order]]
