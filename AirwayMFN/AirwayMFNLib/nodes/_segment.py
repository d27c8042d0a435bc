"""The lumen as a segment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from scipy import ndimage
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from airway_mfn.bridge import AIRWAY_SEGMENTS, Array, Outcome, Segment, bounding_box
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._geometry import ijkToRas
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange, findRecord

# Slicer's default of 0.5 shrinks the thinnest branches to threads.
_SURFACE_SMOOTHING = "0.25"


def checkSegmentation(node: Node | None, source: Node) -> None:
    if node is None or not _holdsOtherSegments(node, findRecord(source)):
        return
    if node.GetTransformNodeID() != source.GetTransformNodeID():
        raise ExtractionError(
            _(
                "The output segmentation holds other segments and lies under another transform "
                "than the volume. Choose another, or give both the same transform."
            )
        )


def setSegments(node: Node, outcome: Outcome, source: Node, record: Node) -> None:
    """Replace the segments that `record` names, and leave the others."""
    labels = sitk.GetArrayFromImage(outcome.image(outcome.voxel_labels))
    segmentation = node.GetSegmentation()
    if not _holdsOtherSegments(node, record):
        _placeOn(node, source)
        segmentation.SetConversionParameter("Smoothing factor", _SURFACE_SMOOTHING)
    node.CreateDefaultDisplayNodes()
    box = bounding_box(labels, margin=1)
    ids, names = ownSegmentIds(record), (_("Airways"), _("Not seen open"))
    for label, (segmentId, name, look) in enumerate(
        zip(ids, names, AIRWAY_SEGMENTS, strict=True), 1
    ):
        if segmentation.GetSegment(segmentId):
            segmentation.RemoveSegment(segmentId)
        if (mask := labels[box] == label).any():
            _addSegment(node, segmentId, replace(look, name=name), _labelmap(mask, box, source))
    node.CreateClosedSurfaceRepresentation()
    node.GetDisplayNode().SetSegmentOpacity3D(ids[0], 0.6)
    node.GetDisplayNode().SetVisibility3D(True)


def noteAsCurrent(node: Node, record: Node) -> None:
    """The lumen as it stands is what the tree was made from."""
    record.SetParameter("voxelCount", str(_voxelCount(node, ownSegmentIds(record)[0])))


def checkUnedited(record: Node) -> None:
    """Redrawing from the stored tree would undo what the user did in Segment Editor."""
    node, segmentId = record.GetNodeReference("segmentation"), ownSegmentIds(record)[0]
    isPresent = node is not None and node.GetSegmentation().GetSegment(segmentId)
    if isPresent and record.GetParameter("voxelCount") != str(_voxelCount(node, segmentId)):
        raise ExtractionError(
            _("The segment has been edited. Analyze it to keep the edits, or Apply to start again.")
        )


def addSplit(
    change: SceneChange, role: str, name: str, labels: Array, looks: Sequence[Segment]
) -> Node:
    """A segmentation of its own, with a segment for each label."""
    node = change.add("vtkMRMLSegmentationNode", change.named(name))
    node.CreateDefaultDisplayNodes()
    _placeOn(node, change.source)
    node.GetSegmentation().SetConversionParameter("Smoothing factor", _SURFACE_SMOOTHING)
    for label, (look, box) in enumerate(zip(looks, ndimage.find_objects(labels), strict=False), 1):
        if box is not None:
            _addSegment(node, look.name, look, _labelmap(labels[box] == label, box, change.source))
    change.replace(role, [node])
    return node


def _placeOn(node: Node, source: Node) -> None:
    node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(source)


def _addSegment(node: Node, segmentId: str, look: Segment, labelmap: vtk.vtkImageData) -> None:
    segment = slicer.vtkSegment()
    segment.SetName(look.name)
    segment.SetColor(look.colour)
    if look.terminology:
        segment.SetTag(segment.GetTerminologyEntryTagName(), look.terminology)
    segment.AddRepresentation(
        slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName(), labelmap
    )
    node.GetSegmentation().AddSegment(segment, segmentId)


def _voxelCount(node: Node, segmentId: str) -> int:
    node.GetBinaryLabelmapRepresentation(segmentId, labelmap := slicer.vtkOrientedImageData())
    values = labelmap.GetPointData().GetScalars()
    return int(np.count_nonzero(vtk_to_numpy(values))) if values else 0


def ownSegmentIds(record: Node) -> list[str]:
    """Unique to the source volume, so that one segmentation can hold several scans' airways."""
    return [f"{kind}-{record.GetParameter('folder')[:8]}" for kind in ("Airways", "NotSeenOpen")]


def _holdsOtherSegments(node: Node, record: Node | None) -> bool:
    own = set(ownSegmentIds(record)) if record else set()
    return bool(set(node.GetSegmentation().GetSegmentIDs()) - own)


def _labelmap(mask: Array, box: tuple[slice, ...], source: Node) -> vtk.vtkImageData:
    """`mask` fills `box` of the source's array."""
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetExtent([end for side in box[::-1] for end in (side.start, side.stop - 1)])
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijkToRas(source)))
    return labelmap
