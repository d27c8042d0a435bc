"""Train the mean field network on graphs whose true edges come from a reference mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn import functional

from airway_mfn._progress import Progress
from airway_mfn._settings import DEFAULTS
from airway_mfn.evaluation._reference import Reference
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.extraction.graph._refine import (
    EXTENDED_SHAPES,
    PAPER_SHAPES,
    candidate_edges,
    network_input,
)
from airway_mfn.geometry._tensors import Values, random_weights
from airway_mfn.geometry._volume import Array, true_voxels
from airway_mfn.inference._graph import spanning_forest
from airway_mfn.inference._mean_field import (
    ExtendedMeanFieldNetwork,
    FeatureGraph,
    MeanField,
    MeanFieldNetwork,
)
from airway_mfn.training.fits._trainable import frozen, trainable

_SUBGRAPH_NODES = 500
# Adam's rates. The paper's network has only 46 weights, and bears larger steps.
_PAPER_RATE = 0.05
_EXTENDED_RATE = 0.01
_INSIDE_MM = 1.0
_UNSURE_MM = 1.5
_OUTSIDE_COST = 10.0
Network = TypeVar("Network", bound=MeanField)


@dataclass(frozen=True)
class LabelledGraph:
    """For each node: whether it is `airway`, and whether the loss `counts` it.

    `target` marks the edges of the true tree; `near_target` is that tree without long edges.
    """

    evidence: Evidence
    airway: Array
    counts: Array
    target: Array
    near_target: Array

    def edge_labels(self, network: MeanField) -> tuple[Array, Array]:
        """For each edge: whether this network should keep it, and whether the loss counts it."""
        target = self.target if isinstance(network, ExtendedMeanFieldNetwork) else self.near_target
        return target, np.asarray(self.counts[self.evidence.graph.edges].all(axis=1))


Watcher = Callable[[MeanField, int], None]
"""Called after each training step with the network and the number of steps done."""


def label_graph(evidence: Evidence, reference: Reference) -> LabelledGraph:
    """The target is a spanning tree of the nodes in the reference that keeps inside it."""
    lumen = KDTree(reference.lumen.to_points(true_voxels(reference.lumen.values)))
    graph, position = evidence.graph, evidence.graph.nodes.position_mm
    inside = _within(lumen, position, _INSIDE_MM)
    outside_share = 1 - _within(lumen, evidence.paths.along(graph), 0.7).mean(axis=1)
    costs = graph.lengths_mm * (1 + _OUTSIDE_COST * outside_share)
    costs[~inside[graph.edges].all(axis=1)] = np.inf
    targets = np.zeros((2, len(graph.edges)), bool)
    for target, own in zip(
        targets, (costs, np.where(evidence.is_long, np.inf, costs)), strict=True
    ):
        target[spanning_forest(len(position), graph.edges, own)] = True
    unsure = _within(KDTree(reference.unsure_mm), position, _UNSURE_MM)
    unsure = ~inside & (unsure | (position[:, 2] > lumen.maxes[2]))
    return LabelledGraph(evidence, inside, ~unsure, *targets)


def _within(tree: KDTree, points: Array, distance: float) -> Array:
    return np.isfinite(tree.query(points, distance_upper_bound=distance)[0])


def untrained_networks(seed: int) -> tuple[MeanFieldNetwork, ExtendedMeanFieldNetwork]:
    rng = np.random.default_rng(seed)
    paper, extended = (random_weights(shapes, rng) for shapes in (PAPER_SHAPES, EXTENDED_SHAPES))
    return MeanFieldNetwork(paper), ExtendedMeanFieldNetwork(extended)


def fit_mfn(
    start: Network,
    graphs: Sequence[LabelledGraph],
    *,
    steps: int,
    seed: int,
    progress: Progress,
    watch: Watcher | None = None,
) -> Network:
    """Adam on the last layer's cross-entropy (Eq. 8), one sub-graph a step."""
    rng, network = np.random.default_rng(seed), replace(start, weights=trainable(start.weights))
    parameters = list(network.weights.values())
    is_extended = isinstance(network, ExtendedMeanFieldNetwork)
    rate = _EXTENDED_RATE if is_extended else _PAPER_RATE
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.02 * is_extended)
    for step in range(steps):
        progress(f"Training the {'extended ' * is_extended}mean field network", step / steps)
        labelled = graphs[int(rng.integers(len(graphs)))]
        edges = _random_subgraph(labelled.evidence, rng) & candidate_edges(
            labelled.evidence, network
        )
        target, counted = (torch.from_numpy(each[edges]) for each in labelled.edge_labels(network))
        if counted.any():
            graph = as_tensors(network_input(labelled.evidence, network, edges))
            logits = network.logits(graph, DEFAULTS.layers)[-1]
            wanted = target[counted, None].float().expand(-1, 2)
            optimiser.zero_grad()
            loss = functional.binary_cross_entropy_with_logits(logits[counted], wanted)
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(parameters, 0.5)
            optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimiser.step()
        if watch:
            watch(replace(start, weights=frozen(network.weights)), step + 1)
    return replace(start, weights=frozen(network.weights))


def as_tensors(graph: FeatureGraph) -> FeatureGraph:
    arrays = {name: own for name, own in vars(graph).items() if isinstance(own, np.ndarray)}
    tensors: dict[str, Values] = {name: torch.from_numpy(own) for name, own in arrays.items()}
    return replace(graph, **tensors)


def _random_subgraph(evidence: Evidence, rng: np.random.Generator) -> Array:
    position = evidence.graph.nodes.position_mm
    distances = np.linalg.norm(position - position[rng.integers(len(position))], axis=1)
    return (distances <= np.sort(distances)[:_SUBGRAPH_NODES][-1])[evidence.graph.edges].all(axis=1)
