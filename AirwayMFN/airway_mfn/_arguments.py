"""The command line's grammar."""

import argparse
from pathlib import Path
from typing import NoReturn

from airway_mfn._errors import InputError
from airway_mfn._notice import NOTICE, VERSION
from airway_mfn._settings import (
    CLASSIFIER_STEPS,
    CROSSVAL_MFN_STEPS,
    CROSSVAL_STEPS,
    DEFAULTS,
    DISEASES,
    LUMENS,
    METHODS,
    MFN_STEPS,
    NETWORKS,
    RANGES,
    SPLITS,
    VARIANTS,
    WALLS,
)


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
        ("batch", "extract the trees of many scans", _batch),
        ("analyze", "name and measure the tree of an existing mask", _analyze),
        ("correct", "correct a saved result", _correct),
        ("route", "plan a route through a saved result", _route),
        ("export", "write a saved result's surface, polydata and report", _export),
        ("tissues", "cluster any volume into tissue classes", _tissues),
        ("evaluate", "score a mask against a reference", _evaluate),
        ("train", "train a model on scans and masks", _train),
        ("crossval", "run the paper's experiment on scans and masks", _crossval),
        ("simulate", "make chests with exact truth", _simulate),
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
    add(
        "--trachea",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="a point in the trachea, in LPS millimetres (default: found automatically)",
    )
    add("--corrections-from", type=Path, metavar="DIR", help="an earlier result of this scan")
    _series(parser)
    _extraction_settings(parser)


def _batch(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SCANS", help="a folder of scans, or a CSV list of them")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results")
    add("--jobs", type=int, metavar="N", help="scans at once (default: one per two cores, up to 8)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    _extraction_settings(parser)


def _series(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--series", help="its number or UID, if a DICOM folder holds several")


def _extraction_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", choices=METHODS, default="mfn", help="mfn (default), or one of its baselines")
    add(
        "--lumen",
        choices=LUMENS,
        default="refined",
        help="the boundary seen in the scan (default), or spheres along the centerlines",
    )
    add("--model", type=Path, metavar="PATH", help="a model from train (default: the shipped one)")
    _number(
        parser,
        "--sensitivity",
        "sensitivity",
        "higher keeps branches of lower belief",
    )
    add(
        "--network",
        choices=NETWORKS,
        default="auto",
        help="which MFN (default: extended, if the model has it)",
    )
    add(
        "--wall",
        choices=WALLS,
        default="labelled",
        help="end the mask where the training masks do (default), or at the physical wall",
    )
    _number(parser, "--tissue-components", "tissue_components", "the most that the mixture keeps")
    _number(parser, "--crf-iterations", "crf_iterations", "mean field updates of the CRF")
    for name, instead in (
        ("belief_propagation", "prune by the network's probabilities alone"),
        ("tissue_model", "use fixed thresholds, and take the scan's values as they are"),
        ("crf", "keep the classifier's own boundary"),
    ):
        add(f"--no-{name.replace('_', '-')}", dest=name, action="store_false", help=instead)
    _computing(parser)


def _analyze(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("mask", type=Path, metavar="MASK", help="every label above 0 is airway")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the result")
    add("--ct", type=Path, metavar="CT", help="its scan, for walls and true diameters")
    _series(parser)


def _correct(parser: argparse.ArgumentParser) -> None:
    _saved_result(parser)
    add, point = parser.add_mutually_exclusive_group(required=True).add_argument, ("X", "Y", "Z")
    add("--not-airway", type=float, nargs=3, metavar=point, help="remove this branch and all below")
    add("--airway-here", type=float, nargs=3, metavar=point, help="join a missed branch")
    add("--rename", nargs=4, metavar=(*point, "NAME"), help="name this branch")
    add("--undo", action="store_true", help="take back the last correction")
    add("--sensitivity", type=float, metavar="N", help="prune again, from 0 to 1")


def _route(parser: argparse.ArgumentParser) -> None:
    _saved_result(parser)
    for axis in "xyz":
        parser.add_argument(axis, type=float, metavar=axis.upper(), help="of the target")


def _export(parser: argparse.ArgumentParser) -> None:
    _saved_result(parser)
    parser.add_argument("--open-outlets", action="store_true", help="cut the surface's ends open")
    parser.add_argument("--split", choices=SPLITS, help="also write the lumen in these parts")


def _saved_result(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", type=Path, metavar="DIR", help="from extract or analyze; points are LPS mm")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write (default: the same)")


def _tissues(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("volume", type=Path, metavar="VOLUME", help="a volume file or a DICOM folder")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the result")
    _number(parser, "--components", "tissue_components", "the most that the mixture keeps")
    _series(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prediction", type=Path, metavar="PREDICTION", help="the mask to score")
    add("reference", type=Path, metavar="REFERENCE", help="the true mask, on any grid")
    add("--tolerance", type=float, default=0.0, metavar="MM", help="for TD and BD (default: 0)")
    add("--unsure", type=Path, metavar="MASK", help="pieces that do not count as false")
    add("--json", action="store_true", help="print one JSON object instead of a table")


def _train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the .npz file to write")
    add("--exclude", nargs="+", action="extend", default=[], metavar="NAME", help="scans to skip")
    add("--from", dest="start_from", metavar="MODEL", help="a model to fine-tune, or: shipped")
    add("--unlabelled", type=Path, metavar="DIR", help="scans for that model to label")
    _learning(parser, CLASSIFIER_STEPS, MFN_STEPS)


def _crossval(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for models and report")
    add("--folds", type=int, default=4, metavar="N", help="groups of patients (default: 4)")
    add("--variants", nargs="+", choices=VARIANTS, default=VARIANTS, help="to score (default: all)")
    add("--jobs", type=int, default=2, metavar="N", help="folds at once (default: 2)")
    _learning(parser, CROSSVAL_STEPS, CROSSVAL_MFN_STEPS)


def _learning(parser: argparse.ArgumentParser, steps: int, mfn_steps: int) -> None:
    add = parser.add_argument
    add("scans", type=Path, metavar="SCANS", help="a folder of volume files or DICOM folders")
    add("masks", type=Path, metavar="MASKS", help="a folder of masks, named as their scans are")
    add("--unsure", type=Path, metavar="DIR", help="masks of voxels to leave out of the loss")
    for flag, default, meaning in (
        ("--steps", steps, "training steps of the voxel classifier"),
        ("--mfn-steps", mfn_steps, "training steps of the stages after it"),
        ("--seed", 0, "seed of every random choice"),
    ):
        add(flag, type=int, default=default, metavar="N", help=f"{meaning} (default: {default})")
    add("--note", default="", metavar="TEXT", help="kept in the model: whose data and labels")
    _computing(parser)


def _simulate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for scans, masks, trees")
    add("--count", type=int, default=1, metavar="N", help="how many chests (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="the first chest's number (default: 0)")
    add("--diseases", nargs="*", choices=DISEASES, help="these, or none (default: at random)")
    add("--slice", type=float, default=1.0, metavar="MM", help="from 0.5 to 5 (default: 1)")
    add("--scale", type=float, default=1.0, metavar="X", help="from 0.5 to 1.2; an adult is 1")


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


def _number(parser: argparse.ArgumentParser, flag: str, setting: str, meaning: str) -> None:
    default, (low, high) = getattr(DEFAULTS, setting), RANGES[setting]
    parser.add_argument(
        flag,
        type=type(default),
        default=default,
        metavar="N",
        help=f"{meaning}, from {low:g} to {high:g} (default: {default})",
    )


def _computing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", type=int, metavar="N", help="processor threads (default: one per core)")
    add("--device", default="auto", metavar="D", help="auto (default), cpu, cuda or cuda:N")
