"""airway-mfn crossval."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn._settings import CROSSVAL_MFN_STEPS, CROSSVAL_STEPS, VARIANTS
from airway_mfn.cli._options import add_learning
from airway_mfn.cli._output import ProgressLines

PURPOSE = "cross-validate every method on scans and masks, as the paper did"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for models and report")
    add("--folds", type=int, default=4, metavar="N", help="groups of patients (default: 4)")
    add(
        "--variants",
        nargs="+",
        choices=VARIANTS,
        default=VARIANTS,
        help="the versions of each scan to score (default: all)",
    )
    add("--jobs", type=int, default=2, metavar="N", help="folds at once (default: 2)")
    add_learning(parser, CROSSVAL_STEPS, CROSSVAL_MFN_STEPS)


def run(options: Namespace) -> None:
    airway_mfn.crossval(
        options.scans,
        options.masks,
        options.output,
        unsure=options.unsure,
        folds=options.folds,
        variants=options.variants,
        jobs=options.jobs,
        steps=options.steps,
        mfn_steps=options.mfn_steps,
        seed=options.seed,
        note=options.note,
        device=options.device,
        threads=options.threads,
        progress=ProgressLines(),
    )
    print(f"Wrote {options.output / 'report.md'}")
