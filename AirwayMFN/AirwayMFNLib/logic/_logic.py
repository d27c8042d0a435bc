"""The whole extraction, rerunning only the stages whose inputs changed."""

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from airway_mfn.bridge import Data, Progress, Task, label_tissues, tissue_segments
from AirwayMFNLib._errors import coreErrors
from AirwayMFNLib.logic._colouring_tools import ColouringTools
from AirwayMFNLib.logic._corrections import Corrections
from AirwayMFNLib.logic._edits import correctionsToReplay
from AirwayMFNLib.logic._exports import Exports
from AirwayMFNLib.logic._given_segment import GivenSegments, withLobes
from AirwayMFNLib.logic._routes import Routes
from AirwayMFNLib.logic._stages import (
    BayesianSmoothingLogic,
    MFNInferenceLogic,
    VoxelClassificationLogic,
    requestFor,
    settingsFor,
    startOn,
)
from AirwayMFNLib.logic._tree_tools import TreeTools
from AirwayMFNLib.nodes._geometry import checkVolume, imageOf
from AirwayMFNLib.nodes._parameters import Node, Parameters
from AirwayMFNLib.nodes._record import SceneChange, changingScene
from AirwayMFNLib.nodes._result import Outputs, Result, addProbability, publishResult
from AirwayMFNLib.nodes._segment import addSplit, checkSegmentation
from AirwayMFNLib.process._job import Job


class AirwayMFNLogic(
    ScriptedLoadableModuleLogic,
    Corrections,
    TreeTools,
    Routes,
    ColouringTools,
    GivenSegments,
    Exports,
):
    def __init__(self) -> None:
        super().__init__()
        self.voxelClassification = VoxelClassificationLogic()
        self.bayesianSmoothing = BayesianSmoothingLogic()
        self.mfnInference = MFNInferenceLogic()

    def process(
        self,
        volumeNode: Node,
        parameters: Parameters = Parameters(),
        *,
        tracheaNode: Node | None = None,
        roiNode: Node | None = None,
        lobesNode: Node | None = None,
        segmentationNode: Node | None = None,
        tableNode: Node | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Put a chest CT's airway tree into the scene, replacing this volume's earlier one.

        Raises `ExtractionError`, with the scene as it was.
        """
        outputs = Outputs(segmentationNode, tableNode)
        job = self._start(volumeNode, parameters, tracheaNode, roiNode, lobesNode, outputs)
        return job.wait(progress)

    def segmentTissues(self, volumeNode: Node, parameters: Parameters = Parameters()) -> Node:
        """The tissue model's classes for any scalar volume, replacing its earlier ones."""
        checkVolume(volumeNode)
        with coreErrors():
            labels, names = label_tissues(imageOf(volumeNode), parameters.tissueComponents)
        with changingScene(volumeNode) as change:
            return addSplit(change, "tissues", "tissues", labels, tissue_segments(names))

    def _start(
        self,
        volume: Node,
        parameters: Parameters,
        trachea: Node | None,
        roi: Node | None,
        lobes: Node | None,
        outputs: Outputs,
    ) -> Job[Result]:
        settings = settingsFor(volume, parameters, trachea, roi)
        checkSegmentation(outputs.segmentation, volume)
        wanted = {
            "with_probability": parameters.keepProbability,
            "with_graph": parameters.keepGraph,
            "with_lungs": parameters.lungs or lobes is not None,
        }
        request = requestFor(Task.CANDIDATES, settings, parameters, **wanted)

        def publish(change: SceneChange, made: Data) -> Result:
            change.replace("probability", [])
            probability = addProbability(change, made) if parameters.keepProbability else None
            return publishResult(change, made, parameters, outputs, probability)

        given = Data(scan=imageOf(volume), facts=correctionsToReplay(volume))
        return startOn(volume, request, withLobes(given, lobes, volume), publish)
