"""The network against OpenFOAM on the same tree, and against other results of the same patient."""

import argparse
import csv
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np

import airway_mfn
from airway_mfn._settings import QUIET_FLOW_L_PER_S
from airway_mfn.airflow._air import DENSITY_KG_PER_M3
from airway_mfn.airflow._ducts import ducts_of
from airway_mfn.airflow._network import resistors_of
from airway_mfn.anatomy.naming._posture import subtree_sums
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._supply import supply_of
from held_out import print_head, print_row


def network_loss_pa(result: airway_mfn.Extraction, case: Path, flow_l_per_s: float) -> float:
    """In the case's branches and their extensions, with the case's flows."""
    outcome, fed = result._outcome, np.zeros(len(result.tree.branches))
    shares = supply_of(outcome).shares
    ducts, _ = ducts_of(outcome, shares)
    for row in csv.DictReader((case / "outlets.csv").read_text("utf-8").splitlines()):
        duct, added = ducts[number := int(row["branch"])], float(row["extension_mm"])
        is_inlet = row["patch"] == "inlet"
        along = (
            [-added, *duct.along_mm] if is_inlet else [*duct.along_mm, duct.along_mm[-1] + added]
        )
        ends = (1, 0) if is_inlet else (0, 1)
        ducts[number] = replace(
            duct,
            along_mm=np.array(along) - along[0],
            diameters_mm=np.pad(duct.diameters_mm, ends, "edge"),
            flatness=np.pad(duct.flatness, ends, constant_values=1),
        )
        fed[number] = 0 if is_inlet else float(row["lung_share"])
    shares = subtree_sums(result.tree, fed)
    flows = shares * flow_l_per_s / 1000
    return float(resistors_of(result.tree, ducts, shares).resistances(flows) * flows @ shares)


def numbers_in(text: str) -> Array:
    """Those of the first list in a part of an OpenFOAM file."""
    found = re.search(r"\d+\s*\((.*?)\)\s*(;|// \*)", text, re.DOTALL)
    assert found, text[:200]
    return np.array(re.sub("[()]", " ", found[1]).split(), float)


def solver_losses_pa(case: Path, step: Path) -> tuple[float, float]:
    """Of total and of static pressure, from the inlet to the outlets, weighted by flow."""
    owners = numbers_in((case / "constant/polyMesh/owner").read_text()).astype(int)
    speeds, fluxes = (
        (step / name).read_text().partition("boundaryField")[2] for name in ("U", "phi")
    )
    pressures, patches = numbers_in((step / "p").read_text()), case / "constant/polyMesh/boundary"
    static = kinetic = inflow = 0.0
    for name, start in re.findall(
        r"(inlet|outlet_\d+)\s[^}]*startFace +(\d+)", patches.read_text()
    ):
        speed, flux = (numbers_in(text.partition(f" {name}\n")[2]) for text in (speeds, fluxes))
        kinetic -= flux @ (speed.reshape(-1, 3) ** 2).sum(axis=1) / 2
        if name == "inlet":
            inflow = -flux.sum()
        else:
            static -= flux @ pressures[owners[int(start) :][: len(flux)]]
    return DENSITY_KG_PER_M3 * (static + kinetic) / inflow, DENSITY_KG_PER_M3 * static / inflow


def against_openfoam(options: argparse.Namespace) -> None:
    print_head(
        *("Scan", "Cells", "checkMesh", "Steps", "Static drop, Pa", "OpenFOAM's loss, Pa"),
        *("At the step before, Pa", "Network's loss, Pa", "Difference, %"),
    )
    for folder in options.results:
        result, case = airway_mfn.load(folder), options.work / folder.name / "cfd"
        if not (log := case / "Allrun.log").exists():
            result.export(
                case.parent,
                cfd=True,
                level="segment",
                edge_mm=options.edge,
                extension=1,
                flow_l_per_s=options.flow,
            )
            with log.open("w") as file:
                subprocess.run(["sh", case / "Allrun"], stdout=file, stderr=file, check=True)
        *_, before, last = sorted(case.glob("[1-9]*"), key=lambda step: int(step.name))
        (total, static), network = (
            solver_losses_pa(case, last),
            network_loss_pa(result, case, options.flow),
        )
        said = log.read_text()
        print_row(
            [
                *(folder.name, re.findall(r"cells: +(\d+)", said)[-1]),
                *(re.findall(r"Mesh OK|Failed \d+ mesh checks", said)[-1], last.name),
                *(static, total, solver_losses_pa(case, before)[0], network),
                100 * (network / total - 1),
            ]
        )


def against_copies(options: argparse.Namespace) -> None:
    print_head(
        *("Scan", "Branches", "In the copy", "Resistance", "In the copy", "Difference, %"),
        "Most in a lobe's share, points",
    )
    for folders in zip(options.results[::2], options.results[1::2], strict=True):
        first, second = (airway_mfn.load(folder).airflow() for folder in folders)
        one, other = first.resistance_cmh2o_s_per_l, second.resistance_cmh2o_s_per_l
        shares = [
            [own.by_lobe.get(lobe, {}).get("flow_share") or 0 for lobe in first.by_lobe]
            for own in (first, second)
        ]
        print_row(
            [
                *(folders[1].name, len(first.branches), len(second.branches)),
                *(f"{one:.3f}", f"{other:.3f}", 100 * (other / one - 1)),
                100 * float(np.ptp(np.array(shares), axis=0).max()),
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = parser.add_subparsers(required=True)
    solver = kinds.add_parser("openfoam", help="export each to its segments, and solve it")
    solver.add_argument("results", type=Path, nargs="+")
    solver.add_argument("--work", type=Path, required=True, help="cases there are not solved again")
    solver.add_argument("--edge", type=float, default=1.0, metavar="MM")
    solver.add_argument("--flow", type=float, default=QUIET_FLOW_L_PER_S, metavar="L_PER_S")
    solver.set_defaults(run=against_openfoam)
    copies = kinds.add_parser("copies", help="compare each result with the one after it")
    copies.add_argument("results", type=Path, nargs="+")
    copies.set_defaults(run=against_copies)
    (options := parser.parse_args()).run(options)


if __name__ == "__main__":
    main()
