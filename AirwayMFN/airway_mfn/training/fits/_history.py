"""How a mean field network does as it trains: the data of the paper's Figure 1."""

import torch
from torch.nn import functional

from airway_mfn._settings import DEFAULTS
from airway_mfn.extraction.graph._refine import candidate_edges, network_input
from airway_mfn.inference._mean_field import MeanField
from airway_mfn.training.fits._mfn import LabelledGraph

EPOCHS = 20


class History:
    """Scores one whole training graph, layer by layer, after each twentieth of the steps."""

    def __init__(self, labelled: LabelledGraph, steps: int) -> None:
        self._labelled, self._steps_per_epoch = labelled, max(steps // EPOCHS, 1)
        self.records: dict[str, list[list[float]]] = {"loss": [], "accuracy": [], "elbo": []}

    def __call__(self, network: MeanField, step: int) -> None:
        if step % self._steps_per_epoch:
            return
        edges = candidate_edges(self._labelled.evidence, network)
        graph = network_input(self._labelled.evidence, network, edges)
        target, counted = (torch.from_numpy(x[edges]) for x in self._labelled.edge_labels(network))
        wanted, rows = target[counted, None].float().expand(-1, 2), []
        with torch.no_grad():
            for logits in network(graph, DEFAULTS.layers)[1:]:
                loss = functional.binary_cross_entropy_with_logits(logits[counted], wanted)
                accuracy = ((logits[counted] > 0) == wanted).float().mean()
                rows.append(
                    [loss, accuracy, network.elbo(graph, logits.sigmoid()) / len(graph.node)]
                )
        for record, column in zip(self.records.values(), zip(*rows, strict=True), strict=True):
            record.append([round(float(value.nan_to_num()), 4) for value in column])
