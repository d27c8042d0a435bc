"""Finding one's way in a tree, going through the places to review, and repairing it."""

import numpy as np
import qt
import slicer
from user import value_at

from panel_user import cells, curve, is_in_3d, middle_of, points_of
from scenarios._shared import (
    gap_to_tree,
    is_whole_in_sight,
    logic,
    paint,
    pixels_of,
    scenario,
    slice_plane,
    slices_cross_at,
    view_in_3d,
    with_tree,
)


def red_view():
    return slicer.app.layoutManager().sliceWidget("Red").sliceView()


def count_of(colour, view, side=160):
    """Of the sampled pixels that are plainly yellow or magenta."""
    red, green, blue = pixels_of(view, side).T
    low, high = (blue, green) if colour == "yellow" else (green, blue)
    return np.count_nonzero((red > low + 90) & (high > low + 90) & (abs(red - high) < 60))


@scenario
def the_list_folds_and_is_searched(user):
    with_tree(user)
    whole = user.listed()
    user.click_in_list("RMB", on_arrow=True)
    assert {"RMB", "LMB", "LLL"} <= set(user.listed())
    assert not {"RUL", "RML"} & set(user.listed())
    # The search gets these keys, though they are the tools' too.
    user.type("j1z", into=user.ui.branchSearch)
    assert (user.ui.branchSearch.text, user.listed()) == ("j1z", [])
    user.ui.branchSearch.clear()
    user.type("rml")
    assert {"RML", "RB4", "RB5"} <= set(user.listed())
    assert "RUL" not in user.listed()
    user.click_in_list("RML")
    assert user.chosen() == "RML"
    assert np.linalg.norm(slices_cross_at() - middle_of("RML")) < 3
    user.take_picture("searched")
    user.ui.branchSearch.clear()
    user.click_in_list("RMB", on_arrow=True)
    assert user.listed() == whole


@scenario
def a_plain_click_on_the_tree_chooses_its_branch(user):
    with_tree(user)
    user.click_in_list("RMB", on_arrow=True)
    user.click_in_slice(lobe := middle_of("RUL"))
    assert user.chosen() == "RUL"
    assert np.linalg.norm(slices_cross_at() - lobe) < 2
    user.take_picture("clicked")
    user.click_in_3d(left := middle_of("LMB"), towards=(0, 1, 0))
    assert user.chosen() == "LMB"

    user.click_in_slice(middle_of("Trachea") + np.array([0, 40, 0]))
    user.click_in_slice(lobe, keys=qt.Qt.ShiftModifier)
    user.click_in_3d(middle_of("Trachea"), towards=(0, 1, 0), drag_pixels=40)
    assert abs(view_in_3d().cameraNode().GetCamera().GetDirectionOfProjection()[0]) > 0.1
    mouse = slicer.app.applicationLogic().GetInteractionNode()
    mouse.SetCurrentInteractionMode(mouse.AdjustWindowLevel)
    user.click_in_slice(lobe)
    mouse.SwitchToViewTransformMode()
    user.open("Data")
    user.click_in_slice(lobe)
    user.take_picture("data-module")
    user.open("AirwayMFN")
    assert user.chosen() == "LMB"

    user.use_layout(slicer.vtkMRMLLayoutNode.SlicerLayoutThreeOverThreeView)
    user.click_in_slice(lobe, name="Green+")
    assert user.chosen() == "RUL"
    user.use_layout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    user.click_in_slice(left, name="Yellow")
    assert user.chosen() == "LMB"


@scenario
def the_slider_previews_while_it_is_dragged(user):
    with_tree(user)
    ui, whole, count = user.ui, user.lumen().sum(), len(user.names())
    user.set_sensitivity(0.0)
    assert user.lumen().sum() < whole
    usual = count_of("yellow", view_in_3d())
    with user.holding_the_slider() as drag_to:
        drag_to(0.4)
        drag_to(0.9)
        user.settle(0.5)
        assert count_of("yellow", view_in_3d()) > usual + 10
        assert len(user.steps()) == 1
        user.take_picture("preview")
    assert ui.treeSensitivity.value > 0.8
    assert len(user.steps()) == 2
    assert len(user.names()) >= count
    assert is_whole_in_sight(ui.treeSensitivity)
    user.type("zz", into=ui.branchList, held=qt.Qt.ControlModifier)
    assert (ui.treeSensitivity.value, user.lumen().sum()) == (0.5, whole)


@scenario
def keys_walk_through_the_places_close_up_until_it_is_reviewed(user):
    volume, ui = with_tree(user), user.ui
    # A bridge through solid tissue, so that even a flawless tree has a place to review.
    user.use_tool(ui.airwayHereButton, middle_of("LMB") + np.array([0, 35, 0]))
    user.type([qt.Qt.Key_Escape])
    doubts, whole = logic().doubts(volume), user.lumen().sum()
    camera = view_in_3d().cameraNode().GetCamera()
    direction, distance = camera.GetDirectionOfProjection(), camera.GetDistance()
    for number, doubt in enumerate(doubts[:3], 1):
        user.type("j")
        assert ui.placeLabel.text == f"{number} of {len(doubts)}: {doubt.reason}."
        assert np.linalg.norm(slices_cross_at() - doubt.point) < 1
        assert np.allclose(camera.GetFocalPoint(), doubt.point)
        assert np.allclose(camera.GetDirectionOfProjection(), direction)
        assert count_of("magenta", red_view()) > 50
        user.take_picture(f"place-{number}")
    user.type("n", into=ui.branchList)
    assert user.lumen().sum() <= whole
    for _ in logic().doubts(volume):
        assert "reviewed" not in ui.verdictLabel.text
        user.type("y")
    assert ui.verdictLabel.text.endswith("reviewed")
    assert abs(slice_plane("Red")[2, 2]) == 1
    assert np.isclose(camera.GetDistance(), distance)
    user.take_picture("reviewed")


@scenario
def a_finding_and_a_step_show_their_places(user):
    with_tree(user)
    ui, aside = user.ui, middle_of("LMB") + np.array([0, 35, 0])
    user.use_tool(ui.airwayHereButton, aside)
    user.click_row(ui.historyList, 0)
    assert np.linalg.norm(slices_cross_at() - aside) < 2
    user.press(ui.resetViewsButton)
    if not ui.findingsButton.checked:
        user.press(ui.findingsButton)
    texts = [ui.findingsList.item(row).text() for row in range(ui.findingsList.count)]
    user.click_row(ui.findingsList, next(n for n, t in enumerate(texts) if "no open lumen" in t))
    assert count_of("magenta", red_view()) > 50
    user.take_picture("finding")


@scenario
def branches_are_removed_and_added_by_keys_and_clicks(user):
    with_tree(user)
    ui, whole, lobe = user.ui, user.lumen().sum(), middle_of("RUL")
    red_view().mrmlSliceNode().JumpSliceByCentering(*lobe)
    outlined = count_of("yellow", red_view())
    user.type("1", into=ui.branchList)
    assert ui.notAirwayButton.checked
    user.click_in_slice(lobe)
    assert "RUL" not in user.listed()
    assert user.lumen().sum() < whole
    assert count_of("yellow", red_view()) < outlined
    user.take_picture("removed")
    user.type("2")
    user.click_in_slice(lobe)
    assert gap_to_tree(lobe) < 1
    user.type("zz")
    assert (user.lumen().sum(), ui.undoButton.enabled) == (whole, False)
    user.type("Z", held=qt.Qt.ShiftModifier)
    assert "RUL" not in user.listed()
    user.take_picture("redone")

    user.type("1")
    user.click_in_3d(middle_of("Trachea"), towards=(0, 1, 0), drag_pixels=40)
    below = middle_of("LLL")
    user.click_in_3d(middle_of("LMB"), towards=(0, 1, 0))
    assert gap_to_tree(below) > 10, user.status
    user.type([qt.Qt.Key_Escape])
    user.click_in_slice(middle_of("Trachea"))
    assert (user.chosen(), len(user.steps())) == ("Trachea", 2)


@scenario
def a_branch_is_drawn_and_another_reconnected(user):
    with_tree(user)
    ui, whole = user.ui, user.lumen().sum()
    course = middle_of("Trachea") + np.array([[-14, 0, 0], [-22, 4, -6], [-30, 4, -12]])
    user.use_tool(ui.drawButton, *course)
    user.take_picture("drawing")
    user.type([qt.Qt.Key_Return])
    assert max(map(gap_to_tree, course)) < 2, user.status
    user.press(ui.undoButton)
    assert user.lumen().sum() == whole

    moved, parent = points_of(curve("RML"))[-1], middle_of("RUL")
    user.use_tool(ui.reconnectButton, middle_of("RML"), parent)
    table = ui.outputTable.currentNode()
    ends, above = slicer.util.arrayFromTableColumn(table, "EndPointPosition"), []
    above.append(np.linalg.norm(ends - moved, axis=1).argmin())
    while above[-1] > 0:
        above.append(int(cells(table, "ParentId")[above[-1]]))
    assert np.linalg.norm(ends[above[0]] - moved) < 2
    assert np.linalg.norm(ends[above] - parent, axis=1).min() < 3, user.status
    user.press(ui.undoButton)
    assert (user.lumen().sum(), ui.undoButton.enabled) == (whole, False)


@scenario
def a_painted_disc_is_simply_kept_beside_the_other_corrections(user):
    volume, ui = with_tree(user), user.ui
    user.use_tool(ui.notAirwayButton, middle_of("RML"))
    cut, count = user.lumen(), len(user.names())
    paint(user, middle_of("RUL") + np.array([0, 3, 0]), diameter_mm=25)
    assert not is_in_3d("Chest tree")
    painted = (user.lumen() > 0) & (cut == 0)
    assert painted.sum() > 100
    user.open("AirwayMFN")
    assert user.steps()[1] == "2. Edited the segment"
    assert is_in_3d("Chest tree")
    user.take_picture("painted")
    assert len(user.names()) == count
    user.set_sensitivity(0.4)
    assert user.lumen()[painted].all()
    assert value_at(volume, middle_of("RUL")) < -600
    assert "RML" not in user.listed()
    user.press(ui.undoButton)
    user.press(ui.undoButton)
    assert np.array_equal(user.lumen(), cut)


@scenario
def an_edit_through_the_trachea_refuses_the_slider_and_is_analysed(user):
    volume, ui = with_tree(user), user.ui
    edited, node = user.lumen(), ui.outputSegmentation.currentNode()
    edited[np.flatnonzero(edited.any(axis=(1, 2)))[-20:]] = 0
    user.open("Data")
    own = node.GetSegmentation().GetNthSegmentID(0)
    slicer.util.updateSegmentBinaryLabelmapFromArray(edited, node, own, volume)
    user.open("AirwayMFN")
    user.set_sensitivity(0.2)
    assert "has been edited" in user.status
    assert ui.treeSensitivity.value == 0.5
    user.take_picture("refused")
    user.finish(ui.analyzeEditButton)
    assert user.status.startswith("Found "), user.status
    assert np.array_equal(user.lumen(), edited)
