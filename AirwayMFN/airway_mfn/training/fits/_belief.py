"""Learn the tables and likelihoods of belief propagation, so that its beliefs are calibrated.

Neighbouring nodes' cues are far from independent. Fitted node by node they would be counted many
times over, so the fit runs through the propagation and scores the beliefs themselves.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from airway_mfn._progress import Progress
from airway_mfn.extraction.graph._assemble import span_graph
from airway_mfn.extraction.graph._belief import BELIEF_CUES, belief_cues, ordered_parents
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.training.fits._mfn import LabelledGraph
from airway_mfn.training.fits._trainable import TrainablePerceptron, mean_of, random_perceptron

_UNITS = 24
_RATE = 0.03
_DECAY = 1e-4
# Holds each node's likelihood ratio near 1: along a false limb they multiply up to certainty.
_EVIDENCE_DECAY = 1e-2
# Each learns from its share of the graphs. One alone puts many twigs on the other side of a
# threshold with each new seed.
_MOST_MEMBERS = 3
_LEAST_GRAPHS = 48
# A node weighs by the length of centerline that it would add, within these bounds.
_STEP_MM = (2.0, 12.0)
# Only earlier models heed this cue. Among clear scans it swings with the least blur, and the count
# of branches with it. "dimness" tells the same of poor scans alone.
_UNHEEDED = BELIEF_CUES.index("minus noise level")


class Forest:
    """Trees given by `parents` (-1 at the roots, parents first), sorted by depth."""

    def __init__(self, parents: Array) -> None:
        depth = [0] * len(parents)
        for node, parent in enumerate(parents.tolist()):
            depth[node] = 0 if parent < 0 else depth[parent] + 1
        self.order = np.argsort(depth, kind="stable")
        self._sizes: list[int] = np.bincount(depth).tolist()
        starts, place = np.cumsum([0, *self._sizes]), np.argsort(self.order)
        self._above = [
            torch.from_numpy(place[parents[self.order[start:stop]]] - first)
            for first, (start, stop) in zip(starts, itertools.pairwise(starts[1:]), strict=False)
        ]

    def log_beliefs(self, link: Tensor, own: Tensor) -> Tensor:
        """What `nested_beliefs` computes, level by level and with gradients. All are in `order`."""
        odds = list(torch.split(link + own, self._sizes))
        priors = torch.split(functional.softplus(link), self._sizes)
        for level in range(len(odds) - 1, 0, -1):
            message = functional.softplus(odds[level]) - priors[level]
            odds[level - 1] = odds[level - 1].index_add(0, self._above[level - 1], message)
        beliefs = [torch.zeros_like(odds[0])]
        for above, level_odds in zip(self._above, odds[1:], strict=True):
            beliefs.append(beliefs[-1][above] + functional.logsigmoid(level_odds))
        return torch.cat(beliefs)


def fit_belief(
    graphs: Sequence[tuple[LabelledGraph, Array]], *, steps: int, seed: int, progress: Progress
) -> Perceptron:
    """Each graph comes with edge probabilities from one of the networks."""
    rng, members = np.random.default_rng(seed), []
    count = min(max(len(graphs) // _LEAST_GRAPHS, 1), _MOST_MEMBERS)
    parts = np.array_split(rng.permutation(len(graphs)), count)
    for number, part in enumerate(parts):
        progress("Training belief propagation", number / len(parts))
        members.append(_member([graphs[n] for n in part], steps, rng))
    return mean_of(members)


def _member(
    graphs: Sequence[tuple[LabelledGraph, Array]], steps: int, rng: np.random.Generator
) -> Perceptron:
    parents, rows = [], []
    count = 0
    for labelled, edge_probability in graphs:
        tree = span_graph(labelled.evidence, edge_probability)
        above = ordered_parents(tree)
        parents.append(np.where(above < 0, -1, above + count))
        count += len(above)
        labels = labelled.airway[tree.order], _weights(labelled, tree)[tree.order]
        rows.append(
            np.column_stack([belief_cues(labelled.evidence, tree, edge_probability), *labels])
        )
    forest = Forest(np.concatenate(parents))
    table = torch.from_numpy(np.concatenate(rows)[forest.order])
    cues, (airway, weight) = table[:, :-2], table[:, -2:].unbind(1)

    start = random_perceptron(len(BELIEF_CUES), _UNITS, 2, rng)
    start.output[-1, 0] = 3.0
    cues[:, _UNHEEDED] = start.hidden[_UNHEEDED] = 0
    judge = TrainablePerceptron(start)
    optimiser = torch.optim.Adam(judge.weights, _RATE)
    for step in range(steps):
        link, own = judge(cues).unbind(1)
        # The floors bound what a wrong label can cost; the references have many.
        belief = 0.002 + 0.996 * forest.log_beliefs(link, own).exp()
        loss = functional.binary_cross_entropy(belief, airway, weight)
        loss = (
            loss
            + _EVIDENCE_DECAY * own.square().mean()
            + _DECAY * judge.weights[0][:-1].square().sum()
        )
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(judge.weights, 0.3)
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.step()
    return judge.frozen()


def _weights(labelled: LabelledGraph, tree: RootedTree) -> Array:
    steps = labelled.evidence.graph.lengths_mm[tree.edge].clip(*_STEP_MM) / _STEP_MM[0]
    return (steps * labelled.counts).astype(np.float32)
