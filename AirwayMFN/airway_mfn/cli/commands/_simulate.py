"""airway-mfn simulate."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn._settings import DISEASES
from airway_mfn.cli._output import ProgressLines

PURPOSE = "simulate chest CTs, with their true masks and trees"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for scans, masks, trees")
    add("--count", type=int, default=1, metavar="N", help="how many chests (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="the first chest's number (default: 0)")
    add("--diseases", nargs="*", choices=DISEASES, help="these, or none (default: at random)")
    add(
        "--slice",
        type=float,
        default=1.0,
        metavar="MM",
        help="slice thickness, from 0.5 to 5 (default: 1)",
    )
    add(
        "--scale",
        type=float,
        default=1.0,
        metavar="X",
        help="the chest's size, from 0.5 to 1.2; an adult is 1",
    )


def run(options: Namespace) -> None:
    airway_mfn.simulate(
        options.output,
        count=options.count,
        seed=options.seed,
        diseases=options.diseases,
        slice_mm=options.slice,
        scale=options.scale,
        progress=ProgressLines(),
    )
    print(f"Wrote {options.output}")
