"""airway-mfn compare."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.cli._output import warn
from airway_mfn.io._staging import check_writable
from airway_mfn.rendering._comparison_page import describe_changes

PURPOSE = "match two saved results of one patient, and flag what changed"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=Path, metavar="FIRST", help="the result of the earlier or breathed-in scan")
    add("second", type=Path, metavar="SECOND", help="the result of the later or breathed-out scan")
    add("-o", "--output", type=Path, metavar="DIR", required=True, help="where to write")
    add("--expiration", action="store_true", help="also measure air trapping and collapse")


def run(options: Namespace) -> None:
    check_writable(options.output)
    comparison = airway_mfn.compare(options.first, options.second, expiration=options.expiration)
    warn([*comparison.save(options.output), *comparison.warnings])
    print(f"{describe_changes(comparison._changes)} {NOTICE}")
    print(f"Page: {options.output / 'comparison.html'}")
