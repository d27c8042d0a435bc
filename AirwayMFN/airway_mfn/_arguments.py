"""The command line's grammar."""

import argparse
from pathlib import Path
from typing import NoReturn

from airway_mfn._errors import InputError
from airway_mfn._notice import NOTICE, VERSION
from airway_mfn._settings import CLASSIFIER_STEPS, LUMENS, METHODS, MFN_STEPS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    # Abbreviations are off, or each new option would break the scripts that used one.
    parser = _Parser(
        prog="airway-mfn",
        description="Extract the airway tree from a chest CT.",
        epilog=NOTICE,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"airway-mfn {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose, add_arguments in (
        ("extract", "extract the tree from a scan", _extract),
        ("evaluate", "score a mask against a reference", _evaluate),
        ("train", "train a model on scans and masks", _train),
        ("demo", "simulate a chest and extract its tree", _demo),
    ):
        command = commands.add_parser(
            name, help=purpose, description=purpose, epilog=NOTICE, allow_abbrev=False
        )
        add_arguments(command)
    return parser


def _extract(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", type=Path, metavar="CT", help="a volume file or a DICOM folder")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the result")
    add("--method", choices=METHODS, default="mfn", help="mfn (default), or one of its baselines")
    add(
        "--lumen",
        choices=LUMENS,
        default="refined",
        help="the boundary seen in the scan (default), or spheres along the centerlines",
    )
    add(
        "--trachea",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="a point in the trachea, in LPS millimetres (default: found automatically)",
    )
    add("--model", type=Path, metavar="PATH", help="a model from train (default: the shipped one)")
    _computing(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prediction", type=Path, metavar="PREDICTION", help="the mask to score")
    add("reference", type=Path, metavar="REFERENCE", help="the true mask, on any grid")
    add("--tolerance", type=float, default=0.0, metavar="MM", help="for TD and BD (default: 0)")
    add("--unsure", type=Path, metavar="MASK", help="pieces that do not count as false")
    add("--json", action="store_true", help="print one JSON object instead of a table")


def _train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scans", type=Path, metavar="SCANS", help="a folder of volume files or DICOM folders")
    add("masks", type=Path, metavar="MASKS", help="a folder of masks, named as their scans are")
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the .npz file to write")
    add("--unsure", type=Path, metavar="DIR", help="masks of voxels to leave out of the loss")
    add("--exclude", nargs="+", action="extend", default=[], metavar="NAME", help="scans to skip")
    for flag, default, meaning in (
        ("--steps", CLASSIFIER_STEPS, "training steps of the voxel classifier"),
        ("--mfn-steps", MFN_STEPS, "training steps of the mean field network"),
        ("--seed", 0, "seed of every random choice"),
    ):
        add(flag, type=int, default=default, metavar="N", help=f"{meaning} (default: {default})")
    add("--note", default="", metavar="TEXT", help="kept in the model: whose data and labels")
    _computing(parser)


def _demo(parser: argparse.ArgumentParser) -> None:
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


def _computing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", type=int, metavar="N", help="processor threads (default: one per core)")
    add("--device", default="auto", metavar="D", help="auto (default), cpu, cuda or cuda:N")
