"""The lumen as a segment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from airway_mfn.bridge import (
    AIRWAY_SEGMENTS,
    Array,
    Outcome,
    Segment,
    Skin,
    bounding_box,
    skin_of,
    true_voxels,
)
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._geometry import ijkToRas
from AirwayMFNLib.nodes._meshes import lumenSkins, surfaceOf
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange, findRecord

# For the surfaces that Slicer makes, as after an edit. Surface nets take a quarter of the time,
# and the usual smoothing of 0.5 shrinks twigs to threads.
_SURFACE = {"Conversion method": "1", "SurfaceNets smoothing": "1", "Smoothing factor": "0.3"}
_LABELMAP, _CLOSED_SURFACE = "Binary labelmap", "Closed surface"
# Unlike any lobe's, since the slices show both.
_AIRWAY_COLOUR = (1.0, 0.95, 0.25)
# The record's parameters that hold the sizes of its two segments.
_COUNTS = ("voxelCount", "closedVoxelCount")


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


def setSegments(change: SceneChange, node: Node, outcome: Outcome) -> None:
    """Refill the result's own segments, in the looks that they have. Others stay."""
    source, record = change.source, change.record
    segmentation, ids = node.GetSegmentation(), ownSegmentIds(record)
    if not _holdsOtherSegments(node, record):
        _placeOn(node, source)
    node.CreateDefaultDisplayNodes()
    looks = (
        replace(AIRWAY_SEGMENTS[0], name=_("Airways"), colour=_AIRWAY_COLOUR),
        replace(AIRWAY_SEGMENTS[1], name=_("Not seen open")),
    )
    for label, (segmentId, look) in enumerate(zip(ids, looks, strict=True), 1):
        segment = segmentation.GetSegment(segmentId)
        if label in lumenSkins(outcome):
            places, skin = lumenSkins(outcome)[label]
            voxels = outcome.candidates.lumen.voxels[places]
            filled = _filled(segment or _segmentOf(look), voxels, skin, source)
            if segment is None:
                _add(change, node, segmentId, filled)
                node.GetDisplayNode().SetSegmentOpacity2DFill(segmentId, 0.3)
        elif segment:
            segmentation.RemoveSegment(segmentId)
    node.CreateClosedSurfaceRepresentation()


def noteAsCurrent(node: Node, record: Node) -> None:
    """The lumen as it stands is what the tree was made from."""
    for name, segmentId in zip(_COUNTS, ownSegmentIds(record), strict=True):
        isThere = node.GetSegmentation().GetSegment(segmentId)
        record.SetParameter(name, str(_voxelCount(node, segmentId)) if isThere else "")


def hasSegment(record: Node) -> bool:
    node = record.GetNodeReference("segmentation")
    return bool(node and node.GetSegmentation().GetSegment(ownSegmentIds(record)[0]))


def isEdited(record: Node) -> bool:
    """In Segment Editor, since the tree last changed. To delete a segment is not to edit it."""
    node = record.GetNodeReference("segmentation")
    return hasSegment(record) and any(
        record.GetParameter(name) not in ("", str(_voxelCount(node, segmentId)))
        for name, segmentId in zip(_COUNTS, ownSegmentIds(record), strict=True)
        if node.GetSegmentation().GetSegment(segmentId)
    )


def setEditAside(record: Node) -> tuple[str, ...]:
    """An edit that is no correction stays beside the segment that replaces it. Says so."""
    if not isEdited(record):
        return ()
    node, segmentId = record.GetNodeReference("segmentation"), ownSegmentIds(record)[0]
    segmentation, edited = node.GetSegmentation(), slicer.vtkSegment()
    edited.DeepCopyMetadata(segmentation.GetSegment(segmentId))
    edited.SetName(name := _("{airways}, as edited").format(airways=edited.GetName()))
    node.GetBinaryLabelmapRepresentation(segmentId, labelmap := slicer.vtkOrientedImageData())
    edited.SetLabelValue(int(labelmap.GetScalarRange()[1]) or 1)
    edited.AddRepresentation(_LABELMAP, labelmap)
    segmentation.AddSegment(edited)
    node.GetDisplayNode().SetSegmentVisibility(segmentation.GetSegmentIdBySegment(edited), False)
    return (_("Your edited segment is kept beside the new one: {name}.").format(name=name),)


def addSplit(
    change: SceneChange,
    role: str,
    name: str,
    labels: Array,
    looks: Sequence[Segment],
    grid: Node | None = None,
) -> Node:
    """A segmentation of its own, with a segment for each label. `grid` is the labels' volume."""
    node = _addSegmentation(change, role, name, grid)
    if not labels.any():
        return node
    box = bounding_box(labels)
    # One for all of them, which the slices draw several times as fast.
    low, high = np.array([(side.start, side.stop) for side in box]).T
    labelmap, values = _emptyLabelmap(low, high, grid or change.source)
    values[:] = labels[box]
    for label, look in enumerate(looks, 1):
        if label in values:
            (segment := _segmentOf(look)).SetLabelValue(label)
            segment.AddRepresentation(_LABELMAP, labelmap)
            _add(change, node, look.name, segment)
    return node


def addLumenSplit(
    change: SceneChange, name: str, outcome: Outcome, labels: Array, looks: Sequence[Segment]
) -> Node:
    """With surfaces. `labels` has one for each voxel of the candidates' lumen."""
    node = _addSegmentation(change, "split", name)
    for label, look in enumerate(looks, 1):
        voxels = outcome.candidates.lumen.voxels[labels == label]
        skin = skin_of(voxels, outcome.frame)
        _add(change, node, look.name, _filled(_segmentOf(look), voxels, skin, change.source))
    return node


def _addSegmentation(change: SceneChange, role: str, name: str, grid: Node | None = None) -> Node:
    node = change.add("vtkMRMLSegmentationNode", change.named(name))
    node.CreateDefaultDisplayNodes()
    _placeOn(node, grid or change.source)
    change.replace(role, [node])
    return node


def _placeOn(node: Node, source: Node) -> None:
    node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(source)
    for name, value in _SURFACE.items():
        node.GetSegmentation().SetConversionParameter(name, value)


def _segmentOf(look: Segment) -> Node:
    segment = slicer.vtkSegment()
    segment.SetName(look.name)
    segment.SetColor(look.colour)
    if look.terminology:
        segment.SetTag(segment.GetTerminologyEntryTagName(), look.terminology)
    return segment


def _filled(segment: Node, voxels: Array, skin: Skin, source: Node) -> Node:
    """With a labelmap of its own: one shared with the user's segments would overwrite those."""
    low = voxels.min(axis=0)
    labelmap, values = _emptyLabelmap(low, voxels.max(axis=0) + 1, source)
    values[tuple((voxels - low).T)] = 1
    segment.AddRepresentation(_LABELMAP, labelmap)
    segment.SetLabelValue(1)
    segment.AddRepresentation(_CLOSED_SURFACE, surfaceOf([skin]))
    return segment


def _add(change: SceneChange, node: Node, segmentId: str, segment: Node) -> None:
    node.GetSegmentation().AddSegment(segment, segmentId)
    change.newSegments.append((node, segmentId))


def maskOf(node: Node, segmentIds: Sequence[str], volume: Node) -> Array:
    """On the volume's voxels, of those of these segments that exist."""
    mask = np.zeros(slicer.util.arrayFromVolume(volume).shape, bool)
    ids, merged = vtk.vtkStringArray(), slicer.vtkOrientedImageData()
    for segmentId in filter(node.GetSegmentation().GetSegment, segmentIds):
        ids.InsertNextValue(segmentId)
    # Not by `slicer.util`, which copies the whole volume three times and leaves a node behind.
    slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
        node, volume, ids, slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS, merged
    )
    if not merged.IsEmpty():
        values = vtk_to_numpy(merged.GetPointData().GetScalars())
        voxels = true_voxels(values.reshape(merged.GetDimensions()[::-1]) > 0)
        voxels += merged.GetExtent()[4::-2]
        mask[tuple(voxels[((voxels >= 0) & (voxels < mask.shape)).all(axis=1)].T)] = True
    return mask


def voxelCounts(node: Node) -> str:
    """Of each segment, to notice an edit by."""
    return " ".join(str(_voxelCount(node, each)) for each in node.GetSegmentation().GetSegmentIDs())


def _voxelCount(node: Node, segmentId: str) -> int:
    segment = node.GetSegmentation().GetSegment(segmentId)
    labelmap = segment.GetRepresentation(_LABELMAP)
    values = labelmap and labelmap.GetPointData().GetScalars()
    return int(np.count_nonzero(vtk_to_numpy(values) == segment.GetLabelValue())) if values else 0


def ownSegmentIds(record: Node) -> list[str]:
    """Unique to the source volume, so that one segmentation can hold several scans' airways."""
    return [f"{kind}-{record.GetParameter('folder')[:8]}" for kind in ("Airways", "NotSeenOpen")]


def _holdsOtherSegments(node: Node, record: Node | None) -> bool:
    own = set(ownSegmentIds(record)) if record else set()
    return bool(set(node.GetSegmentation().GetSegmentIDs()) - own)


def _emptyLabelmap(low: Array, high: Array, source: Node) -> tuple[vtk.vtkImageData, Array]:
    """Over that box of the source's array; and its bytes, to be filled in place."""
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetExtent(np.column_stack([low, high - 1])[::-1].ravel().tolist())
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijkToRas(source)))
    labelmap.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    values = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(high - low)
    values.fill(0)
    return labelmap, values
