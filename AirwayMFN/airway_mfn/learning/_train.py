"""A whole training run: classifier, mean field network, thresholds."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from airway_mfn._errors import InputError
from airway_mfn._notice import NOTICE, VERSION
from airway_mfn._progress import Progress
from airway_mfn._settings import METHODS, TrainingPlan
from airway_mfn.extraction._model import Model
from airway_mfn.io._model_file import write_model
from airway_mfn.io._staging import check_writable
from airway_mfn.learning._cases import Case
from airway_mfn.learning._checkpoint import open_checkpoint
from airway_mfn.learning._fit_classifier import fit_classifier
from airway_mfn.learning._fit_mfn import fit_mfn, label_graph
from airway_mfn.learning._rehearsal import chest_of, rehearse
from airway_mfn.learning._tune import tune_threshold


def check_model_path(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the model's file, such as model.npz.")
    check_writable(path.parent)


def train_model(
    cases: Sequence[Case], plan: TrainingPlan, path: Path, device: torch.device, progress: Progress
) -> None:
    # A scan that would fail after the classifier's hour of training fails now.
    for number, case in enumerate(cases):
        progress("Checking scans", number / len(cases))
        chest_of(case)
    checkpoint = open_checkpoint(path, cases, plan.steps, plan.seed)
    classifier = fit_classifier(
        cases,
        steps=plan.steps,
        seed=plan.seed,
        device=device,
        checkpoint=checkpoint,
        progress=progress,
    )
    rehearsals = rehearse(
        cases, classifier, seed=plan.seed, device=device, checkpoint=checkpoint, progress=progress
    )
    graphs = [label_graph(rehearsal.graph, rehearsal.reference) for rehearsal in rehearsals]
    mfn = fit_mfn(graphs, steps=plan.mfn_steps, seed=plan.seed, progress=progress)
    thresholds: dict[str, float] = {}
    errors = {}
    for method in METHODS:
        stage = f"tune-mfn-{plan.mfn_steps}" if method == "mfn" else f"tune-{method}"
        thresholds[method], errors[method] = tune_threshold(
            method, rehearsals, mfn, stage=stage, checkpoint=checkpoint, progress=progress
        )
    provenance = {
        "version": VERSION,
        "notice": NOTICE,
        **asdict(plan),
        "cases": [{"name": case.name, "sha256": case.digest()} for case in cases],
        "torch": torch.__version__,
        "device": device.type,
        "d_err_mm_by_threshold": errors,
    }
    write_model(path, Model(classifier, mfn, thresholds, provenance))
    shutil.rmtree(checkpoint.folder)
