"""What the benchmarks on scans with references share: their options, and one classification."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk
import torch

from airway_mfn._progress import silent
from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn._volume import Volume, image_on
from airway_mfn.anatomy._outcome import Outcome, resolve
from airway_mfn.extraction._chest import Chest
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import airway_probability, trace_airways
from airway_mfn.extraction._roi import find_chest
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.inference._tracking import Nodes
from airway_mfn.io._folders import volume_name, volumes_in
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from airway_mfn.learning._cases import Case, load_cases
from airway_mfn.learning._metrics import Scores, score_lumen

CPU = torch.device("cpu")


def parser_for(purpose: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=purpose)
    parser.add_argument("--data", type=Path, required=True, help="has thin, reference and unsure")
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--scans", nargs="+", help="default: all that the model did not train on")
    return parser


def held_out(options: argparse.Namespace) -> tuple[list[Case], Model]:
    model, data = read_model(options.model), options.data
    earlier = (model.provenance.get("started_from") or {}).get("cases") or []
    known = {case["name"] for case in model.provenance["cases"] + earlier}
    present = set(map(volume_name, volumes_in(data / "thin").values()))
    skipped = present - set(options.scans) if options.scans else present & known
    if skipped == present:
        raise SystemExit("No scan is left to score. Give a fold's --model, or name --scans.")
    return load_cases(data / "thin", data / "reference", data / "unsure", skipped, silent), model


@dataclass(frozen=True)
class Classified:
    scan: sitk.Image
    chest: Chest
    probability: Volume
    nodes: Nodes

    def trace(self, model: Model, settings: Settings = DEFAULTS) -> Outcome:
        found = trace_airways(
            self.scan, self.chest, self.probability, self.nodes, settings, model, silent
        )
        return resolve(found.candidates, settings.sensitivity)


def classify(scan: sitk.Image, model: Model, chest: Chest | None = None) -> Classified:
    chest = chest or find_chest(scan, DEFAULTS, silent)
    probability = airway_probability(chest, DEFAULTS, model, CPU, silent)
    return Classified(scan, chest, probability, smooth_branches(probability))


def score(outcome: Outcome, case: Case) -> Scores:
    return score_lumen(image_on(outcome.candidates.frame, outcome.mask), case.reference, 1.0)


def print_row(cells: Iterable[object]) -> None:
    print(
        "|",
        " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def print_head(*titles: str) -> None:
    print_row(titles)
    print("|---" * len(titles) + "|")
