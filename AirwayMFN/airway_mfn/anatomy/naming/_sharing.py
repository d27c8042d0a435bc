"""Share a region's parts out among the branches of its subtree, by belief propagation.

A branch's state is the set of parts that it supplies, as bits. A set of one says that the part
begins there. Each fork has a variable for how its set divides, so no part is given out twice.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from airway_mfn.geometry._volume import Array
from airway_mfn.inference._belief_propagation import Polytree


def share_out(
    root: int, children: Mapping[int, Sequence[int]], scores: Mapping[int, Array]
) -> dict[int, Array]:
    """Each branch's belief in each set, given log likelihoods for them in `scores`."""
    order = [root]
    for branch in order:
        order += children[branch]
    place = {branch: number for number, branch in enumerate(order)}
    shape = tuple(tuple(place[child] for child in children[branch]) for branch in order)
    beliefs = _beliefs(shape, np.array([scores[branch] for branch in order], float).tobytes())
    return dict(zip(order, beliefs, strict=True))


@functools.lru_cache(64)
def _beliefs(children: tuple[tuple[int, ...], ...], packed_scores: bytes) -> list[Array]:
    """Remembered, since a correction leaves most regions as they were."""
    scores = np.frombuffer(packed_scores).reshape(len(children), -1)
    states = scores.shape[1]
    divide, first, second = _division_tables(states)
    at_an_end = np.array([state.bit_count() < 2 for state in range(states)])
    parents: list[list[int]] = []
    tables: list[Array] = []
    evidence, places = {}, {}

    def add(table: Array, *parent: int) -> int:
        parents.append(list(parent))
        tables.append(table)
        return len(tables) - 1

    waiting = [(0, add(np.ones(states)))]
    for branch, node in waiting:
        below, places[branch] = list(children[branch]), node
        possible = np.where(at_an_end | bool(below), scores[branch], -np.inf)
        evidence[node] = np.exp(possible - possible.max())
        # A trifurcation is two forks with nothing between them.
        for number, child in enumerate(below[: max(len(below) - 1, 1)]):
            fork = add(divide[number > 0], node)
            waiting.append((child, add(first, fork)))
            node = add(second, fork)
        if len(below) == 1:
            evidence[node] = np.eye(states)[0]
        elif below:
            waiting.append((below[-1], node))
    network = Polytree(parents, tables, evidence)
    return [network.belief(places[branch]) for branch in range(len(children))]


@functools.cache
def _division_tables(states: int) -> tuple[tuple[Array, Array], Array, Array]:
    """Set to division, for a branch and for the rest of its fork; then division to either side."""
    pairs = np.array([(a, b) for a in range(states) for b in range(states) if not a & b])
    of_the_rest = (np.arange(states)[:, None] == pairs.sum(axis=1)).astype(float)
    of_a_branch = of_the_rest.copy()
    # Below the start of a part there is nothing left to share.
    of_a_branch[[state for state in range(states) if state.bit_count() == 1]] = of_the_rest[0]
    return (of_a_branch, of_the_rest), np.eye(states)[pairs[:, 0]], np.eye(states)[pairs[:, 1]]
