"""From a scan to a tree, and living beside the rest of Slicer."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import qt
import slicer
import vtk
from user import LAPTOP, node_ids, value_at

import slicer_walkthrough
from panel_user import branch_curves, colours_by_branch, curve, middle_of, points_of
from scenarios._shared import (
    centerline_points,
    is_whole_in_sight,
    scenario,
    shown_volume,
    with_tree,
)

HERE = Path(__file__).parents[1]


@scenario
def dicom_becomes_a_tree_after_a_cancel_and_is_exported_as_dicom(user):
    ui = user.ui
    assert not ui.applyButton.enabled
    with user.dicom_loaded() as volume:
        assert user.volume is volume
        user.take_picture("before-apply")
        before = node_ids()
        user.press(ui.applyButton)
        user.wait_until(lambda: user.status == "Classifying voxels…" or ui.applyButton.enabled)
        user.take_picture("working")
        user.press(ui.cancelButton)
        assert (user.status, node_ids()) == ("Cancelled.", before)

        user.apply()
        assert {"Trachea", "RMB", "LMB", "RUL", "LLL"} <= set(user.listed())
        assert len(user.listed()) < 20
        assert len(branch_curves()) == sum(map(bool, user.names()))
        assert np.median([value_at(volume, point) for point in points_of(curve("LMB"))]) < -800
        assert volume.GetDisplayNode().GetWindow() == 1500
        colours = colours_by_branch(slicer.util.getNode("* tree"))
        assert len({colours[user.names().index(n)] for n in ("RUL", "RML", "LUL", "LLL")}) == 4
        user.take_picture("result")

        user.press(ui.withDicom)
        assert Path(ui.dicomSeries.currentPath).is_file()
        user.finish(ui.exportButton, user.folder / "as dicom")
    assert "identify the patient" in user.status, user.status
    assert pydicom.dcmread(user.folder / "as dicom" / "dicom" / "seg.dcm").Modality == "SEG"


@scenario
def the_walkthrough_can_be_followed(user):
    user.load_file()
    folder = user.folder / "walkthrough é"
    slicer_walkthrough.follow(user, folder, lambda name: user.take_picture(f"walkthrough-{name}"))


@scenario
def every_tab_fits_a_laptop_in_both_styles(user):
    with_tree(user)
    ui, window = user.ui, slicer.util.mainWindow()
    style = slicer.app.userSettings().value("Styles/Style", "Slicer")
    user.click_in_list("RUL")
    try:
        for name in ("Dark Slicer", "Light Slicer"):
            slicer.app.setPalette(qt.QApplication.setStyle(name).standardPalette())
            user.settle(1)
            for number in range(ui.tabs.count if name.startswith("Light") else 1):
                ui.tabs.currentIndex = number
                user.settle()
                user.take_picture(f"{name.split()[0]}-{ui.tabs.tabText(number)}".lower())
                for part in (ui.applyButton, ui.branchList, ui.tabs, ui.statusArea):
                    assert is_whole_in_sight(part), part.name
                assert ui.tabs.tabBar().tabRect(ui.tabs.count - 1).right() <= ui.tabs.width
        user.reveal(ui.restoreDefaultsButton)
        user.settle(0.5)
        user.reveal(ui.analyzeButton)
        user.take_picture("options")
        assert (window.width, window.height) == LAPTOP
        assert ui.applyButton.parent().minimumSizeHint.width() < LAPTOP[0] / 3
    finally:
        slicer.app.setPalette(qt.QApplication.setStyle(style).standardPalette())
        ui.advancedSection.collapsed = True


@scenario
def a_saved_scene_is_corrected_further_and_flown_after_a_restart(user):
    with_tree(user)
    user.use_tool(user.ui.notAirwayButton, middle_of("RUL"))
    user.use_tool(user.ui.routeButton, points_of(curve("LLL"))[-1])
    path = user.folder / "saved.mrb"
    assert slicer.util.saveScene(str(path))
    folder = Path(slicer.modules.airwaymfn.path).parent
    options = ["--no-splash", "--additional-module-paths", folder, "--python-script"]
    command = [slicer.app.applicationFilePath(), *options, HERE / "run.py", "--reopen", path]
    command += ["--pictures", user.pictures] if user.pictures else []
    log = user.folder / "second.log"
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as second:
        user.wait_until(lambda: second.poll() is not None)
    assert second.returncode == 0, log.read_text()


def go_on_correcting(user, scene):
    slicer.util.loadScene(str(scene))
    user.settle()
    ui = user.ui
    assert "LMB" in user.listed()
    assert "RUL" not in user.listed()
    user.reveal(ui.flyButton)
    user.take_picture("reopened")
    user.press(ui.flyButton)
    assert ui.flyButton.checked
    user.finish(ui.planButton, user.folder / "plan")
    assert (user.folder / "plan" / "plan.html").exists()
    user.use_tool(ui.notAirwayButton, middle_of("LLL"))
    assert "LLL" not in user.listed()
    user.press(ui.undoButton)
    user.press(ui.undoButton)
    assert {"RUL", "LLL"} <= set(user.listed())
    segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert sorted(node.GetName() for node in segmentations) == ["Chest lobes", "Chest segmentation"]


@scenario
def a_released_scene_with_a_curve_per_branch_opens_and_is_corrected(user):
    # Slicer treats a scene that follows another differently.
    for name in ("scene-1.mrb", "scene-1-candidates-2.mrb"):
        user.close_scene()
        slicer.util.loadScene(str(HERE.parent / "fixtures" / name))
        user.settle()
        assert slicer.util.getNode("Chest segmentation").GetDisplayNode().GetVisibleSegmentIDs()
    ui = user.ui
    ui.outputTable.setCurrentNode(slicer.util.getNode("Chest branches"))
    count = len(user.names())
    assert len(branch_curves()) == count
    user.take_picture("released-scene")
    user.use_tool(ui.notAirwayButton, middle_of("RUL"))
    assert len(branch_curves()) == len(user.names()) < count
    user.press(ui.removeCurvesButton)
    assert len(branch_curves()) == sum(map(bool, user.names()))
    user.take_picture("released-scene-corrected")


@scenario
def two_patients_keep_their_own_results(user):
    first, ui = with_tree(user), user.ui
    table, lobe, names = ui.outputTable.currentNode(), middle_of("RUL"), user.listed()
    count, second = table.GetNumberOfRows(), user.load_file("Second")
    second.SetOrigin(np.add(second.GetOrigin(), (15, 0, 0)))
    ui.inputVolume.setCurrentNode(second)
    assert (ui.treeBox.visible, ui.outputTable.currentNode()) == (False, None)
    user.apply()
    user.use_tool(ui.notAirwayButton, lobe + np.array([15, 0, 0]))
    assert "RUL" not in user.listed()
    user.take_picture("second-patient")

    ui.firstScan.setCurrentNode(first)
    user.press(ui.compareScansButton)
    assert "branches are paired" in ui.compareText.plainText, user.status
    user.press(ui.changesTableButton)
    user.take_picture("changes")
    user.finish(ui.saveComparisonButton, user.folder / "compared")
    assert (user.folder / "compared" / "comparison.html").exists()

    ui.inputVolume.setCurrentNode(first)
    user.settle()
    assert (user.listed(), table.GetNumberOfRows()) == (names, count)
    assert shown_volume() is first
    user.take_picture("first-patient")


@scenario
def deleting_a_chosen_node_chooses_no_other(user):
    before, ui = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", "Mine"), user.ui
    before.AddColumn().SetName("Kept")
    lists = [slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode") for _ in range(3)]
    with_tree(user)
    ui.tracheaPoint.setCurrentNode(lists[1])
    for selector in (ui.outputTable, ui.tracheaPoint, ui.outputSegmentation):
        slicer.mrmlScene.RemoveNode(selector.currentNode())
        user.settle()
        assert selector.currentNode() is None
    user.finish(ui.loadButton, user.folder / "result")
    assert before.GetColumnName(0) == "Kept"
    assert slicer.util.getNode("Chest summary").GetColumnName(0) == "group"
    assert ui.sizeLabel.text.startswith(f"{len(user.names())} branches")


@scenario
def a_transformed_volume_takes_a_trachea_point_an_roi_and_clicks(user):
    volume, ui = with_tree(user), user.ui
    trachea, move = middle_of("Trachea"), vtk.vtkTransform()
    move.Translate(120, -40, 60)
    move.RotateWXYZ(25, 1, 1, 0)
    user.close_scene()
    volume = user.load_file()
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(move.GetMatrix())
    volume.SetAndObserveTransformNodeID(transform.GetID())
    ui.tracheaPoint.addNode()
    user.press(ui.placeTrachea.placeButton())
    user.click_in_slice(move.TransformPoint(trachea))
    assert ui.tracheaPoint.currentNode().GetNumberOfDefinedControlPoints() == 1
    # The right lung and the trachea.
    roi = ui.roi.addNode()
    roi.SetCenter(trachea + np.array([85, 0, -60]))
    roi.SetSize(210, 300, 400)
    roi.SetAndObserveTransformNodeID(transform.GetID())
    user.apply()
    assert centerline_points()[:, 0].min() > trachea[0] - 23
    assert np.median([value_at(volume, point) for point in points_of(curve("BronInt"))]) < -800
    ui.optionsSection.collapsed = True
    user.take_picture("transformed")
    count = len(user.names())
    user.use_tool(ui.notAirwayButton, middle_of("RUL"))
    assert len(user.names()) < count, user.status


@scenario
def tissues_are_segmented(user):
    user.load_file()
    user.press(user.ui.tissuesButton)
    node = slicer.util.getNode("Chest tissues")
    assert len(node.GetDisplayNode().GetVisibleSegmentIDs()) == 4
    user.take_picture("tissues")
    user.ui.advancedSection.collapsed = True


@scenario
def the_console_pages_examples_run(user):
    user.load_file()
    user.close_scene()
    page = (HERE.parents[1] / "Docs" / "slicer-console.md").read_text("utf-8")
    names = {"slicer": slicer}
    with contextlib.chdir(user.folder):
        for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(example, names)
    user.settle()
    assert user.ui.sizeLabel.text.startswith(f"{len(names['result'].tree.branches)} branches")
    assert "torch" not in sys.modules


@scenario
def reload_and_test_reloads_our_packages_and_passes(user):
    settings, key = slicer.app.userSettings(), "Developer/DeveloperMode"
    mode, before = settings.value(key), sys.modules["airway_mfn"]
    settings.setValue(key, "true")
    try:
        user.open("AirwayMFN").onReload()
        assert sys.modules["airway_mfn"] is not before
        user.press(user.open("AirwayMFN").reloadTestMenuButton)
    finally:
        settings.setValue(key, mode)
    assert {"Trachea", "RUL", "LLL"} <= set(user.listed())
    user.open("AirwayMFN").onReload()
