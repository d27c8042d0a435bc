"""The three stages, each usable alone with MRML nodes in and out."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from airway_mfn._progress import Progress
from airway_mfn._settings import Settings
from airway_mfn._volume import WORKING_SPACING_MM, Volume, bounds_mm, resample
from airway_mfn.io._exchange import Data, Request, Stage
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._geometry import checkVolume, imageOf, roiMatrix, setImage, tracheaPoint
from AirwayMFNLib.process._job import Job, Outcome
from AirwayMFNLib.nodes._parameters import Node, Parameters, coreSettings
from AirwayMFNLib.nodes._record import SceneChange, changingScene, findRecord
from AirwayMFNLib.nodes._result import Outputs, Result, publishResult
from AirwayMFNLib.nodes._tables import fillNodeTable, nodesOf


def settingsFor(
    volume: Node, parameters: Parameters, trachea: Node | None = None, roi: Node | None = None
) -> Settings:
    checkVolume(volume)
    return coreSettings(parameters, tracheaPoint(trachea, volume), roiMatrix(roi, volume))


def startStages(
    stages: tuple[Stage, ...],
    source: Node,
    given: Data,
    settings: Settings,
    parameters: Parameters,
    publish: Callable[[SceneChange, Data], Outcome],
) -> Job[Outcome]:
    def publishWhole(made: Data) -> Outcome:
        checkVolume(source)
        with changingScene(source) as change:
            return publish(change, made)

    model, threads = str(parameters.model), parameters.threads or None
    return Job(Request(stages, settings, model, parameters.device, threads), given, publishWhole)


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
        """A chest CT to a volume of airway probability, on a 0.7 mm grid over the chest."""
        settings = settingsFor(volumeNode, parameters, tracheaNode, roiNode)
        given = Data(scan=imageOf(volumeNode))
        job = startStages(
            ("classification",), volumeNode, given, settings, parameters, self._publish
        )
        return job.wait(progress)

    @staticmethod
    def _dependsOn(settings: Settings, parameters: Parameters) -> tuple[object, ...]:
        model = Path(parameters.model)
        changed = model.stat().st_mtime_ns if model.is_file() else None
        tissues = settings.tissue_model, settings.tissue_components
        return settings.trachea_mm, settings.roi, tissues, model, changed, parameters.device

    @staticmethod
    def _publish(change: SceneChange, data: Data) -> Node:
        assert data.probability is not None
        node = change.add("vtkMRMLScalarVolumeNode", change.named("airway probability"))
        setImage(node, data.probability.to_image())
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetAutoWindowLevel(False)
        node.GetDisplayNode().SetWindowLevelMinMax(0, 1)
        change.replace("probability", [node])
        return node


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
        given = Data(probability=_probabilityOf(probabilityNode))
        # The table goes with the rest of the CT's results, if the probability came from one.
        record = findRecord(probabilityNode, "probability")
        source = (record and record.GetNodeReference("source")) or probabilityNode
        job = startStages(("smoothing",), source, given, settings, parameters, self._publish)
        return job.wait(progress)

    @staticmethod
    def _dependsOn(settings: Settings) -> tuple[object, ...]:
        return settings.faintest_blob, settings.blob_gap_mm, settings.gate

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
        given = Data(imageOf(volumeNode), _probabilityOf(probabilityNode), nodesOf(nodeTable))

        def publish(change: SceneChange, made: Data) -> Result:
            return publishResult(
                change, replace(made, nodes=given.nodes), parameters, Outputs(), probabilityNode
            )

        job = startStages(("inference",), volumeNode, given, settings, parameters, publish)
        return job.wait(progress)


def _probabilityOf(node: Node) -> Volume:
    """On the working grid, since it may have come from another classifier."""
    image = imageOf(node)
    probability = resample(image, *bounds_mm(image), WORKING_SPACING_MM, outside=0)
    if not (probability.values.min() > -0.01 and probability.values.max() < 1.01):
        raise ExtractionError(_("A probability volume must have values from 0 to 1."))
    return probability.with_values(np.clip(probability.values, 0, 1))
