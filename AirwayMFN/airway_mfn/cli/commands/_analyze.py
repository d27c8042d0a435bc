"""airway-mfn analyze."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn.cli._options import add_absent, add_lungs, add_series
from airway_mfn.cli._output import save_and_print
from airway_mfn.io._staging import check_writable

PURPOSE = "name and measure the tree of an existing mask"
_MASK_FILES = ("mask.nii.gz", "airways.seg.nrrd")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("mask", type=Path, metavar="MASK", help="a label map, segmentation or probability")
    add("--label", metavar="N|NAME", help="the airways' label; several with commas, or all")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the result")
    add(
        "--ct", type=Path, metavar="CT", help="the mask's scan, to measure walls and true diameters"
    )
    add_series(parser)
    add_lungs(parser)
    add_absent(add)


def run(options: Namespace) -> None:
    if (
        options.mask.resolve().parent == options.output.resolve()
        and options.mask.name in _MASK_FILES
    ):
        raise airway_mfn.InputError(
            f"the result would overwrite {options.mask}. Choose another folder."
        )
    check_writable(options.output)
    result = airway_mfn.analyze(
        options.mask,
        ct=options.ct,
        series=options.series,
        label=options.label,
        lungs=options.lungs,
        lobes=options.lobes,
        absent=options.absent,
    )
    save_and_print(result, options.output)
