"""An extraction's result, as nodes in the scene."""

import json
from dataclasses import dataclass, field

from airway_mfn.anatomy._tree import Tree
from airway_mfn.inference._tracking import Nodes
from airway_mfn.io._exchange import Traced
from AirwayMFNLib._curves import addCurves
from AirwayMFNLib._graph_model import fillGraphModel
from AirwayMFNLib._parameters import Node, Parameters
from AirwayMFNLib._record import SceneChange
from AirwayMFNLib._segment import checkSegmentation, setSegment
from AirwayMFNLib._tables import fillBranchTable


@dataclass(frozen=True, kw_only=True)
class Result:
    """`curveNodes[n]` is branch n of `tree`, which is in the volume's own LPS coordinates."""

    segmentationNode: Node
    segmentId: str
    curveNodes: tuple[Node, ...] = field(repr=False)
    tableNode: Node
    probabilityNode: Node | None
    graphNode: Node | None
    folderItem: int
    warnings: tuple[str, ...]
    tree: Tree = field(repr=False)


@dataclass(frozen=True)
class Outputs:
    """The nodes that the user chose to receive the result, if any."""

    segmentation: Node | None = None
    table: Node | None = None


def publishResult(
    change: SceneChange,
    traced: Traced,
    nodes: Nodes,
    parameters: Parameters,
    outputs: Outputs,
    probabilityNode: Node | None,
) -> Result:
    segmentation = _output(change, outputs.segmentation, "vtkMRMLSegmentationNode", "segmentation")
    table = _output(change, outputs.table, "vtkMRMLTableNode", "branches")
    checkSegmentation(segmentation, change.source)
    curves = addCurves(change, traced.tree, parameters.maxGeneration)
    graph = None
    if parameters.keepGraph:
        graph = change.add("vtkMRMLModelNode", change.named("candidate graph"))
        fillGraphModel(graph, nodes.position_mm, traced.edges, traced.edge_probability)
    change.replace("graph", [graph] if graph else [])

    # These may be nodes that the user already has, so they change last.
    segmentId = setSegment(segmentation, traced.mask, change.source, change.record)
    fillBranchTable(table, traced.tree)
    for role, node in (("segmentation", segmentation), ("branches", table)):
        change.adopt(node)
        change.record.SetNodeReferenceID(role, node.GetID())
    change.record.SetParameter("warnings", json.dumps(traced.warnings))
    change.record.SetParameter("provenance", json.dumps(traced.provenance))
    return Result(
        segmentationNode=segmentation,
        segmentId=segmentId,
        curveNodes=tuple(curves),
        tableNode=table,
        probabilityNode=probabilityNode,
        graphNode=graph,
        folderItem=change.folder,
        warnings=traced.warnings,
        tree=traced.tree,
    )


def _output(change: SceneChange, chosen: Node | None, className: str, role: str) -> Node:
    """The user's choice, else the last run's node, else a new one."""
    if chosen is not None and change.source.GetScene().IsNodePresent(chosen):
        return chosen
    return change.record.GetNodeReference(role) or change.add(className, change.named(role))
