"""The whole extraction, rerunning only the stages whose inputs changed."""

import hashlib
from dataclasses import dataclass, replace

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from airway_mfn._progress import Progress
from airway_mfn.extraction._tissue_classes import label_tissues
from airway_mfn.io._exchange import Data, Stage
from airway_mfn.io._slicer_files import tissue_segments
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.nodes._geometry import checkVolume, ijkToRas, imageOf
from AirwayMFNLib.process._job import Job
from AirwayMFNLib.nodes._parameters import Node, Parameters
from AirwayMFNLib.nodes._record import SceneChange, changingScene
from AirwayMFNLib.nodes._result import Outputs, Result, publishResult
from AirwayMFNLib.nodes._segment import addSplit, checkSegmentation
from AirwayMFNLib.logic._stages import (
    BayesianSmoothingLogic,
    MFNInferenceLogic,
    VoxelClassificationLogic,
    settingsFor,
    startStages,
)
from AirwayMFNLib.logic._tree_tools import TreeTools


@dataclass(frozen=True)
class _Remembered:
    """The last run's probability and nodes, and what each depended on."""

    classification: object = None
    smoothing: object = None
    data: Data = Data()


class AirwayMFNLogic(ScriptedLoadableModuleLogic, TreeTools):
    def __init__(self) -> None:
        super().__init__()
        self.voxelClassification = VoxelClassificationLogic()
        self.bayesianSmoothing = BayesianSmoothingLogic()
        self.mfnInference = MFNInferenceLogic()
        self._forget()

    def process(
        self,
        volumeNode: Node,
        parameters: Parameters = Parameters(),
        *,
        tracheaNode: Node | None = None,
        roiNode: Node | None = None,
        segmentationNode: Node | None = None,
        tableNode: Node | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Put a chest CT's airway tree into the scene, replacing this volume's earlier one.

        Raises `ExtractionError`, with the scene as it was.
        """
        outputs = Outputs(segmentationNode, tableNode)
        return self._start(volumeNode, parameters, tracheaNode, roiNode, outputs).wait(progress)

    def segmentTissues(self, volumeNode: Node, parameters: Parameters = Parameters()) -> Node:
        """The tissue model's classes for any scalar volume, replacing its earlier ones."""
        checkVolume(volumeNode)
        with coreErrors():
            labels, names = label_tissues(imageOf(volumeNode), parameters.tissueComponents)
        with changingScene(volumeNode) as change:
            return addSplit(change, "tissues", "tissues", labels, tissue_segments(names))

    def _forget(self) -> None:
        self._last = _Remembered()

    def _start(
        self,
        volume: Node,
        parameters: Parameters,
        trachea: Node | None,
        roi: Node | None,
        outputs: Outputs,
    ) -> Job[Result]:
        settings = settingsFor(volume, parameters, trachea, roi)
        checkSegmentation(outputs.segmentation, volume)
        content = _content(volume)
        classification = content, self.voxelClassification._dependsOn(settings, parameters)
        smoothing = classification, self.bayesianSmoothing._dependsOn(settings)
        stages: tuple[Stage, ...] = ("inference",)
        known = self._last.data
        if smoothing != self._last.smoothing:
            stages, known = ("smoothing", *stages), replace(known, nodes=None)
        if classification != self._last.classification:
            stages, known = ("classification", *stages), Data()

        def publish(change: SceneChange, made: Data) -> Result:
            if _content(volume) != content:
                raise ExtractionError(_("The volume changed while it was processed. Apply again."))
            data = Data(None, made.probability or known.probability, made.nodes or known.nodes)
            self._last = _Remembered(classification, smoothing, data)
            change.replace("probability", [])
            probability = None
            if parameters.keepProbability:
                probability = self.voxelClassification._publish(change, data)
            made = replace(made, nodes=data.nodes)
            return publishResult(change, made, parameters, outputs, probability)

        given = replace(known, scan=imageOf(volume))
        return startStages(stages, volume, given, settings, parameters, publish)


def _content(volume: Node) -> tuple[object, ...]:
    """By the voxels themselves: a script can change them without telling the node."""
    values = slicer.util.arrayFromVolume(volume)
    return hashlib.sha256(values.data).digest(), values.shape, ijkToRas(volume).tolist()
