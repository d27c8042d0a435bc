"""The branch table, and the table in which smoothed nodes pass from one stage to the next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn.bridge import (
    BRANCH_MEASURES,
    NOTICE,
    Array,
    Nodes,
    Outcome,
    mean_radius_mm,
    why_empty,
)
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._geometry import RAS_LPS
from AirwayMFNLib.nodes._parameters import Node

_STATE = ("R", "A", "S", "Radius", "DirectionR", "DirectionA", "DirectionS")
_NODE_COLUMNS = (*_STATE, *(f"Variance{name}" for name in _STATE), "Track", "Score")
_STATE_RAS_LPS = np.array([*RAS_LPS, 1.0, *RAS_LPS])
_NAME_COLUMNS: dict[str, tuple[str, type]] = {
    **{title: (title.lower(), str) for title in ("Name", "Lobe", "Segment", "Subsegment")},
    "NameBelief": ("name_belief", float),
}
_MILLIMETRES = ("Length", "Radius", "StartPointPosition", "EndPointPosition", "R", "A", "S")


def fillBranchTable(table: Node, outcome: Outcome) -> None:
    rows = []
    for branch, measured in zip(outcome.tree.branches, outcome.measured, strict=True):
        start, end = RAS_LPS * branch.points[[0, -1]]
        rows.append(
            {
                "CellId": branch.id,
                "ParentId": -1 if branch.parent is None else branch.parent,
                "Generation": branch.generation,
                "Name": branch.name or "",
                "Belief": branch.belief,
                "Length": round(branch.length_mm, 3),
                "Radius": round(mean_radius_mm(branch) or np.nan, 3),
                "StartPointPosition": start,
                "EndPointPosition": end,
                "NameBelief": branch.name_belief,
                "Lobe": branch.lobe or "",
                "Segment": branch.segment or "",
                # Those of every result come here, and any of the arteries last.
                **dict.fromkeys(BRANCH_MEASURES),
                "why_empty": why_empty(measured.empty),
                "Key": branch.key,
                "Subsegment": branch.subsegment or "",
                "SegmentGeneration": branch.segment_generation,
                **measured.values,
            }
        )
    fillRows(table, rows)


def namesIn(table: Node | None) -> list[dict[str, Any]]:
    """What a branch table says of each branch's names, under the core's keys."""
    if table is None:
        return []
    rows: list[dict[str, Any]] = [{} for _row in range(table.GetNumberOfRows())]
    for title, (key, kind) in _NAME_COLUMNS.items():
        if (column := table.GetColumnIndex(title)) >= 0:
            for number, row in enumerate(rows):
                text = table.GetCellText(number, column)
                isEmpty = not text or (kind is float and text.lower().endswith("nan"))
                row[key] = None if isEmpty else kind(text)
    return rows


def fillRows(table: Node, rows: Sequence[Mapping[str, Any]]) -> None:
    """A column of numbers cannot have a blank cell, so there None becomes NaN."""
    cells = {}
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows]
        blank = "" if any(issubclass(kind, str) for kind in set(map(type, values))) else np.nan
        cells[name] = [blank if value is None else value for value in values]
    _fill(table, cells)
    table.SetDescription(NOTICE)


def fillNodeTable(table: Node, nodes: Nodes) -> None:
    columns = [*(_STATE_RAS_LPS * nodes.mean).T, *nodes.variance.T, nodes.track, nodes.score]
    _fill(table, dict(zip(_NODE_COLUMNS, columns, strict=True)))


def nodesOf(table: Node) -> Nodes:
    isTable = isinstance(table, slicer.vtkMRMLTableNode)
    columns = [
        table.GetTable().GetColumnByName(name) if isTable else None for name in _NODE_COLUMNS
    ]
    if not all(column and column.IsNumeric() for column in columns):
        raise ExtractionError(_("Give the table of nodes that BayesianSmoothingLogic made."))
    values = np.column_stack([slicer.util.arrayFromTableColumn(table, n) for n in _NODE_COLUMNS])
    if not (np.isfinite(values).all() and (values[:, [3, *range(7, 14)]] > 0).all()):
        raise ExtractionError(_("In the table of nodes, radii and variances must be above 0."))
    mean, variance, track, score = values[:, :7], values[:, 7:14], values[:, 14], values[:, 15]
    return Nodes(_STATE_RAS_LPS * mean, variance, track.astype(int), score)


def _fill(table: Node, columns: Mapping[str, Sequence[Any] | Array]) -> None:
    with slicer.util.NodeModify(table):
        table.RemoveAllColumns()
        for name, values in columns.items():
            table.AddColumn(_column(name, np.asarray(values)))
            if name in _MILLIMETRES:
                table.SetColumnUnitLabel(name, "mm")
        table.SetUseColumnTitleAsColumnHeader(True)


def _column(name: str, values: Array) -> vtk.vtkAbstractArray:
    if values.dtype.kind == "U":
        column = vtk.vtkStringArray()
        for text in values.tolist():
            column.InsertNextValue(text)
    else:
        kind = vtk.VTK_INT if values.dtype.kind in "ib" else vtk.VTK_DOUBLE
        column = numpy_to_vtk(values, deep=True, array_type=kind)
    column.SetName(name)
    for index, axis in enumerate("RAS" * (values.ndim == 2)):
        column.SetComponentName(index, axis)
    return column
