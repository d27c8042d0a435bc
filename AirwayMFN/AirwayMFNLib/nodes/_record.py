"""Which nodes the module made for a volume, so that a rerun replaces those and no others.

The record refers to its nodes, and not they to it: a user's clone of one is the user's own.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import slicer
from slicer.i18n import tr as _

from AirwayMFNLib.nodes._parameters import FORMAT_VERSION, Node, checkVersion

_KIND = "AirwayMFNResult"
_FOLDER_UID = "AirwayMFN"


def records() -> list[Node]:
    nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    return [node for node in nodes if node.GetModuleName() == _KIND]


def findRecord(node: Node, role: str = "source") -> Node | None:
    for record in records():
        if record.GetNodeReference(role) == node:
            checkVersion(record)
            return record
    return None


def folderOf(record: Node) -> int:
    """Its item in the subject hierarchy, or 0 if the user has deleted that."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    return hierarchy.GetItemByUID(_FOLDER_UID, record.GetParameter("folder"))


def referenced(record: Node | None, role: str) -> list[Node]:
    if record is None:
        return []
    count = record.GetNumberOfNodeReferences(role)
    return [node for index in range(count) if (node := record.GetNthNodeReference(role, index))]


class SceneChange:
    """Adds nodes at once, but replaces earlier ones only when the whole change has succeeded."""

    def __init__(self, source: Node) -> None:
        self.source = source
        self.hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        self.newSegments: list[tuple[Node, str]] = []
        self._added: list[Node] = []
        self._roles: dict[str, Sequence[Node]] = {}
        self.record = findRecord(source) or self._newRecord()
        self.folder = folderOf(self.record)
        self._folderIsNew = not self.folder
        if self._folderIsNew:
            name = _("{volume} airways").format(volume=source.GetName())
            self.folder = self.hierarchy.CreateFolderItem(self.hierarchy.GetSceneItemID(), name)
            self.hierarchy.SetItemUID(self.folder, _FOLDER_UID, self.record.GetParameter("folder"))

    def add(self, node: Node, name: str, parentItem: int = 0) -> Node:
        """Put a new node into the result's folder, under the source's transform.

        One that is given by its class name is made with the user's defaults.
        """
        if isinstance(node, str):
            node = slicer.mrmlScene.AddNewNodeByClass(node, name)
        else:
            node.SetName(name)
            slicer.mrmlScene.AddNode(node)
        self._added.append(node)
        self._putUnderSource(node)
        self._file(node, parentItem or self.folder)
        return node

    def reuse(self, role: str, className: str, kind: str) -> Node:
        """The one node that has this role, or else a new one that takes it."""
        node = self.record.GetNodeReference(role) or self.add(className, self.named(kind))
        self._putUnderSource(node)
        self.replace(role, [node])
        return node

    def adopt(self, node: Node) -> None:
        """Move a node into the result's folder, unless the user has filed it somewhere."""
        item = self.hierarchy.GetItemByDataNode(node)
        if not item or self.hierarchy.GetItemParent(item) == self.hierarchy.GetSceneItemID():
            self._file(node, self.folder)

    def named(self, kind: str) -> str:
        return f"{self.source.GetName()} {kind}"

    def replace(self, role: str, nodes: Sequence[Node]) -> None:
        """These nodes take over `role`, and any others that had it leave the scene."""
        self._roles[role] = nodes

    def commit(self) -> None:
        with slicer.util.NodeModify(self.record):
            for role, nodes in self._roles.items():
                if (earlier := referenced(self.record, role)) == list(nodes):
                    continue
                self.record.RemoveNodeReferenceIDs(role)
                staying = set(nodes)
                for node in (node for node in reversed(earlier) if node not in staying):
                    self._remove(node)
                for node in nodes:
                    self.record.AddNodeReferenceID(role, node.GetID())

    def rollBack(self) -> None:
        for node in reversed(self._added):
            self._remove(node)
        if self._folderIsNew:
            self.hierarchy.RemoveItem(self.folder)

    def _putUnderSource(self, node: Node) -> None:
        if node.IsA("vtkMRMLTransformableNode"):
            node.SetAndObserveTransformNodeID(self.source.GetTransformNodeID())

    def _file(self, node: Node, parentItem: int) -> None:
        # Desktop Slicer may have made the item already.
        if item := self.hierarchy.GetItemByDataNode(node):
            self.hierarchy.SetItemParent(item, parentItem)
        else:
            self.hierarchy.CreateItem(parentItem, node)

    def _newRecord(self) -> Node:
        record = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", _KIND)
        self._added.append(record)
        record.SetModuleName(_KIND)
        record.SetParameter("formatVersion", str(FORMAT_VERSION))
        record.SetParameter("folder", uuid.uuid4().hex)
        record.SetNodeReferenceID("source", self.source.GetID())
        return record

    def _remove(self, node: Node) -> None:
        helpers = [*referenced(node, "display"), *referenced(node, "storage")]
        if item := self.hierarchy.GetItemByDataNode(node):
            # Not recursively: what a user filed under this node moves up.
            self.hierarchy.RemoveItem(item, False, False)
        for each in (node, *helpers):
            if slicer.mrmlScene.IsNodePresent(each):
                slicer.mrmlScene.RemoveNode(each)


@contextmanager
def changingScene(source: Node, *, isLarge: bool = False) -> Iterator[SceneChange]:
    """After a batch every view and list is rebuilt, which only a large change repays."""
    scene = slicer.mrmlScene
    with slicer.util.RenderBlocker():
        if isLarge:
            scene.StartState(scene.BatchProcessState)
        try:
            change = SceneChange(source)
            try:
                yield change
            except BaseException:
                change.rollBack()
                raise
            change.commit()
        finally:
            if isLarge:
                scene.EndState(scene.BatchProcessState)
        # The slice controllers hide the segments that they did not see being added.
        for node, segmentId in change.newSegments:
            node.GetDisplayNode().SetSegmentVisibility(segmentId, True)
