"""An extraction's result, as nodes in the scene."""

import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from airway_mfn.bridge import (
    Data,
    Extraction,
    Finding,
    Outcome,
    Tree,
    new_extraction,
    summary_rows,
)
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._curves import curveOf, curvesByKey, updateCurves
from AirwayMFNLib.nodes._geometry import volumeOf
from AirwayMFNLib.nodes._lungs import updateLungs
from AirwayMFNLib.nodes._parameters import Node, Parameters
from AirwayMFNLib.nodes._record import SceneChange, changingScene, findRecord
from AirwayMFNLib.nodes._segment import (
    checkSegmentation,
    hasSegment,
    isEdited,
    noteAsCurrent,
    ownSegmentIds,
    setEditAside,
    setSegments,
)
from AirwayMFNLib.nodes._stored import earlierCorrections, store, storedTree
from AirwayMFNLib.nodes._tables import fillBranchTable, fillRows
from AirwayMFNLib.nodes.drawing._coloured_tree import (
    drawTree,
    removeColours,
    removeComparisonsWith,
    showInThreeD,
)
from AirwayMFNLib.nodes.drawing._focus import hideHighlight
from AirwayMFNLib.nodes.drawing._graph_model import fillGraphModel

# To add more curves than this one by one takes longer than to rebuild every view once.
_MANY_CURVES = 40


@dataclass(frozen=True, kw_only=True)
class Result:
    """`tree` is in the volume's own LPS coordinates."""

    segmentationNode: Node
    segmentId: str
    tableNode: Node
    probabilityNode: Node | None
    graphNode: Node | None
    folderItem: int
    warnings: tuple[str, ...]
    tree: Tree = field(repr=False)
    volumeNode: Node | None = None
    summaryTableNode: Node | None = None
    surfaceNode: Node | None = None
    centerlinesNode: Node | None = None
    verdict: str = ""
    verdictReasons: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    reviewed: bool = False
    summary: dict[str, Any] = field(default_factory=dict, repr=False)
    _notes: tuple[str, ...] = field(default=(), repr=False)
    _run: str = field(default="", repr=False)

    @cached_property
    def curveNodes(self) -> tuple[Node, ...]:
        """A curve for each branch of `tree`, made on first use.

        That of a branch which a later step has removed is not in the scene.
        """
        live: dict[int | None, Node] = {}
        # The volume may have moved since, and then has no tree to add curves to.
        with suppress(ExtractionError):
            live = self._curvesInScene()
        return tuple(live.get(branch.key) or curveOf(branch) for branch in self.tree.branches)

    def _curvesInScene(self) -> dict[int | None, Node]:
        """By key, for those of its branches that the volume's tree still has."""
        record = findRecord(self.volumeNode)
        if record is None or record.GetParameter("run") != self._run:
            return {}
        keys = {branch.key for branch in self.tree.branches}
        now = [own for own in storedTree(self.volumeNode).tree.branches if own.key in keys]
        curves = requestCurves(self.volumeNode, {branch.id for branch in now})
        return {branch.key: curves[branch.id] for branch in now}


def requestCurves(volume: Node, branchIds: Collection[int]) -> dict[int, Node]:
    """All the tree's curves by id, with these among them."""
    tree, earlier = storedTree(volume).tree, curvesByKey(findRecord(volume))
    lacking = sum(str(tree.branches[number].key) not in earlier for number in branchIds)
    with changingScene(volume, isLarge=lacking > _MANY_CURVES) as change:
        return updateCurves(change, tree, earlier, branchIds)


@dataclass(frozen=True)
class Outputs:
    """The nodes that the user chose to receive the result, if any."""

    segmentation: Node | None = None
    table: Node | None = None


def publishResult(
    change: SceneChange,
    made: Data,
    parameters: Parameters,
    outputs: Outputs,
    probabilityNode: Node | None,
) -> Result:
    assert made.candidates is not None
    graph = None
    if made.lines_mm is not None and made.line_values is not None:
        graph = change.add("vtkMRMLModelNode", change.named("candidate graph"))
        fillGraphModel(graph, made.lines_mm, made.line_values)
    change.replace("graph", [graph] if graph else [])
    corrections = earlierCorrections(change.record, change.source)
    extraction = new_extraction(made.candidates, made.facts, corrections)
    change.record.SetParameter("maxGeneration", str(parameters.maxGeneration))
    result = publishTree(change, extraction, outputs, isNew=True)
    return replace(result, probabilityNode=probabilityNode, graphNode=graph)


def addProbability(change: SceneChange, made: Data) -> Node:
    node = change.add(volumeOf(made.probability), change.named("airway probability"))
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetAutoWindowLevel(False)
    node.GetDisplayNode().SetWindowLevelMinMax(0, 1)
    change.replace("probability", [node])
    return node


def republish(volume: Node, extraction: Extraction, undone: Sequence[Extraction] = ()) -> Result:
    """It replaces the segment, with any edit of that. `undone` is what redo can bring back."""
    before, after = storedTree(volume)._outcome, extraction._outcome
    with changingScene(volume) as change:
        record = change.record
        isSame = _haveOneLumen(before, after) and hasSegment(record) and not isEdited(record)
        result = publishTree(change, extraction, Outputs(), keepSegments=isSame, undone=undone)
        return replace(result, graphNode=record.GetNodeReference("graph"))


def _haveOneLumen(first: Outcome, second: Outcome) -> bool:
    return np.array_equal(first.voxel_labels, second.voxel_labels) and np.array_equal(
        first.candidates.lumen.flat, second.candidates.lumen.flat
    )


def publishTree(
    change: SceneChange,
    extraction: Extraction,
    outputs: Outputs,
    *,
    isNew: bool = False,
    keepSegments: bool = False,
    undone: Sequence[Extraction] = (),
) -> Result:
    """`isNew` says that it is of another run, whose branches have other keys."""
    outcome, record = extraction._outcome, change.record
    segmentation = _output(change, outputs.segmentation, "vtkMRMLSegmentationNode", "segmentation")
    table = _output(change, outputs.table, "vtkMRMLTableNode", "branches")
    summary = _output(change, None, "vtkMRMLTableNode", "summary")
    checkSegmentation(segmentation, change.source)
    if isNew:
        record.SetParameter("run", uuid.uuid4().hex)
        record.SetParameter("looks", "")
    updateCurves(change, outcome.tree, {} if isNew else curvesByKey(record))
    hideHighlight(record)
    removeColours(change)
    removeComparisonsWith(change.source)
    for outdated in ("comparison", "plot"):
        change.replace(outdated, [])
    updateLungs(change, outcome, isNew=isNew)

    # These may be nodes that the user already has, so they change last.
    surface, centerlines = drawTree(change, outcome)
    notes = setEditAside(record) if isNew and not keepSegments else ()
    if not keepSegments:
        setSegments(change, segmentation, outcome)
    noteAsCurrent(segmentation, record)
    fillBranchTable(table, outcome)
    fillRows(summary, summary_rows(outcome.summary))
    for role, node in (("segmentation", segmentation), ("branches", table), ("summary", summary)):
        change.adopt(node)
        record.SetNodeReferenceID(role, node.GetID())
    showInThreeD(record, surface)
    store(record, extraction, change.source, undone)
    return Result(
        volumeNode=change.source,
        segmentationNode=segmentation,
        segmentId=ownSegmentIds(record)[0],
        surfaceNode=surface,
        centerlinesNode=centerlines,
        tableNode=table,
        summaryTableNode=summary,
        probabilityNode=record.GetNodeReference("probability"),
        graphNode=None,
        folderItem=change.folder,
        warnings=outcome.warnings + notes,
        _notes=notes,
        _run=record.GetParameter("run"),
        verdict=extraction.verdict,
        verdictReasons=extraction.verdict_reasons,
        findings=outcome.findings,
        tree=outcome.tree,
        summary=outcome.summary,
        reviewed=outcome.is_reviewed,
    )


def _output(change: SceneChange, chosen: Node | None, className: str, role: str) -> Node:
    """The user's choice, else the last run's node, else a new one."""
    if chosen is not None and change.source.GetScene().IsNodePresent(chosen):
        return chosen
    return change.record.GetNodeReference(role) or change.add(className, change.named(role))
