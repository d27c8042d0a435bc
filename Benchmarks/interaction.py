"""Time what a user waits for after a click, in the core and with the scene redrawn.

Run it with Testing/run_in_mrml.py, and give it a scan.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import slicer

from airway_mfn import Extraction
from AirwayMFN import AirwayMFNLogic
from AirwayMFNLib.nodes._geometry import RAS_LPS
from AirwayMFNLib.nodes._stored import storedTree


def seconds(action: Callable[[], object]) -> str:
    start = time.perf_counter()
    action()
    return f"{time.perf_counter() - start:.2f} s"


def missed_point(tree: Extraction) -> list[float]:
    """The likeliest place off the tree within 20 mm of it, so that a path has to be found."""
    candidates = tree._findings.candidates
    ends = np.array([branch.points[-1] for branch in candidates.tree.branches])
    likely = candidates.faint_mm[np.argsort(-candidates.faint_probability)[:3000]]
    away = np.linalg.norm(likely[:, None] - ends, axis=2).min(axis=1)
    return likely[(away > 10) & (away < 20)][0].tolist()


def main() -> None:
    logic, volume = AirwayMFNLogic(), slicer.util.loadVolume(sys.argv[-1])
    logic.process(volume)
    tree = storedTree(volume)
    lobe = next(branch for branch in tree.tree.branches if branch.name == "RML")
    inside, missed = lobe.points[len(lobe.points) // 2].tolist(), missed_point(tree)
    print(f"{len(tree.tree.branches)} branches\n\n| | Core | With the scene |\n|---|---|---|")
    rows: list[tuple[str, Callable[[], object], Callable[[], object]]] = [
        ("Sensitivity", lambda: tree.with_sensitivity(0.6), lambda: logic.prune(volume, 0.6)),
        ("Rename", lambda: tree.rename(inside, "RML"), lambda: logic.rename(volume, 5, "Marked")),
        (
            "Airway here",
            lambda: tree.airway_here(missed),
            lambda: logic.airwayHere(volume, RAS_LPS * missed),
        ),
        (
            "Not airway",
            lambda: tree.not_airway(inside),
            lambda: logic.notAirway(volume, RAS_LPS * inside),
        ),
        ("Route", lambda: tree.route(missed), lambda: logic.route(volume, RAS_LPS * missed)),
    ]
    for name, core, scene in rows:
        print(f"| {name} | {seconds(core)} | {seconds(scene)} |", flush=True)


if __name__ == "__main__":
    main()
