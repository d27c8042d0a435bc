"""Every method on one scan that the model did not train on."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import DEFAULTS, Method, Network, Settings, Wall
from airway_mfn.anatomy._outcome import resolve
from airway_mfn.evaluation._comparison import FALSE, MISSED, TOLERANCE_MM, TRUE
from airway_mfn.evaluation._joins import other_way_percent
from airway_mfn.evaluation._metrics import score_lumen
from airway_mfn.evaluation._reference import Reference
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.geometry._volume import Array
from airway_mfn.training.fits._mfn import label_graph
from airway_mfn.tree._branches import Tree, all_points

REGION_GROWING, SMOOTHING, MFN = "Region growing", "Bayesian smoothing", "MFN, extended"
CONTENDERS = {
    REGION_GROWING: Settings(Method.REGION_GROWING),
    SMOOTHING: Settings(Method.SMOOTHING),
    "MFN, paper's": Settings(network=Network.PAPER),
    MFN: DEFAULTS,
}


@dataclass(frozen=True)
class Trial:
    """Each contender's scores, and the arrays that Figure 2 draws."""

    scores: dict[str, dict[str, float]]
    drawing: dict[str, Array]


def run_trial(
    scan: sitk.Image, reference: Reference, true_tree: Tree, model: Model, device: str
) -> Trial:
    pipeline, scores, trees = Pipeline(scan, model, device), {}, {}
    for name, settings in CONTENDERS.items():
        as_labelled = replace(settings, wall=Wall.LABELLED)
        outcome = resolve(pipeline.run(as_labelled), settings.sensitivity)
        trees[name] = outcome.tree
        scores[name] = asdict(score_lumen(outcome.mask, reference, TOLERANCE_MM))
        scores[name]["other_way"] = other_way_percent(outcome.tree, true_tree)

    evidence = pipeline.evidence(DEFAULTS)
    zoom = pipeline.zoom(DEFAULTS)
    seen_as = Reference(
        reference.lumen.magnified(zoom), zoom * reference.skeleton_mm, zoom * reference.unsure_mm
    )
    target, counted = label_graph(evidence, seen_as).edge_labels(model.network(DEFAULTS))
    chosen = pipeline.edge_probability(DEFAULTS) > 0.5
    shown = counted & (chosen | target)
    drawing = {
        "edges_mm": evidence.graph.nodes.position_mm[evidence.graph.edges[shown]] / zoom,
        "kinds": np.select([~target, ~chosen], [FALSE, MISSED], TRUE)[shown],
        "mfn_mm": all_points(trees[MFN])[0],
        "region_growing_mm": all_points(trees[REGION_GROWING])[0],
    }
    return Trial(scores, drawing)
