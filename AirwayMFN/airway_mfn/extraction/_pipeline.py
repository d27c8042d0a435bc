"""The stages in order."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import Settings
from airway_mfn._volume import Array, Volume, patient_points, true_voxels
from airway_mfn.anatomy._analysis import candidates_of
from airway_mfn.anatomy._candidates import Candidates
from airway_mfn.anatomy._centering import with_radii_to
from airway_mfn.anatomy._obstructions import with_obstructions
from airway_mfn.anatomy._on_grid import interpolator, scan_sampler, settle_in_voxels
from airway_mfn.anatomy._plausibility import scan_doubts
from airway_mfn.anatomy._spheres import nearest_sphere
from airway_mfn.anatomy._tree import Tree, all_points
from airway_mfn.extraction._chest import Chest
from airway_mfn.extraction._classify import classify_voxels
from airway_mfn.extraction._evidence import gather_evidence
from airway_mfn.extraction._lumen import draw_core
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._outline import (
    baseline_outline,
    believed_outline,
    loosened,
    paying_outline,
)
from airway_mfn.extraction._refine import refine_graph
from airway_mfn.extraction._roi import zeroed_outside
from airway_mfn.extraction._scan_grid import band_and_interior
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.extraction._trachea import choose_trachea
from airway_mfn.extraction._wall import WallModel, lumen_marginals, read_band
from airway_mfn.inference._tracking import Nodes

_FAINTEST = 0.05
_HALO_MM = 0.8


@dataclass(frozen=True)
class Airways:
    """`edges` and `edge_probability` are the refined graph."""

    candidates: Candidates
    hu: Volume
    edges: Array
    edge_probability: Array


def extract_airways(
    scan: sitk.Image,
    chest: Chest,
    settings: Settings,
    model: Model,
    device: torch.device,
    progress: Progress,
) -> Airways:
    probability = airway_probability(chest, settings, model, device, progress)
    progress("Smoothing branches", 0.0)
    nodes = smooth_branches(probability, settings)
    return trace_airways(scan, chest, probability, nodes, settings, model, progress)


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
    edge_probability = refine_graph(evidence, model.network(settings), settings.layers)
    threshold = loosened(model.thresholds[settings.method], settings)
    if settings.method != "mfn":
        tree, lumen = baseline_outline(evidence, threshold, settings)
    elif settings.belief_propagation and model.belief is not None:
        tree, lumen = believed_outline(evidence, edge_probability, model.belief, settings)
    else:
        tree, lumen = paying_outline(evidence, edge_probability, threshold, settings)
    progress("Drawing the lumen", 0.0)
    tree = with_obstructions(settle_in_voxels(tree, scan), chest.hu.sample, probability.sample)
    wall = model.wall if settings.crf and settings.lumen == "refined" else None
    faint = _faint(probability, lumen, tree)
    tree, voxels = _on_scan_grid(tree, lumen, scan, chest, probability, wall, settings)
    warnings = chest.warnings + scan_doubts(scan)
    hu = scan_sampler(scan, chest.calibration.to_hounsfield)
    judged = np.isfinite(edge_probability)
    return Airways(
        candidates_of(tree, voxels, scan, hu, faint, warnings),
        chest.hu,
        evidence.graph.edges[judged],
        edge_probability[judged],
    )


def _faint(probability: Volume, lumen: Volume, tree: Tree) -> tuple[Array, Array]:
    """What the classifier saw off the tree, for a user who finds a branch missing."""
    voxels = true_voxels(probability.values > _FAINTEST)
    voxels = voxels[lumen.values[lumen.nearest_voxels(probability.to_points(voxels))] < 0.5]
    points = probability.to_points(voxels)
    clear = nearest_sphere(points, np.column_stack(all_points(tree)))[0] > _HALO_MM
    return points[clear], probability.values[tuple(voxels[clear].T)]


def _on_scan_grid(
    tree: Tree,
    lumen: Volume,
    scan: sitk.Image,
    chest: Chest,
    probability: Volume,
    wall: WallModel | None,
    settings: Settings,
) -> tuple[Tree, Array]:
    """The lumen's voxels. The CRF also moves the radii out to the physical wall."""
    voxels, interior = band_and_interior(lumen, scan)
    if wall is None or not len(voxels):
        inside = lumen.sample(patient_points(scan, voxels)) > 0.5
        return tree, np.concatenate([voxels[inside], interior])
    band = read_band(voxels, scan, chest.calibration, chest.hu, probability)
    marginals = lumen_marginals(band, wall, settings.crf_iterations)
    # Smoothing would erase a branch one voxel wide, and a bridge shows no lumen at all.
    core = draw_core(probability, *all_points(tree)).sample(band.points_mm)
    inside = np.maximum(marginals[settings.wall], core) > 0.5
    tree = with_radii_to(interpolator(scan, voxels, marginals["physical"], interior), tree)
    return tree, np.concatenate([voxels[inside], interior])
