"""airway-mfn route."""

from argparse import ArgumentParser, Namespace

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.cli._options import add_saved_result
from airway_mfn.cli._output import warn
from airway_mfn.io._staging import staged_folder
from airway_mfn.io.results._exports import write_route
from airway_mfn.planning._routes import describe_route

PURPOSE = "plan a route through a saved result"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    for axis in "xyz":
        parser.add_argument(axis, type=float, metavar=axis.upper(), help="of the target")


def run(options: Namespace) -> None:
    route = airway_mfn.load(options.result).route((options.x, options.y, options.z))
    with staged_folder(folder := options.output or options.result) as staging:
        write_route(staging, route)
    warn(route.warnings)
    print(f"{describe_route(route)} {NOTICE}\nWrote {folder / 'route.mrk.json'}")
