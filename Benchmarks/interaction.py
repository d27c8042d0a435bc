"""Time what a user waits for in desktop Slicer, in processor seconds of its main thread.

    SLICER --additional-module-paths AirwayMFN --python-script Benchmarks/interaction.py CT

It uses only public names, so the module's folder can be an earlier release's. It needs Linux.
"""

import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

_LAPTOP = (1366, 768)
_TO_RAS = (-1, -1, 1)
# Slicer spreads its reaction over several turns of its event loop.
_TURNS = 8
_TURN_SECONDS = 0.03


def settle() -> None:
    for _ in range(_TURNS):
        time.sleep(_TURN_SECONDS)
        slicer.app.processEvents()


def report(name: str, start: float) -> None:
    """Rendering has been paused since `start`."""
    settle()
    worked = time.thread_time()
    slicer.app.resumeRender()
    settle()
    drawn = time.thread_time()
    kilobytes = int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])
    cells = f"{drawn - start:.2f} | {drawn - worked:.2f} | {kilobytes / 1e6:.2f}"
    print(f"| {name} | {cells} |", flush=True)


def timed(name: str, action: Callable[[], Any]) -> Any:
    slicer.app.pauseRender()
    start, outcome = time.thread_time(), action()
    report(name, start)
    return outcome


def apply(name: str, button: Any) -> None:
    """From the turn in which the child process has finished."""
    slicer.app.pauseRender()
    button.click()
    assert not button.enabled, "Apply was refused"
    while not button.enabled:
        time.sleep(0.1)
        start = time.thread_time()
        slicer.app.processEvents()
    report(name, start)


def main() -> None:
    slicer.util.mainWindow().showNormal()
    slicer.util.mainWindow().resize(*_LAPTOP)
    volume = slicer.util.loadVolume(sys.argv[-1])
    slicer.util.selectModule("AirwayMFN")
    widget = slicer.util.getModuleWidget("AirwayMFN")
    logic = widget.logic
    settle()
    print("| Step | Seconds | Of those, drawing the views | Memory, GB |\n|---|---|---|---|")
    for name in ("Showing the result after Apply", "The same after a second Apply"):
        apply(name, widget.ui.applyButton)
    timed("Sensitivity to 0.3", lambda: logic.prune(volume, 0.3))
    timed("Sensitivity to 0.8", lambda: logic.prune(volume, 0.8))
    branches = timed("Sensitivity back to 0.5", lambda: logic.prune(volume, 0.5)).tree.branches
    points = next(branch for branch in branches if branch.name == "RB4").points
    timed("Cutting a segment", lambda: logic.notAirway(volume, points[len(points) // 2] * _TO_RAS))
    timed("Undoing that", lambda: logic.undoCorrection(volume))
    with tempfile.TemporaryDirectory() as folder:
        timed("Saving the scene", lambda: slicer.util.saveScene(f"{folder}/scene.mrb"))
    print(f"\n{len(branches)} branches", flush=True)


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc()
    # Slicer takes this name away whenever it loads a module, and needs it after a script.
    sys = __import__("sys")
    slicer.util.exit(0)
