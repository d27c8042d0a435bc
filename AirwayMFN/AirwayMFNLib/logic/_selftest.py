"""The test behind Reload and Test. It simulates its own scan, so it downloads nothing."""

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

import airway_mfn
from airway_mfn.learning._simulate import simulate_chest
from AirwayMFNLib.nodes._geometry import setImage
from AirwayMFNLib.logic._logic import AirwayMFNLogic


def checkSimulatedChest(test: ScriptedLoadableModuleTest) -> None:
    test.delayDisplay("Extracting the airways of a simulated chest")
    chest = simulate_chest(2, scale=0.6)
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Simulated chest")
    setImage(volume, chest.scan)
    result = AirwayMFNLogic().process(volume)

    values = slicer.util.arrayFromSegmentBinaryLabelmap(
        result.segmentationNode, result.segmentId, volume
    )
    mask = sitk.GetImageFromArray(values)
    mask.CopyInformation(chest.truth)
    scores = airway_mfn.evaluate(mask, chest.truth, tolerance_mm=1)
    test.assertGreater(scores.td, 85)
    test.assertGreater(scores.dice, 80)
    test.assertLess(scores.extra, 5)

    test.assertEqual(result.tableNode.GetNumberOfRows(), len(result.curveNodes))
    carina = slicer.util.arrayFromMarkupsControlPoints(result.curveNodes[0], world=True)[-1]
    test.assertLess(np.linalg.norm(carina), 8)
    test.delayDisplay(f"Passed: {scores.td:.0f}% of the tree found, Dice {scores.dice:.0f}%")
