import itertools

import numpy as np
import pytest

from airway_mfn.inference._belief_propagation import ImpossibleEvidenceError, LoopError, Polytree
from airway_mfn.inference._unions import UnionTree

COPY = np.eye(2)
COIN = np.array([0.5, 0.5])


def random_polytree(rng, count):
    """A random forest with each edge pointing either way, and some zeros in the tables."""
    parents = [[] for _ in range(count)]
    for node in range(1, count):
        if rng.random() < 0.9:
            child, parent = rng.permutation([node, rng.integers(node)]).tolist()
            parents[child].append(parent)
    states = rng.integers(2, 4, count)
    tables = []
    for node in range(count):
        table = rng.random((*states[parents[node]], states[node]))
        table[..., 1:] *= rng.random(table[..., 1:].shape) > 0.15
        tables.append(table / table.sum(axis=-1, keepdims=True))
    return parents, tables


def enumerated(parents, tables, evidence):
    sums = [np.zeros(table.shape[-1]) for table in tables]
    for states in itertools.product(*(range(len(row)) for row in sums)):
        weight = np.prod(
            [t[(*(states[p] for p in parents[n]), states[n])] for n, t in enumerate(tables)]
        ) * np.prod([likelihood[states[node]] for node, likelihood in evidence.items()])
        for row, state in zip(sums, states, strict=True):
            row[state] += weight
    return [row / row.sum() for row in sums]


@pytest.mark.parametrize("seed", range(12))
def test_beliefs_match_enumeration_with_hard_and_soft_evidence(seed):
    rng = np.random.default_rng(seed)
    parents, tables = random_polytree(rng, 7)
    hard, *soft = rng.permutation(7)[:3].tolist()
    evidence = {node: rng.random(tables[node].shape[-1]) for node in soft}
    evidence[hard] = np.eye(tables[hard].shape[-1])[0]
    network = Polytree(parents, tables, evidence)
    for node, expected in enumerate(enumerated(parents, tables, evidence)):
        np.testing.assert_allclose(network.belief(node), expected, atol=1e-12)


@pytest.mark.parametrize("shape", ["chain", "star"])
def test_ten_thousand_weak_opinions_neither_underflow_nor_outvote_an_observation(shape):
    count = 10_000
    parents = [[]] + [[node - 1 if shape == "chain" else 0] for node in range(1, count)]
    # The first half says one thing and the second half the other, but for a single vote.
    evidence = {
        n: np.array([0.01, 0.03] if n <= count // 2 else [0.03, 0.01]) for n in range(1, count)
    }
    tables = [COIN] + [COPY] * (count - 1)
    voted = Polytree(parents, tables, evidence)
    np.testing.assert_allclose(voted.belief(0), [0.25, 0.75], atol=1e-6)
    observed = Polytree(parents, tables, evidence | {count - 1: COPY[0]})
    np.testing.assert_array_equal(observed.belief(0), [1, 0])


@pytest.mark.parametrize("parents", [[[], [0], [0], [1, 2]], [[2], [0], [1]], [[1], [0]], [[0]]])
def test_a_loop_is_refused(parents):
    tables = [np.full((2,) * (len(above) + 1), 0.5) for above in parents]
    with pytest.raises(LoopError, match="loop"):
        Polytree(parents, tables)


def test_impossible_evidence_is_refused():
    with pytest.raises(ImpossibleEvidenceError, match="impossible"):
        Polytree([[], [0]], [COIN, COPY], {0: COPY[0], 1: COPY[1]})


@pytest.mark.parametrize("likelihood", [[1.0], [1, -1.0], [1, np.nan], [1, np.inf]])
def test_a_malformed_likelihood_is_refused(likelihood):
    with pytest.raises(ValueError, match="likelihood"):
        Polytree([[]], [COIN], {0: np.array(likelihood)})


@pytest.mark.parametrize("parents", [[0, 0, 0, 0, 1], [0, 0, 1, 1, 2], [0, 0, 0, 2, 2]])
def test_beliefs_in_unions_of_sets_match_enumeration(parents):
    scores, cost = np.random.default_rng(sum(parents)).normal(0, 2, (5, 4)), 0.7
    exact = np.zeros_like(scores)
    for sets in itertools.product(range(4), repeat=5):
        weight = np.exp(scores[range(5), sets].sum())
        for node in set(parents):
            union = 0
            for child in (n for n in range(1, 5) if parents[n] == node):
                weight *= np.exp(
                    -cost * (union & sets[child]).bit_count() * (union | sets[child] == 3)
                )
                union |= sets[child]
            weight *= union == sets[node]
        exact[range(5), sets] += weight
    network = UnionTree(parents, scores, cost)
    np.testing.assert_allclose(network.beliefs(), exact / exact[0].sum(), atol=1e-9)
    chosen = network.likeliest(3)
    for node in set(parents):
        assert chosen[node] == np.bitwise_or.reduce(chosen[1:][np.equal(parents[1:], node)])
