"""The lumen as a segment."""

import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn._volume import Array, bounding_box
from airway_mfn.io._slicer_files import COLOUR, TERMINOLOGY
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib._geometry import ijkToRas
from AirwayMFNLib._parameters import Node
from AirwayMFNLib._record import findRecord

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


def setSegment(node: Node, mask: Array, source: Node, record: Node) -> str:
    """Replace the segment that `record` names, leave the others, and return the segment's ID."""
    segmentation = node.GetSegmentation()
    node.CreateDefaultDisplayNodes()
    if not _holdsOtherSegments(node, record):
        node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
        node.SetReferenceImageGeometryParameterFromVolumeNode(source)
        segmentation.SetConversionParameter("Smoothing factor", _SURFACE_SMOOTHING)
    segment = slicer.vtkSegment()
    segment.SetName(_("Airways"))
    segment.SetColor(COLOUR)
    segment.SetTag(segment.GetTerminologyEntryTagName(), TERMINOLOGY)
    labelmapName = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()
    segment.AddRepresentation(labelmapName, _labelmap(mask, source))
    segmentId = _segmentId(record)
    if segmentation.GetSegment(segmentId):
        segmentation.RemoveSegment(segmentId)
    segmentation.AddSegment(segment, segmentId)
    node.CreateClosedSurfaceRepresentation()
    node.GetDisplayNode().SetSegmentOpacity3D(segmentId, 0.6)
    return segmentId


def _segmentId(record: Node) -> str:
    """Unique to the source volume, so that one segmentation can hold several scans' airways."""
    return f"Airways-{record.GetParameter('folder')[:8]}"


def _holdsOtherSegments(node: Node, record: Node | None) -> bool:
    own = {_segmentId(record)} if record else set()
    return bool(set(node.GetSegmentation().GetSegmentIDs()) - own)


def _labelmap(mask: Array, source: Node) -> vtk.vtkImageData:
    box = bounding_box(mask, margin=1)
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetExtent([end for side in box[::-1] for end in (side.start, side.stop - 1)])
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask[box].ravel(), deep=True))
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijkToRas(source)))
    return labelmap
