"""The tabs after Review."""

import json

import numpy as np
import pytest
import qt
import SimpleITK as sitk
import slicer
from scenes import add, ras_middle, save_and_reopen, segmentation_of

import airway_mfn
from airway_mfn.rendering._change_colours import CHANGE_COLOURS
from AirwayMFNLib.nodes._stored import forgetTrees
from panel_user import branch_curves, cells, colours_by_branch, is_in_3d, points_of
from shapes import named

RAS = np.array([-1, -1, 1])


def column(table_name, title):
    return cells(slicer.util.getNode(table_name), title)


def test_measure_shows_the_chosen_branch_renames_it_and_makes_its_curves(
    user, ui, analysed, true_result
):
    user.reveal(ui.figuresList)
    assert not ui.renameButton.enabled
    user.choose("LB4")
    figures = {row.text(0): row.text(1) for row in user.rows(ui.figuresList)}
    measured = true_result.measurements[named(analysed, "LB4").id]
    assert float(figures["Lumen diameter, mm"]) == pytest.approx(measured["diameter_mm"], abs=0.01)
    assert figures["Airways"] == str(len(analysed.tree.branches))
    assert ui.branchName.currentText == "LB4"
    ui.branchName.setEditText("<b>Biopsy</b>")
    user.press(ui.renameButton)
    assert user.rows(ui.figuresList)[0].text(0) == "<b>Biopsy</b>"
    user.choose("RML")
    assert ui.branchName.currentText == "RML"

    few = len(branch_curves())
    user.pick(ui.curvesOf, "The chosen branch and all")
    user.press(ui.makeCurvesButton)
    unnamed = [b for b in analysed.tree.branches if b.lobe == "RML" and not b.name]
    assert len(branch_curves()) == few + len(unnamed) > few
    user.pick(ui.curvesOf, "The whole tree")
    user.press(ui.makeCurvesButton)
    assert len(branch_curves()) == len(analysed.tree.branches)
    user.press(ui.removeCurvesButton)
    assert len(branch_curves()) == few


def test_a_lobe_is_ticked_as_removed_and_undo_clears_the_tick(user, ui, extracted):
    user.reveal(ui.lobeList)
    row, volume_ml = user.rows(ui.lobeList)[1], extracted.summary["lungs"]["by_lobe"]["RML"]
    assert float(row.text(1)) == pytest.approx(volume_ml["volume_ml"], abs=0.5)
    row.setCheckState(4, qt.Qt.Checked)
    assert row.text(1) == ""
    assert user.steps() == ["1. Marked RML as removed"]
    user.press(ui.undoButton)
    user.reveal(ui.lobeList)
    assert (row.checkState(4), bool(row.text(1))) == (qt.Qt.Unchecked, True)
    user.press(ui.showLobes)
    assert not slicer.util.getNode("Chest lobes").GetDisplayVisibility()


def test_a_span_that_is_not_seen_open_is_counted_as_a_plug(user, ui, logic, volume, extracted):
    logic.airwayHere(volume, ras_middle(extracted, "LMB") + np.array([0, 35, 0]))
    user.reveal(ui.closedSpans)
    assert not ui.plugButton.enabled
    before = column("Chest plugs", "is_plug").count("1")
    texts = [ui.closedSpans.itemText(number) for number in range(ui.closedSpans.count)]
    user.pick(ui.closedSpans, next(text for text in texts if text.endswith("not a plug")))
    assert slicer.util.getNode("AirwayMFN place")
    user.press(ui.plugButton)
    assert column("Chest plugs", "is_plug").count("1") == before + 1
    assert not ui.closedSpans.currentText.endswith("not a plug")


def test_a_route_marks_its_target_and_is_flown_and_saved_after_reopening(
    user, ui, analysed, tmp_path
):
    target = RAS * named(analysed, "RB1").points[-1]
    user.reveal(ui.flyButton)
    assert not ui.flyButton.enabled
    user.use_tool(ui.routeButton, target)
    assert not ui.routeButton.checked
    assert points_of(slicer.util.getNode("Chest target"))[0] == pytest.approx(target)
    save_and_reopen(tmp_path / "scene.mrb")
    forgetTrees()
    user.settle()
    assert slicer.util.getNode("Chest segmentation").GetDisplayNode().GetVisibleSegmentIDs()
    assert "Target: The target is on the patient's right" in ui.routeText.plainText
    assert "Trachea > RMB > RUL > " in ui.routeText.plainText

    camera, wall = add("vtkMRMLCameraNode"), slicer.util.getNode("Chest tree").GetDisplayNode()
    before, places = camera.GetPosition(), []
    user.press(ui.flyButton)
    assert (ui.flyButton.checked, is_in_3d("Route")) == (True, False)
    user.wait_until(lambda: places.append(camera.GetPosition()) or not ui.flyButton.checked)
    route = points_of(slicer.util.getNode("Route"))
    assert np.linalg.norm(route[:, None] - places[:-1], axis=-1).min(axis=0).max() < 0.01
    assert np.linalg.norm(places[-2] - route[-1]) < 5
    assert (camera.GetPosition(), is_in_3d("Route"), wall.GetScalarVisibility()) == (before, 1, 1)

    ui.scope.value = 3.0
    user.finish(ui.planButton, tmp_path / "plan")
    saved = json.loads((tmp_path / "plan" / "route.json").read_bytes())
    assert saved["scope_mm"] == 4.2
    assert np.allclose(RAS * saved["points"], route, atol=0.01)

    user.use_tool(ui.notAirwayButton, ras_middle(analysed, "RB1"))
    user.reveal(ui.flyButton)
    assert (ui.flyButton.enabled, ui.planButton.enabled) == (False, False)
    user.press(ui.replanButton)
    assert "3 mm bronchoscope" in ui.routeText.plainText
    assert ui.planButton.enabled


def test_a_plan_has_the_case_name_and_keeps_a_given_lesion_when_it_is_planned_again(
    user, ui, logic, volume, analysed, small_chest, tmp_path
):
    target, ball = named(analysed, "RB1").points[-1], 0 * sitk.Cast(small_chest.truth, 1)
    ball[ball.TransformPhysicalPointToIndex(target.tolist())] = 1
    lesion = segmentation_of(sitk.BinaryDilate(ball, (5, 5, 5)), tmp_path)
    user.pick(ui.lesionSegment, "Segment_1 (Other")
    ui.caseName.text = "Case <7>"
    user.use_tool(ui.routeButton, RAS * target)
    outline = slicer.util.arrayFromModelPoints(slicer.util.getNode("Chest lesion"))
    assert outline.mean(axis=0) == pytest.approx(RAS * target, abs=1)
    user.pick(ui.lesionSegment, "Outline it")
    user.finish(ui.planButton, tmp_path / "out")
    saved = json.loads((tmp_path / "out" / "route.json").read_bytes())
    assert (saved["case"], saved["lesion"]["is_given"]) == ("Case <7>", True)

    route, _curve = logic.route(volume, RAS * target, lesion=lesion)
    logic.notAirway(volume, ras_middle(analysed, "LB6"))
    logic.savePlan(volume, route, tmp_path / "again")
    again = json.loads((tmp_path / "again" / "route.json").read_bytes())["lesion"]
    assert again["volume_ml"] == pytest.approx(saved["lesion"]["volume_ml"], rel=0.1)
    assert again["is_given"]


def test_airflow_colours_the_tree_answers_what_if_and_goes_with_a_correction(
    user, ui, logic, volume, analysed, tmp_path
):
    def shares():
        lobes, own = (column("Chest airflow by lobe", title) for title in ("lobe", "flow_share"))
        return dict(zip(lobes, map(float, own), strict=True))

    user.press(ui.airflowButton)
    assert sum(shares().values()) == pytest.approx(1, abs=1e-3)
    assert shares()["RML"] > 0.02
    assert (is_in_3d("Chest airflow"), is_in_3d("Chest tree")) == (True, False)
    red, _, blue = colours_by_branch(slicer.util.getNode("Chest airflow"))[0]
    assert blue > red

    assert not ui.whatIfShutButton.enabled
    user.choose("RML")
    user.press(ui.whatIfShutButton)
    assert shares()["RML"] == 0
    assert "nan" not in column("Chest airflow by branch", "name")
    colours = colours_by_branch(slicer.util.getNode("Chest airflow"))
    assert len(set(colours[named(analysed, "RB4").id])) == 1
    user.choose("LMB")
    ui.openedDiameter.value = 20
    user.press(ui.whatIfOpenButton)
    assert "LMB opened to 20 mm, RML shut" in ui.airflowText.plainText
    user.finish(ui.saveAirflowButton, tmp_path)
    assert json.loads((tmp_path / "airflow.json").read_bytes())["by_lobe"]["RML"]["flow_share"] == 0

    user.reveal(ui.undoButton)
    assert (is_in_3d("Chest airflow"), is_in_3d("Chest tree")) == (False, True)
    user.reveal(ui.airflowButton)
    assert (is_in_3d("Chest airflow"), is_in_3d("Chest tree")) == (True, False)
    logic.rename(volume, named(analysed, "RB4").id, "RB5")
    user.settle()
    assert not slicer.util.getNodes("Chest airflow*")
    assert (is_in_3d("Chest tree"), ui.saveAirflowButton.enabled) == (True, False)


def test_two_scans_are_compared_until_either_tree_changes(
    user, ui, logic, volume, analysed, scan_path, saved_truth, tmp_path
):
    user.press(ui.compareScansButton)
    assert "Choose another scan" in user.status
    (earlier := slicer.util.loadVolume(scan_path)).SetName("Earlier")
    logic.load(earlier, saved_truth)
    first = logic.notAirway(earlier, ras_middle(analysed, "RB4"))
    ui.inputVolume.setCurrentNode(volume)
    ui.firstScan.setCurrentNode(earlier)
    user.press(ui.compareScansButton)
    assert "branches are paired" in ui.compareText.plainText
    ids = (map(int, column("Chest changes by branch", title)) for title in ("first", "second"))
    assert dict(zip(*ids, strict=True))[named(first, "LB6").id] == named(analysed, "LB6").id
    colours = colours_by_branch(slicer.util.getNode("Chest changes"))
    assert colours[named(analysed, "RB4").id] == CHANGE_COLOURS["Only in this scan"]
    assert colours[0] != CHANGE_COLOURS["Only in this scan"]
    user.finish(ui.saveComparisonButton, tmp_path)
    assert (tmp_path / "comparison.html").exists()

    logic.undoCorrection(earlier)
    user.settle()
    assert not slicer.util.getNodes("Chest changes*")
    assert (is_in_3d("Chest tree"), ui.saveComparisonButton.enabled) == (True, False)


@pytest.mark.usefixtures("analysed")
def test_the_tree_is_scored_against_a_reference(user, ui, small_chest, tmp_path):
    segmentation_of(small_chest.truth, tmp_path)
    user.pick(ui.referenceSegment, "Segment_1 (Other")
    user.finish(ui.compareButton)
    assert "Dice is 100.0%" in ui.compareText.plainText
    assert (is_in_3d("Chest true, false and missed"), is_in_3d("Chest tree")) == (True, False)


def test_export_writes_what_the_commands_write(user, ui, extracted, saved_extraction, tmp_path):
    user.use_tool(ui.notAirwayButton, ras_middle(extracted, "RML"))
    user.press(ui.withDicom)
    user.finish(ui.exportButton, tmp_path / "panel")
    assert "DICOM series" in user.status
    user.press(ui.withDicom)
    user.pick(ui.exportSplit, "Split by lobe")
    ui.lastGeneration.value = 2
    user.finish(ui.exportButton, tmp_path / "panel")
    ui.lastGeneration.value = ui.exportSplit.currentIndex = 0

    cut = airway_mfn.load(saved_extraction).not_airway(ras_middle(extracted, "RML"), ras=True)
    cut.save(tmp_path / "command")
    cut.export(tmp_path / "command", split="lobe", max_generation=2)
    written = [{path.name for path in (tmp_path / n).iterdir()} for n in ("panel", "command")]
    assert written[0] == written[1]
    for name in ("branches.csv", "lungs.csv", "mask.nii.gz", "airways.stl"):
        assert (tmp_path / "panel" / name).read_bytes() == (
            tmp_path / "command" / name
        ).read_bytes()
