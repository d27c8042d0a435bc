"""airway-mfn correct."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn.cli._options import add_absent, add_saved_result
from airway_mfn.cli._output import save_and_print
from airway_mfn.cli._points import add_frame, number, points_in
from airway_mfn.cohort._record import is_in_batch
from airway_mfn.io._staging import locked
from airway_mfn.io.reading._values import read_ct
from airway_mfn.io.results._pictures import write_pictures
from airway_mfn.rendering.review._places import branch_words

PURPOSE = "correct a saved result"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    add_frame(parser)
    parser.add_argument("--series", help=SUPPRESS)
    add, point = parser.add_mutually_exclusive_group(required=True).add_argument, ("X", "Y", "Z")
    add("--not-airway", type=float, nargs=3, metavar=point, help="remove this branch and all below")
    add("--airway-here", type=float, nargs=3, metavar=point, help="join a missed branch")
    add("--rename", nargs=4, metavar=(*point, "NAME"), help="name this branch")
    add("--draw", type=float, nargs="+", metavar="X Y Z", help="add a branch through these points")
    add(
        "--reconnect",
        type=float,
        nargs=6,
        metavar=point * 2,
        help="move the branch at the first point to the parent at the second",
    )
    add(
        "--take-edit",
        type=Path,
        metavar="MASK",
        help="take over an edited copy of the result's mask",
    )
    add_absent(add)
    add(
        "--accept", type=float, nargs=3, metavar=point, help="confirm the tree at a place to review"
    )
    add(
        "--reviewed",
        action="store_true",
        help="list the places to review; once none is left, mark the result as reviewed",
    )
    add("--undo", action="store_true", help="take back the last step")
    add(
        "--sensitivity",
        type=float,
        metavar="N",
        help="keep more or fewer faint branches, from 0 to 1",
    )
    # For a batch, to draw a corrected result on its CT again.
    add("--pictures-from", type=Path, help=SUPPRESS)


def run(options: Namespace) -> None:
    # Held from reading to writing, so that a second command corrects the first one's result.
    with locked(folder := options.output or options.result):
        result = airway_mfn.load(options.result)
        if options.pictures_from:
            scan = read_ct(options.pictures_from, options.series).image
            write_pictures(options.result, result._outcome, scan)
            return
        if options.reviewed:
            _list_places(result, is_ras=bool(options.ras))
        save_and_print(_corrected(result, options), folder)
    if options.undo:
        print(f"Took back {result.last_step}.")
    if is_in_batch(folder):
        print("Repeat the batch to bring its tables and pages up to date.")


def _list_places(result: airway_mfn.Extraction, *, is_ras: bool) -> None:
    """With each point as `--accept` and `--not-airway` take it."""
    for doubt in result.doubts:
        branch, (x, y, z) = result.tree.branches[doubt.branch], doubt.point
        x, y = (-x, -y) if is_ras else (x, y)
        print(f"{x:.2f} {y:.2f} {z:.2f}  {branch_words(vars(branch))}: {doubt.reason}")
    if result.doubts:
        frame = "--ras " * is_ras
        print(
            f"Confirm each with {frame}--accept X Y Z, or remove it with {frame}--not-airway X Y Z."
        )


def _corrected(result: airway_mfn.Extraction, options: Namespace) -> airway_mfn.Extraction:
    if options.not_airway:
        result = result.not_airway(points_in(options.not_airway, options)[0])
    elif options.airway_here:
        result = result.airway_here(points_in(options.airway_here, options)[0])
    elif options.rename:
        try:
            numbers = list(map(number, options.rename[:3]))
        except ArgumentTypeError as error:
            raise airway_mfn.InputError("--rename takes three numbers and then the name") from error
        result = result.rename(points_in(numbers, options)[0], options.rename[3])
    elif options.draw:
        result = result.draw(points_in(options.draw, options))
    elif options.reconnect:
        result = result.reconnect(*points_in(options.reconnect, options))
    elif options.take_edit:
        result = result.with_edit(options.take_edit)
    elif options.absent:
        is_anew = "none" in map(str.lower, options.absent)
        result = result.with_absent([*options.absent, *(() if is_anew else result.absent)])
    elif options.accept:
        result = result.accept(points_in(options.accept, options)[0])
    elif options.reviewed:
        result = result.as_reviewed()
    elif options.undo:
        result = result.undo()
    else:
        result = result.with_sensitivity(options.sensitivity)
    return result
