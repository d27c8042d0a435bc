import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._tensors import random_weights
from airway_mfn.inference._mean_field import (
    ExtendedMeanFieldNetwork,
    MeanFieldNetwork,
    _gamma,
    feature_graph,
)

COMPLETE = list(itertools.combinations(range(4), 2))
UNEVEN = [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (3, 4)]
WITH_A_LONE_NODE = [(0, 2)]


def random_problem(edges, seed, spread=1.0):
    rng, edges = np.random.default_rng(seed), np.array(edges)
    x = rng.normal(size=(edges.max() + 1, 3))
    first, second = x[edges[:, 0]], x[edges[:, 1]]
    shapes = MeanFieldNetwork.shapes(3)
    network = MeanFieldNetwork({n: spread * rng.normal(size=own) for n, own in shapes.items()})
    graph = feature_graph(edges, unit(second - first), x, np.abs(first - second), first * second)
    return network, graph, x, rng.uniform(0.05, 0.95, edges.shape)


def extended_network():
    weights = random_weights(ExtendedMeanFieldNetwork.shapes(3, 6), np.random.default_rng(0))
    weights = {name: own.astype(float) for name, own in weights.items()}
    return ExtendedMeanFieldNetwork(weights | {"symmetry": np.array(0.7)})


def enumerate_states(network, edges, x):
    """Every setting of the directed edge variables, and its log potential by Eqs. 1 to 3."""
    beta, a, symmetry, eta, nu = network.weights.values()
    states = np.array(list(itertools.product((0, 1), repeat=2 * len(edges))))
    states = states.reshape(-1, len(edges), 2)
    potential = np.zeros(len(states))
    for node in range(len(x)):
        degree = states[:, np.array(edges) == node].sum(axis=1)
        potential += sum(beta[v] * (degree == v) for v in range(3)) + a @ x[node] * degree
    for (i, j), (s_ij, s_ji) in zip(edges, states.transpose(1, 2, 0), strict=True):
        affinity = eta @ np.abs(x[i] - x[j]) + nu @ (x[i] * x[j])
        potential += symmetry * (1 - 2 * np.abs(s_ij - s_ji)) + (2 * s_ij * s_ji - 1) * affinity
    return states, potential


def chances(states, alpha):
    return np.where(states, alpha, 1 - alpha).prod(axis=(1, 2))


@pytest.mark.parametrize("edges", [COMPLETE, UNEVEN, WITH_A_LONE_NODE])
def test_the_elbo_matches_enumeration_of_all_edge_states(edges):
    network, graph, x, alpha = random_problem(edges, 0)
    states, potential = enumerate_states(network, edges, x)
    q = chances(states, alpha)
    elbo = network.elbo(graph, alpha)
    assert elbo == pytest.approx(q @ (potential - np.log(q)), abs=1e-10)


@pytest.mark.parametrize("edges", [COMPLETE, UNEVEN, WITH_A_LONE_NODE])
@pytest.mark.parametrize("certain", [False, True])
def test_the_update_matches_enumeration_even_where_the_papers_odds_overflow(edges, certain):
    network, graph, x, alpha = random_problem(edges, 1)
    if certain:
        alpha[::2] = 1.0
    states, potential = enumerate_states(network, edges, x)
    gamma = _gamma(graph, network.potentials(graph), alpha)
    for variable in np.ndindex(alpha.shape):
        on, off = alpha.copy(), alpha.copy()
        on[variable], off[variable] = 1, 0
        expected = (chances(states, on) - chances(states, off)) @ potential
        assert gamma[variable] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_the_elbo_rises_layer_by_layer_and_stays_below_the_evidence(seed):
    network, graph, x, _ = random_problem(COMPLETE, seed, spread=0.4)
    elbos = [network.elbo(graph, expit(logits)) for logits in network.logits(graph, 10)]
    assert len(elbos) == 11
    assert np.all(np.diff(elbos) > 0)
    assert elbos[-1] < np.logaddexp.reduce(enumerate_states(network, COMPLETE, x)[1])


@pytest.mark.parametrize("edges", [COMPLETE, UNEVEN])
def test_the_extended_network_with_its_terms_for_forks_and_angles_matches_enumeration(edges):
    _, graph, x, alpha = random_problem(edges, 2)
    network, (first, second) = extended_network(), x[np.array(edges).T]
    node = network.scores("node", x)
    affinity = network.scores("pair", np.hstack([np.abs(first - second), first * second]))[:, 0]
    states = np.array(list(itertools.product((0, 1), repeat=2 * len(edges))))
    states = states.reshape(-1, len(edges), 2)
    potential = 0.7 * (1 - 2 * np.abs(np.diff(states))).sum(axis=(1, 2))
    potential += (2 * states.prod(axis=2) - 1) @ affinity
    for number in range(len(x)):
        degree = states[:, np.array(edges) == number].sum(axis=1)
        potential += np.append(node[number, :4], 0)[degree] + node[number, 4] * degree
        for one, other in itertools.combinations(np.argwhere(np.array(edges) == number), 2):
            ways = [unit(x[edges[edge][1 - end]] - x[number]) for edge, end in (one, other)]
            score = np.polyval([node[number, 6], node[number, 5], 0], np.dot(*ways))
            potential += score * states[:, *one] * states[:, *other]
    q = chances(states, alpha)
    assert network.elbo(graph, alpha) == pytest.approx(q @ (potential - np.log(q)))
    gamma = _gamma(graph, network.potentials(graph), alpha)
    for variable in np.ndindex(alpha.shape):
        on, off = alpha.copy(), alpha.copy()
        on[variable], off[variable] = 1, 0
        assert gamma[variable] == pytest.approx(
            (chances(states, on) - chances(states, off)) @ potential
        )


@pytest.mark.parametrize("is_extended", [False, True])
def test_arrays_and_tensors_give_the_same_logits_and_the_gradient_is_theirs(is_extended):
    pytest.importorskip("torch")
    from airway_mfn.training.fits._mfn import as_tensors
    from airway_mfn.training.fits._trainable import trainable

    network, graph, _, _ = random_problem(UNEVEN, 3, spread=0.4)
    network = extended_network() if is_extended else network
    learning = replace(network, weights=trainable(network.weights))
    logits, expected = learning.logits(as_tensors(graph), 5)[-1], network.logits(graph, 5)[-1]
    np.testing.assert_allclose(logits.detach(), expected, atol=1e-10)
    logits.sum().backward()
    for name, weight in network.weights.items():
        nudged = replace(network, weights={**network.weights, name: weight + 1e-7})
        slope = (nudged.logits(graph, 5)[-1] - expected).sum() / 1e-7
        assert learning.weights[name].grad.sum().item() == pytest.approx(slope, rel=1e-3, abs=1e-4)
