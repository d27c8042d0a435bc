"""The candidate graph as a model, coloured by edge probability."""

import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn._volume import Array
from AirwayMFNLib._geometry import RAS_LPS
from AirwayMFNLib._parameters import Node

_SCALARS = "EdgeProbability"


def fillGraphModel(model: Node, positions: Array, edges: Array, probability: Array) -> None:
    points, lines, mesh = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_to_vtk(RAS_LPS * positions, deep=True))
    lines.SetData(2, numpy_to_vtk(edges.ravel(), deep=True, array_type=vtk.VTK_ID_TYPE))
    scalars = numpy_to_vtk(probability, deep=True)
    scalars.SetName(_SCALARS)
    mesh.SetPoints(points)
    mesh.SetLines(lines)
    mesh.GetCellData().AddArray(scalars)
    model.SetAndObservePolyData(mesh)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetActiveScalar(_SCALARS, vtk.vtkAssignAttribute.CELL_DATA)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRainbow")
    display.SetScalarRangeFlag(slicer.vtkMRMLDisplayNode.UseManualScalarRange)
    display.SetScalarRange(0, 1)
    display.SetScalarVisibility(True)
    display.SetLighting(False)
