"""airway-mfn route."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.cli._options import add_saved_result, add_series
from airway_mfn.cli._output import warn
from airway_mfn.cli._points import add_frame, is_stated
from airway_mfn.io._staging import locked
from airway_mfn.planning._wording import describe_route

PURPOSE = "plan a bronchoscopy through a saved result"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    for axis in "xyz":
        parser.add_argument(axis, type=float, metavar=axis.upper(), help="the target, in mm")
    parser.add_argument("--scope", type=float, metavar="MM", help="the bronchoscope's diameter")
    parser.add_argument(
        "--ct", type=Path, help="the result's scan, to outline the lesion and plan beyond the tree"
    )
    parser.add_argument(
        "--lesion", type=Path, metavar="MASK", help="the lesion's mask, if you have one"
    )
    parser.add_argument("--case", default="", metavar="NAME", help="the heading of the plan's page")
    add_frame(parser)
    add_series(parser)


def run(options: Namespace) -> None:
    target = options.x, options.y, options.z
    with locked(folder := options.output or options.result):
        result = airway_mfn.load(options.result)
        ras = False if is_stated(target) else options.ras
        route = result.route(
            target,
            scope_mm=options.scope,
            ct=options.ct,
            series=options.series,
            ras=ras,
            lesion=options.lesion,
        )
        notes = result.save_plan(route, folder, case=options.case)
    warn([*notes, *route.warnings])
    print(f"{describe_route(route)} {NOTICE}")
    print(f"Wrote {folder / 'route.mrk.json'}\nPlan: {folder / 'plan.html'}")
