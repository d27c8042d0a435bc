"""Length found against false length, and wrong joins, for each method and the MFN's plain rivals.

Each rival gets a belief propagation of its own, trained as `train` does it. That needs the teacher
and the degraded training scans again, which is slow and resumes from `--work`.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from matplotlib.figure import Figure

from airway_mfn._notice import NOTICE
from airway_mfn._progress import silent
from airway_mfn._settings import DEFAULTS, MFN_STEPS
from airway_mfn.evaluation._joins import tips_reached_otherwise
from airway_mfn.extraction._model import Model
from airway_mfn.extraction.graph._assemble import has_any_edge, prize_collecting_tree
from airway_mfn.extraction.graph._caution import CLEAR_CAUTION
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.extraction.graph._offers import Hanging, hung
from airway_mfn.extraction.graph._refine import refine_graph
from airway_mfn.extraction.lumen._baselines import grow_region, validated_branches
from airway_mfn.extraction.lumen._outline import believed_outline
from airway_mfn.geometry._volume import Array, patient_points, true_voxels
from airway_mfn.inference._graph import RootedTree
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.io._model_file import read_model
from airway_mfn.io.reading._images import read_volume
from airway_mfn.simulation._degrade import averaged_to_slices
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.fits._belief import fit_belief
from airway_mfn.training.fits._mfn import LabelledGraph, label_graph
from airway_mfn.training.labels._augmentation import augment
from airway_mfn.training.labels._cases import load_cases
from airway_mfn.training.teaching._teacher import taught_cases
from airway_mfn.tree._beliefs import kept_points
from airway_mfn.tree._branches import Tree
from airway_mfn.tree.tracing._mask_tree import tree_of_mask
from copies import (
    FALSE_MM,
    FOUND_MM,
    Centerline,
    deepest_points,
    degraded,
    parser_for_unseen,
    simulated,
    thin_scans,
)
from held_out import CPU, pipeline_on, print_head, print_row, traced

BELIEFS = (0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.03, 0.01)
SCORES = (0.0, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3)
PROBABILITIES = (0.8, 0.6, 0.4, 0.25, 0.12)
FALSE_PERCENTS = (1, 2, 5, 10)
Edges = Callable[[Evidence], Array]
Rivals = dict[str, tuple[Edges, Perceptron]]


class Trial(NamedTuple):
    """`true` is the centerline to find, and whatever lies near `allowed_mm` is not false."""

    kind: str
    seen: Evidence
    true: Centerline
    allowed_mm: Array
    thin_trees: list[Tree]


def edge_rules(model: Model, graphs: list[LabelledGraph]) -> dict[str, Edges]:
    """The rivals are the share of true edges: among all, and among those of the same length."""
    lengths = np.concatenate([each.evidence.graph.lengths_mm for each in graphs])
    target = np.concatenate([each.target for each in graphs])
    parts = np.array_split(np.argsort(lengths), 40)
    usual_mm, share = ([values[part].mean() for part in parts] for values in (lengths, target))
    return {
        "MFN, extended": lambda seen: refine_graph(seen, model.network(DEFAULTS), DEFAULTS.layers),
        "MFN, paper's": lambda seen: refine_graph(seen, model.mfn, DEFAULTS.layers),
        "Edges by length": lambda seen: np.interp(seen.graph.lengths_mm, usual_mm, share) + 1e-4,
        "Edges all alike": lambda seen: np.full(len(seen.graph.edges), target.mean()),
    }


def trained_rivals(model: Model, data: Path, work: Path) -> Rivals:
    """As in a graph round, the model's own slow look gives the labels."""
    seed = model.provenance["seed"]
    cases = load_cases(data / "thin", data / "reference", data / "unsure", (), silent)
    checkpoint = Checkpoint(work, "methods")
    cases = taught_cases(cases, {}, model, device=CPU, checkpoint=checkpoint, progress=silent)
    scans = augment(
        cases, model.classifier, seed=seed, device=CPU, checkpoint=checkpoint, progress=silent
    )
    graphs = [label_graph(scan.evidence, scan.reference) for scan in scans]
    # Two in five take in every patient and degradation, and train all four rivals in minutes.
    graphs, rivals = [each for number, each in enumerate(graphs) if number % 5 < 2], {}
    for name, rule in edge_rules(model, graphs).items():
        refined = [(each, rule(each.evidence)) for each in graphs]
        rivals[name] = (
            rule,
            fit_belief(refined, steps=MFN_STEPS // 5 + 1, seed=seed, progress=silent),
        )
    return rivals


def spanned_by(rivals: Rivals, seen: Evidence) -> dict[str, Hanging]:
    """Without the join network."""
    return {name: hung(seen, rule(seen), judge) for name, (rule, judge) in rivals.items()}


def lines_of(spanned: dict[str, Hanging]) -> Iterator[tuple[str, list[Centerline]]]:
    """Each method's centerline, from its strictest threshold to its loosest."""
    first = next(iter(spanned.values()))
    seen, tree, edges = first.evidence, first.tree, first.edge_probability
    position = seen.graph.nodes.position_mm

    def line(tree: RootedTree) -> Centerline:
        return Centerline(position[tree.parent[tree.order[1:]]], position[tree.order[1:]])

    for name, own in spanned.items():
        yield name, [line(own.tree.without(own.belief < least)) for least in BELIEFS]
    any_edge = has_any_edge(seen, edges)
    pruned = (prize_collecting_tree(seen, tree, edges, any_edge - least) for least in BELIEFS[:-2])
    yield "MFN, without beliefs", list(map(line, pruned))
    yield "Bayesian smoothing", [line(validated_branches(seen, score)) for score in SCORES]
    masks = (grow_region(seen.probability, seen.trachea_mm, p).mask() for p in PROBABILITIES)
    tables = (tree_of_mask(mask, seen.trachea_mm, seen.probability.sample) for mask in masks)
    yield "Region growing", [Centerline.of(table.whole) for table in tables]


def tree_of(hanging: Hanging) -> Tree:
    table = believed_outline(hanging, CLEAR_CAUTION, DEFAULTS)[0]
    return table.tree(kept_points(table, DEFAULTS.sensitivity))


def trials(data: Path, model: Model, rivals: Rivals) -> Iterator[Trial]:
    def seen_in(scan: sitk.Image) -> Evidence:
        return pipeline_on(scan, model).given(zoom=1.0).evidence(DEFAULTS)

    for path in thin_scans(data):
        thin = traced(pipeline := pipeline_on(read_volume(path), model))
        trees = [*map(tree_of, spanned_by(rivals, pipeline.evidence(DEFAULTS)).values())]
        known = Centerline.of(thin.tree), deepest_points(thin), trees
        for kind, copy in degraded(path, pipeline.scan, thin):
            yield Trial(kind, seen_in(copy), *known)
        # Wrong joins are few, and turn on where the thick slices happen to begin.
        upright = sitk.DICOMOrient(pipeline.scan, "LPS")
        for first in range(1, 5):
            yield Trial("2.5 mm", seen_in(averaged_to_slices(upright[:, :, first:], 2.5)), *known)
    for chest in simulated():
        lumen_mm = patient_points(chest.truth, true_voxels(sitk.GetArrayFromImage(chest.truth)))
        yield Trial("simulated", seen_in(chest.scan), Centerline.of(chest.tree), lumen_mm, [])


def report(curves: dict[str, dict[str, list[Array]]], path: Path) -> None:
    figure = Figure(figsize=(4 * len(curves), 4.4), layout="constrained")
    titles = (f"Found at {share}% false" for share in FALSE_PERCENTS)
    print_head("Scans", "Method", *titles, "Drawn per 100 mm found, at 2% false")
    for axes, (kind, methods) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        for name, each in methods.items():
            found, false, drawn = np.mean(each, axis=0).T
            axes.plot(false, found, ".-", label=name)
            rising = np.maximum.accumulate(false)
            shares = np.interp(FALSE_PERCENTS, rising, found, left=np.nan).tolist()
            # Zigzags and spurs lie near the truth, yet lengthen every route and measurement.
            detour = float(np.interp(2, rising, 100 * (drawn - false) / found))
            print_row([kind, name, *shares, detour])
        axes.set(title=kind, xlim=(0, 15), xlabel="False length, % of the true", ylabel="Found, %")
    axes.legend()
    figure.suptitle(f"Real scans are compared with their thin twin's model-labelled tree. {NOTICE}")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = parser_for_unseen(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--plot", type=Path, required=True)
    options = parser.parse_args()
    model = read_model(options.model)
    rivals = trained_rivals(model, options.data, options.work)
    curves: dict[str, dict[str, list[Array]]] = {}
    joins: dict[str, dict[str, list[bool]]] = {}
    for kind, seen, true, allowed_mm, thin_trees in trials(options.data, model, rivals):
        spanned = spanned_by(rivals, seen)
        for (name, own), thin in zip(spanned.items(), thin_trees, strict=False):
            tips = tips_reached_otherwise(tree_of(own), thin)
            joins.setdefault(kind, {}).setdefault(name, []).extend(tips)
        for name, lines in lines_of(spanned):
            found = [true.percent(true.near(line.points_mm, FOUND_MM)) for line in lines]
            false = [line.lengths_mm[~line.near(allowed_mm, FALSE_MM)].sum() for line in lines]
            lengths = np.column_stack([false, [line.lengths_mm.sum() for line in lines]])
            points = np.column_stack([found, 100 * lengths / true.lengths_mm.sum()])
            curves.setdefault(kind, {}).setdefault(name, []).append(points)
    print_head("Tips reached by another way", *rivals)
    for kind, methods in joins.items():
        print_row([kind, *(f"{sum(own)} of {len(own)}" for own in methods.values())])
    print()
    report(curves, options.plot)


if __name__ == "__main__":
    main()
