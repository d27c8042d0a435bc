"""One markups curve per branch, laid out as VMTK's Extract Centerline does."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn.anatomy._tree import Branch, Tree, arc_lengths
from airway_mfn.io._slicer_files import curve_name
from AirwayMFNLib._geometry import RAS_LPS
from AirwayMFNLib._parameters import Node
from AirwayMFNLib._record import SceneChange

_SAMPLING_MM = 1.0
_COLOUR = (1.0, 0.55, 0.1)


def addCurves(change: SceneChange, tree: Tree, maxGeneration: int) -> list[Node]:
    curves: list[Node] = []
    for branch in tree.branches:
        above = (
            0
            if branch.parent is None
            else change.hierarchy.GetItemByDataNode(curves[branch.parent])
        )
        curves.append(change.add("vtkMRMLMarkupsCurveNode", curve_name(branch), above))
        with slicer.util.NodeModify(curves[-1]):
            _fill(curves[-1], branch)
    showGenerations(curves, maxGeneration)
    change.hierarchy.SetItemExpanded(change.hierarchy.GetItemByDataNode(curves[0]), False)
    change.replace("curve", curves)
    return curves


def showGenerations(curves: Sequence[Node], maxGeneration: int) -> None:
    with slicer.util.RenderBlocker():
        for curve in curves:
            curve.SetDisplayVisibility(int(curve.GetAttribute("Generation")) <= maxGeneration)


def _fill(curve: Node, branch: Branch) -> None:
    along = arc_lengths(branch.points)
    places = np.linspace(0, along[-1], max(round(along[-1] / _SAMPLING_MM), 1) + 1)
    curve.SetNumberOfPointsPerInterpolatingSegment(1)
    points = np.column_stack([np.interp(places, along, axis) for axis in branch.points.T])
    for point in (RAS_LPS * points).tolist():
        curve.SetNthControlPointVisibility(curve.AddControlPoint(vtk.vtkVector3d(point), ""), False)
    radius = slicer.vtkMRMLStaticMeasurement()
    radius.SetName("Radius")
    radius.SetUnits("mm")
    radius.SetPrintFormat("")
    radii = numpy_to_vtk(np.interp(places, along, branch.radii_mm), deep=True)
    radii.SetName("Radius")
    radius.SetControlPointValues(radii)
    curve.AddMeasurement(radius)
    for name, value in (
        ("CellId", branch.id),
        ("GroupId", branch.id),
        ("Generation", branch.generation),
    ):
        curve.SetAttribute(name, str(value))
    # Deleting a point would not shorten the radii.
    curve.SetLocked(True)
    curve.CreateDefaultDisplayNodes()
    display = curve.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetPropertiesLabelVisibility(False)
        display.SetSelectedColor(_COLOUR)
        display.SetCurveLineSizeMode(display.UseLineDiameter)
        display.SetLineDiameter(0.6)
