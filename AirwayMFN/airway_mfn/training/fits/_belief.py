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
from airway_mfn.extraction.graph._belief import (
    BELIEF_CUES,
    belief_cues,
    noise_level,
    ordered_parents,
)
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.training.fits._mfn import LabelledGraph
from airway_mfn.training.fits._trainable import TrainablePerceptron, random_perceptron

_UNITS = 24
_RATE = 0.03
_DECAY = 1e-4
# Holds each node's likelihood ratio near 1: along a false limb they multiply up to certainty.
_EVIDENCE_DECAY = 1e-2
# What the teacher doubts is left out, and is more often false than true, so the false nodes that
# remain stand in for it. In the poorest copies they weigh more: the classifier remembers where the
# twigs of its training scans lie, and guesses less well in a new patient.
_FALSE_WEIGHTS = (1.5, 4.5)
# The noise levels of those two weights: up to slices of 2.5 mm, and from slices of 5 mm on.
_NOISE_LEVELS = (0.3, 0.9)
# A false node also weighs by the length of centerline that it would add, within these bounds.
_STEP_MM = (2.0, 12.0)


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

    start = random_perceptron(len(BELIEF_CUES), _UNITS, 2, np.random.default_rng(seed))
    start.output[-1, 0] = 3.0
    judge = TrainablePerceptron(start)
    optimiser = torch.optim.Adam(judge.weights, _RATE)
    for step in range(steps):
        progress("Training belief propagation", step / steps)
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
    weight = np.interp(noise_level(labelled.evidence), _NOISE_LEVELS, _FALSE_WEIGHTS)
    return np.where(labelled.airway, 1, weight * steps).astype(np.float32) * labelled.counts
