"""airway-mfn airflow."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn._settings import QUIET_FLOW_L_PER_S
from airway_mfn.airflow._airflow import Airflow, states_of
from airway_mfn.api._airflow import Place
from airway_mfn.cli._options import add_saved_result
from airway_mfn.cli._output import warn
from airway_mfn.cli._points import add_frame, number, points_in
from airway_mfn.io._staging import locked

PURPOSE = "compute a result's airway resistance, and each lobe's share of the air"

_FORMS = "--shut takes a name or X Y Z, and --open either of them and then a diameter in mm"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    add, words = parser.add_argument, "the flow into the trachea (default: 0.5)"
    add("--flow", type=float, default=QUIET_FLOW_L_PER_S, metavar="L_PER_S", help=words)
    for flag, metavar, meaning in (
        ("--open", ("NAME|X Y Z", "MM"), "widen this bronchus to MM, as a stent would"),
        ("--shut", "NAME|X Y Z", "shut this bronchus, as a valve would"),
    ):
        add(flag, nargs="+", action="append", default=[], metavar=metavar, help=meaning)
    add_frame(parser)


def run(options: Namespace) -> None:
    try:
        opened = [(_place(words[:-1], options), number(words[-1])) for words in options.open]
        shut = [_place(words, options) for words in options.shut]
    except ArgumentTypeError as error:
        raise airway_mfn.InputError(f"{error}: {_FORMS}") from error
    with locked(folder := options.output or options.result):
        result = airway_mfn.load(options.result)
        airflow = result.airflow(options.flow, opened=opened, shut=shut)
        notes = result.save_airflow(airflow, folder)
    warn([*notes, *airflow.warnings])
    _print(airflow)
    print(f"{NOTICE}\nTable: {folder / 'airflow.csv'}\nPicture: {folder / 'airflow.png'}")


def _place(words: Sequence[str], options: Namespace) -> Place:
    if len(words) == 1:
        return words[0]
    if len(words) != 3:
        raise airway_mfn.InputError(_FORMS)
    return points_in([*map(number, words)], options)[0]


def _print(airflow: Airflow) -> None:
    states = states_of(airflow)
    if airflow.changes:
        print(f"Before and after: {', '.join(map(str, airflow.changes))}.")
    resistances = " -> ".join(f"{own.resistance_cmh2o_s_per_l:.3f}" for own in states)
    drops = " -> ".join(f"{own.pressure_drop_pa:.1f}" for own in states)
    print(f"Resistance: {resistances} cmH2O s/L at {airflow.flow_l_per_s:g} L/s ({drops} Pa)")
    for lobe, row in airflow.by_lobe.items():
        shares = " -> ".join(f"{own.by_lobe[lobe]['flow_share']:5.1%}" for own in states)
        print(f"{lobe}: {shares} of the air, for {row['lung_share']:5.1%} of the lung")
