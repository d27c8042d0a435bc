"""The stages in order."""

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
from airway_mfn.extraction._assemble import assemble_tree
from airway_mfn.extraction._baselines import draw_smoothed_branches, grow_region
from airway_mfn.extraction._chest import Chest, locate_chest
from airway_mfn.extraction._classify import classify_voxels
from airway_mfn.extraction._lumen import draw_refined, draw_spheres
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._network import VoxelClassifier
from airway_mfn.extraction._plausibility import doubts
from airway_mfn.extraction._refine import CandidateGraph, candidate_graph, refine_graph
from airway_mfn.extraction._scan_grid import mask_on_scan_grid, settle_in_voxels
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.extraction._trachea import choose_trachea
from airway_mfn.inference._mean_field import MeanFieldNetwork


@dataclass(frozen=True)
class Evidence:
    """What all three methods start from."""

    probability: Volume
    trachea_mm: Array
    graph: CandidateGraph


@dataclass(frozen=True)
class Airways:
    """`mask` is on the scan's grid; `hu` is the chest on the working grid."""

    tree: Tree
    mask: sitk.Image
    warnings: tuple[str, ...]
    hu: Volume


def extract_airways(
    scan: sitk.Image, settings: Settings, model: Model, device: torch.device, progress: Progress
) -> Airways:
    progress("Locating the chest", 0.0)
    marked = None if settings.trachea_mm is None else np.array(settings.trachea_mm)
    chest = locate_chest(scan, marked)
    evidence = gather_evidence(chest, model.classifier, device, progress)
    progress("Building the tree", 0.0)
    threshold = model.thresholds[settings.method]
    if settings.method == "mfn":
        tree, lumen = refine_and_draw(evidence, model.mfn, threshold, settings)
    else:
        lumen = baseline_lumen(evidence, threshold, settings)
        tree = centre_tree(tree_of_mask(lumen, evidence.trachea_mm, evidence.probability), lumen)
        if settings.lumen == "spheres" and settings.method == "region-growing":
            lumen = draw_spheres(evidence.probability, *all_points(tree))
    progress("Drawing the lumen", 0.0)
    tree = settle_in_voxels(tree, scan)
    return Airways(tree, mask_on_scan_grid(lumen, tree, scan), doubts(scan, tree), chest.hu)


def gather_evidence(
    chest: Chest, classifier: VoxelClassifier, device: torch.device, progress: Progress
) -> Evidence:
    probability = classify_voxels(chest, classifier, device, progress)
    trachea = choose_trachea(chest.trachea_candidates, probability, marked=chest.trachea_is_marked)
    progress("Smoothing branches", 0.0)
    nodes = smooth_branches(probability)
    if len(nodes.mean) < 2:
        raise InputError("no trachea found: nothing in the scan is shaped like an airway")
    graph = candidate_graph(nodes, chest.lung_low_mm, chest.lung_high_mm)
    return Evidence(probability, trachea, graph)


def refine_and_draw(
    evidence: Evidence, mfn: MeanFieldNetwork, threshold: float, settings: Settings
) -> tuple[Tree, Volume]:
    probability, graph = evidence.probability, evidence.graph
    edge_probability = refine_graph(graph, mfn)
    tree = assemble_tree(graph, edge_probability, probability, evidence.trachea_mm, threshold)
    tree = centre_tree(tree, probability)
    draw = draw_spheres if settings.lumen == "spheres" else draw_refined
    return tree, draw(probability, *all_points(tree))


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
