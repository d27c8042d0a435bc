"""airway-mfn export."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import airway_mfn
from airway_mfn._settings import LEVELS, SPLITS, SurfaceSettings
from airway_mfn.cli._options import add_saved_result, add_series
from airway_mfn.cli._output import warn
from airway_mfn.io._staging import locked

PURPOSE = "write a result's surface, centerlines and report"


def add_arguments(parser: ArgumentParser) -> None:
    add_saved_result(parser)
    parser.add_argument("--open-outlets", action="store_true", help="cut the surface's ends open")
    parser.add_argument(
        "--split", choices=SPLITS, help="also write the mask, divided into these parts"
    )
    parser.add_argument(
        "--ct", type=Path, help="the result's scan, to show cross-sections in the report"
    )
    add_series(parser)
    add = parser.add_argument
    words = "also write a DICOM segmentation and report for this series; both identify the patient"
    add("--dicom", type=Path, metavar="SERIES", help=words)
    add("--cfd", action="store_true", help="write a surface and an OpenFOAM case for airflow")
    add("--level", choices=LEVELS, help="end the surfaces at the bronchi of this level")
    add(
        "--edge",
        type=float,
        metavar="MM",
        help="the triangles' size (default: to suit each airway)",
    )
    add("--hollow", type=float, metavar="MM", help="also write a shell this thick, for printing")
    for flag, name, metavar, meaning in (
        ("--max-generation", "max_generation", "N", "end the surfaces at this generation"),
        ("--min-diameter", "min_diameter_mm", "MM", "end them before any narrower branch"),
        ("--extension", "extension", "N", "the flow extensions' length, in diameters (default 3)"),
        ("--flow", "flow_l_per_s", "L_PER_S", "the case's flow through the trachea (default 0.5)"),
    ):
        default = getattr(SurfaceSettings, name)
        add(flag, type=type(default), default=default, metavar=metavar, help=meaning)


def run(options: Namespace) -> None:
    with locked(folder := options.output or options.result):
        result = airway_mfn.load(options.result)
        warn(
            result.export(
                folder,
                open_outlets=options.open_outlets,
                split=options.split,
                ct=options.ct,
                series=options.series,
                cfd=options.cfd,
                hollow_mm=options.hollow,
                max_generation=options.max_generation,
                min_diameter_mm=options.min_diameter,
                extension=options.extension,
                level=options.level,
                edge_mm=options.edge,
                flow_l_per_s=options.flow,
                dicom=options.dicom,
            )
        )
    if options.dicom:
        print(f"DICOM: {folder / 'dicom'}")
    if options.cfd:
        print(f"Case: {folder / 'cfd' / 'Allrun'}")
    print(f"Report: {folder / 'report.html'}")
