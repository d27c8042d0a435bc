"""airway-mfn demo."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn.cli._output import ProgressLines, print_result

PURPOSE = "simulate a chest and extract its tree"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("airway-mfn-output"),
        metavar="DIR",
        help="folder for the result (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="which chest to simulate (default: 0)")


def run(options: Namespace) -> None:
    result, scores = airway_mfn.demo(options.output, seed=options.seed, progress=ProgressLines())
    print(f"Simulated chest: {scores.td:.0f}% of the tree's length found, Dice {scores.dice:.0f}%.")
    print_result(result, options.output)
