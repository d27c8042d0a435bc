"""Time what a user waits for after a click, in the core and with the scene redrawn.

Run it with Testing/run_in_mrml.py, and give it a scan.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import slicer
from scipy.spatial import KDTree

from airway_mfn import Extraction
from airway_mfn.anatomy.naming._sharing import _beliefs
from AirwayMFN import AirwayMFNLogic
from AirwayMFNLib.nodes._geometry import RAS_LPS
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._stored import storedTree

REPEATS = 5
EARLIER_CORRECTIONS = 30


def seconds(action: Callable[[], object], reverse: Callable[[], object] = lambda: None) -> str:
    """The median. `reverse` puts things back, untimed."""
    times = []
    for _ in range(REPEATS):
        # Or a repeat would find the names that the last one worked out.
        _beliefs.cache_clear()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        reverse()
    return f"{np.median(times):.2f}"


def missed_point(tree: Extraction) -> list[float]:
    """The likeliest place off the tree within 20 mm of it, so that a path has to be found."""
    faint, table = tree._candidates.faint, tree._candidates.table
    likely = faint.points_mm[np.argsort(-faint.probability)]
    away = KDTree(table.position_mm).query(likely)[0]
    return likely[(away > 10) & (away < 20)][0].tolist()


def print_times(logic: AirwayMFNLogic, volume: Node) -> None:
    tree = storedTree(volume)
    lobe = next(branch for branch in tree.tree.branches if branch.name == "RML")
    inside, missed = lobe.points[len(lobe.points) // 2].tolist(), missed_point(tree)
    undo, cut = (
        partial(logic.undoCorrection, volume),
        partial(logic.notAirway, volume, RAS_LPS * inside),
    )
    print(f"\n{len(tree.tree.branches)} branches, {len(tree._corrections)} corrections\n")
    print("| | Core, s | With the scene, s |\n|---|---|---|")
    rows = {
        "Sensitivity": (
            seconds(lambda: tree.with_sensitivity(0.6)),
            seconds(lambda: logic.prune(volume, 0.6), lambda: logic.prune(volume, 0.5)),
        ),
        "Rename": (
            seconds(lambda: tree.rename(inside, "RML")),
            seconds(lambda: logic.rename(volume, 5, "Marked"), undo),
        ),
        "Airway here": (
            seconds(lambda: tree.airway_here(missed)),
            seconds(lambda: logic.airwayHere(volume, RAS_LPS * missed), undo),
        ),
        "Not airway": (seconds(lambda: tree.not_airway(inside)), seconds(cut, undo)),
    }
    cut()
    rows["Undo"] = seconds(storedTree(volume).undo), seconds(undo, cut)
    undo()
    for name, (core, scene) in rows.items():
        print(f"| {name} | {core} | {scene} |", flush=True)


def main() -> None:
    logic, volume = AirwayMFNLogic(), slicer.util.loadVolume(sys.argv[-1])
    for name in ("First", "Second"):
        slicer.util.arrayFromVolume(volume)[0, 0, 0] += 1
        start = time.perf_counter()
        logic.process(volume)
        print(f"{name} Apply: {time.perf_counter() - start:.1f} s")
    print_times(logic, volume)
    for _ in range(EARLIER_CORRECTIONS):
        twig = storedTree(volume).tree.branches[-1]
        logic.notAirway(volume, RAS_LPS * twig.points[-1])
    print_times(logic, volume)


if __name__ == "__main__":
    main()
