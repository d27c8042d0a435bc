"""airway-mfn extract."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from functools import cache, partial
from pathlib import Path

import airway_mfn
from airway_mfn.cli._options import (
    add_absent,
    add_extraction_settings,
    add_lungs,
    add_series,
    settings_in,
)
from airway_mfn.cli._output import ProgressLines, save_and_print
from airway_mfn.cli._points import add_frame, points_in
from airway_mfn.io._staging import check_writable
from airway_mfn.io.reading._values import read_ct
from airway_mfn.io.results._pictures import write_pictures
from airway_mfn.io.results._stored_result import OtherScanError

PURPOSE = "extract the tree from a scan"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "scan",
        type=Path,
        metavar="CT",
        help="a volume file, or DICOM files: their folder, a zip or one of them",
    )
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the result")
    add(
        "--trachea",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="a point in the trachea, in millimetres (default: found automatically)",
    )
    add(
        "--corrections-from",
        type=Path,
        metavar="DIR",
        help="repeat the corrections of this earlier result",
    )
    # For a batch, whose pages show the CT.
    add("--pictures", action="store_true", help=SUPPRESS)
    # For a batch, in which the scan that took another's place may be another patient's.
    add("--only-if-they-fit", action="store_true", help=SUPPRESS)
    add_frame(parser)
    add_series(parser)
    add_lungs(parser)
    add_absent(add)
    add_extraction_settings(parser)


def run(options: Namespace) -> None:
    check_writable(options.output)
    progress = ProgressLines()
    # Kept only for the pictures. Otherwise the scan is freed before the result is written.
    read = cache(partial(read_ct, options.scan, options.series))
    extract = partial(
        airway_mfn.extract,
        read if options.pictures else options.scan,
        **settings_in(options),
        series=options.series,
        trachea=options.trachea and points_in(options.trachea, options)[0],
        lungs=options.lungs,
        lobes=options.lobes,
        absent=options.absent,
        model=options.model,
        device=options.device,
        threads=options.threads,
        progress=progress,
    )
    try:
        result = extract(corrections_from=options.corrections_from)
    except OtherScanError:
        if not options.only_if_they_fit:
            raise
        result = extract()
    progress("Writing the result", 0.0)
    save_and_print(result, options.output)
    if options.pictures:
        write_pictures(options.output, result._outcome, read().image)
