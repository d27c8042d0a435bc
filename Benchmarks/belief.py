"""What belief propagation removes and what it costs, and how well its beliefs are calibrated."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from airway_mfn._notice import NOTICE
from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.chest._calibration import Calibration
from airway_mfn.geometry._volume import Array, true_voxels
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.training.labels._cases import Case
from airway_mfn.training.labels._illness import afflict, plug_at
from airway_mfn.tree._branches import Tree, all_points
from airway_mfn.tree._points import POINT_SPACING_MM
from airway_mfn.tree.tracing._mask_tree import depths_mm
from held_out import held_out, parser_for, pipeline_on, print_head, print_row, score, traced

BINS = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1.001])
PLUG_MM = 16.0


def verdicts(tree: Tree, case: Case, within_mm: float) -> Array:
    """For each point: 1 near the reference, 0 away from it, NaN where the reference is unsure."""
    points, lumen = all_points(tree)[0], case.reference.lumen
    known = KDTree(lumen.to_points(true_voxels(lumen.values)))
    near = known.query(points)[0] <= within_mm
    unsure = (KDTree(case.reference.unsure_mm).query(points)[0] <= 2) | (
        points[:, 2] > known.maxes[2]
    )
    return np.where(near, 1.0, np.where(unsure, np.nan, 0.0))


def redrawn(clean: Pipeline, model: Model, case: Case, plug_mm: Array | None) -> Pipeline:
    """With leaks, emphysema and an oesophagus drawn in; or else with one plug."""
    chest, hu = clean.chest(DEFAULTS), clean.hu(DEFAULTS)
    hu = hu.with_values(hu.values.copy())
    if plug_mm is None:
        afflict(hu, case.reference, np.random.default_rng(0), plugs=False)
    else:
        radius = max(PLUG_MM / 2, depths_mm(case.reference.lumen, plug_mm[None])[0] + 3)
        plug_at(hu, case.reference, plug_mm, radius)
    chest = replace(chest, calibration=Calibration(tissue_hu=chest.calibration.tissue_hu))
    return pipeline_on(hu.to_image(), model).given(chest=chest, hu=hu)


def figures(outcome: Outcome, case: Case) -> list[object]:
    false_mm = np.count_nonzero(verdicts(outcome.tree, case, 2.0) == 0) * POINT_SPACING_MM
    return [score(outcome, case).td, round(false_mm)]


def draw_calibration(path: Path, beliefs: Array, truth: Array) -> None:
    bins = np.digitize(beliefs, BINS)[np.isfinite(truth)]
    beliefs, truth = beliefs[np.isfinite(truth)], truth[np.isfinite(truth)]
    rows = np.array(
        [
            [beliefs[bins == n].mean(), truth[bins == n].mean(), np.sum(bins == n)]
            for n in np.unique(bins)
        ]
    )
    figure = Figure(figsize=(5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="grey", linewidth=1)
    axes.plot(rows[:, 0], rows[:, 1], "o-")
    for belief, share, count in rows:
        axes.annotate(
            f"{count:.0f}", (belief, share), (-6, 7), textcoords="offset points", ha="right"
        )
    axes.set(xlabel="Belief", ylabel="Share within 1 mm of the model-labelled reference")
    axes.set_title(f"Centerline points of scans not trained on\n{NOTICE}")
    figure.savefig(path, dpi=90)
    print(
        "Mean calibration error: "
        f"{np.average(np.abs(rows[:, 0] - rows[:, 1]), weights=rows[:, 2]):.3f}"
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--plot", type=Path, required=True, help="the calibration plot to write")
    options = parser.parse_args()
    cases, model = held_out(options)
    assert model.belief is not None
    credulous = Perceptron(model.belief.hidden, np.zeros_like(model.belief.output))
    credulous.output[-1, 0] = 30
    beliefs, truth = [], []
    print_head(
        "Scan",
        "TD unpruned",
        "false mm",
        "TD switched off",
        "false mm",
        "TD with",
        "false mm",
        "spans",
    )
    for case in cases:
        clean = pipeline_on(case.scan, model)
        found = traced(clean)
        table = found.candidates.table
        beliefs += [table.belief[branch._rows] for branch in table.whole.branches]
        truth.append(verdicts(table.whole, case, 1.0))
        for name, pipeline in (("as it is", clean), ("leaks", redrawn(clean, model, case, None))):
            unpruned = replace(
                pipeline.given(probability=pipeline.probability(DEFAULTS)),
                model=lambda: replace(model, belief=credulous),
            )
            row = figures(traced(unpruned), case)
            row += figures(traced(pipeline, Settings(belief_propagation=False)), case)
            print_row([f"{case.name}, {name}", *row, *with_belief(pipeline, case)])
        for name in ("LMB", "RUL", "RLL"):
            bronchus = next(branch for branch in found.tree.branches if branch.name == name)
            plugged = redrawn(clean, model, case, bronchus.points[len(bronchus.points) // 2])
            off = figures(traced(plugged, Settings(belief_propagation=False)), case)
            print_row([f"{case.name}, {name} plugged", "", "", *off, *with_belief(plugged, case)])
    draw_calibration(options.plot, np.concatenate(beliefs), np.concatenate(truth))


def with_belief(pipeline: Pipeline, case: Case) -> list[object]:
    outcome = traced(pipeline)
    return [*figures(outcome, case), sum(len(b.not_seen_open) for b in outcome.tree.branches)]


if __name__ == "__main__":
    main()
