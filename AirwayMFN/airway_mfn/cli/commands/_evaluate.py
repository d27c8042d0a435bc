"""airway-mfn evaluate."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

import airway_mfn
from airway_mfn._notice import NOTICE

PURPOSE = "score a mask against a reference"
_MEANINGS = {
    "d_fp": "mean distance from the prediction's centerline to the reference's",
    "d_fn": "mean distance from the reference's centerline to the prediction's",
    "d_err": "the mean of those two",
    "td": "share of the reference's length that was found",
    "bd": "share of the reference's branches that were found",
    "dice": "overlap of the two masks",
    "precision": "share of the prediction's voxels that lie in the reference",
    "extra": "share of the prediction's length that the reference lacks",
    "other_way": "share of the shared tips that the two trees reach by different ways",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prediction", type=Path, metavar="PREDICTION", help="the mask to score")
    add("reference", type=Path, metavar="REFERENCE", help="the true mask, on any grid")
    add(
        "--tolerance",
        type=float,
        default=0.0,
        metavar="MM",
        help="how near the prediction must come, for td and bd (default: 0)",
    )
    add("--unsure", type=Path, metavar="MASK", help="pieces that do not count as false")
    add("--json", action="store_true", help="print one JSON object instead of a table")


def run(options: Namespace) -> None:
    scores = airway_mfn.evaluate(
        options.prediction, options.reference, tolerance_mm=options.tolerance, unsure=options.unsure
    )
    if options.json:
        print(json.dumps(asdict(scores)))
        return
    for name, value in asdict(scores).items():
        unit = "mm" if name.startswith("d_") else "%"
        print(f"{name:<10}{value:7.2f} {unit:<4}{_MEANINGS[name]}")
    print(NOTICE)
