"""One branch, picked out: a bright coat over it, and a chart of the diameters on the way to it."""

from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    NOTICE,
    Outcome,
    arc_lengths,
    curve_name,
    path_to,
    skin_of,
    voxel_branches,
)
from AirwayMFNLib.nodes._meshes import surfaceOf
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange, changingScene, referenced
from AirwayMFNLib.nodes._tables import fillRows

_COAT_COLOUR = (0.0, 1.0, 1.0)
# Enough to stay clear of the tree's own surface.
_COAT_MM = 0.35


def highlightBranch(volume: Node, outcome: Outcome, branchId: int) -> None:
    """A chart that is there follows."""
    voxels = outcome.candidates.lumen.voxels[voxel_branches(outcome) == branchId]
    with changingScene(volume) as change:
        if change.record.GetNodeReference("plot"):
            _fillChart(change, outcome, branchId)
        # A very short branch can lie wholly within its parent's voxels.
        if not len(voxels):
            hideHighlight(change.record)
            return
        skin = skin_of(voxels, outcome.frame)
        model = change.reuse("chosen", "vtkMRMLModelNode", "chosen branch")
        coat = replace(skin, points_mm=skin.points_mm + _COAT_MM * skin.normals)
        model.SetAndObservePolyData(surfaceOf([coat]))
        if model.GetDisplayNode() is None:
            _dress(model)
        model.GetDisplayNode().SetVisibility(True)


def hideHighlight(record: Node) -> None:
    for model in referenced(record, "chosen"):
        model.GetDisplayNode().SetVisibility(False)


def chartOfPath(volume: Node, outcome: Outcome, branchId: int) -> Node:
    with changingScene(volume) as change:
        return _fillChart(change, outcome, branchId)


def _dress(model: Node) -> None:
    model.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(display := model.GetDisplayNode()):
        display.SetColor(_COAT_COLOUR)
        display.SetAmbient(0.35)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)


def _fillChart(change: SceneChange, outcome: Outcome, branchId: int) -> Node:
    path = path_to(outcome.tree, branchId)
    measured = path.diameters_mm >= outcome.scale.least_diameter_mm
    rows = np.column_stack([arc_lengths(path.points), path.diameters_mm])[measured].tolist()
    if len(nodes := referenced(change.record, "plot")) != 3:
        change.replace("plot", nodes := _newChart(change))
    table, series, chart = nodes
    fillRows(table, [{"Distance": mm, "Diameter": width} for mm, width in rows or [(np.nan,) * 2]])
    series.SetName(curve_name(outcome.tree.branches[branchId]))
    series.SetAndObserveTableNodeID(table.GetID())
    chart.SetTitle(NOTICE if path.is_open.all() else _("The path crosses a span not seen open"))
    return chart


def _newChart(change: SceneChange) -> list[Node]:
    table = change.add("vtkMRMLTableNode", change.named("diameters"))
    series = change.add("vtkMRMLPlotSeriesNode", change.named("path"))
    series.SetXColumnName("Distance")
    series.SetYColumnName("Diameter")
    series.SetPlotType(series.PlotTypeScatter)
    # Points only: a line would invent values across forks and obstructions.
    series.SetLineStyle(series.LineStyleNone)
    series.SetMarkerSize(4)
    chart = change.add("vtkMRMLPlotChartNode", change.named("diameter along the path"))
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    chart.SetXAxisTitle(_("Distance from the top of the trachea (mm)"))
    chart.SetYAxisTitle(_("Lumen diameter (mm)"))
    return [table, series, chart]
