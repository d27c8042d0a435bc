"""airway-mfn evaluate."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

import airway_mfn
from airway_mfn._notice import NOTICE

PURPOSE = "score a mask against a reference"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prediction", type=Path, metavar="PREDICTION", help="the mask to score")
    add("reference", type=Path, metavar="REFERENCE", help="the true mask, on any grid")
    add("--tolerance", type=float, default=0.0, metavar="MM", help="for TD and BD (default: 0)")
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
        print(f"{name:<10}{value:7.2f} {'mm' if name.startswith('d_') else '%'}")
    print(NOTICE)
