"""airway-mfn correct."""

from argparse import ArgumentParser, Namespace

import airway_mfn
from airway_mfn.cli._options import add_saved_result
from airway_mfn.cli._output import save_and_print
from airway_mfn.io._staging import locked

PURPOSE = "correct a saved result"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    add, point = parser.add_mutually_exclusive_group(required=True).add_argument, ("X", "Y", "Z")
    add("--not-airway", type=float, nargs=3, metavar=point, help="remove this branch and all below")
    add("--airway-here", type=float, nargs=3, metavar=point, help="join a missed branch")
    add("--rename", nargs=4, metavar=(*point, "NAME"), help="name this branch")
    add("--undo", action="store_true", help="take back the last correction")
    add("--sensitivity", type=float, metavar="N", help="prune again, from 0 to 1")


def run(options: Namespace) -> None:
    # Held from reading to writing, so that a second command corrects the first one's result.
    with locked(folder := options.output or options.result):
        save_and_print(_corrected(airway_mfn.load(options.result), options), folder)


def _corrected(result: airway_mfn.Extraction, options: Namespace) -> airway_mfn.Extraction:
    if options.not_airway:
        result = result.not_airway(options.not_airway)
    elif options.airway_here:
        result = result.airway_here(options.airway_here)
    elif options.rename:
        try:
            point = [float(text) for text in options.rename[:3]]
        except ValueError as error:
            raise airway_mfn.InputError("--rename takes three numbers and then the name") from error
        result = result.rename(point, options.rename[3])
    elif options.undo:
        result = result.undo()
    else:
        result = result.with_sensitivity(options.sensitivity)
    return result
