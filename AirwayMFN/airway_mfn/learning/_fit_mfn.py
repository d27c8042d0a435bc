"""Train the mean field network on graphs whose true edges come from a reference mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn import functional

from airway_mfn._progress import Progress
from airway_mfn._settings import DEFAULTS
from airway_mfn._volume import Array, true_voxels
from airway_mfn.extraction._refine import FEATURES, CandidateGraph, network_input
from airway_mfn.inference._graph import spanning_forest
from airway_mfn.inference._mean_field import MeanFieldNetwork
from airway_mfn.learning._reference import Reference

_SUBGRAPH_NODES = 500
_RATE = 0.05
_INSIDE_MM = 1.0
_UNSURE_MM = 1.5
_OUTSIDE_COST = 10.0


@dataclass(frozen=True)
class LabelledGraph:
    """For each candidate edge: whether it is in the target tree, and whether the loss counts it."""

    graph: CandidateGraph
    target: Array
    counted: Array


def label_graph(graph: CandidateGraph, reference: Reference) -> LabelledGraph:
    """The target is a spanning tree of the nodes in the reference that keeps inside it."""
    lumen = KDTree(reference.lumen.to_points(true_voxels(reference.lumen.values)))
    position = graph.nodes.position_mm
    inside = _within(lumen, position, _INSIDE_MM)
    outside_share = 1 - _within(lumen, graph.points_along_edges(8), 0.7).mean(axis=1)
    costs = graph.lengths_mm * (1 + _OUTSIDE_COST * outside_share)
    costs[~inside[graph.edges].all(axis=1)] = np.inf
    target = np.zeros(len(graph.edges), bool)
    target[spanning_forest(len(position), graph.edges, costs)] = True
    unsure = _within(KDTree(reference.unsure_mm), position, _UNSURE_MM)
    unsure = ~inside & (unsure | (position[:, 2] > lumen.maxes[2]))
    return LabelledGraph(graph, target, ~unsure[graph.edges].any(axis=1))


def _within(tree: KDTree, points: Array, distance: float) -> Array:
    return np.isfinite(tree.query(points, distance_upper_bound=distance)[0])


def fit_mfn(
    graphs: Sequence[LabelledGraph], *, steps: int, seed: int, progress: Progress
) -> MeanFieldNetwork:
    """Adam on the last layer's cross-entropy (Eq. 8), one sub-graph a step."""
    rng = np.random.default_rng(seed)
    network = MeanFieldNetwork(FEATURES)
    optimiser = torch.optim.Adam(network.parameters(), _RATE)
    for step in range(steps):
        progress("Training the mean field network", step / steps)
        labelled = graphs[int(rng.integers(len(graphs)))]
        position = labelled.graph.nodes.position_mm
        distances = np.linalg.norm(position - position[rng.integers(len(position))], axis=1)
        chosen = distances <= np.sort(distances)[:_SUBGRAPH_NODES][-1]
        edges = chosen[labelled.graph.edges].all(axis=1)
        counted = torch.from_numpy(labelled.counted[edges])
        if not counted.any():
            continue
        logits = network(network_input(labelled.graph, chosen), DEFAULTS.layers)[-1][counted]
        target = torch.from_numpy(labelled.target[edges])[counted, None].float().expand(-1, 2)
        optimiser.zero_grad()
        torch.autograd.backward(functional.binary_cross_entropy_with_logits(logits, target))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.step()
    return network
