"""Markups curves of branches, laid out as VMTK's Extract Centerline does.

Every curve slows all later changes of the scene, so only the named bronchi get one unasked.
"""

import json
from collections.abc import Collection, Sequence

import numpy as np
import slicer
import vtk

from airway_mfn.bridge import (
    Array,
    Branch,
    Tree,
    along_polyline,
    arc_lengths,
    curve_name,
    evenly_spaced,
)
from AirwayMFNLib.nodes._geometry import RAS_LPS
from AirwayMFNLib.nodes._meshes import namedArray
from AirwayMFNLib.nodes._parameters import Node, Parameters
from AirwayMFNLib.nodes._record import SceneChange, referenced

_SAMPLING_MM = 1.0
_LINE_MM = 0.6
_COLOUR = (1.0, 0.55, 0.1)


def curvesByKey(record: Node) -> dict[str, Node]:
    return {curve.GetAttribute("Key"): curve for curve in referenced(record, "curve")}


def updateCurves(
    change: SceneChange, tree: Tree, earlier: dict[str, Node], wanted: Collection[int] = ()
) -> dict[int, Node]:
    """By id: those of the named bronchi, of the `wanted` ids, and the `earlier` ones that fit.

    A branch keeps its curve, and whatever the user did to that, as long as its key lasts.
    """
    hierarchy, left = change.hierarchy, dict(earlier)
    shown = int(change.record.GetParameter("maxGeneration") or Parameters().maxGeneration)
    looks = json.loads(change.record.GetParameter("looks") or "{}")
    curves: dict[int, Node] = {}
    # For each branch, the nearest curve from it upwards.
    nearest: dict[int | None, Node | None] = {None: None}
    for branch in tree.branches:
        above = nearest[branch.id] = nearest[branch.parent]
        curve = left.pop(str(branch.key), None)
        if not (curve or branch.name or branch.id in wanted):
            continue
        item = hierarchy.GetItemByDataNode(above) if above else 0
        parentKey = above.GetAttribute("Key") if above else ""
        if curve is None:
            curve = change.add(curveOf(branch, parentKey), curve_name(branch), item)
            look = looks.pop(str(branch.key), _usualLook(branch.generation, shown))
            dress(curve, look[1:], _LINE_MM)
            curve.GetDisplayNode().SetVisibility(int(look[0]))
            curve.GetDisplayNode().SetVisibility2D(False)
        else:
            if item and curve.GetAttribute("ParentKey") != parentKey:
                hierarchy.SetItemParent(hierarchy.GetItemByDataNode(curve), item)
            if (branch.generation <= shown) != (_generation(curve) <= shown):
                curve.SetDisplayVisibility(branch.generation <= shown)
            _describe(curve, branch, parentKey)
        curves[branch.id] = nearest[branch.id] = curve
    for key, curve in left.items():
        if key and _look(curve) != _usualLook(_generation(curve), shown):
            looks[key] = _look(curve)
    change.record.SetParameter("looks", json.dumps(looks))
    if not earlier:
        hierarchy.SetItemExpanded(hierarchy.GetItemByDataNode(curves[0]), False)
    change.replace("curve", list(curves.values()))
    return curves


def curveOf(branch: Branch, parentKey: str = "") -> Node:
    """Not yet in the scene, where each new point would be announced."""
    _describe(curve := slicer.vtkMRMLMarkupsCurveNode(), branch, parentKey)
    return curve


def showGenerations(curves: Sequence[Node], maxGeneration: int) -> None:
    with slicer.util.RenderBlocker():
        for curve in curves:
            curve.SetDisplayVisibility(_generation(curve) <= maxGeneration)
            curve.GetDisplayNode().SetVisibility3D(True)


def addPoints(curve: Node, pointsMm: Array) -> None:
    curve.SetNumberOfPointsPerInterpolatingSegment(1)
    for point in (RAS_LPS * pointsMm).tolist():
        curve.SetNthControlPointVisibility(curve.AddControlPoint(vtk.vtkVector3d(point), ""), False)


def dress(curve: Node, colour: Sequence[float], diameterMm: float) -> None:
    curve.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(display := curve.GetDisplayNode()):
        display.SetPropertiesLabelVisibility(False)
        display.SetSelectedColor(colour)
        display.SetCurveLineSizeMode(display.UseLineDiameter)
        display.SetLineDiameter(diameterMm)


def _generation(curve: Node) -> int:
    return int(curve.GetAttribute("Generation"))


def _look(curve: Node) -> list[float]:
    """Its visibility and colour."""
    display = curve.GetDisplayNode()
    return [display.GetVisibility(), *np.round(display.GetSelectedColor(), 3).tolist()]


def _usualLook(generation: int, maxGeneration: int) -> list[float]:
    return [generation <= maxGeneration, *_COLOUR]


def _describe(curve: Node, branch: Branch, parentKey: str) -> None:
    facts = {
        "Key": str(branch.key),
        "ParentKey": parentKey,
        "LastPoint": str(branch._rows[-1]),
        "CellId": str(branch.id),
        "GroupId": str(branch.id),
        "Generation": str(branch.generation),
    }
    changed = {name: text for name, text in facts.items() if curve.GetAttribute(name) != text}
    if "LastPoint" in changed:
        with slicer.util.NodeModify(curve):
            _fill(curve, branch)
    # Not by NodeModify, whose end rebuilds the curve. Most curves only get a new number.
    curve.DisableModifiedEventOn()
    curve.SetName(curve_name(branch))
    for name, text in changed.items():
        curve.SetAttribute(name, text)
    curve.DisableModifiedEventOff()
    curve.InvokePendingModifiedEvent()


def _fill(curve: Node, branch: Branch) -> None:
    along = arc_lengths(branch.points)
    places = evenly_spaced(along, _SAMPLING_MM)
    curve.RemoveAllControlPoints()
    addPoints(curve, along_polyline(branch.points, along, places))
    if (radius := curve.GetMeasurement("Radius")) is None:
        radius = slicer.vtkMRMLStaticMeasurement()
        radius.SetName("Radius")
        radius.SetUnits("mm")
        radius.SetPrintFormat("")
        curve.AddMeasurement(radius)
    radius.SetControlPointValues(namedArray("Radius", np.interp(places, along, branch.radii_mm)))
    # Deleting a point would not shorten the radii.
    curve.SetLocked(True)
