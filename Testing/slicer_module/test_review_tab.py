import numpy as np
import pytest
import slicer
from scenes import add, mask_of, ras_middle, set_mask

from AirwayMFNLib.nodes._stored import storedTree
from mrml_runtime import pythonqt
from panel_user import is_in_3d


def count(volume):
    return len(storedTree(volume).tree.branches)


def names(volume):
    return {branch.name for branch in storedTree(volume).tree.branches}


def test_a_tool_stays_in_hand_and_its_steps_are_listed_undone_and_redone(
    user, ui, volume, analysed
):
    user.use_tool(ui.notAirwayButton, ras_middle(analysed, "RML"), ras_middle(analysed, "LB6"))
    assert not {"RML", "LB6"} & names(volume)
    user.click_in_slice(ras_middle(analysed, "RML") + 300)
    assert user.status.startswith("There is no branch at the point")
    user.use_tool(ui.airwayHereButton, ras_middle(analysed, "RB4"))
    assert "RML" in names(volume)
    assert (ui.notAirwayButton.checked, ui.airwayHereButton.checked) == (False, True)
    steps = user.steps()
    assert steps[0].startswith("1. Removed a branch from ")
    assert steps[1].startswith("2. Removed a branch from L")
    assert steps[2].startswith("3. Added a branch to R")

    assert not ui.redoButton.enabled
    for _ in steps:
        user.press(ui.undoButton)
    assert (count(volume), ui.undoButton.enabled) == (len(analysed.tree.branches), False)
    assert user.steps() == steps
    user.press(ui.redoButton)
    assert "RML" not in names(volume)
    assert "LB6" in names(volume)
    user.use_tool(ui.notAirwayButton, ras_middle(analysed, "RB1"))
    assert (len(user.steps()), ui.redoButton.enabled) == (2, False)


@pytest.mark.parametrize("way", ["stop", "its button", "another tab", "another module"])
def test_a_tool_that_is_put_away_takes_no_later_click(panel, user, ui, analysed, way):
    user.use_tool(ui.reconnectButton, ras_middle(analysed, "RML"))
    assert slicer.util.getNodes("AirwayMFN clicks")
    {
        "stop": ui.stopToolButton.click,
        "its button": ui.reconnectButton.click,
        "another tab": lambda: ui.tabs.setCurrentIndex(1),
        "another module": panel.exit,
    }[way]()
    assert (user.status, ui.reconnectButton.checked, ui.stopToolButton.visible) == ("", 0, 0)
    assert not slicer.util.getNodes("AirwayMFN clicks")
    user.click_in_slice(ras_middle(analysed, "RUL"))
    assert (user.chosen(), ui.undoButton.enabled) == ("RUL", False)


def test_branches_are_drawn_and_reconnected_by_clicks(user, ui, volume, analysed):
    trachea, whole = ras_middle(analysed, "Trachea"), count(volume)
    user.use_tool(ui.drawButton, *(trachea + np.array([[-9, 0, 0], [-18, 0, -9]])))
    assert count(volume) == whole
    user.press(ui.finishButton)
    assert count(volume) > whole
    user.use_tool(ui.reconnectButton, ras_middle(analysed, "RML"), ras_middle(analysed, "RUL"))
    assert [step.split()[1] for step in user.steps()] == ["Drew", "Reconnected"]
    user.press(ui.undoButton)
    user.press(ui.undoButton)
    assert (count(volume), ui.undoButton.enabled) == (whole, False)


def test_a_review_shows_every_place_close_up_and_is_recorded(user, ui, logic, volume, analysed):
    slices = [add("vtkMRMLSliceNode") for _ in range(2)]
    for node, name in zip(slices, ("Red", "Green"), strict=True):
        node.SetLayoutName(name)
    usual = slices[0].GetFieldOfView()
    for name in ("BronInt", "LMB"):
        logic.airwayHere(volume, ras_middle(analysed, name) + np.array([0, 35, 0]))
    user.settle()
    doubts = logic.doubts(volume)
    assert len(doubts) >= 2
    assert not ui.acceptButton.enabled
    user.press(ui.nextPlaceButton)
    assert ui.placeLabel.text == f"1 of {len(doubts)}: {doubts[0].reason}."
    points = storedTree(volume).tree.branches[doubts[0].branch].points * (-1, -1, 1)
    place = np.linalg.norm(points - doubts[0].point, axis=1).argmin()
    heading = np.subtract(*points[max(place - 4, 0) : place + 5][[0, -1]])
    across, along = (slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS()) for node in slices)
    assert abs(across[:3, 2] @ heading) > 0.9 * np.linalg.norm(heading)
    assert abs(along[:3, 2] @ heading) < 0.3 * np.linalg.norm(heading)
    ring = slicer.util.arrayFromModelPoints(slicer.util.getNode("AirwayMFN place"))
    for middle in (across[:3, 3], along[:3, 3], ring.mean(axis=0)):
        assert middle == pytest.approx(doubts[0].point, abs=0.1)
    assert min(slices[0].GetFieldOfView()[:2]) < 50

    user.choose("LLL")
    assert not ui.rejectButton.enabled
    user.press(ui.nextPlaceButton)
    for _ in doubts:
        assert "reviewed" not in ui.verdictLabel.text
        user.press(ui.acceptButton)
    assert ui.verdictLabel.text.endswith("reviewed")
    assert slices[0].GetFieldOfView() == pytest.approx(usual)
    assert abs(slices[0].GetSliceToRAS().GetElement(2, 2)) == 1
    assert not slicer.util.getNodes("AirwayMFN place")


def test_the_slider_previews_while_it_is_held_and_prunes_when_it_is_let_go(
    user, ui, volume, extracted
):
    def surface():
        return extracted.surfaceNode.GetPolyData().GetNumberOfPoints()

    handle, whole, drawn = pythonqt.unwrap(ui.treeSensitivity)._slider, count(volume), surface()
    handle.setSliderDown(True)
    user.set_sensitivity(0.0)
    previewed, said = surface(), user.status
    assert (previewed < drawn, count(volume), ui.undoButton.enabled) == (True, whole, False)
    handle.setSliderDown(False)
    user.wait_until(lambda: ui.undoButton.enabled, 20)
    assert f"there would be {count(volume)} branches" in said
    assert surface() == pytest.approx(previewed, rel=0.02)
    assert user.steps() == ["1. Set the sensitivity to 0"]

    handle.setSliderDown(True)
    user.set_sensitivity(0.5)
    colours = slicer.util.arrayFromModelPointData(extracted.surfaceNode, "Colour")
    assert (colours == (255, 255, 0)).all(axis=1).sum() >= 0.9 * (drawn - previewed)
    user.set_sensitivity(0.0)
    handle.setSliderDown(False)
    user.press(ui.undoButton)
    assert (ui.treeSensitivity.value, ui.sensitivity.value, surface()) == (0.5, 0.5, drawn)


def test_an_edit_is_kept_on_coming_back_and_is_shown_meanwhile(panel, user, volume, extracted):
    edited = mask_of(extracted, volume)
    level = np.flatnonzero(edited.any(axis=(1, 2)))[-8]
    edited[level] |= np.roll(edited[level], 2, axis=1)
    panel.exit()
    set_mask(extracted, volume, edited)
    user.settle()
    display = extracted.segmentationNode.GetDisplayNode()
    assert (is_in_3d("Chest tree"), display.GetSegmentVisibility3D(extracted.segmentId)) == (0, 1)
    panel.enter()
    assert (is_in_3d("Chest tree"), display.GetSegmentVisibility3D(extracted.segmentId)) == (1, 0)
    assert user.steps() == ["1. Edited the segment"]
    assert np.array_equal(mask_of(extracted, volume), edited)


def test_an_edit_that_is_no_correction_blocks_the_slider_until_it_is_settled(
    panel, user, ui, volume, extracted
):
    whole, edited = mask_of(extracted, volume), mask_of(extracted, volume)
    edited[np.flatnonzero(edited.any(axis=(1, 2)))[-20:]] = 0
    set_mask(extracted, volume, edited)
    panel.enter()
    assert "cuts through the trachea" in user.status
    user.set_sensitivity(0.1)
    assert "has been edited" in user.status
    assert (ui.treeSensitivity.value, is_in_3d("Chest tree")) == (0.5, False)
    assert np.array_equal(mask_of(extracted, volume), edited)
    user.press(ui.discardEditButton)
    assert np.array_equal(mask_of(extracted, volume), whole)
    assert (ui.editRow.visible, is_in_3d("Chest tree")) == (False, True)

    set_mask(extracted, volume, edited)
    panel.enter()
    ui.lungs.checked = False
    user.finish(ui.analyzeEditButton)
    assert np.array_equal(mask_of(extracted, volume), edited)
    assert not ui.editRow.visible
