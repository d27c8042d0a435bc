"""The figures of branches, of lungs and of airflow, and a score against a reference."""

import numpy as np
import qt
import slicer
from user import value_at

from panel_user import branch_curves, colours_by_branch, is_in_3d, middle_of
from scenarios._shared import scenario, shown_volume, slices_cross_at, with_tree


def shown_table():
    widget = slicer.app.layoutManager().tableWidget(0)
    assert widget.visible
    return widget.tableView().mrmlTableNode().GetName()


@scenario
def a_branch_is_renamed_plotted_and_straightened(user):
    volume, ui = with_tree(user), user.ui
    user.click_in_list("RUL")
    user.reveal(ui.branchName).setEditText("<b>Biopsy</b>")
    user.press(ui.renameButton)
    assert user.chosen() == "<b>Biopsy</b>"
    user.click_in_list("LLL")
    assert ui.branchName.currentText == "LLL"
    user.press(ui.sectionsButton)
    assert shown_volume().GetName() == "Chest straightened"
    walls = slicer.util.getNode("Chest fitted walls")
    assert len(walls.GetDisplayNode().GetVisibleSegmentIDs()) == 2
    assert value_at(shown_volume(), slices_cross_at()) < -800
    user.take_picture("sections")
    user.click_in_list("LUL")
    assert shown_volume() is volume
    assert np.linalg.norm(slices_cross_at() - middle_of("LUL")) < 3
    user.press(ui.plotButton)
    assert slicer.app.layoutManager().plotWidget(0).visible
    user.click_in_list("RLL")
    assert slicer.util.getNodesByClass("vtkMRMLPlotSeriesNode")[0].GetName().startswith("RLL")
    user.take_picture("plot")
    user.press(ui.branchTableButton)
    assert shown_table() == "Chest branches"


@scenario
def colours_outlast_a_correction_and_curves_come_on_request(user):
    with_tree(user)
    ui, few = user.ui, len(branch_curves())
    user.pick(ui.colourBy, "By segment")
    user.press(ui.splitButton)
    split = slicer.util.getNode("Chest airways by segment")
    assert len(split.GetDisplayNode().GetVisibleSegmentIDs()) >= 15
    user.take_picture("split")
    user.use_tool(ui.notAirwayButton, middle_of("LB6"))
    assert is_in_3d("Chest tree")
    assert len({*colours_by_branch(slicer.util.getNode("Chest tree")).values()}) >= 15
    user.press(ui.undoButton)
    user.click_in_list("RML")
    user.pick(ui.curvesOf, "The chosen branch and all")
    user.press(ui.makeCurvesButton)
    assert len(branch_curves()) > few
    user.take_picture("curves")
    user.press(ui.removeCurvesButton)
    assert len(branch_curves()) == few


@scenario
def lobes_their_tables_a_resection_and_a_plug(user):
    with_tree(user)
    ui, lobes = user.ui, slicer.util.getNode("Chest lobes")
    ids = lobes.GetDisplayNode().GetVisibleSegmentIDs()
    assert ids == ("RUL", "RML", "RLL", "LUL", "LLL")
    heights = [lobes.GetSegmentCenterRAS(each)[2] for each in ids]
    assert heights[0] > heights[2]
    assert heights[3] > heights[4]
    user.use_tool(ui.airwayHereButton, middle_of("LMB") + np.array([0, 35, 0]))
    texts = [ui.closedSpans.itemText(n) for n in range(user.reveal(ui.closedSpans).count)]
    user.pick(ui.closedSpans, next(text for text in texts if text.endswith("not a plug")))
    user.press(ui.plugButton)
    assert not ui.closedSpans.currentText.endswith("not a plug")
    user.take_picture("plug")
    user.press(ui.resetViewsButton)
    user.rows(ui.lobeList)[1].setCheckState(4, qt.Qt.Checked)
    user.settle()
    assert "RML" not in slicer.util.getNode("Chest lobes").GetSegmentation().GetSegmentIDs()
    for title, name in (("Five paths", "five paths"), ("Volumes", "lungs")):
        user.pick(ui.lungTable, title)
        user.press(ui.lungTableButton)
        assert shown_table() == f"Chest {name}"
    user.take_picture("lobes")


@scenario
def airflow_is_solved_with_a_bronchus_shut_and_saved(user):
    with_tree(user)
    ui = user.ui
    user.press(ui.airflowButton)
    user.take_picture("airflow")
    user.click_in_list("RUL")
    user.press(ui.whatIfShutButton)
    assert "RUL 0%" in ui.airflowText.plainText
    user.take_picture("airflow-shut")
    user.finish(ui.saveAirflowButton, user.folder / "airflow")
    assert (user.folder / "airflow" / "airflow.png").exists()
    user.press(ui.airflowTableButton)
    assert shown_table() == "Chest airflow by branch"


@scenario
def a_pruned_tree_is_scored_against_the_whole(user):
    with_tree(user)
    ui, reference = user.ui, slicer.vtkMRMLSegmentationNode()
    reference.GetSegmentation().CopySegmentFromSegmentation(
        (own := ui.outputSegmentation.currentNode().GetSegmentation()), own.GetNthSegmentID(0)
    )
    reference.SetName("Reference")
    slicer.mrmlScene.AddNode(reference)
    user.use_tool(ui.notAirwayButton, middle_of("RUL"))
    user.pick(ui.referenceSegment, "Airways (Reference")
    user.finish(ui.compareButton)
    assert 60 < float(ui.compareText.plainText.split()[1].rstrip("%")) < 95, user.status
    user.take_picture("scored")
