"""The stages in order."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import Settings
from airway_mfn._volume import Array, Volume
from airway_mfn.anatomy._centering import centre_tree
from airway_mfn.anatomy._mask_tree import tree_of_mask
from airway_mfn.anatomy._tree import Tree, all_points
from airway_mfn.extraction._assemble import assemble_tree, node_beliefs
from airway_mfn.extraction._baselines import draw_smoothed_branches, grow_region
from airway_mfn.extraction._chest import Chest, locate_chest
from airway_mfn.extraction._classify import classify_voxels
from airway_mfn.extraction._evidence import Evidence, gather_evidence
from airway_mfn.extraction._lumen import WALL_PROBABILITY, boundary_at, draw_refined, draw_spheres
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._plausibility import doubts
from airway_mfn.extraction._refine import refine_graph
from airway_mfn.extraction._roi import chest_within, zeroed_outside
from airway_mfn.extraction._scan_grid import mask_on_scan_grid, settle_in_voxels
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.extraction._trachea import choose_trachea
from airway_mfn.inference._tracking import Nodes

# From one end of the sensitivity scale to the other, the threshold's odds change by e to this.
_SENSITIVITY_SPAN = 5.0


@dataclass(frozen=True)
class Airways:
    """`mask` is on the scan's grid. `edges` and `edge_probability` are the refined graph."""

    tree: Tree
    mask: sitk.Image
    warnings: tuple[str, ...]
    hu: Volume
    edges: Array
    edge_probability: Array


def extract_airways(
    scan: sitk.Image, settings: Settings, model: Model, device: torch.device, progress: Progress
) -> Airways:
    chest = find_chest(scan, settings, progress)
    probability = airway_probability(chest, settings, model, device, progress)
    progress("Smoothing branches", 0.0)
    nodes = smooth_branches(probability, settings)
    return trace_airways(scan, chest, probability, nodes, settings, model, progress)


def find_chest(scan: sitk.Image, settings: Settings, progress: Progress) -> Chest:
    progress("Locating the chest", 0.0)
    marked = None if settings.trachea_mm is None else np.array(settings.trachea_mm)
    return chest_within(locate_chest(scan, marked), settings.roi)


def airway_probability(
    chest: Chest, settings: Settings, model: Model, device: torch.device, progress: Progress
) -> Volume:
    return zeroed_outside(classify_voxels(chest, model.classifier, device, progress), settings.roi)


def trace_airways(
    scan: sitk.Image,
    chest: Chest,
    probability: Volume,
    nodes: Nodes,
    settings: Settings,
    model: Model,
    progress: Progress,
) -> Airways:
    progress("Refining the graph", 0.0)
    trachea = choose_trachea(chest.trachea_candidates, probability, marked=chest.trachea_is_marked)
    if len(nodes.mean) < 2:
        raise InputError("no trachea found: nothing in the scan is shaped like an airway")
    evidence = gather_evidence(chest, probability, nodes, trachea, settings)
    edge_probability = refine_graph(evidence.graph, model.mfn, settings)
    threshold = _threshold(model, settings)
    if settings.method == "mfn":
        tree, lumen = assemble_and_draw(evidence, edge_probability, threshold, settings)
    else:
        lumen = baseline_lumen(evidence, threshold, settings)
        tree = centre_tree(
            tree_of_mask(lumen.with_values(lumen.values > 0.5), trachea, probability), lumen
        )
        if settings.lumen == "spheres" and settings.method == "region-growing":
            lumen = draw_spheres(probability, *all_points(tree))
    progress("Drawing the lumen", 0.0)
    tree = settle_in_voxels(tree, scan)
    mask = mask_on_scan_grid(lumen, tree, scan)
    return Airways(
        tree, mask, doubts(scan, chest.hu, tree), chest.hu, evidence.graph.edges, edge_probability
    )


def assemble_and_draw(
    evidence: Evidence, edge_probability: Array, threshold: float, settings: Settings
) -> tuple[Tree, Volume]:
    boundary = boundary_at(evidence.probability, WALL_PROBABILITY)
    tree = centre_tree(assemble_tree(evidence, edge_probability, threshold), boundary)
    if settings.lumen == "spheres":
        return tree, draw_spheres(boundary, *all_points(tree))
    doubted = evidence.graph.nodes.mean[
        node_beliefs(evidence.graph, edge_probability) < threshold, :4
    ]
    return tree, draw_refined(boundary, np.column_stack(all_points(tree)), doubted)


def baseline_lumen(evidence: Evidence, threshold: float, settings: Settings) -> Volume:
    if settings.method == "region-growing":
        return grow_region(evidence.probability, evidence.trachea_mm, threshold)
    return draw_smoothed_branches(
        evidence.graph.nodes,
        evidence.probability,
        evidence.trachea_mm,
        threshold,
        spheres=settings.lumen == "spheres",
    )


def _threshold(model: Model, settings: Settings) -> float:
    """The method's tuned threshold, loosened as sensitivity rises."""
    tuned = model.thresholds[settings.method]
    looser = math.exp(_SENSITIVITY_SPAN * (settings.sensitivity - 0.5))
    if settings.method == "smoothing":
        return tuned * math.sqrt(looser)
    return tuned / (tuned + (1 - tuned) * looser)
