"""One tree out of the refined graph."""

import numpy as np

from airway_mfn._volume import Array
from airway_mfn.anatomy._branching import split_into_branches
from airway_mfn.anatomy._point_tree import PointTree, tree_from_trachea
from airway_mfn.anatomy._tree import Tree
from airway_mfn.extraction._evidence import Evidence
from airway_mfn.extraction._refine import CandidateGraph

# In nats per millimetre: between equally probable routes, stay inside the lumen.
_UNSEEN_COST = 1.0
# Per millimetre that the classifier does not see, and per nat of the edge's improbability.
_BRIDGE_COST = 0.45
# Capped, so that no short gap can outweigh a lobe.
_MAX_BRIDGE_SURPRISE = 6.0
_GAP_PROBABILITY = 0.3
_LUNG_SHARES = (0.2, 0.5)
_SMALL_MM = 3.0
# Every bridge on the way must be right, so a chain of fragments is worth less and less.
_WORTH_PER_GAP = 0.5


def assemble_tree(evidence: Evidence, edge_probability: Array, threshold: float) -> Tree:
    """Span the graph by its likeliest edges, then keep the part that pays for itself.

    A node earns its step's length times its belief's excess over `threshold`, and pays for what
    that step leaves unseen. So a convincing subtree carries a bridge; a stray fragment does not.
    """
    graph, nodes = evidence.graph, evidence.graph.nodes
    seen = evidence.probability.sample(graph.points_along_edges(8))
    unseen_mm = graph.lengths_mm * (1 - seen.mean(axis=1))
    surprise = -np.log(np.maximum(edge_probability, 1e-12))
    costs = surprise + _UNSEEN_COST * unseen_mm
    tree = tree_from_trachea(
        nodes.position_mm, nodes.radius_mm, graph.edges, costs, evidence.trachea_mm
    )
    belief = node_beliefs(graph, edge_probability)

    # Past a gap only small airways within lung earn: not the oesophagus, bowel gas or a bulla.
    worth = np.interp(evidence.lung_share, _LUNG_SHARES, (0, 1)) * (nodes.radius_mm < _SMALL_MM)
    in_gap = seen.min(axis=1)[tree.edge] < _GAP_PROBABILITY
    gaps = tree.path_sums(in_gap & ~in_gap[tree.parent])
    worth = np.where(gaps > 0, worth * _WORTH_PER_GAP**gaps, 1.0)
    gains = worth * graph.lengths_mm[tree.edge] * np.maximum(belief - threshold, 0)
    tolls = _BRIDGE_COST * unseen_mm * np.minimum(surprise, _MAX_BRIDGE_SURPRISE)
    tree = tree.most_rewarding_part(gains - tolls[tree.edge])
    return split_into_branches(PointTree(tree, nodes.position_mm, nodes.radius_mm, belief))


def node_beliefs(graph: CandidateGraph, edge_probability: Array) -> Array:
    """The probability that a node has any edge.

    At a fork several edges would serve and share the probability, so no single one is a guide.
    """
    log_absent = np.log1p(-np.minimum(edge_probability, 0.999))
    return 1 - np.exp(
        np.bincount(graph.edges.ravel(), np.repeat(log_absent, 2), len(graph.features))
    )
