"""The mean field network of Selvan et al., sparse and with the corrections in Docs/method.md.

Every candidate edge is two binary variables, s_ij and s_ji, whose means are (edges, 2). Cost is
linear in the edges. It runs on NumPy arrays, and to train on torch tensors.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from airway_mfn.geometry._tensors import (
    Values,
    Weights,
    layer_shapes,
    library_of,
    sigmoid,
    sums_by_group,
    taken,
    times,
)
from airway_mfn.geometry._volume import Array

# Parallel updates can oscillate; mixing in the old logits keeps the same fixed points.
_DAMPING = 0.4
# Two edges out of ten, as inside a branch. At one half the degree terms would have no gradient.
_FIRST_LOGIT = math.log(2 / 8)


@dataclass(frozen=True)
class FeatureGraph:
    """`node` and `pair` are what the potentials see of each node and each edge.

    Nodes are in order of falling degree, and `owners` has the node of each variable. `by_slot`
    lists every node's first variable, then every second one, and so on: the `slots` are runs of
    it, and each belongs to the first so many nodes. `from_slots` undoes that order.

    `moments` is (9, variables). For two edges at a node, the products of the first three sum to
    the cosine of their angle, and those of the rest to its square.
    """

    node: Values
    pair: Values
    owners: Values
    by_slot: Values
    from_slots: Values
    moments: Values
    slots: tuple[slice, ...]


def feature_graph(edges: Array, heading: Array, node: Array, *pair: Array) -> FeatureGraph:
    """`heading` is the unit vector from each edge's first node to its second."""
    degrees = np.bincount(edges.ravel(), minlength=len(node))
    order = np.argsort(-degrees, kind="stable")
    owners, degrees = _inverse(order)[edges.ravel()], degrees[order]
    ranks = _inverse(np.argsort(owners, kind="stable")) - (np.cumsum(degrees) - degrees)[owners]
    bounds = np.append(0, np.cumsum(np.bincount(ranks, minlength=1)))
    from_slots = bounds[ranks] + owners
    away = np.stack([heading.T, -heading.T], axis=2).reshape(3, -1).astype(node.dtype)
    return FeatureGraph(
        node=node[order],
        pair=np.hstack(pair),
        owners=owners,
        by_slot=_inverse(from_slots),
        from_slots=from_slots,
        moments=np.concatenate([away, away**2, 2**0.5 * away * np.roll(away, 1, 0)]),
        slots=tuple(map(slice, bounds[:-1].tolist(), bounds[1:].tolist())),
    )


def _inverse(permutation: Array) -> Array:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


@dataclass(frozen=True)
class Potentials:
    """`degree` (degrees, nodes) scores 0, 1, … edges at a node, and `bias` each edge it has.

    `symmetry` is the paper's lambda, and `affinity` each edge's data term in Eq. 3. `bend` is
    the graph's `moments`, weighted by what each node makes of angles.
    """

    degree: Values
    bias: Values
    symmetry: Values
    affinity: Values
    bend: Values | None = None


def _one_more(scores: Values) -> Values:
    """The matrix that gives what one more edge adds to scores (degrees, nodes)."""
    xp = library_of(scores)
    ones = xp.ones(len(scores), dtype=scores.dtype)
    return xp.diag(ones[1:], 1) - xp.diag(ones)


def _degrees_before(alpha: list[Values], step: Values) -> list[Values]:
    """For each slot, the probabilities (degrees, its nodes) of 0, 1, … edges in earlier slots.

    The Poisson binomial recurrence, because the paper's odds alpha / (1 - alpha) overflow.
    """
    xp = library_of(step)
    chances, found = xp.eye(len(step), 1, dtype=step.dtype) * xp.ones_like(alpha[0]), []
    for on in alpha:
        found.append(chances := chances[:, : len(on)])
        chances = chances + on * (step.T @ chances)
    return found


def _expected_after(alpha: list[Values], step: Values, scores: Values) -> list[Values]:
    """The same recurrence backward: for each slot, the `scores` that its nodes expect after the
    later slots, given 0, 1, … edges so far. First come those of all nodes before any slot.
    """
    xp, expected, found = library_of(step), scores[:, :0], []
    for on in reversed(alpha):
        expected = xp.concatenate([expected, scores[:, expected.shape[1] : len(on)]], 1)
        found.append(expected)
        expected = expected + on * (step @ expected)
    return [xp.concatenate([expected, scores[:, expected.shape[1] :]], 1), *reversed(found)]


def _in_slots(graph: FeatureGraph, alpha: Values) -> list[Values]:
    ordered = taken(alpha.reshape(-1), graph.by_slot)
    return [ordered[slot] for slot in graph.slots]


def _own_terms(graph: FeatureGraph, terms: Potentials, alpha: Values, share: float) -> Values:
    """Each variable's bias, and a `share` of its expected score for angles with the other edges.

    Summing moments first keeps the cost linear, where pairs of edges would make it quadratic.
    """
    scores = taken(terms.bias, graph.owners)
    if terms.bend is not None:
        own = alpha.reshape(-1) * graph.moments
        sums = sums_by_group(own, graph.owners, len(graph.node))
        scores = scores + share * ((taken(sums, graph.owners, 1) - own) * terms.bend).sum(0)
    return scores.reshape(alpha.shape)


def _gamma(graph: FeatureGraph, terms: Potentials, alpha: Values) -> Values:
    """Eq. 7: what switching each variable on adds to the expected log potential."""
    xp, slots, step = library_of(alpha), _in_slots(graph, alpha), _one_more(terms.degree)
    before = xp.concatenate(_degrees_before(slots, step), 1)
    gains = xp.concatenate(_expected_after(slots, step, step @ terms.degree)[1:], 1)
    reverse = xp.flip(alpha, (1,))
    return (
        taken((before * gains).sum(0), graph.from_slots).reshape(alpha.shape)
        + _own_terms(graph, terms, alpha, 1.0)
        + (4 * reverse - 2) * terms.symmetry
        + 2 * reverse * terms.affinity[:, None]
    )


@dataclass(frozen=True, eq=False)
class MeanField:
    """Mean field updates unrolled as layers that share one set of potentials."""

    weights: Weights

    def potentials(self, graph: FeatureGraph) -> Potentials:
        raise NotImplementedError

    def logits(self, graph: FeatureGraph, layers: int) -> list[Values]:
        """Those of alpha (edges, 2) at the start and after each layer."""
        terms, xp = self.potentials(graph), library_of(graph.node)
        logits = [xp.full((len(graph.pair), 2), _FIRST_LOGIT, dtype=graph.node.dtype)]
        for _ in range(layers):
            new = _gamma(graph, terms, sigmoid(logits[-1]))
            logits.append(new + _DAMPING * (logits[-1] - new))
        return logits

    def elbo(self, graph: FeatureGraph, alpha: Array) -> float:
        """Eq. 17 without the constant ln Z, each pair potential counted once. Not on tensors."""
        terms, slots = self.potentials(graph), _in_slots(graph, alpha)
        nodes = _expected_after(slots, _one_more(terms.degree), terms.degree)[0][0].sum()
        nodes += (alpha * _own_terms(graph, terms, alpha, 0.5)).sum()
        both = alpha[:, 0] * alpha[:, 1]
        pairs = terms.symmetry * (1 - 2 * alpha.sum(axis=1) + 4 * both)
        pairs += (2 * both - 1) * terms.affinity
        return float(nodes + pairs.sum() + (entr(alpha) + entr(1 - alpha)).sum())


class MeanFieldNetwork(MeanField):
    """The paper's linear potentials, Eqs. 2 and 3. A pair is |x_i - x_j| and then x_i x_j."""

    @staticmethod
    def shapes(features: int) -> dict[str, tuple[int, ...]]:
        own = (features,)
        return {"beta": (3,), "a": own, "symmetry": (), "eta": own, "nu": own}

    def potentials(self, graph: FeatureGraph) -> Potentials:
        own, xp = self.weights, library_of(graph.node)
        bias = graph.node @ own["a"]
        affinity = graph.pair @ xp.concatenate([own["eta"], own["nu"]])
        degree = own["beta"][:, None] * xp.ones_like(bias)
        return Potentials(degree, bias, own["symmetry"], affinity)


class ExtendedMeanFieldNetwork(MeanField):
    """Small networks give the potentials, and a node may ask for three edges, as a fork does.

    A node also scores the angle between every two of its edges, by a quadratic in its cosine. So
    a straight run of faint nodes supports itself, and a zigzag through noise does not.
    """

    @staticmethod
    def shapes(node_features: int, pair_features: int) -> dict[str, tuple[int, ...]]:
        return {
            **layer_shapes("node.0", 16, node_features),
            **layer_shapes("node.2", 7, 16),
            **layer_shapes("pair.0", 24, pair_features),
            **layer_shapes("pair.2", 1, 24),
            "symmetry": (),
        }

    def scores(self, part: str, features: Values) -> Values:
        """The outputs of the "node" or the "pair" network."""

        def layer(number: int, inputs: Values) -> Values:
            name = f"{part}.{number}"
            return times(inputs, self.weights[f"{name}.weight"].T) + self.weights[f"{name}.bias"]

        return layer(2, library_of(features).tanh(layer(0, features)))

    def potentials(self, graph: FeatureGraph) -> Potentials:
        # Four degrees, a bias, and the weights of a cosine and of its square.
        node = self.scores("node", graph.node).T
        bend = taken(node[[5] * 3 + [6] * 6], graph.owners, 1) * graph.moments
        affinity = self.scores("pair", graph.pair)[:, 0]
        return Potentials(node[:4], node[4], self.weights["symmetry"], affinity, bend)
