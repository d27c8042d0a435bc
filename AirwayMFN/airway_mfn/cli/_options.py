"""Options that several commands take."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Any

from airway_mfn._settings import DEFAULTS, RANGES, Drawing, Method, Network, Wall


def add_series(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--series",
        help="which DICOM series to read, by its number or UID; 3:2 is acquisition 2 of series 3",
    )


def add_lungs(
    parser: ArgumentParser, metavar: str = "MASK", which: str = "a mask of the lobes"
) -> None:
    add = parser.add_argument
    add("--lungs", action="store_true", help="also measure lobes, densities, arteries and plugs")
    add("--lobes", type=Path, metavar=metavar, help=f"{which}, to use instead of finding them")


def add_absent(add: Callable[..., object]) -> None:
    words = "lobes that were removed, such as RUL"
    add("--absent", action="extend", nargs="+", default=[], metavar="LOBE", help=words)


def add_extraction_settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--method",
        choices=_names(Method),
        default="mfn",
        help="mfn, the mean field network (default), or one of two simpler methods to compare with",
    )
    add(
        "--lumen",
        choices=_names(Drawing),
        default="refined",
        help="draw the lumen as the scan shows it (default), or as spheres along the centerlines",
    )
    add("--model", type=Path, metavar="PATH", help="a model from train (default: the shipped one)")
    add_number(
        parser,
        "--sensitivity",
        "sensitivity",
        "a higher value keeps more of the faint branches",
    )
    add(
        "--network",
        choices=_names(Network),
        default="auto",
        help="the mean field network as in the paper, or our extended one (default)",
    )
    add(
        "--wall",
        choices=_names(Wall),
        default="auto",
        help="end the mask at the physical wall (default), or where the training masks do",
    )
    add_number(
        parser,
        "--tissue-components",
        "tissue_components",
        "the most components of the tissue model",
    )
    add_number(
        parser, "--crf-iterations", "crf_iterations", "how often the lumen's outline is refined"
    )
    for name, instead in (
        ("belief_propagation", "choose branches by the network's probabilities alone"),
        ("tissue_model", "use fixed thresholds, and take the scan's values as they are"),
        ("crf", "do not refine the lumen's outline against the scan"),
    ):
        add(f"--no-{name.replace('_', '-')}", dest=name, action="store_false", help=instead)
    add_device(parser)


def add_saved_result(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", type=Path, metavar="DIR", help="a result folder, from extract or analyze")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write (default: there too)")


def add_learning(parser: ArgumentParser, steps: int, mfn_steps: int) -> None:
    add = parser.add_argument
    add("scans", type=Path, metavar="SCANS", help="a folder of volume files or DICOM folders")
    add("masks", type=Path, metavar="MASKS", help="a folder of masks, named as their scans are")
    add("--unsure", type=Path, metavar="DIR", help="masks of voxels that training ignores")
    for flag, default, meaning in (
        ("--steps", steps, "training steps of the voxel classifier"),
        ("--mfn-steps", mfn_steps, "training steps of the stages after it"),
        ("--seed", 0, "seed of every random choice"),
    ):
        add(flag, type=int, default=default, metavar="N", help=f"{meaning} (default: {default})")
    add("--note", default="", metavar="TEXT", help="where the data came from; kept in the model")
    add_device(parser)


def add_number(parser: ArgumentParser, flag: str, setting: str, meaning: str) -> None:
    default, (low, high) = getattr(DEFAULTS, setting), RANGES[setting]
    parser.add_argument(
        flag,
        type=type(default),
        default=default,
        metavar="N",
        help=f"{meaning}, from {low:g} to {high:g} (default: {default})",
    )


def add_device(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", default="auto", metavar="D", help="auto (default), cpu, cuda or cuda:N")


def settings_in(options: Namespace) -> dict[str, Any]:
    """The options that are fields of `Settings`."""
    return {name: value for name, value in vars(options).items() if name in asdict(DEFAULTS)}


def _names(choice: type[StrEnum]) -> list[str]:
    return [each.value for each in choice]
