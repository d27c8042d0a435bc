"""Segments that the user brings: airways to analyse, a reference to compare with, or lobes."""

from dataclasses import asdict, replace

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from airway_mfn.bridge import (
    Data,
    Kind,
    Progress,
    Request,
    Scores,
    Task,
    new_extraction,
)
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._geometry import checkVolume, ijkToRas, imageFrom, imageOf, volumeOf
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import changingScene, findRecord
from AirwayMFNLib.nodes._result import Outputs, Result, publishTree
from AirwayMFNLib.nodes._segment import maskOf, ownSegmentIds
from AirwayMFNLib.nodes._stored import earlierCorrections
from AirwayMFNLib.nodes._tables import fillRows
from AirwayMFNLib.nodes.drawing._graph_model import fillComparisonModel
from AirwayMFNLib.process._job import Job

_LARGEST_LABEL = 255


class GivenSegments:
    def analyze(
        self,
        volumeNode: Node | None,
        segmentationNode: Node,
        segmentId: str,
        *,
        lungs: bool = False,
        lobesNode: Node | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Make a segment the volume's tree. Without a CT, a volume is made from the segment."""
        job = startAnalysis(volumeNode, segmentationNode, segmentId, lungs=lungs, lobes=lobesNode)
        return job.wait(progress)

    def compare(
        self,
        volumeNode: Node,
        segmentationNode: Node,
        segmentId: str,
        *,
        progress: Progress | None = None,
    ) -> Scores:
        """Score the result against a reference segment; add a table and the coloured edges."""
        return startComparison(volumeNode, segmentationNode, segmentId).wait(progress)


def startAnalysis(
    volume: Node | None, segmentation: Node, segmentId: str, *, lungs: bool, lobes: Node | None
) -> Job[Result]:
    checkSegment(segmentation, segmentId)
    record = findRecord(volume) if volume else None
    isOurs = bool(record) and segmentId == ownSegmentIds(record)[0]
    if volume is None:
        given = Data(mask=_onItsOwnGrid(segmentation, segmentId))
    else:
        checkVolume(volume)
        mask = onVolume(segmentation, ownSegmentIds(record) if isOurs else [segmentId], volume)
        # A volume that an earlier analysis made from a segment is no CT.
        given = Data(
            scan=None if volume.GetAttribute("AirwayMFN.Mask") else imageOf(volume), mask=mask
        )
        given = withLobes(given, lobes, volume)

    def publish(made: Data) -> Result:
        assert made.candidates is not None
        source = volume or _volumeFor(given.mask, segmentation)
        checkVolume(source)
        with changingScene(source, isLarge=True) as change:
            # Branches that were added or removed are part of the segment by now.
            earlier = earlierCorrections(change.record, source)
            names = [c for c in earlier if c.kind in (Kind.NAME, Kind.ABSENT)]
            extraction = new_extraction(made.candidates, made.facts, names)
            change.replace("graph", [])
            return publishTree(change, extraction, Outputs(), isNew=True, keepSegments=isOurs)

    return Job(Request(Task.ANALYSIS, with_lungs=lungs or lobes is not None), given, publish)


def startComparison(volume: Node, segmentation: Node, segmentId: str) -> Job[Scores]:
    checkVolume(volume)
    checkSegment(segmentation, segmentId)
    record = findRecord(volume)
    if record is None or (ours := record.GetNodeReference("segmentation")) is None:
        raise ExtractionError(_("This volume has no result to compare. Press Apply first."))
    given = Data(
        mask=onVolume(ours, ownSegmentIds(record), volume),
        reference=onVolume(segmentation, [segmentId], volume),
    )

    def publish(made: Data) -> Scores:
        assert made.lines_mm is not None
        assert made.line_values is not None
        checkVolume(volume)
        scores = Scores(**made.facts)
        with changingScene(volume) as change:
            table = change.add("vtkMRMLTableNode", change.named("scores"))
            fillRows(table, [asdict(scores)])
            model = change.add("vtkMRMLModelNode", change.named("true, false and missed"))
            fillComparisonModel(model, made.lines_mm, made.line_values)
            change.replace("comparison", [table, model])
        return scores

    return Job(Request(Task.COMPARISON), given, publish)


def checkSegment(segmentation: Node, segmentId: str) -> None:
    isSegmentation = isinstance(segmentation, slicer.vtkMRMLSegmentationNode)
    if not isSegmentation or not segmentation.GetSegmentation().GetSegment(segmentId):
        raise ExtractionError(_("Choose a segmentation and one of its segments."))
    segmentation.CreateBinaryLabelmapRepresentation()
    segmentation.GetBinaryLabelmapRepresentation(
        segmentId, labelmap := slicer.vtkOrientedImageData()
    )
    if labelmap.IsEmpty():
        raise ExtractionError(_("The segment is empty."))


def onVolume(segmentation: Node, segmentIds: list[str], volume: Node) -> sitk.Image:
    return imageFrom(maskOf(segmentation, segmentIds, volume).view(np.uint8), ijkToRas(volume))


def withLobes(given: Data, segmentation: Node | None, volume: Node) -> Data:
    """With another tool's lobes, as the core would read them from that segmentation's file."""
    if segmentation is None:
        return given
    if not isinstance(segmentation, slicer.vtkMRMLSegmentationNode):
        raise ExtractionError(_("Choose a segmentation that holds the lobes."))
    ids = segmentation.GetSegmentation().GetSegmentIDs()
    segments = list(map(segmentation.GetSegmentation().GetSegment, ids))
    values = [segment.GetLabelValue() for segment in segments]
    # The values tell which lobe is which, if the names do not.
    if len(set(values)) < len(values) or max(values, default=0) > _LARGEST_LABEL:
        values = list(range(1, min(len(values), _LARGEST_LABEL) + 1))
    labels = np.zeros(slicer.util.arrayFromVolume(volume).shape, np.uint8)
    fields: dict[str, str] = {}
    for number, value in enumerate(values):
        labels[maskOf(segmentation, [ids[number]], volume)] = value
        own = {"ID": ids[number], "Name": segments[number].GetName(), "LabelValue": str(value)}
        fields |= {f"Segment{number}_{key}": text for key, text in own.items()}
    lobes = imageFrom(labels, ijkToRas(volume))
    return replace(given, lobes=lobes, facts={**given.facts, "lobe_fields": fields})


def _onItsOwnGrid(segmentation: Node, segmentId: str) -> sitk.Image:
    segmentation.GetBinaryLabelmapRepresentation(
        segmentId, labelmap := slicer.vtkOrientedImageData()
    )
    labelmap.GetImageToWorldMatrix(toWorld := vtk.vtkMatrix4x4())
    matrix = slicer.util.arrayFromVTKMatrix(toWorld)
    matrix[:3, 3] += matrix[:3, :3] @ labelmap.GetExtent()[::2]
    values = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(
        labelmap.GetDimensions()[::-1]
    )
    return imageFrom((values > 0).view(np.uint8), matrix)


def _volumeFor(mask: sitk.Image, segmentation: Node) -> Node:
    volume = slicer.mrmlScene.AddNode(volumeOf(mask))
    volume.SetName(_("{segmentation} mask").format(segmentation=segmentation.GetName()))
    volume.SetAttribute("AirwayMFN.Mask", "1")
    volume.SetAndObserveTransformNodeID(segmentation.GetTransformNodeID())
    return volume
