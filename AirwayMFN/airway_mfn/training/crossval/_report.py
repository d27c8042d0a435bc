"""The tables of a cross-validation."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from airway_mfn._notice import NOTICE, VERSION
from airway_mfn._settings import TrainingPlan, Variant
from airway_mfn.geometry._volume import Array
from airway_mfn.training.crossval._trial import CONTENDERS, MFN, Trial
from airway_mfn.training.labels._cases import Case

Trials = dict[Variant, dict[str, Trial]]

_TITLES = {
    "original": "The scans as they are",
    "thick": "Averaged to 2.5 mm slices",
    "low-dose": "With the noise of a quarter of the dose",
}
_METHOD = """{patients} patients were divided into {folds} folds. Each patient was scored by a model
that was trained from nothing on the other folds, in one round and without a teacher. Its classifier
took {plan.steps} steps. Its later stages took {plan.mfn_steps} steps, and the graph learned from
degraded copies of up to {plan.augmented} scans. Only the extended MFN also uses the shipped join
network, and every method the shipped end network. Those were not trained within the folds.

The tables give means over patients. Distances are in millimetres, and the other scores are in
percent, at a tolerance of 1 mm. Wrong joins are the share of the tips that a tree has in common
with the reference, but reaches by another way. The ratio is the extended MFN's d_err over that
row's, and p is from a paired t-test of the two.
"""
_PERCENTS = {"td": "TD", "bd": "BD", "dice": "Dice", "extra": "extra", "other_way": "wrong joins"}
_PAPER = """## The paper's Table 1

Selvan et al. used 32 other scans, other references and another classifier. The data differ, so
compare the ratios between methods, not the distances.

| Method | d_FP | d_FN | d_err |
|---|---|---|---|
| Region growing | 0.792 | 4.807 | 2.799 ± 0.701 |
| Bayesian smoothing | 0.839 | 2.812 | 1.825 ± 0.232 |
| MFN | 0.835 | 2.571 | 1.703 ± 0.186 |
"""


def write_report(
    folder: Path,
    cases: Sequence[Case],
    folds: Sequence[Sequence[int]],
    trials: Trials,
    history: Mapping[str, Any],
    plan: TrainingPlan,
) -> None:
    from airway_mfn.training.crossval._figures import draw_edges, draw_training

    results = {
        "format_version": 1,
        "notice": NOTICE,
        "version": VERSION,
        **asdict(plan),
        "folds": [[cases[index].name for index in fold] for fold in folds],
        "scores": {v: {name: t.scores for name, t in own.items()} for v, own in trials.items()},
    }
    (folder / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    # Escaped, so that the user's note stays text.
    note = re.sub(r"([^\w\s])", r"\\\1", " ".join(plan.note.split()))
    parts = [
        f"# Cross-validation\n\n{NOTICE} {note}\n",
        _METHOD.format(patients=len(cases), folds=len(folds), plan=plan),
        *(f"## {_TITLES[variant]}\n\n{table(own)}" for variant, own in trials.items()),
        _PAPER,
        "![Training](figure-1.png)\n\n![Edges and centerlines](figure-2.png)\n",
    ]
    (folder / "report.md").write_text("\n".join(parts), encoding="utf-8")
    draw_training(folder / "figure-1.png", history)
    first = next(iter(trials.values()))
    draw_edges(folder / "figure-2.png", [(case, first[case.name]) for case in cases[:4]])


def table(trials: Mapping[str, Trial]) -> str:
    def column(contender: str, score: str) -> Array:
        # A run that an earlier release began has trials without wrong joins.
        return np.array([trial.scores[contender].get(score, np.nan) for trial in trials.values()])

    titles = ("Method", "d_FP", "d_FN", "d_err", *_PERCENTS.values(), "ratio", "p")
    lines = [f"| {' | '.join(titles)} |", "|---" * len(titles) + "|"]
    ours = column(MFN, "d_err")
    for name in CONTENDERS:
        errors = column(name, "d_err")
        cells = [name, *(f"{column(name, score).mean():.3f}" for score in ("d_fp", "d_fn"))]
        cells.append(f"{errors.mean():.3f} ± {errors.std(ddof=1):.3f}")
        cells += [f"{column(name, score).mean():.1f}".replace("nan", "") for score in _PERCENTS]
        cells.append(f"{ours.mean() / errors.mean():.2f}" if name != MFN and errors.any() else "")
        cells.append(f"{stats.ttest_rel(ours, errors).pvalue:.2g}" if np.ptp(ours - errors) else "")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"
