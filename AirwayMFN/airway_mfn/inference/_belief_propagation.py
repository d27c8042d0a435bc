"""Pearl's belief propagation: exact posteriors on chains, trees and polytrees.

Messages are logarithms. Normalised products would underflow to a certainty that later hard
evidence could not overturn.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from airway_mfn.geometry._volume import Array

_FEW = 64


class LoopError(ValueError):
    """The network is no polytree."""


class ImpossibleEvidenceError(ValueError):
    """The evidence has probability zero."""


class Polytree:
    """A Bayesian network without loops, and its beliefs given the evidence.

    `tables[n]` is P(n | parents[n]): one axis for each parent, in order, then one for the node.
    `evidence` gives some nodes a likelihood for each of their states.
    """

    def __init__(
        self,
        parents: Sequence[Sequence[int]],
        tables: Sequence[Array],
        evidence: Mapping[int, Array] | None = None,
    ) -> None:
        self._parents = [list(above) for above in parents]
        self._children: list[list[int]] = [[] for _ in parents]
        for node, above in enumerate(self._parents):
            if tables[node].shape[:-1] != tuple(tables[parent].shape[-1] for parent in above):
                raise ValueError(f"the table of node {node} does not match its parents' states")
            for parent in above:
                self._children[parent].append(node)
        with np.errstate(divide="ignore"):
            # Nodes often share a table.
            logarithms = {key: np.log(table) for key, table in {id(t): t for t in tables}.items()}
        self._tables = [logarithms[id(table)] for table in tables]
        self._evidence = [np.zeros(table.shape[-1]) for table in tables]
        for node, likelihood in (evidence or {}).items():
            self._evidence[node] = self._log_likelihood(node, likelihood)
        # By (sender, receiver), over the states of whichever is the parent: pi down, lambda up.
        self._messages: dict[tuple[int, int], Array] = {}
        for node, above in enumerate(self._parents):
            for parent in above:
                flat = np.zeros(tables[parent].shape[-1])
                self._messages[parent, node] = self._messages[node, parent] = flat
        self._log_beliefs: dict[int, Array] = {}
        for start in range(len(parents)):
            if start not in self._log_beliefs:
                order = self._outward_from(start)
                for node, towards in reversed(order[1:]):
                    self._send(node, [towards], upward=True)
                self._distribute(order)

    def belief(self, node: int) -> Array:
        """P(node | all evidence)."""
        return np.exp(self._log_beliefs[node])

    def _log_likelihood(self, node: int, likelihood: Array) -> Array:
        valid = likelihood.min() >= 0 and likelihood.max() < np.inf
        if likelihood.shape != self._evidence[node].shape or not valid:
            raise ValueError(f"node {node} needs one finite likelihood, 0 or more, for each state")
        with np.errstate(divide="ignore"):
            return np.log(likelihood)

    def _outward_from(self, start: int) -> list[tuple[int, int]]:
        """Each connected node, with its neighbour on the way back to `start`."""
        order, reached = [(start, -1)], {start}
        for node, towards in order:
            for other in self._onward(node, towards):
                if other in reached:
                    raise LoopError(f"nodes {node} and {other} close a loop: this is no polytree")
                reached.add(other)
                order.append((other, node))
        return order

    def _onward(self, node: int, towards: int) -> list[int]:
        return [other for other in self._parents[node] + self._children[node] if other != towards]

    def _distribute(self, order: list[tuple[int, int]]) -> None:
        for node, towards in order:
            self._log_beliefs[node] = _normalised(
                self._send(node, self._onward(node, towards)), node
            )

    def _send(self, node: int, receivers: list[int], *, upward: bool = False) -> Array:
        """Send each receiver what the node has heard from all others; return ln(pi · lambda)."""
        children = self._children[node]
        # On the way up to a parent, pi is of no use yet.
        pi = self._evidence[node] if upward and receivers[0] not in children else self._pi(node)
        heard = [self._messages[child, node] for child in children]
        # Sums from both ends leave one child out without subtracting minus infinity.
        before = [self._evidence[node]]
        for message in heard:
            before.append(before[-1] + message)
        wanted, after = set(receivers), pi
        for place in reversed(range(len(children))):
            if children[place] in wanted:
                self._messages[node, children[place]] = _normalised(before[place] + after, node)
            after = after + heard[place]
        for axis, parent in enumerate(self._parents[node]):
            if parent in wanted:
                joint = (self._joint(node, leave_out=parent) + before[-1]).swapaxes(0, axis)
                lambda_ = _log_sum(joint.reshape(len(joint), -1), axis=1)
                self._messages[node, parent] = _normalised(lambda_, node)
        return pi + before[-1]

    def _pi(self, node: int) -> Array:
        joint = self._joint(node)
        return _log_sum(joint.reshape(-1, joint.shape[-1]), axis=0)

    def _joint(self, node: int, leave_out: int = -1) -> Array:
        """The node's table, weighted by its parents' pi messages."""
        joint = self._tables[node]
        for axis, parent in enumerate(self._parents[node]):
            if parent != leave_out:
                joint = joint + self._messages[parent, node].reshape(
                    -1, *[1] * (joint.ndim - axis - 1)
                )
        return joint


def _log_sum(values: Array, axis: int = 0) -> Array:
    if values.size <= _FEW:
        return np.logaddexp.reduce(values, axis)
    top = values.max(axis, keepdims=True)
    # Large tables are mostly zeros, whose exponentials are slow and needless.
    terms = np.exp(
        values - np.maximum(top, -1e300), out=np.zeros_like(values), where=values > -np.inf
    )
    return top.squeeze(axis) + np.log(np.maximum(terms.sum(axis), 1))


def _normalised(log_values: Array, node: int) -> Array:
    total = _log_sum(log_values)
    if total == -np.inf:
        raise ImpossibleEvidenceError(f"the evidence is impossible: node {node} has no state left")
    return log_values - total


def nested_beliefs(parents: Array, link: Array, own: Array) -> Array:
    """Beliefs on a tree of binary nodes, each of which can be true only if its parent is.

    Parents come first, and node 0 is true. `link` is the log odds that a true parent has a true
    child, and `own` a node's log likelihood ratio. Pearl's messages are then single numbers.
    """
    above, odds = parents.tolist(), (link + own).tolist()
    unobserved = np.logaddexp(0, link).tolist()
    for node in range(len(above) - 1, 0, -1):
        observed = max(odds[node], 0) + math.log1p(math.exp(-abs(odds[node])))
        odds[above[node]] += observed - unobserved[node]
    beliefs = [1.0, *expit(odds[1:]).tolist()]
    for node in range(1, len(above)):
        beliefs[node] *= beliefs[above[node]]
    return np.array(beliefs)
