"""Time adding 300 curves to a scene, and replacing them. Run it with Testing/run_in_mrml.py."""

import time

import numpy as np
import slicer

from airway_mfn import Branch, Tree
from airway_mfn.tree._points import table_of
from AirwayMFNLib.nodes._curves import updateCurves
from AirwayMFNLib.nodes._parameters import Parameters
from AirwayMFNLib.nodes._record import changingScene

CURVES = 300
LENGTH_MM = 19.0


def binary_tree() -> Tree:
    rng = np.random.default_rng(0)
    branches: list[Branch] = []
    for number in range(CURVES):
        parent = branches[(number - 1) // 2] if number else None
        start, heading = parent.points[-1] if parent else np.zeros(3), rng.normal(size=3)
        end = start + LENGTH_MM * heading / np.linalg.norm(heading)
        branches.append(
            Branch(
                id=number,
                parent=parent.id if parent else None,
                generation=parent.generation + 1 if parent else 0,
                name=None,
                belief=1.0,
                points=np.linspace(start, end, 28),
                radii_mm=np.ones(28),
            )
        )
    return table_of(branches).whole


def main() -> None:
    tree, volume = binary_tree(), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    for action in ("add", "replace"):
        start = time.perf_counter()
        with changingScene(volume) as change:
            updateCurves(change, tree, Parameters().maxGeneration, isNew=True)
        print(f"{time.perf_counter() - start:.2f} s to {action} {CURVES} curves of 20 points")


if __name__ == "__main__":
    main()
