"""Keep the views on the chosen patient, and bring a table into them."""

from collections.abc import Callable

import slicer

from airway_mfn.bridge import Code
from AirwayMFNLib.nodes._geometry import worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import findRecord, folderOf, records
from AirwayMFNLib.nodes._result import Result
from AirwayMFNLib.nodes._stored import storedTree

# The lung window that radiologists commonly use.
_LUNG_WINDOW_HU = 1500
_LUNG_LEVEL_HU = -600
# VTK frames the ball around a box, of which a tree fills little.
_CLOSER = 1.25


def showPatient(volume: Node) -> None:
    """The volume in the slices, and its result alone: a click on another's would mislead."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    for record in records():
        if folder := folderOf(record):
            display = hierarchy.GetItemDataNode(folder)
            isShown = record.GetNodeReference("source") == volume
            if display is None and not isShown:
                display = slicer.mrmlScene.AddNewNodeByClass(
                    "vtkMRMLFolderDisplayNode", hierarchy.GetItemName(folder)
                )
                display.SetHideFromEditors(False)
                hierarchy.SetItemDataNode(folder, display)
            if display is not None:
                display.SetVisibility(isShown)
    if slicer.app.layoutManager() and not _isInSlices(volume):
        slicer.util.setSliceViewerLayers(background=volume, fit=True)


def showNewResult(result: Result) -> None:
    """Only a volume's first result sets the window, so that the user's own choice then lasts."""
    volume: Node = result.volumeNode
    record = findRecord(volume)
    assert record is not None
    showPatient(volume)
    isShifted = any(own.code in (Code.OFFSET, Code.RESCALED) for own in result.findings)
    isCt = storedTree(volume)._candidates.has_ct and not isShifted
    if isCt and not record.GetParameter("hasLungWindow") and volume.GetDisplayNode():
        record.SetParameter("hasLungWindow", "true")
        with slicer.util.NodeModify(display := volume.GetDisplayNode()):
            display.SetAutoWindowLevel(False)
            display.SetWindowLevel(_LUNG_WINDOW_HU, _LUNG_LEVEL_HU)
    showWholeChest(volume)


def showWholeChest(volume: Node) -> None:
    """The slices cross at the carina, and the 3D views look at the tree from the front."""
    if not (layout := slicer.app.layoutManager()):
        return
    for name in layout.sliceViewNames():
        layout.sliceWidget(name).sliceLogic().FitSliceToBackground()
    carina = worldPoint(storedTree(volume).tree.branches[0].points[-1], volume)
    slicer.modules.markups.logic().JumpSlicesToLocation(*carina, False)
    record = findRecord(volume)
    assert record is not None
    if tree := record.GetNodeReference("surface") or record.GetNodeReference("segmentation"):
        tree.GetRASBounds(bounds := [0.0] * 6)
        layout.resetThreeDViews()
        for view in (layout.threeDWidget(n).threeDView() for n in range(layout.threeDViewCount)):
            view.cameraNode().RotateTo(view.cameraNode().Anterior)
            view.renderWindow().GetRenderers().GetFirstRenderer().ResetCamera(bounds)
            view.cameraNode().GetCamera().Dolly(_CLOSER)
            view.cameraNode().ResetClippingRange()


def showTable(table: Node) -> None:
    if layout := slicer.app.layoutManager():
        layout.setLayout(slicer.modules.tables.logic().GetLayoutWithTable(layout.layout))
        slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID())
        slicer.app.applicationLogic().PropagateTableSelection()


def keepCameras() -> Callable[[], None]:
    """Returns what puts them back as they are now."""
    nodes = slicer.util.getNodesByClass("vtkMRMLCameraNode")
    copies = [node.GetCamera().NewInstance() for node in nodes]
    for node, copy in zip(nodes, copies, strict=True):
        copy.DeepCopy(node.GetCamera())

    def putBack() -> None:
        for node, copy in zip(nodes, copies, strict=True):
            node.GetCamera().DeepCopy(copy)
            node.GetCamera().Modified()
            node.ResetClippingRange()

    return putBack


def _isInSlices(volume: Node) -> bool:
    return any(
        volume.GetID() in (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID())
        for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    )
