"""The test behind Reload and Test. It simulates its own scan, so it downloads nothing."""

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from airway_mfn.bridge import simulate_chest
from AirwayMFNLib.logic._logic import AirwayMFNLogic
from AirwayMFNLib.nodes._geometry import volumeOf


def checkSimulatedChest(test: ScriptedLoadableModuleTest) -> None:
    test.delayDisplay("Extracting the airways of a simulated chest")
    chest = simulate_chest(2, scale=0.6)
    volume, logic = slicer.mrmlScene.AddNode(volumeOf(chest.scan)), AirwayMFNLogic()
    volume.SetName("Simulated chest")
    result = logic.process(volume)

    truth = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Simulated truth")
    segmentId = truth.GetSegmentation().AddEmptySegment()
    values = sitk.GetArrayFromImage(chest.truth)
    slicer.util.updateSegmentBinaryLabelmapFromArray(values, truth, segmentId, volume)
    scores = logic.compare(volume, truth, segmentId)
    slicer.mrmlScene.RemoveNode(truth)
    test.assertGreater(scores.td, 85)
    test.assertGreater(scores.dice, 80)
    test.assertLess(scores.extra, 5)

    test.assertEqual(result.tableNode.GetNumberOfRows(), len(result.curveNodes))
    carina = slicer.util.arrayFromMarkupsControlPoints(result.curveNodes[0], world=True)[-1]
    test.assertLess(np.linalg.norm(carina), 8)
    test.delayDisplay(f"Passed: {scores.td:.0f}% of the tree found, Dice {scores.dice:.0f}%")
