"""airway-mfn route."""

from argparse import ArgumentParser, Namespace

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.cli._options import add_saved_result
from airway_mfn.cli._output import warn
from airway_mfn.io._staging import locked
from airway_mfn.io.results._exports import write_route
from airway_mfn.io.results._keeping import result_files
from airway_mfn.planning._routes import describe_route

PURPOSE = "plan a route through a saved result"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    for axis in "xyz":
        parser.add_argument(axis, type=float, metavar=axis.upper(), help="of the target")


def run(options: Namespace) -> None:
    notes: list[str] = []
    with locked(folder := options.output or options.result):
        result = airway_mfn.load(options.result)
        route = result.route((options.x, options.y, options.z))
        with result_files(folder, result._tree_id, notes) as staging:
            write_route(staging, route)
    warn([*notes, *route.warnings])
    print(f"{describe_route(route)} {NOTICE}\nWrote {folder / 'route.mrk.json'}")
