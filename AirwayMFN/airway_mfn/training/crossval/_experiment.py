"""The paper's experiment: train inside each fold of patients, and score the others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import VARIANTS, TrainingPlan, Variant, check_range
from airway_mfn.geometry._threads import thread_count
from airway_mfn.io._archive import read_archive, write_archive
from airway_mfn.io._model_file import read_model
from airway_mfn.io._staging import check_writable, staged_folder
from airway_mfn.training.crossval._fold import FORMAT_VERSION, KIND, Fold
from airway_mfn.training.crossval._processes import in_processes
from airway_mfn.training.crossval._report import write_report
from airway_mfn.training.labels._augmentation import check_cases
from airway_mfn.training.labels._cases import Case

# Scans for the graph stages in each fold. They have few weights, and classifying is slow.
AUGMENTED = 3


@dataclass(frozen=True)
class Experiment:
    plan: TrainingPlan
    folds: int
    variants: tuple[Variant, ...]
    jobs: int

    def __post_init__(self) -> None:
        check_range("folds", self.folds)
        check_range("jobs", self.jobs)
        if not self.variants or set(self.variants) - set(VARIANTS):
            raise InputError(f"choose one or more variants from {', '.join(VARIANTS)}")
        if not self.plan.steps:
            raise InputError("the numbers of training steps must be 1 or more")
        if not find_spec("matplotlib"):
            raise InputError("the figures need matplotlib: pip install 'airway-mfn[plots]'")


def folds_of(count: int, folds: int, seed: int) -> list[list[int]]:
    if count < folds:
        raise InputError(f"{folds} folds need at least {folds} scans, and there are {count}")
    order = np.random.default_rng(seed).permutation(count)
    return [sorted(order[fold::folds].tolist()) for fold in range(folds)]


def cross_validate(
    cases: Sequence[Case],
    experiment: Experiment,
    folder: Path,
    device: str,
    progress: Progress,
) -> None:
    plan = experiment.plan
    groups = folds_of(len(cases), experiment.folds, plan.seed)
    check_writable(folder)
    check_cases(cases, progress)
    _claim(
        folder, {"cases": [c.digest() for c in cases], "folds": groups, **plan.stored(), "note": ""}
    )
    folds = [
        Fold(number, len(groups), held_out, plan, experiment.variants, folder)
        for number, held_out in enumerate(groups, start=1)
    ]
    unfinished = [fold for fold in folds if not fold.is_finished]
    jobs = min(experiment.jobs, len(unfinished), thread_count())
    if jobs > 1:
        threads = thread_count() // jobs
        tasks = [partial(fold.run, device, threads) for fold in unfinished]
        in_processes(tasks, cases, jobs, folder, progress)
    else:
        for fold in unfinished:
            fold.run(device, thread_count(), cases, progress)
    progress("Writing the report", 0.0)
    trials = {
        variant: {cases[i].name: fold.trial(i, variant) for fold in folds for i in fold.held_out}
        for variant in experiment.variants
    }
    history = read_model(folds[0].model_path).provenance["mfn_history"]
    with staged_folder(folder) as staging:
        write_report(staging, cases, groups, trials, history, plan)


def _claim(folder: Path, run: Mapping[str, object]) -> None:
    """Models and scores in the folder are reused, so they must be this experiment's."""
    path = folder / "run.npz"
    if not path.exists() and not any(folder.glob("fold-*")):
        write_archive(path, KIND, FORMAT_VERSION, {"run": json.dumps(run)}, {})
    if not path.exists() or read_archive(path, KIND, FORMAT_VERSION)[0]["run"] != json.dumps(run):
        raise InputError(
            f"{folder} holds a cross-validation of other scans or settings. "
            "Repeat its options to resume it, or choose another folder."
        )
