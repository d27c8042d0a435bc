"""airway-mfn tissues."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.cli._options import add_number, add_series
from airway_mfn.cli._output import warn
from airway_mfn.io._staging import check_writable

PURPOSE = "cluster any volume into tissue classes"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("volume", type=Path, metavar="VOLUME", help="a volume file or a DICOM folder")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the result")
    add_number(
        parser, "--components", "tissue_components", "the most components of the tissue model"
    )
    add_series(parser)


def run(options: Namespace) -> None:
    check_writable(options.output)
    result = airway_mfn.tissues(
        options.volume, components=options.components, series=options.series
    )
    warn(result.save(options.output))
    print(f"{', '.join(result.names)}. {NOTICE}")
    print(f"Wrote {options.output / 'tissues.seg.nrrd'}")
