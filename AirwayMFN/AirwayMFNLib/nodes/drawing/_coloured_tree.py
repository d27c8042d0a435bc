"""The tree in 3D: its surface in a colour for each branch, and one model of all its centerlines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk

from airway_mfn.bridge import (
    AIRWAY_SEGMENTS,
    NOT_SEEN_OPEN,
    Array,
    Outcome,
    Tree,
    all_points,
    branch_colours,
    first_points,
    kept_points,
    skin_of,
    voxel_branches,
)
from AirwayMFNLib.nodes._meshes import linesOf, lumenSkins, surfaceOf
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange, changingScene, records, referenced
from AirwayMFNLib.nodes._segment import ownSegmentIds
from AirwayMFNLib.nodes._tables import fillRows

_OTHER_SCAN = "otherScan"
_SHOWING_THE_TREE = ("surface", "split", "coloured", "comparison")
_CLOSED_COLOUR = np.rint(255 * np.array(AIRWAY_SEGMENTS[1].colour))
_COMING_COLOUR = (255, 255, 0)
_CENTERLINE_COLOUR = (0.1, 0.1, 0.1)
_SEE_THROUGH_OPACITY = 0.35


def drawTree(change: SceneChange, outcome: Outcome) -> tuple[Node, Node]:
    """Returns the models of the surface and of the centerlines."""
    tree, model = outcome.tree, change.reuse("surface", "vtkMRMLModelNode", "tree")
    colours = branch_colours(tree, colouredBy(change.record))
    _show(model, _colouredSurface(outcome, colours))
    (pointsMm, radiiMm), starts = all_points(tree), first_points(tree)
    ids = np.repeat(np.arange(len(tree.branches), dtype=np.int32), np.diff(starts))
    lines = change.reuse("centerlines", "vtkMRMLModelNode", "centerlines")
    lines.SetAndObservePolyData(linesOf(pointsMm, starts, CellId=ids, Radius=radiiMm))
    if lines.GetDisplayNode() is None:
        lines.CreateDefaultDisplayNodes()
        lines.GetDisplayNode().SetVisibility(False)
        lines.GetDisplayNode().SetColor(_CENTERLINE_COLOUR)
    return model, lines


def colouredBy(record: Node) -> Any:
    return record.GetParameter("colourBy") or "lobe"


def drawPreview(record: Node, outcome: Outcome, sensitivity: float) -> Tree:
    """The surface alone follows this sensitivity, with what would come in yellow."""
    keep, lumen = kept_points(outcome.table, sensitivity), outcome.candidates.lumen
    if model := record.GetNodeReference("surface"):
        places = np.flatnonzero(lumen.kept(keep))
        skin = skin_of(lumen.voxels[places], outcome.frame)
        colours = np.vstack([branch_colours(outcome.tree, colouredBy(record)), _COMING_COLOUR])
        _show(model, _painted(outcome, [(places, skin)], colours))
    return outcome.table.tree(keep)


def addColouredTree(
    volume: Node,
    name: str,
    outcome: Outcome,
    colours: Sequence[tuple[int, int, int]],
    tables: Mapping[str, Sequence[Mapping[str, Any]]],
    otherScan: Node | None = None,
) -> Node:
    """With the tables that its colours stand for. It lasts until this tree or the other changes."""
    with changingScene(volume) as change:
        model = change.add("vtkMRMLModelNode", change.named(name))
        _show(model, _colouredSurface(outcome, np.array(colours)))
        nodes = [model]
        for title, rows in tables.items():
            nodes.append(change.add("vtkMRMLTableNode", change.named(title)))
            fillRows(nodes[-1], rows)
        change.replace("split", [])
        change.replace("coloured", nodes)
        change.record.SetNodeReferenceID(_OTHER_SCAN, otherScan and otherScan.GetID())
    showInThreeD(change.record, model)
    return model


def removeColours(change: SceneChange) -> None:
    """The split goes, and so do the colours of airflow or of a comparison."""
    for role in ("split", "coloured"):
        change.replace(role, [])
    change.record.SetNodeReferenceID(_OTHER_SCAN, None)


def removeComparisonsWith(volume: Node) -> None:
    """Their tables have the branch ids of a tree that is gone."""
    for record in records():
        source = record.GetNodeReference("source")
        if source and record.GetNodeReference(_OTHER_SCAN) == volume:
            with changingScene(source) as change:
                removeColours(change)
            showInThreeD(record, record.GetNodeReference("surface"))


def showInThreeD(record: Node, shown: Node | None) -> None:
    """Of the nodes that show the tree, this one alone. None stands for the segments themselves."""
    for node in (node for role in _SHOWING_THE_TREE for node in referenced(record, role)):
        if node.IsA("vtkMRMLDisplayableNode"):
            node.GetDisplayNode().SetVisibility3D(node is shown)
    if shown:
        shown.GetDisplayNode().SetVisibility3D(True)
    for node in referenced(record, "segmentation"):
        for segmentId in filter(node.GetSegmentation().GetSegment, ownSegmentIds(record)):
            node.GetDisplayNode().SetSegmentVisibility3D(segmentId, shown is None)
        if shown is None:
            # An edit by a script leaves it without one.
            node.CreateClosedSurfaceRepresentation()
            node.GetDisplayNode().SetVisibility3D(True)


def showCenterlines(record: Node, isShown: bool) -> None:
    """They lie within the surface, which therefore becomes see-through."""
    for lines in referenced(record, "centerlines"):
        lines.GetDisplayNode().SetVisibility(isShown)
    for model in referenced(record, "surface"):
        model.GetDisplayNode().SetOpacity(_SEE_THROUGH_OPACITY if isShown else 1)


def _colouredSurface(outcome: Outcome, colours: Array) -> vtk.vtkPolyData:
    return _painted(outcome, list(lumenSkins(outcome).values()), colours)


def _painted(outcome: Outcome, parts: Sequence[Any], colours: Array) -> vtk.vtkPolyData:
    """`parts` are as `lumenSkins` gives them. What is in no branch gets the last colour."""
    voxels = np.concatenate([places[skin.voxel] for places, skin in parts])
    ids = voxel_branches(outcome).astype(np.int32)[voxels]
    painted = colours.astype(np.uint8).take(ids, axis=0)
    painted[outcome.voxel_labels[voxels] == NOT_SEEN_OPEN] = _CLOSED_COLOUR
    return surfaceOf([skin for _places, skin in parts], CellId=ids, Colour=painted)


def _show(model: Node, mesh: vtk.vtkPolyData) -> None:
    mesh.GetPointData().SetActiveScalars("Colour")
    model.SetAndObservePolyData(mesh)
    if model.GetDisplayNode() is None:
        model.CreateDefaultDisplayNodes()
        display = model.GetDisplayNode()
        display.SetActiveScalar("Colour", vtk.vtkAssignAttribute.POINT_DATA)
        display.SetScalarRangeFlag(display.UseDirectMapping)
        display.SetScalarVisibility(True)
        display.SetAmbient(0.1)
        display.SetSpecular(0.15)
        display.SetPower(20)
