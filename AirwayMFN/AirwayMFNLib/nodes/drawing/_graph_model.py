"""Coloured lines as a model: the candidate graph, or a comparison with a reference."""

import numpy as np
import vtk

from airway_mfn.bridge import Array
from AirwayMFNLib.nodes._meshes import linesOf, namedArray
from AirwayMFNLib.nodes._parameters import Node

# True, false and missed, as in the paper.
_KIND_COLOURS = np.array([(255, 220, 0), (255, 30, 30), (40, 90, 255)], np.uint8)


def fillGraphModel(model: Node, ends: Array, probability: Array) -> None:
    display = _fillLines(model, ends, probability, "EdgeProbability")
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRainbow")
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, 1)


def fillComparisonModel(model: Node, ends: Array, kinds: Array) -> None:
    display = _fillLines(model, ends, _KIND_COLOURS[kinds], "Colour")
    display.SetScalarRangeFlag(display.UseDirectMapping)
    display.SetLineWidth(3)


def _fillLines(model: Node, ends: Array, values: Array, name: str) -> Node:
    mesh = linesOf(ends.reshape(-1, 3), 2 * np.arange(len(ends) + 1))
    mesh.GetCellData().AddArray(namedArray(name, values))
    model.SetAndObservePolyData(mesh)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetActiveScalar(name, vtk.vtkAssignAttribute.CELL_DATA)
    display.SetScalarVisibility(True)
    display.SetLighting(False)
    return display
