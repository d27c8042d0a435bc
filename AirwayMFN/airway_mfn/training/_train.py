"""A whole training run: classifier, mean field networks, belief, CRF, thresholds."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import torch

from airway_mfn._errors import InputError
from airway_mfn._notice import NOTICE, VERSION
from airway_mfn._progress import Progress
from airway_mfn._settings import DEFAULTS, TRAINING_SPACING_MM, Method, TrainingPlan
from airway_mfn.extraction._model import Model
from airway_mfn.extraction.classifier._network import VoxelClassifier
from airway_mfn.extraction.graph._refine import refine_graph
from airway_mfn.io._model_file import model_digest, read_model, write_model
from airway_mfn.io._staging import check_writable
from airway_mfn.training._checkpoint import Checkpoint, open_checkpoint
from airway_mfn.training.fits._belief import fit_belief
from airway_mfn.training.fits._classifier import fit_classifier
from airway_mfn.training.fits._history import History
from airway_mfn.training.fits._mfn import fit_mfn, label_graph, untrained_networks
from airway_mfn.training.fits._thresholds import first_threshold, tune_threshold
from airway_mfn.training.fits._wall import fit_wall
from airway_mfn.training.labels._augmentation import AugmentedScan, augment, one_of_each_copy
from airway_mfn.training.labels._cases import Case
from airway_mfn.training.teaching._insertion import copies_with_twigs
from airway_mfn.training.teaching._teacher import taught_cases


@dataclass(frozen=True)
class TrainingData:
    """`start` is a model to fine-tune; it also labels the `unlabelled` scans.

    With `keeps_graph`, its graph stages stay as they are whenever the classifier is trained.
    """

    cases: Sequence[Case]
    start: Path | None = None
    unlabelled: Mapping[str, sitk.Image] = field(default_factory=dict)
    keeps_graph: bool = False


def check_model_path(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the model's file, such as model.npz.")
    check_writable(path.parent)


def train_rounds(
    data: TrainingData,
    plan: TrainingPlan,
    path: Path,
    device: str,
    progress: Progress,
    *,
    graph_round: bool = False,
) -> None:
    """Each round's model is the next one's teacher and start. Only the last is kept.

    A classifier finds twigs that its teacher missed. The `graph_round` keeps the classifier, and
    labels the graphs by its own slow look, so that those twigs no longer count as false.
    """
    folder, count = path.with_name(f"{path.name}.rounds"), plan.rounds + graph_round
    for number in range(1, count):
        # Its name holds what it was made from, so that no other run's is taken for it.
        made_from = json.dumps([_run_of(data, plan), plan.mfn_steps, number]).encode()
        earlier = folder / f"{hashlib.sha256(made_from).hexdigest()[:16]}.npz"
        if not earlier.exists():
            # A classifier from nothing can label no scan until its first round is over.
            own = data if data.start else replace(data, unlabelled={})
            report = partial(_in_round, progress, number, count)
            train_model(own, plan, earlier, device, report, tuned=(), only_teaches=True)
        data = replace(data, start=earlier)
    last = replace(plan, steps=0) if graph_round else plan
    train_model(data, last, path, device, partial(_in_round, progress, count, count))
    shutil.rmtree(folder, ignore_errors=True)


def _in_round(progress: Progress, number: int, rounds: int, stage: str, share: float) -> None:
    progress(f"Round {number} of {rounds}: {stage}" if rounds > 1 else stage, share)


def _run_of(data: TrainingData, plan: TrainingPlan) -> list[object]:
    start = None if data.start is None else model_digest(data.start)
    scans = [*(case.digest() for case in data.cases), *map(_digest, data.unlabelled.values())]
    return [start, scans, plan.steps, plan.seed]


def train_model(
    data: TrainingData,
    plan: TrainingPlan,
    path: Path,
    device: str,
    progress: Progress,
    *,
    tuned: Sequence[Method] = tuple(Method),
    only_teaches: bool = False,
) -> None:
    """Methods that are not `tuned` keep the threshold that tuning would start from.

    A model that `only_teaches` the next round draws no lumen, and keeps its start's CRF.
    """
    cases, seed = data.cases, plan.seed
    origins = {name: _digest(scan) for name, scan in data.unlabelled.items()}
    start_digest = None if data.start is None else model_digest(data.start)
    others = [start_digest, *origins.values()] if start_digest else []
    checkpoint = open_checkpoint(path, cases, plan.steps, seed, others)
    start = None if data.start is None else read_model(data.start)
    if start is not None and start.classifier.spacing_mm != TRAINING_SPACING_MM:
        raise InputError(f"{data.start} works on another grid than {TRAINING_SPACING_MM} mm")
    taught, drawn_in = cases, []
    if start is not None and (plan.steps or start.classifier.looks_closer):
        # Only the classifier learns from the unlabelled scans, and from those not augmented.
        own, unlabelled = (cases, data.unlabelled) if plan.steps else (cases[: plan.augmented], {})
        taught = taught_cases(
            own, unlabelled, start, device=device, checkpoint=checkpoint, progress=progress
        )
        if plan.steps:
            drawn_in = copies_with_twigs(taught, seed, progress)
    classifier = fit_classifier(
        [*taught, *drawn_in],
        steps=plan.steps,
        seed=seed,
        start=None if start is None else start.classifier,
        device=device,
        checkpoint=checkpoint,
        progress=progress,
    )
    del drawn_in
    if start is not None and data.keeps_graph and plan.steps:
        model, records = replace(start, classifier=classifier), dict[str, Any]()
    else:
        scans = augment(
            taught[: min(plan.augmented, len(cases))],
            classifier,
            seed=seed,
            device=device,
            checkpoint=checkpoint,
            progress=progress,
        )
        model, records = _with_graph_stages(classifier, scans, plan, tuned, checkpoint, progress)
    if start is not None and only_teaches:
        wall = start.wall
    else:
        wall, records["crf_loss_by_widths"] = fit_wall(
            cases, classifier, steps=plan.mfn_steps, seed=seed, device=device, progress=progress
        )
    provenance = {
        "version": VERSION,
        "notice": NOTICE,
        **plan.stored(),
        "cases": [{"sha256": case.digest()} for case in cases],
        "model_labelled_cases": [{"sha256": sha} for sha in origins.values()],
        "started_from": start and {"sha256": start_digest, "cases": _unnamed_cases(start)},
        "torch": torch.__version__,
        "device": device.partition(":")[0],
        **records,
    }
    write_model(path, replace(model, provenance=provenance, wall=wall))
    shutil.rmtree(checkpoint.folder)


def _with_graph_stages(
    classifier: VoxelClassifier,
    scans: Sequence[AugmentedScan],
    plan: TrainingPlan,
    tuned: Sequence[Method],
    checkpoint: Checkpoint,
    progress: Progress,
) -> tuple[Model, dict[str, Any]]:
    """A model without its CRF, and what its provenance says of these stages."""
    graphs, seed = [label_graph(scan.evidence, scan.reference) for scan in scans], plan.seed
    histories = {name: History(graphs[0], plan.mfn_steps) for name in ("paper", "extended")}
    paper, extended = untrained_networks(seed)
    steps = plan.mfn_steps
    paper = fit_mfn(
        paper, graphs, steps=steps, seed=seed, progress=progress, watch=histories["paper"]
    )
    extended = fit_mfn(
        extended, graphs, steps=steps, seed=seed, progress=progress, watch=histories["extended"]
    )
    refined = [
        (each, refine_graph(each.evidence, network, DEFAULTS.layers))
        for network in (paper, extended)
        for each in graphs
    ]
    belief = fit_belief(refined, steps=plan.mfn_steps // 5 + 1, seed=seed, progress=progress)

    well = one_of_each_copy(scans)
    edges = [refine_graph(scan.evidence, extended, DEFAULTS.layers) for scan in well]
    thresholds: dict[Method, float] = {method: first_threshold(method) for method in Method}
    errors = {}
    for method in tuned:
        stage = f"threshold-{method}-{len(well)}" + f"-{plan.mfn_steps}" * (method is Method.MFN)
        thresholds[method], errors[method] = tune_threshold(
            method, well, edges, stage=stage, checkpoint=checkpoint, progress=progress
        )
    records = {
        "d_err_mm_by_threshold": errors,
        "mfn_history": {name: history.records for name, history in histories.items()},
    }
    return Model(classifier, paper, thresholds, {}, extended, belief), records


def _unnamed_cases(model: Model) -> list[dict[str, str]]:
    """Earlier releases stored the files' names, and a file can be named after its patient."""
    return [{"sha256": case["sha256"]} for case in model.provenance.get("cases", [])]


def _digest(scan: sitk.Image) -> str:
    return hashlib.sha256(sitk.GetArrayViewFromImage(scan).data).hexdigest()
