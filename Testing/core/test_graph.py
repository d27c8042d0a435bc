import itertools

import numpy as np
import pytest

from airway_mfn.inference._graph import nearest_neighbour_edges, spanning_tree


def test_an_edge_joins_points_when_either_is_among_the_others_nearest():
    points = np.random.default_rng(0).normal(size=(40, 3))
    nearest = np.linalg.norm(points[:, None] - points, axis=-1).argsort(axis=1)[:, 1:4]
    expected = {(min(i, j), max(i, j)) for i in range(40) for j in nearest[i]}
    assert list(map(tuple, nearest_neighbour_edges(points, 3))) == sorted(expected)


@pytest.mark.parametrize(("count", "edges"), [(0, 0), (1, 0), (2, 1), (4, 6)])
def test_few_points_are_all_neighbours(count, edges):
    assert nearest_neighbour_edges(np.eye(4)[:count], 10).shape == (edges, 2)


def test_a_cycle_breaks_at_its_dearest_edge_and_barred_edges_lead_nowhere():
    edges = np.array([(0, 1), (1, 2), (2, 3), (0, 3), (3, 4)])
    tree = spanning_tree(5, edges, np.array([0.0, 5.0, -1.0, 2.0, np.inf]), root=1)
    assert tree.parent.tolist() == [1, -1, 3, 0, -1]
    assert tree.edge.tolist() == [0, -1, 2, 3, -1]


def test_sums_run_down_paths_and_up_subtrees():
    tree = spanning_tree(4, np.array([(0, 1), (1, 2), (1, 3)]), np.ones(3), root=0)
    values = np.array([1000, 1, 10, 100])
    assert tree.path_sums(values).tolist() == [0, 1, 11, 101]
    assert tree.subtree_sums(values).tolist() == [1111, 111, 10, 100]


@pytest.mark.parametrize("seed", range(10))
def test_pruning_finds_the_best_of_all_subtrees(seed):
    rng = np.random.default_rng(seed)
    edges = np.array([(rng.integers(child), child) for child in range(1, 9)])
    rewards = rng.normal(size=9)
    subsets = ((True, *rest) for rest in itertools.product((False, True), repeat=8))
    subtrees = [np.array(s) for s in subsets if all(s[up] or not s[down] for up, down in edges)]
    best = max(subtrees, key=lambda kept: rewards[kept].sum())
    pruned = spanning_tree(9, edges, np.ones(8), 0).most_rewarding_part(rewards)
    assert sorted(pruned.order) == np.flatnonzero(best).tolist()
