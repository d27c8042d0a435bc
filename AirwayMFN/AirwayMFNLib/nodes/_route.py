"""A route as curves with a marked target, and what the scene keeps in order to plan it again."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    LAST_LEG_NAME,
    Array,
    Route,
    Tree,
    all_points,
    describe_bridges,
    describe_route,
    route_name,
    skin_of,
    topics_of,
    true_voxels,
)
from AirwayMFNLib.nodes._curves import addPoints, dress
from AirwayMFNLib.nodes._geometry import RAS_LPS
from AirwayMFNLib.nodes._meshes import surfaceOf
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange, referenced

_ROUTE_COLOUR = (0.9, 0.2, 1.0)
_INFERRED_COLOUR = (1.0, 1.0, 0.3)
_TARGET_COLOUR = (0.1, 1.0, 0.3)
# Both show in a view of the whole chest.
_LINE_MM = 2.0
_TARGET_MM = 7.0

Lesion = tuple[Node, str]
"""A segmentation, and the id of the segment that outlines the lesion."""


@dataclass(frozen=True)
class Plan:
    """The last route. `topics` are headings and texts. A released scene kept no `targetMm`."""

    curve: Node
    topics: Sequence[Sequence[str]]
    targetMm: Sequence[float] | None = None
    scopeMm: float | None = None
    lesion: Lesion | None = None
    treeId: str = ""

    def isThrough(self, tree: Tree) -> bool:
        return self.treeId in ("", _idOf(tree))


def addRoute(change: SceneChange, route: Route, lesion: Lesion | None) -> Node:
    """Its curves are the user's from now on: no rerun replaces them."""
    record = change.record
    # A camera that flies it would be inside the tube of any other curve along it.
    passed = {"0", *(str(branch) for _, branch, _ in route.turns)}
    for other in referenced(record, "curve"):
        other.GetDisplayNode().SetVisibility3D(other.GetAttribute("CellId") not in passed)
    for other in referenced(record, "route"):
        other.GetDisplayNode().SetVisibility(False)
    curve = _addCurve(change, route_name(route), route.points, _ROUTE_COLOUR)
    curve.SetAttribute("Route", " ".join([describe_route(route), *route.warnings]))
    if route.last_leg:
        _addCurve(change, LAST_LEG_NAME, route.last_leg.points, _INFERRED_COLOUR)
    change.replace("target", [_addTarget(change, route), *_addLesion(change, route)])
    assert route._tree is not None
    warnings = filter(None, (describe_bridges(route), *route.warnings))
    facts = {
        "topics": [*((_("Warning"), text) for text in warnings), *topics_of(route)],
        "targetMm": route.target,
        "scopeMm": route.scope_mm,
        "lesion": lesion and lesion[1],
        "treeId": _idOf(route._tree),
    }
    record.SetParameter("plan", json.dumps(facts))
    record.SetNodeReferenceID("planned", curve.GetID())
    record.SetNodeReferenceID("lesion", lesion and lesion[0].GetID())
    return curve


def storedPlan(record: Node) -> Plan | None:
    if not record.GetParameter("plan"):
        curves = [curve for curve in referenced(record, "route") if curve.GetAttribute("Route")]
        return (
            Plan(curves[-1], [(_("Route"), curves[-1].GetAttribute("Route"))]) if curves else None
        )
    if (curve := record.GetNodeReference("planned")) is None:
        return None
    facts = json.loads(record.GetParameter("plan"))
    lesion = facts["lesion"] and (record.GetNodeReference("lesion"), facts["lesion"])
    return Plan(curve, **facts | {"lesion": lesion})


def _idOf(tree: Tree) -> str:
    return hashlib.sha256(np.ascontiguousarray(all_points(tree)[0]).data).hexdigest()


def _addCurve(change: SceneChange, name: str, pointsMm: Array, colour: Sequence[float]) -> Node:
    with slicer.util.NodeModify(curve := slicer.vtkMRMLMarkupsCurveNode()):
        addPoints(curve, pointsMm)
    change.add(curve, slicer.mrmlScene.GenerateUniqueName(name))
    dress(curve, colour, _LINE_MM)
    _showThroughTheTree(curve)
    change.record.AddNodeReferenceID("route", curve.GetID())
    return curve


def _addTarget(change: SceneChange, route: Route) -> Node:
    marker = slicer.vtkMRMLMarkupsFiducialNode()
    marker.AddControlPoint((RAS_LPS * route.target).tolist(), _("Target"))
    marker.SetLocked(True)
    change.add(marker, change.named("target")).CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(display := marker.GetDisplayNode()):
        display.SetSelectedColor(_TARGET_COLOUR)
        display.SetUseGlyphScale(False)
        display.SetGlyphSize(_TARGET_MM)
    _showThroughTheTree(marker)
    return marker


def _addLesion(change: SceneChange, route: Route) -> list[Node]:
    if route.lesion is None:
        return []
    mask, model = route.lesion._mask, change.add("vtkMRMLModelNode", change.named("lesion"))
    model.SetAndObservePolyData(surfaceOf([skin_of(true_voxels(mask.values), mask.to_image())]))
    model.CreateDefaultDisplayNodes()
    model.GetDisplayNode().SetColor(_TARGET_COLOUR)
    model.GetDisplayNode().SetVisibility2D(True)
    return [model]


def _showThroughTheTree(markups: Node) -> None:
    markups.GetDisplayNode().SetOccludedVisibility(True)
    markups.GetDisplayNode().SetOccludedOpacity(1)
    markups.GetDisplayNode().SetAmbient(0.5)
