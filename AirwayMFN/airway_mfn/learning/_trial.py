"""Every method on one scan that the model did not train on."""

from dataclasses import asdict, dataclass

import numpy as np
import SimpleITK as sitk
import torch

from airway_mfn._progress import silent
from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn._volume import Array, image_on
from airway_mfn.anatomy._outcome import resolve
from airway_mfn.anatomy._tree import all_points
from airway_mfn.extraction._evidence import gather_evidence
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import airway_probability, trace_airways
from airway_mfn.extraction._refine import refine_graph
from airway_mfn.extraction._roi import find_chest
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.learning._comparison import FALSE, MISSED, TOLERANCE_MM, TRUE
from airway_mfn.learning._fit_mfn import label_graph
from airway_mfn.learning._metrics import score_lumen
from airway_mfn.learning._reference import Reference

REGION_GROWING, SMOOTHING, MFN = "Region growing", "Bayesian smoothing", "MFN, extended"
CONTENDERS = {
    REGION_GROWING: Settings("region-growing"),
    SMOOTHING: Settings("smoothing"),
    "MFN, paper's": Settings(network="paper"),
    MFN: DEFAULTS,
}


@dataclass(frozen=True)
class Trial:
    """Each contender's scores, and the arrays that Figure 2 draws."""

    scores: dict[str, dict[str, float]]
    drawing: dict[str, Array]


def run_trial(scan: sitk.Image, reference: Reference, model: Model, device: torch.device) -> Trial:
    chest = find_chest(scan, DEFAULTS, silent)
    probability = airway_probability(chest, DEFAULTS, model, device, silent)
    nodes = smooth_branches(probability)
    scores, trees = {}, {}
    for name, settings in CONTENDERS.items():
        airways = trace_airways(scan, chest, probability, nodes, settings, model, silent)
        outcome = resolve(airways.candidates, settings.sensitivity)
        trees[name], labels = outcome.tree, outcome.labels
        scores[name] = asdict(score_lumen(image_on(scan, labels > 0), reference, TOLERANCE_MM))

    evidence = gather_evidence(chest, probability, nodes, trees[MFN].branches[0].points[0])
    network = model.network(DEFAULTS)
    target, counted = label_graph(evidence, reference).edge_labels(network)
    chosen = refine_graph(evidence, network, DEFAULTS.layers) > 0.5
    shown = counted & (chosen | target)
    drawing = {
        "edges_mm": nodes.position_mm[evidence.graph.edges[shown]],
        "kinds": np.select([~target, ~chosen], [FALSE, MISSED], TRUE)[shown],
        "mfn_mm": all_points(trees[MFN])[0],
        "region_growing_mm": all_points(trees[REGION_GROWING])[0],
    }
    return Trial(scores, drawing)
