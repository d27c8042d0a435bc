"""The test behind Reload and Test. It simulates a scan, and downloads or installs nothing."""

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from airway_mfn.bridge import Tree, image_on, simulate_chest
from AirwayMFNLib.logic._logic import AirwayMFNLogic
from AirwayMFNLib.nodes._geometry import volumeOf


def checkSimulatedChest(test: ScriptedLoadableModuleTest) -> None:
    test.delayDisplay("Extracting the airways of a simulated chest")
    chest = simulate_chest(2, scale=0.6)
    volume = slicer.mrmlScene.AddNode(volumeOf(chest.scan))
    volume.SetName("Simulated chest")
    logic = AirwayMFNLogic()
    result = logic.process(volume)

    found = slicer.util.arrayFromSegmentBinaryLabelmap(
        result.segmentationNode, result.segmentId, volume
    )
    true = sitk.GetArrayFromImage(chest.truth)
    dice = 200 * np.logical_and(found, true).sum() / (found.sum() + true.sum())
    detected = _percentInside(chest.tree, image_on(chest.scan, found))
    test.assertGreater(detected, 85)
    test.assertGreater(dice, 80)
    test.assertGreater(_percentInside(result.tree, chest.truth), 95)

    test.assertEqual(result.tableNode.GetNumberOfRows(), len(result.tree.branches))
    (trachea,) = logic.curves(volume, subtree=False)
    carina = slicer.util.arrayFromMarkupsControlPoints(trachea, world=True)[-1]
    test.assertLess(np.linalg.norm(carina), 8)
    test.delayDisplay(f"Passed: {detected:.0f}% of the tree found, Dice {dice:.0f}%")


def _percentInside(tree: Tree, mask: sitk.Image) -> float:
    places = np.concatenate([branch.points for branch in tree.branches]).tolist()
    voxels = np.array([mask.TransformPhysicalPointToIndex(place) for place in places])
    voxels = voxels.clip(0, np.array(mask.GetSize()) - 1)
    return 100 * np.mean([mask[voxel] > 0 for voxel in voxels.tolist()])
