"""Coloured lines as a model: the candidate graph, or a comparison with a reference."""

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn.bridge import Array
from AirwayMFNLib.nodes._geometry import RAS_LPS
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
    points, lines, mesh = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_to_vtk(RAS_LPS * ends.reshape(-1, 3), deep=True))
    lines.SetData(2, numpy_to_vtk(np.arange(2 * len(ends)), deep=True, array_type=vtk.VTK_ID_TYPE))
    scalars = numpy_to_vtk(values, deep=True)
    scalars.SetName(name)
    mesh.SetPoints(points)
    mesh.SetLines(lines)
    mesh.GetCellData().AddArray(scalars)
    model.SetAndObservePolyData(mesh)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetActiveScalar(name, vtk.vtkAssignAttribute.CELL_DATA)
    display.SetScalarVisibility(True)
    display.SetLighting(False)
    return display
