"""One markups curve per branch, laid out as VMTK's Extract Centerline does."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn._volume import Array
from airway_mfn.anatomy._routes import Route, describe_route
from airway_mfn.anatomy._tree import Branch, Tree, along_polyline, arc_lengths, evenly_spaced
from airway_mfn.io._slicer_files import curve_name, route_name
from AirwayMFNLib.nodes._geometry import RAS_LPS
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange

_SAMPLING_MM = 1.0
_LINE_MM = 0.6
_COLOUR, _CHOSEN_COLOUR, _ROUTE_COLOUR = (1.0, 0.55, 0.1), (0.1, 1.0, 0.2), (0.9, 0.2, 1.0)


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


def addRoute(change: SceneChange, route: Route) -> Node:
    """The user's from now on: no rerun replaces it."""
    curve = change.add(
        "vtkMRMLMarkupsCurveNode", slicer.mrmlScene.GenerateUniqueName(route_name(route))
    )
    with slicer.util.NodeModify(curve):
        _addPoints(curve, route.points)
        _dress(curve, _ROUTE_COLOUR, 1.2)
    curve.SetAttribute("Route", " ".join([describe_route(route), *route.warnings]))
    return curve


def highlight(curves: Sequence[Node], branchId: int, maxGeneration: int) -> None:
    showGenerations(curves, maxGeneration)
    for curve in curves:
        isChosen = curve.GetAttribute("CellId") == str(branchId)
        curve.GetDisplayNode().SetSelectedColor(_CHOSEN_COLOUR if isChosen else _COLOUR)
        curve.GetDisplayNode().SetLineDiameter(2.0 if isChosen else _LINE_MM)
        if isChosen:
            curve.SetDisplayVisibility(True)


def showGenerations(curves: Sequence[Node], maxGeneration: int) -> None:
    with slicer.util.RenderBlocker():
        for curve in curves:
            curve.SetDisplayVisibility(int(curve.GetAttribute("Generation")) <= maxGeneration)


def _fill(curve: Node, branch: Branch) -> None:
    along = arc_lengths(branch.points)
    places = evenly_spaced(along, _SAMPLING_MM)
    _addPoints(curve, along_polyline(branch.points, along, places))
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
    _dress(curve, _COLOUR, _LINE_MM)


def _addPoints(curve: Node, pointsMm: Array) -> None:
    curve.SetNumberOfPointsPerInterpolatingSegment(1)
    for point in (RAS_LPS * pointsMm).tolist():
        curve.SetNthControlPointVisibility(curve.AddControlPoint(vtk.vtkVector3d(point), ""), False)


def _dress(curve: Node, colour: tuple[float, ...], diameterMm: float) -> None:
    curve.CreateDefaultDisplayNodes()
    display = curve.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetPropertiesLabelVisibility(False)
        display.SetSelectedColor(colour)
        display.SetCurveLineSizeMode(display.UseLineDiameter)
        display.SetLineDiameter(diameterMm)
