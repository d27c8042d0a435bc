"""The paper's experiment: train inside each fold of patients, and score the others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn._settings import VARIANTS, Method, TrainingPlan, Variant, check_range
from airway_mfn.io._archive import read_archive, write_archive
from airway_mfn.io._model_file import read_model
from airway_mfn.io._staging import check_writable, staged_folder
from airway_mfn.learning._cases import Case, naming_case
from airway_mfn.learning._crossval_report import Trials, write_report
from airway_mfn.learning._rehearsal import chest_of
from airway_mfn.learning._train import TrainingData, train_model
from airway_mfn.learning._trial import Trial, run_trial
from airway_mfn.learning._variants import variant_of

_KIND = "crossval"
_FORMAT_VERSION = 1
# Scans for the graph stages in each fold. They have few weights, and classifying is slow.
REHEARSED = 3
# The networks are scored with belief propagation, which has no threshold to tune.
_BASELINES: tuple[Method, ...] = ("smoothing", "region-growing")


@dataclass(frozen=True)
class Experiment:
    plan: TrainingPlan
    folds: int
    variants: tuple[Variant, ...]

    def __post_init__(self) -> None:
        check_range("folds", self.folds)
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
    device: torch.device,
    progress: Progress,
) -> None:
    plan = experiment.plan
    folds = folds_of(len(cases), experiment.folds, plan.seed)
    check_writable(folder)
    for number, case in enumerate(cases):
        progress("Checking scans", number / len(cases))
        chest_of(case)
    _claim(
        folder, {"cases": [c.digest() for c in cases], "folds": folds, **asdict(plan), "note": ""}
    )
    trials: Trials = {variant: {} for variant in experiment.variants}
    for number, held_out in enumerate(folds, start=1):

        def report(stage: str, share: float, fold: int = number) -> None:
            progress(f"Fold {fold} of {len(folds)}: {stage}", share)

        path = folder / f"fold-{number}.npz"
        if not path.exists():
            others = [case for index, case in enumerate(cases) if index not in held_out]
            train_model(TrainingData(others), plan, path, device, report, tuned=_BASELINES)
        for index in held_out:
            for variant in experiment.variants:
                report(f"Scoring {cases[index].name}, {variant}", 0.0)
                saved = folder / "trials" / f"{index}-{variant}.npz"
                if not saved.exists():
                    with naming_case(f"{cases[index].name}, {variant}"):
                        scan = variant_of(cases[index], variant, plan.seed)
                        trial = run_trial(scan, cases[index].reference, read_model(path), device)
                    write_archive(
                        saved, _KIND, _FORMAT_VERSION, {"scores": trial.scores}, trial.drawing
                    )
                header, drawing = read_archive(saved, _KIND, _FORMAT_VERSION)
                trials[variant][cases[index].name] = Trial(header["scores"], drawing)
    progress("Writing the report", 0.0)
    history = read_model(folder / "fold-1.npz").provenance["mfn_history"]
    with staged_folder(folder) as staging:
        write_report(staging, cases, folds, trials, history, plan)


def _claim(folder: Path, run: Mapping[str, object]) -> None:
    """Models and scores in the folder are reused, so they must be this experiment's."""
    path = folder / "run.npz"
    if not path.exists() and not any(folder.glob("fold-*")):
        write_archive(path, _KIND, _FORMAT_VERSION, {"run": json.dumps(run)}, {})
    if not path.exists() or read_archive(path, _KIND, _FORMAT_VERSION)[0]["run"] != json.dumps(run):
        raise InputError(
            f"{folder} holds a cross-validation of other scans or settings. "
            "Repeat its options to resume it, or choose another folder."
        )
