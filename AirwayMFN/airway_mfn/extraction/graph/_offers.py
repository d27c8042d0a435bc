"""For each subtree that hangs by a weak link: the places that it could hang from instead.

The mean field network judges an edge by its two ends. Which of two near edges is right often
shows only in the whole: a subtree is entered at its wide end, and runs away from the hilum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.extraction.graph._assemble import span_graph
from airway_mfn.extraction.graph._belief import node_beliefs
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree
from airway_mfn.inference._perceptron import Perceptron

# A link along which the classifier falls below this is offered other places.
_WEAK_PROBABILITY = 0.75
# A smaller subtree is not worth moving.
_LEAST_NODES = 3
# A node counts if it is believed so far, or is part of a piece of `_LEAST_NODES`.
_BELIEVED = 0.1
# The graph's likeliest edges out of a subtree.
_NEAR_OFFERS = 14
# New edges, to so many of the subtree's nodes at its wide end.
_INLETS = 3
# The best aligned of those are offered.
_FAR_OFFERS = 10
# As long as the longest plugs that were drawn for training.
REACH_MM = 24.0
# An edge at a wider angle to either lumen is not in line with it.
_LEAST_COSINE = 0.2
# A subtree needs some nodes that the classifier sees plainly, or it is noise.
_PLAIN_PROBABILITY = 0.6
_LEAST_PLAIN = 3
_COURSE_NODES = 2


@dataclass(frozen=True)
class Hanging:
    """A spanning tree, with each edge's probability and each node's belief.

    `told` has log odds by edge that belief propagation adds to its own.
    """

    evidence: Evidence
    tree: RootedTree
    edge_probability: Array
    belief: Array
    told: Array

    @cached_property
    def counts(self) -> Array:
        """Which nodes are more than specks."""
        is_solid = (self.evidence.pieces.size >= _LEAST_NODES) | (self.belief > _BELIEVED)
        return is_solid & (self.spans[:, 1] > 0)

    @cached_property
    def is_plain(self) -> Array:
        position = self.evidence.graph.nodes.position_mm
        return self.evidence.probability.sample(position) > _PLAIN_PROBABILITY

    @cached_property
    def spans(self) -> Array:
        return self.tree.preorder_spans()

    @cached_property
    def step_mm(self) -> Array:
        return self.evidence.graph.lengths_mm[self.tree.edge] * (self.tree.parent >= 0)

    @cached_property
    def hilum_mm(self) -> Array:
        nodes = self.evidence.graph.nodes
        weights = self.belief * nodes.radius_mm**2 * (self.evidence.lung_share > 0.1) + 1e-9
        return np.asarray(np.average(nodes.position_mm, axis=0, weights=weights))

    @cached_property
    def from_hilum_mm(self) -> Array:
        return np.linalg.norm(self.evidence.graph.nodes.position_mm - self.hilum_mm, axis=1)

    @cached_property
    def course(self) -> Array:
        """The direction in which the tree arrives at each node."""
        position, above = self.evidence.graph.nodes.position_mm, np.arange(len(self.belief))
        for _ in range(_COURSE_NODES):
            above = np.where(self.tree.parent[above] >= 0, self.tree.parent[above], above)
        return unit(position - position[above])

    def is_below(self, nodes: Array, top: Array) -> Array:
        """Each node is in its own subtree."""
        place = self.spans[nodes, 0]
        return np.asarray((place >= self.spans[top, 0]) & (place < self.spans[top, 1]))

    def below(self, top: int) -> Array:
        """The nodes that count in this one's subtree."""
        nodes = self._in_preorder[slice(*self.spans[top])]
        return nodes[self.counts[nodes]]

    @cached_property
    def _in_preorder(self) -> Array:
        return self.tree.order[np.argsort(self.spans[self.tree.order, 0])]


def hung(evidence: Evidence, edge_probability: Array, judge: Perceptron) -> Hanging:
    """By the likeliest edges. `judge` is belief propagation's."""
    tree = span_graph(evidence, edge_probability)
    belief = node_beliefs(evidence, tree, edge_probability, judge)
    return Hanging(evidence, tree, edge_probability, belief, told=np.zeros(len(edge_probability)))


@dataclass(frozen=True)
class Offers:
    """The subtree of `top` could hang by its node `inlet` from the node `stump`.

    A subtree's offers are together, and the first is the link that it has. `edge` is -1 where the
    graph has none.
    """

    top: Array
    stump: Array
    inlet: Array
    edge: Array

    @cached_property
    def firsts(self) -> Array:
        return np.flatnonzero(np.diff(self.top, prepend=-1))


def offers_in(hanging: Hanging) -> Offers:
    edges, count = hanging.evidence.graph.edges, len(hanging.belief)
    rows = np.concatenate([np.zeros((0, 3), np.intp), *_offers(hanging)])
    keys, wanted = edges @ (count, 1), np.sort(rows[:, 1:]) @ (count, 1)
    order = np.argsort(keys)
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    return Offers(rows[:, 0], rows[:, 1], rows[:, 2], np.where(keys[found] == wanted, found, -1))


def _offers(hanging: Hanging) -> Iterator[Array]:
    graph, is_believed = hanging.evidence.graph, hanging.belief > _BELIEVED
    likeliest = graph.edges[np.argsort(-np.nan_to_num(hanging.edge_probability), kind="stable")]
    both_ways = np.stack([likeliest, likeliest[:, ::-1]], axis=1).reshape(-1, 2)
    near = both_ways[is_believed[both_ways[:, 0]] & hanging.counts[both_ways[:, 1]]]
    stumps, places = np.flatnonzero(is_believed), hanging.spans[near, 0].T.copy()
    index = KDTree(graph.nodes.position_mm[stumps])
    for top in _weakly_hung(hanging).tolist():
        is_inside = (places >= hanging.spans[top, 0]) & (places < hanging.spans[top, 1])
        pairs = [
            [(hanging.tree.parent[top], top)],
            near[is_inside[1] & ~is_inside[0]][:_NEAR_OFFERS],
        ]
        links = np.concatenate([*pairs, _far_offers(hanging, top, stumps, index)])
        links = links[np.sort(np.unique(links @ (len(is_believed), 1), return_index=True)[1])]
        yield np.column_stack([np.full(len(links), top), links])


def _weakly_hung(hanging: Hanging) -> Array:
    """The nodes below each link that is faint, and fainter than the links next to it."""
    tree, seen = hanging.tree, hanging.evidence.seen.min(axis=1)[hanging.tree.edge]
    piece = hanging.evidence.pieces.label
    is_large = tree.subtree_sums(hanging.counts) >= _LEAST_NODES
    is_large &= (
        tree.subtree_sums(hanging.counts & (hanging.is_plain | (hanging.belief > _BELIEVED)))
        >= _LEAST_PLAIN
    )
    nodes = tree.order[1:][is_large[tree.order[1:]]]
    after = np.ones(len(seen))
    np.minimum.at(after, tree.parent[nodes], seen[nodes])
    is_faintest = (seen < _WEAK_PROBABILITY) & (seen <= np.minimum(seen[tree.parent], after))
    is_entry = (piece != piece[tree.parent]) & hanging.counts
    return nodes[(is_faintest | is_entry)[nodes]]


def _far_offers(hanging: Hanging, top: int, stumps: Array, index: KDTree) -> Array:
    """From the lumens that point at the subtree's likely inlets, as across a plug."""
    nodes, own = hanging.evidence.graph.nodes, hanging.below(top)
    piece = hanging.evidence.pieces.label
    own = own[piece[own] == piece[own[0]]]
    own = own[hanging.is_plain[own]]
    if len(own) < 2:
        return np.zeros((0, 2), np.intp)
    position, radius = nodes.position_mm, nodes.radius_mm
    inlets = own[np.argsort(hanging.from_hilum_mm[own] - 8 * radius[own])[:_INLETS]]
    near = stumps[index.query_ball_point(position[inlets[0]], REACH_MM)]
    near = near[~hanging.is_below(near, np.array(top))]
    stump, inlet = np.tile(near, len(inlets)), np.repeat(inlets, len(near))
    step = position[inlet] - position[stump]
    before = (unit(step) * hanging.course[stump]).sum(axis=1)
    after = (unit(step) * unit(position[own].mean(axis=0) - position[inlet])).sum(axis=1)
    misfit = 3 * (1 - before) + 2.5 * (1 - after) + np.linalg.norm(step, axis=1) / 8
    misfit += np.abs(np.log(radius[stump] / radius[inlets].max()) - 0.2)
    best = np.argsort(misfit)[:_FAR_OFFERS]
    return np.column_stack([stump, inlet])[best[np.minimum(before, after)[best] > _LEAST_COSINE]]
