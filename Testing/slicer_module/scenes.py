"""Ways to look at a scene that do not go through the module's own code."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from shapes import middle, named


def snapshot():
    """Every node's ID, and the hierarchy's items."""
    hierarchy, items = slicer.mrmlScene.GetSubjectHierarchyNode(), vtk.vtkIdList()
    hierarchy.GetItemChildren(hierarchy.GetSceneItemID(), items, True)
    return sorted(node.GetID() for node in slicer.mrmlScene.GetNodes()), items.GetNumberOfIds()


def mask_of(result, volume):
    return slicer.util.arrayFromSegmentBinaryLabelmap(
        result.segmentationNode, result.segmentId, volume
    )


def set_mask(result, volume, mask):
    """As an edit in Segment Editor does."""
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        mask, result.segmentationNode, result.segmentId, volume
    )


def ras_middle(result, name):
    return middle(named(result, name)) * (-1, -1, 1)


def world_points(curves):
    return np.concatenate(
        [slicer.util.arrayFromMarkupsControlPoints(c, world=True) for c in curves]
    )


def parent_of(node):
    """The node or, for a folder, the item above a node in the hierarchy."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node))
    return hierarchy.GetItemDataNode(item) or item


def add(class_name):
    return slicer.mrmlScene.AddNewNodeByClass(class_name)


def point_list(*world):
    points = add("vtkMRMLMarkupsFiducialNode")
    points.AddControlPointWorld(vtk.vtkVector3d(*world))
    return points


def save_and_reopen(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear()
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)


def segmentation_of(mask, folder):
    """As another tool's file would load: the node, and its segment's ID."""
    sitk.WriteImage(mask, folder / "Other.seg.nrrd")
    logic = slicer.modules.segmentations.logic()
    node = logic.LoadSegmentationFromFile(str(folder / "Other.seg.nrrd"))
    return node, node.GetSegmentation().GetNthSegmentID(0)
