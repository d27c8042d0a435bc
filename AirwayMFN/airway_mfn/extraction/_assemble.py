"""One tree out of the refined graph."""

import numpy as np

from airway_mfn._volume import Array, Volume
from airway_mfn.anatomy._branching import PointTree, split_into_branches, tree_from_trachea
from airway_mfn.anatomy._tree import Tree
from airway_mfn.extraction._refine import CandidateGraph

# In nats per millimetre: between equally probable routes, stay inside the lumen.
_UNSEEN_COST = 1.0
# Millimetres of certain airway that must lie beyond a link, per nat of its improbability.
_BRIDGE_COST_MM = 0.5


def assemble_tree(
    graph: CandidateGraph,
    edge_probability: Array,
    probability: Volume,
    trachea_mm: Array,
    threshold: float,
) -> Tree:
    """Span the graph by its likeliest edges, then keep the part that pays for itself.

    An edge earns its length times its probability's excess over `threshold`. So a convincing
    subtree carries an improbable link across a gap, and a stray fragment does not.
    """
    nodes, lengths = graph.nodes, graph.lengths_mm
    surprise = -np.log(np.maximum(edge_probability, 1e-12))
    unseen_mm = lengths * (1 - probability.sample(graph.points_along_edges(8)).mean(axis=1))
    costs = surprise + _UNSEEN_COST * unseen_mm
    tree = tree_from_trachea(nodes.position_mm, nodes.radius_mm, graph.edges, costs, trachea_mm)
    rewards = lengths * (edge_probability - threshold) - _BRIDGE_COST_MM * surprise
    # Nodes without an edge to a parent have index -1, and get the appended value.
    tree = tree.most_rewarding_part(np.append(rewards, 0.0)[tree.edge])
    belief = np.append(edge_probability, 0.0)[tree.edge]
    return split_into_branches(PointTree(tree, nodes.position_mm, nodes.radius_mm, belief))
