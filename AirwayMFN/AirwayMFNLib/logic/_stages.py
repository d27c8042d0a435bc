"""The three stages, each usable alone with MRML nodes in and out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from airway_mfn.bridge import (
    Data,
    Progress,
    Request,
    Settings,
    Task,
)
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.logic._edits import correctionsToReplay
from AirwayMFNLib.nodes._geometry import (
    checkVolume,
    contentKey,
    imageOf,
    roiMatrix,
    tracheaPoint,
)
from AirwayMFNLib.nodes._parameters import Node, Parameters, coreSettings
from AirwayMFNLib.nodes._record import SceneChange, changingScene, findRecord
from AirwayMFNLib.nodes._result import Outputs, Result, addProbability, publishResult
from AirwayMFNLib.nodes._tables import fillNodeTable, nodesOf
from AirwayMFNLib.process._job import Job, Product


def settingsFor(
    volume: Node, parameters: Parameters, trachea: Node | None = None, roi: Node | None = None
) -> Settings:
    checkVolume(volume)
    return coreSettings(parameters, tracheaPoint(trachea, volume), roiMatrix(roi, volume))


def requestFor(task: Task, settings: Settings, parameters: Parameters, **more: Any) -> Request:
    model, threads = str(parameters.model), parameters.threads or None
    return Request(task, settings, model, parameters.device, threads, **more)


def startOn(
    source: Node, request: Request, given: Data, publish: Callable[[SceneChange, Data], Product]
) -> Job[Product]:
    """For a request that sends the source's voxels as its scan, if any."""
    key = None if given.scan is None else contentKey(source)

    def publishWhole(made: Data) -> Product:
        checkVolume(source)
        if key is not None and contentKey(source) != key:
            raise ExtractionError(_("The volume changed while it was processed. Apply again."))
        with changingScene(source, isLarge=True) as change:
            return publish(change, made)

    return Job(replace(request, scan_key=key or ""), given, publishWhole)


class VoxelClassificationLogic:
    def process(
        self,
        volumeNode: Node,
        parameters: Parameters = Parameters(),
        *,
        tracheaNode: Node | None = None,
        roiNode: Node | None = None,
        progress: Progress | None = None,
    ) -> Node:
        """A chest CT to a volume of airway probability, on the model's grid over the chest."""
        settings = settingsFor(volumeNode, parameters, tracheaNode, roiNode)
        request = requestFor(Task.PROBABILITY, settings, parameters, with_probability=True)
        given = Data(scan=imageOf(volumeNode))
        return startOn(volumeNode, request, given, addProbability).wait(progress)


class BayesianSmoothingLogic:
    def process(
        self,
        probabilityNode: Node,
        parameters: Parameters = Parameters(),
        *,
        progress: Progress | None = None,
    ) -> Node:
        """A probability volume to a table of nodes: seven means, seven variances, track, score."""
        settings = settingsFor(probabilityNode, parameters)
        given = Data(probability=imageOf(probabilityNode))
        # The table goes with the rest of the CT's results, if the probability came from one.
        record = findRecord(probabilityNode, "probability")
        source = (record and record.GetNodeReference("source")) or probabilityNode
        request = requestFor(Task.NODES, settings, parameters)
        return startOn(source, request, given, self._publish).wait(progress)

    @staticmethod
    def _publish(change: SceneChange, data: Data) -> Node:
        assert data.nodes is not None
        table = change.add("vtkMRMLTableNode", change.named("nodes"))
        fillNodeTable(table, data.nodes)
        change.replace("nodes", [table])
        return table


class MFNInferenceLogic:
    def process(
        self,
        volumeNode: Node,
        probabilityNode: Node,
        nodeTable: Node,
        parameters: Parameters = Parameters(),
        *,
        tracheaNode: Node | None = None,
        roiNode: Node | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """The CT and the two earlier stages' outputs to the tree."""
        settings = settingsFor(volumeNode, parameters, tracheaNode, roiNode)
        checkVolume(probabilityNode)
        given = Data(
            imageOf(volumeNode),
            imageOf(probabilityNode),
            nodesOf(nodeTable),
            facts=correctionsToReplay(volumeNode),
        )
        request = requestFor(
            Task.CANDIDATES,
            settings,
            parameters,
            with_graph=parameters.keepGraph,
            with_lungs=parameters.lungs,
        )

        def publish(change: SceneChange, made: Data) -> Result:
            return publishResult(change, made, parameters, Outputs(), probabilityNode)

        return startOn(volumeNode, request, given, publish).wait(progress)
