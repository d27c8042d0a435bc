"""The panel's frame: Apply, its options, the verdict and the list of branches."""

from dataclasses import fields

import psutil
import pytest
import qt
import slicer
from PySide6 import QtWidgets
from scenes import add, point_list, ras_middle, save_and_reopen, segmentation_of, snapshot

import slicer_walkthrough
from airway_mfn.bridge._exchange import read_events
from AirwayMFN import Parameters
from AirwayMFNLib.panel._controls import SELECTORS
from mrml_runtime import pythonqt
from panel_user import branch_curves, colours_by_branch, is_in_3d
from shapes import named


def start_and_get_pid(user):
    user.ui.applyButton.click()
    user.wait_until(lambda: user.status == "Classifying voxels…")
    return read_events(user.widget._panel.workspace.jobs._job._folder)["pid"]


def test_the_adapter_is_as_strict_as_pythonqt(ui):
    with pytest.raises(TypeError):
        ui.applyButton.text()
    with pytest.raises(AttributeError):
        ui.applyButton.enable = False
    with pytest.raises(AttributeError):
        ui.applyButton.connect("clicked(int)", print)
    with pytest.raises(AttributeError):
        qt.QTimer().singleShot = True
    with pytest.raises(AttributeError):
        ui.inputVolume.nodes()
    ui.cancelButton.connect("objectNameChanged(QString)", lambda: 1 / 0)
    ui.cancelButton.objectName = "renamed"
    assert isinstance(pythonqt.slot_errors.pop(), ZeroDivisionError)


def test_before_apply_there_is_little_else_and_every_control_explains_itself(user, ui, scan_path):
    assert not ui.applyButton.enabled
    assert user.status.startswith("Load a chest CT")
    slicer.util.loadVolume(scan_path)
    assert ui.applyButton.enabled
    assert user.status.startswith("Press Apply")
    assert "not a medical device" in ui.noticeLabel.text
    buttons = [
        own
        for own in pythonqt.unwrap(user.widget.parent).findChildren(QtWidgets.QAbstractButton)
        if own.objectName().endswith("Button") and own.text()
    ]
    options = pythonqt.unwrap(ui.optionsSection)
    shown = [own for own in buttons if own.isVisible() and not options.isAncestorOf(own)]
    assert ([own.text() for own in shown], ui.optionsSection.collapsed) == (["Apply"], True)
    assert len(buttons) > 40
    assert [own.objectName() for own in buttons if not own.toolTip()] == []
    for name in (*SELECTORS, *(field.name for field in fields(Parameters))):
        assert getattr(ui, name).toolTip, name


@pytest.mark.usefixtures("volume")
def test_the_walkthrough_can_be_followed(user, tmp_path):
    slicer_walkthrough.follow(user, tmp_path)


def test_cancel_then_fail_then_apply_then_reapply(user, ui, volume):
    before, pid = snapshot(), start_and_get_pid(user)
    assert (ui.applyButton.enabled, ui.inputVolume.enabled, ui.progressBar.visible) == (0, 0, 1)
    ui.cancelButton.click()
    assert (user.status, snapshot()) == ("Cancelled.", before)
    assert not psutil.pid_exists(pid)

    ui.tracheaPoint.setCurrentNode(point_list(0, -50, 20))
    before = snapshot()
    user.finish(ui.applyButton)
    assert "lies in tissue" in user.status
    assert snapshot() == before

    ui.tracheaPoint.setCurrentNode(None)
    volume.CreateDefaultDisplayNodes()
    user.apply()
    segmentation, count = ui.outputSegmentation.currentNode(), len(user.names())
    assert user.status.startswith(f"Found {count} branches")
    assert (volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel()) == (1500, -600)
    ui.maxGeneration.value = 1
    assert sum(curve.GetDisplayVisibility() for curve in branch_curves()) == 3

    user.set_sensitivity(0.0)
    volume.GetDisplayNode().SetWindow(900)
    user.apply()
    assert 3 <= len(user.names()) < count
    assert (ui.treeSensitivity.value, volume.GetDisplayNode().GetWindow()) == (0, 900)
    lobes = slicer.util.getNode("Chest lobes")
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [segmentation, lobes]


@pytest.mark.usefixtures("volume")
def test_a_killed_child_is_reported(user, ui):
    before = snapshot()
    psutil.Process(start_and_get_pid(user)).kill()
    user.wait_until(lambda: ui.applyButton.enabled)
    assert "stopped unexpectedly" in user.status
    assert snapshot() == before


@pytest.mark.usefixtures("volume")
def test_closing_the_scene_stops_the_work(user, ui, scene):
    pid = start_and_get_pid(user)
    scene.Clear()
    user.settle()
    assert not psutil.pid_exists(pid)
    assert (ui.applyButton.enabled, ui.cancelButton.visible, branch_curves()) == (False, False, [])


def test_findings_show_for_the_volume_that_caused_them(user, ui, volume, scan_path):
    slicer.util.updateVolumeFromArray(volume, slicer.util.arrayFromVolume(volume)[::4].copy())
    volume.SetSpacing(0.8, 0.8, 3.2)
    user.apply()
    assert ui.findingsList.visible
    findings = [ui.findingsList.item(row).text() for row in range(ui.findingsList.count)]
    assert any("3.2 mm thick" in text for text in findings)
    assert ui.verdictLabel.text == "Needs checking"
    ui.inputVolume.setCurrentNode(slicer.util.loadVolume(scan_path))
    assert (ui.findingsList.visible, ui.verdictLabel.visible, ui.tabs.visible) == (0, 0, 0)
    assert ui.outputTable.currentNode() is None


@pytest.mark.usefixtures("volume")
def test_settings_survive_saving_and_defaults_can_be_restored(user, ui, scan_path, tmp_path):
    second = slicer.util.loadVolume(scan_path)
    second.SetName("Second")
    ui.inputVolume.setCurrentNode(second)
    ui.method.currentIndex, ui.gate.value, ui.keepGraph.checked = 2, 9.5, True
    ui.model.currentPath = path = 'my models/é; "new" 100%.npz'
    save_and_reopen(tmp_path / "scene.mrb")
    user.settle()
    assert (ui.method.currentText, ui.gate.value) == ("Region growing", 9.5)
    assert (ui.keepGraph.checked, ui.model.currentPath) == (True, path)
    ui.restoreDefaultsButton.click()
    assert (ui.method.currentIndex, ui.gate.value, ui.model.currentPath) == (0, 13.28, "")
    assert ui.inputVolume.currentNode().GetName() == "Second"


@pytest.mark.usefixtures("volume")
def test_settings_from_a_newer_release_are_named_and_kept(panel, user, ui):
    node = panel.logic.getParameterNode()
    node.SetParameter("formatVersion", "99")
    ui.gate.value = 5.0
    user.finish(ui.applyButton)
    assert "newer AirwayMFN" in user.status
    assert (node.GetParameter("formatVersion"), branch_curves()) == ("99", [])


@pytest.mark.usefixtures("volume")
def test_a_segment_or_a_saved_result_takes_the_place_of_apply(
    user, ui, small_chest, true_result, saved_extraction, tmp_path
):
    ui.lungs.checked = False
    user.finish(ui.analyzeButton)
    assert user.status.startswith("Choose a segmentation")
    segmentation_of(small_chest.truth, tmp_path)
    user.settle()
    user.pick(ui.givenSegment, "Segment_1 (Other")
    user.finish(ui.analyzeButton)
    assert user.names() == [branch.name or "" for branch in true_result.tree.branches]
    assert not ui.treeSensitivity.enabled
    user.finish(ui.loadButton, saved_extraction)
    assert ui.treeSensitivity.enabled
    assert slicer.util.getNode("Chest lobes")


@pytest.mark.usefixtures("volume")
def test_deleting_a_chosen_node_never_chooses_a_neighbour(user, ui, scene):
    mine = add("vtkMRMLTableNode")
    mine.AddColumn().SetName("Kept")
    user.apply()
    scene.RemoveNode(ui.outputTable.currentNode())
    assert ui.outputTable.currentNode() is None
    user.apply()
    assert mine.GetColumnName(0) == "Kept"
    assert slicer.util.getNode("Chest summary").GetColumnName(0) == "group"


def test_the_panel_follows_a_script_and_keeps_the_chosen_branch(user, ui, logic, volume, analysed):
    user.choose("LB10")
    cut = logic.notAirway(volume, ras_middle(analysed, "RUL"))
    user.settle()
    assert ui.sizeLabel.text.startswith(f"{len(cut.tree.branches)} branches")
    assert named(cut, "LB10").id != named(analysed, "LB10").id
    assert "RUL" not in user.listed()
    coat = slicer.util.getNode("Chest chosen branch")
    assert coat.GetDisplayVisibility()
    middle = slicer.util.arrayFromModelPoints(coat).mean(axis=0)
    assert middle == pytest.approx(ras_middle(cut, "LB10"), abs=2)
    logic.notAirway(volume, ras_middle(analysed, "LB10"))
    user.settle()
    assert not coat.GetDisplayVisibility()


def test_the_list_opens_at_the_lobes_searches_and_follows_a_click_in_a_view(user, ui, analysed):
    central = ["Trachea", "RMB", "RUL", "BronInt", "RML", "RLL", "LMB", "LUL", "LLL"]
    assert user.listed() == central
    user.rows()[4].setExpanded(True)
    assert user.listed()[4:7] == ["RML", "RB4", "RB5"]
    user.rows()[1].setExpanded(False)
    assert user.listed() == ["Trachea", "RMB", *central[-3:]]
    ui.branchSearch.text = " rml"
    assert user.listed()[:3] in (["RML", "RB4", "RB5"], ["RML", "RB5", "RB4"])
    user.click_in_slice(ras_middle(analysed, "RB1") + 300)
    assert ui.branchSearch.text == " rml"
    user.click_in_slice(ras_middle(analysed, "RB1"))
    assert (user.chosen(), ui.branchSearch.text) == ("RB1", "")


def test_the_tree_is_coloured_by_lobe_and_other_colours_outlast_a_correction(user, ui, analysed):
    def colours(*names):
        found = colours_by_branch(slicer.util.getNode("Chest tree"))
        return {found[user.names().index(name)] for name in names}

    ui.outputTable.setCurrentNode(analysed.tableNode)
    assert len(colours("RB1", "RB2", "RB3")) == 1
    assert len(colours("Trachea", "RB1", "RB4", "RB6", "LB3", "LB6")) == 6
    user.pick(ui.colourBy, "By segment")
    user.press(ui.splitButton)
    assert (is_in_3d("Chest airways by segment"), is_in_3d("Chest tree")) == (True, False)
    user.use_tool(ui.notAirwayButton, ras_middle(analysed, "LB6"))
    assert is_in_3d("Chest tree")
    assert len(colours("RB1", "RB2", "RB3")) == 3
    assert not is_in_3d("Chest centerlines")
    user.press(ui.centerlinesButton)
    assert is_in_3d("Chest centerlines")
    assert analysed.surfaceNode.GetDisplayNode().GetOpacity() < 0.5
