"""The mean field network of Selvan et al., sparse and with the corrections in Docs/method.md.

Every candidate edge is two binary variables, s_ij and s_ji. Their means are stored as
(slots, nodes): column i holds node i's edges, padded with zeros. Cost is linear in the nodes.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from airway_mfn._volume import Array

# Parallel updates can oscillate; mixing in the old logits keeps the same fixed points.
_DAMPING = 0.4
# Two edges out of ten, as inside a branch. At one half the degree terms would have no gradient.
_FIRST_LOGIT = math.log(2 / 8)


@dataclass(frozen=True)
class FeatureGraph:
    """`ends` and `slots` are (edges, 2): each edge's nodes and its flat places in (slots, nodes).

    `node` is x_i; `difference` and `product` are each edge's |x_i - x_j| and x_i x_j.
    """

    ends: Tensor
    slots: Tensor
    width: int
    node: Tensor
    difference: Tensor
    product: Tensor

    def by_node(self, values: Tensor) -> Tensor:
        """(edges, 2) to (slots, nodes)."""
        padded = values.new_zeros(self.width * len(self.node))
        return padded.index_put((self.slots,), values).reshape(self.width, len(self.node))


def feature_graph(edges: Array, node: Array, difference: Array, product: Array) -> FeatureGraph:
    owners = edges.ravel()
    degrees = np.bincount(owners, minlength=len(node))
    ranks = np.argsort(np.argsort(owners, kind="stable")) - (np.cumsum(degrees) - degrees)[owners]
    return FeatureGraph(
        ends=torch.from_numpy(edges.astype(np.int64)),
        slots=torch.from_numpy((ranks * len(node) + owners).reshape(-1, 2).astype(np.int64)),
        width=int(degrees.max(initial=1)),
        node=torch.from_numpy(node),
        difference=torch.from_numpy(difference),
        product=torch.from_numpy(product),
    )


def _running_degrees(alpha: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Probabilities of 0, 1 and 2 edges among the first k slots, for k from 0 to all of them.

    The Poisson binomial recurrence, because the paper's odds alpha / (1 - alpha) overflow.
    """
    rows = [(torch.ones_like(alpha[0]), torch.zeros_like(alpha[0]), torch.zeros_like(alpha[0]))]
    for on, off in zip(alpha.unbind(), (1 - alpha).unbind(), strict=True):
        none, one, two = rows[-1]
        rows.append((none * off, (one * off).addcmul(none, on), (two * off).addcmul(one, on)))
    none, one, two = (torch.stack(column) for column in zip(*rows, strict=True))
    return none, one, two


def _degrees_of_the_others(alpha: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each slot, the probabilities that its node's other slots hold 0, 1 and 2 edges."""
    both_ways = _running_degrees(torch.stack([alpha, alpha.flip(0)], dim=1))
    a0, a1, a2 = (degree[:-1, 0] for degree in both_ways)
    b0, b1, b2 = (degree[:-1, 1].flip(0) for degree in both_ways)
    return a0 * b0, a0 * b1 + a1 * b0, a0 * b2 + a1 * b1 + a2 * b0


class MeanFieldNetwork(nn.Module):
    """The parameters of Eqs. 2 and 3, shared by all layers; `symmetry` is the paper's lambda."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.zeros(3))
        self.a = nn.Parameter(torch.zeros(features))
        self.symmetry = nn.Parameter(torch.zeros(()))
        self.eta = nn.Parameter(torch.zeros(features))
        self.nu = nn.Parameter(torch.zeros(features))

    def forward(self, graph: FeatureGraph, layers: int) -> list[Tensor]:
        """The logits of alpha (edges, 2) at the start and after each layer."""
        logits = [torch.full(graph.ends.shape, _FIRST_LOGIT, dtype=graph.node.dtype)]
        for _ in range(layers):
            logits.append(self.gamma(graph, logits[-1].sigmoid()).lerp(logits[-1], _DAMPING))
        return logits

    def gamma(self, graph: FeatureGraph, alpha: Tensor) -> Tensor:
        """Eq. 7: what switching each variable on adds to the expected log potential."""
        none, one, two = _degrees_of_the_others(graph.by_node(alpha))
        beta0, beta1, beta2 = self.beta.unbind()
        degree = (beta1 - beta0) * none + (beta2 - beta1) * one - beta2 * two
        reverse = alpha.flip(1)
        return (
            degree.flatten()[graph.slots]
            + (graph.node @ self.a)[graph.ends]
            + (4 * reverse - 2) * self.symmetry
            + 2 * reverse * self._affinity(graph)[:, None]
        )

    def elbo(self, graph: FeatureGraph, alpha: Tensor) -> Tensor:
        """Eq. 17 without the constant ln Z, each pair potential counted once."""
        degrees = torch.stack([rows[-1].sum() for rows in _running_degrees(graph.by_node(alpha))])
        nodes = self.beta @ degrees + ((graph.node @ self.a)[graph.ends] * alpha).sum()
        both = alpha[:, 0] * alpha[:, 1]
        pairs = self.symmetry * (1 - 2 * alpha.sum(dim=1) + 4 * both)
        pairs = pairs + (2 * both - 1) * self._affinity(graph)
        entropy = -torch.xlogy(alpha, alpha) - torch.xlogy(1 - alpha, 1 - alpha)
        return nodes + pairs.sum() + entropy.sum()

    def _affinity(self, graph: FeatureGraph) -> Tensor:
        return graph.difference @ self.eta + graph.product @ self.nu
