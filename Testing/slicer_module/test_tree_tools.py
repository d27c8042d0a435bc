from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from scenes import (
    add,
    mask_of,
    parent_of,
    save_and_reopen,
    segmentation_of,
    set_mask,
    snapshot,
    world_points,
)

from AirwayMFN import AirwayMFNLogic, ExtractionError, Parameters
from AirwayMFNLib.nodes import _stored
from shapes import middle, named

FIXTURES = Path(__file__).parents[1] / "fixtures"
RAS = np.array([-1, -1, 1])


def names(result):
    return {branch.name for branch in result.tree.branches}


def test_corrections_are_saved_with_the_scene_survive_a_rerun_and_can_be_undone(
    logic, volume, tmp_path
):
    shift = add("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(
        shift, np.eye(4) + np.outer((90, 0, 0, 0), (0, 0, 0, 1))
    )
    volume.SetAndObserveTransformNodeID(shift.GetID())
    first = logic.process(volume)
    whole = mask_of(first, volume).sum()
    cut = logic.notAirway(volume, RAS * middle(named(first, "RML")) + (90, 0, 0))
    assert mask_of(cut, volume).sum() < whole
    logic.rename(volume, named(cut, "LB4").id, "Biopsy <1>")
    save_and_reopen(tmp_path / "scene.mrb")
    _stored.forgetTrees()

    volume = slicer.util.getNode("Chest")
    for result in (logic.prune(volume, 0.6), logic.process(volume)):
        assert "Biopsy <1>" in names(result)
        assert "RML" not in names(result)
    logic.undoCorrection(volume)
    restored = logic.undoCorrection(volume)
    assert mask_of(restored, volume).sum() == whole
    assert len(restored.tree.branches) == len(first.tree.branches)


def without_the_top_of_the_trachea(result, volume):
    edited = mask_of(result, volume)
    edited[np.flatnonzero(edited.any(axis=(1, 2)))[-20:]] = 0
    set_mask(result, volume, edited)
    return edited


def test_an_edit_that_is_no_correction_is_kept_until_it_is_analysed(logic, volume, extracted):
    edited, before = without_the_top_of_the_trachea(extracted, volume), snapshot()
    with pytest.raises(ExtractionError, match="has been edited"):
        logic.prune(volume, 0.9)
    assert snapshot() == before
    analysed = logic.analyze(volume, extracted.segmentationNode, extracted.segmentId)
    assert np.array_equal(mask_of(analysed, volume), edited)
    assert analysed.tree.length_mm < extracted.tree.length_mm
    walls = slicer.util.arrayFromTableColumn(analysed.tableNode, "wall_thickness_mm")
    assert np.isfinite(walls).sum() > 5


def test_apply_keeps_such_an_edit_beside_the_new_segment(logic, volume):
    result = logic.process(volume)
    node, whole = result.segmentationNode, mask_of(result, volume)
    edited = without_the_top_of_the_trachea(result, volume)
    again = logic.process(volume)
    kept = node.GetSegmentation().GetSegmentIdBySegmentName("Airways, as edited")
    assert "Airways, as edited" in again.warnings[-1]
    assert logic.process(volume).warnings == result.warnings
    assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(node, kept, volume), edited)
    assert np.array_equal(mask_of(again, volume), whole)


def test_another_tools_segment_without_a_ct_gives_every_tool(
    logic, small_chest, true_result, tmp_path
):
    segmentation, segmentId = segmentation_of(small_chest.truth, tmp_path)
    result = logic.analyze(None, segmentation, segmentId)
    volume = result.volumeNode
    assert result.segmentationNode is not segmentation
    assert names(result) == names(true_result)
    assert result.summaryTableNode.GetCellText(0, 1) == str(len(result.tree.branches))

    branch = named(result, "RB10")
    curves = result.curveNodes
    route, curve = logic.route(volume, RAS * branch.points[-1])
    assert np.allclose(world_points([curve]), RAS * route.points)
    assert route.turns[0][2] == "RMB"
    in_3d = [each.GetDisplayNode().GetVisibility3D() for each in curves]
    assert (in_3d[0], in_3d[branch.id], in_3d[named(result, "LMB").id]) == (False, False, True)

    sliceNode = add("vtkMRMLSliceNode")
    table = logic.showBranch(volume, branch.id).GetNthPlotSeriesNode(0).GetTableNode()
    assert sliceNode.GetSliceOffset() == pytest.approx(middle(branch)[2], abs=0.01)
    coat = slicer.util.arrayFromModelPoints(slicer.util.getNode("* chosen branch"))
    assert coat.mean(axis=0) == pytest.approx(RAS * middle(branch), abs=2)
    diameters = slicer.util.arrayFromTableColumn(table, "Diameter")
    assert diameters[5] == pytest.approx(2 * small_chest.tree.branches[0].radii_mm[0], abs=0.4)
    assert diameters[-1] < 4

    lobes = logic.split(volume, "lobe")
    parts = [
        slicer.util.arrayFromSegmentBinaryLabelmap(lobes, i, volume)
        for i in lobes.GetSegmentation().GetSegmentIDs()
    ]
    assert len(parts) == 6
    assert np.array_equal(sum(parts), mask_of(result, volume))
    assert logic.export(volume, tmp_path / "out") == ()
    assert (tmp_path / "out" / "report.html").exists()


def test_a_comparison_colours_what_is_false_and_what_was_missed(
    logic, volume, small_chest, tmp_path
):
    result = logic.process(volume)
    logic.notAirway(volume, RAS * middle(named(result, "RUL")))
    reference = sitk.Image(small_chest.truth)
    reference[150:, :, :70] = 0
    scores = logic.compare(volume, *segmentation_of(reference, tmp_path))
    assert 60 < scores.td < 90
    model = slicer.util.getNode("Chest true, false and missed")
    colours = slicer.util.arrayFromModelCellData(model, "Colour")
    right = slicer.util.arrayFromModelPoints(model)[::2, 0] > 0
    assert right[colours[:, 2] == 255].mean() > 0.8
    assert right[colours[:, 1] == 30].mean() < 0.2


def test_the_tissue_classes_fill_the_volume_and_a_rerun_replaces_them(volume):
    logic = AirwayMFNLogic()
    logic.segmentTissues(volume)
    node = logic.segmentTissues(volume, Parameters(tissueComponents=10))
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [node]
    ids = node.GetSegmentation().GetSegmentIDs()
    assert ids == ("Air", "Lung", "Wall and vessel", "Soft tissue")
    assert (
        sum(slicer.util.arrayFromSegmentBinaryLabelmap(node, i, volume) for i in ids) == 1
    ).all()


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("scene-*.mrb")),
    ids=lambda p: p.name,
)
def test_a_released_scene_opens_whole_and_its_tree_can_be_worked_on(logic, path, scene):
    assert scene.ReadFromMRB(str(path), True)
    volume, segmentation = slicer.util.getNode("Chest"), slicer.util.getNode("Chest segmentation")
    curves = slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")
    assert len(curves) == slicer.util.getNode("Chest branches").GetNumberOfRows() > 20
    if not _stored.hasTree(volume):
        logic.analyze(volume, segmentation, segmentation.GetSegmentation().GetNthSegmentID(0))
    result = logic.rename(volume, 1, "First")
    assert result.segmentationNode is segmentation
    assert {*result.curveNodes} == {*slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")}
    assert len(result.curveNodes) == len(result.tree.branches)


def test_only_named_bronchi_have_curves_until_more_are_asked_for(logic, volume, extracted):
    def in_scene():
        return slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")

    branches, lines = extracted.tree.branches, extracted.centerlinesNode
    assert [int(c.GetAttribute("CellId")) for c in in_scene()] == [b.id for b in branches if b.name]
    assert lines.GetPolyData().GetNumberOfLines() == len(branches) > len(in_scene())
    is_last = slicer.util.arrayFromModelPointData(lines, "CellId") == branches[-1].id
    assert np.allclose(slicer.util.arrayFromModelPoints(lines)[is_last], RAS * branches[-1].points)
    assert np.allclose(
        slicer.util.arrayFromModelPointData(lines, "Radius")[is_last], branches[-1].radii_mm
    )
    (twig,) = logic.curves(volume, branches[-1].id)
    assert parent_of(twig) in in_scene()

    cut = logic.notAirway(volume, RAS * middle(named(extracted, "RUL")))
    assert len(extracted.curveNodes) == len(branches)
    assert {*in_scene()} == {*cut.curveNodes} < {*extracted.curveNodes}
    gone = named(extracted, "RB1")
    assert np.allclose(world_points([extracted.curveNodes[gone.id]])[-1], RAS * gone.points[-1])


def test_a_correction_changes_only_its_own_curves_and_keeps_the_users_looks(
    logic, volume, extracted
):
    first = extracted
    far, cut = (first.curveNodes[named(first, name).id] for name in ("LLL", "RB1"))
    for curve in (far, cut):
        curve.GetDisplayNode().SetSelectedColor(0, 0, 1)
        curve.SetDisplayVisibility(False)
    segment = first.segmentationNode.GetSegmentation().GetSegment(first.segmentId)
    segment.SetColor(0, 1, 0)
    first.segmentationNode.GetDisplayNode().SetSegmentOpacity3D(first.segmentId, 0.25)

    second = logic.notAirway(volume, RAS * middle(named(first, "RUL")))
    assert set(second.curveNodes) < set(first.curveNodes)
    assert second.curveNodes[named(second, "LLL").id] is far
    assert [int(c.GetAttribute("CellId")) for c in second.curveNodes] == list(
        range(len(second.curveNodes))
    )
    back = logic.undoCorrection(volume)
    for curve in (far, back.curveNodes[named(back, "RB1").id]):
        assert (curve.GetDisplayNode().GetSelectedColor(), curve.GetDisplayVisibility()) == (
            (0, 0, 1),
            0,
        )
    assert back.segmentationNode.GetSegmentation().GetSegment(back.segmentId).GetColor() == (
        0,
        1,
        0,
    )
    assert back.segmentationNode.GetDisplayNode().GetSegmentOpacity3D(back.segmentId) == 0.25
    for branch, curve in zip(back.tree.branches, back.curveNodes, strict=True):
        assert np.allclose(world_points([curve])[[0, -1]], RAS * branch.points[[0, -1]])
        assert branch.parent is None or parent_of(curve) is back.curveNodes[branch.parent]


def test_lobes_and_their_tables_come_by_default_and_go_when_switched_off(logic, volume):
    result = logic.process(volume)
    lobes, table = slicer.util.getNode("Chest lobes"), slicer.util.getNode("Chest lungs")
    middle_lobe = lobes.GetSegmentation().GetSegmentIdBySegmentName("RML")
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(lobes, middle_lobe, volume).sum()
    volume_ml = voxels * np.prod(volume.GetSpacing()) / 1000
    assert volume_ml == pytest.approx(result.summary["lungs"]["by_lobe"]["RML"]["volume_ml"])
    assert table.GetCellText(4, 0) == "RML"
    assert float(table.GetCellText(4, 1)) == pytest.approx(volume_ml, abs=0.01)
    assert "lungs" not in logic.process(volume, Parameters(lungs=False)).summary
    assert not {"Chest lobes", "Chest lungs"} & {*slicer.util.getNodes()}


def test_another_tools_lobes_are_taken_by_their_names(logic, volume, extracted):
    theirs = slicer.util.getNode("Chest lobes")
    segments = theirs.GetSegmentation()
    segments.GetSegment("LLL").SetName("lung_lower_lobe_left")
    smaller = slicer.util.arrayFromSegmentBinaryLabelmap(theirs, "LLL", volume)
    smaller[np.flatnonzero(smaller.any(axis=(1, 2)))[:15]] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(smaller, theirs, "LLL", volume)
    own, given = (
        each.summary["lungs"]["by_lobe"]["LLL"]["volume_ml"]
        for each in (extracted, logic.process(volume, lobesNode=theirs))
    )
    expected = smaller.sum() * np.prod(volume.GetSpacing()) / 1000
    assert given == pytest.approx(expected, abs=0.25 * (own - expected))


def test_a_new_result_follows_the_volumes_new_transform(logic, volume, extracted, saved_extraction):
    shift = add("vtkMRMLLinearTransformNode")
    volume.SetAndObserveTransformNodeID(shift.GetID())
    again = logic.load(volume, saved_extraction)
    assert again.surfaceNode is extracted.surfaceNode
    for node in (again.surfaceNode, again.centerlinesNode, again.segmentationNode):
        assert node.GetParentTransformNode() is shift


def test_a_saved_result_opens_only_on_its_own_scan(logic, volume, saved_extraction, tmp_path):
    before = snapshot()
    with pytest.raises(ExtractionError, match=r"tree\.json"):
        logic.load(volume, tmp_path)
    slicer.util.arrayFromVolume(volume)[:] = slicer.util.arrayFromVolume(volume)[::-1].copy()
    with pytest.raises(ExtractionError):
        logic.load(volume, saved_extraction)
    volume.SetOrigin(np.add(volume.GetOrigin(), 1))
    with pytest.raises(ExtractionError, match="other voxels"):
        logic.load(volume, saved_extraction)
    assert snapshot() == before


def test_an_absent_lobe_leaves_the_scene_and_edited_lobes_are_kept(logic, volume):
    def lobes_in(node):
        return set(node.GetSegmentation().GetSegmentIDs())

    logic.process(volume)
    assert logic.setAbsent(volume, ["RML"]).summary["lungs"]["by_lobe"]["RML"]["volume_ml"] is None
    edited = slicer.util.getNode("Chest lobes")
    assert lobes_in(edited) == {"RUL", "RLL", "LUL", "LLL"}
    edited.GetSegmentation().RemoveSegment("LLL")
    logic.undoCorrection(volume)
    assert len(lobes_in(slicer.util.getNode("Chest lobes"))) == 5
    assert slicer.util.getNode("Chest lobes, earlier") is edited


def test_a_released_scene_keeps_the_names_in_its_table(scene):
    assert scene.ReadFromMRB(str(FIXTURES / "scene-1-candidates-2.mrb"), True)
    table = slicer.util.getNode("Chest branches")
    table.SetCellText(2, table.GetColumnIndex("Name"), "As it was saved")
    _stored.forgetTrees()
    branches = _stored.storedTree(slicer.util.getNode("Chest")).tree.branches
    for title in ("Name", "Lobe", "Segment"):
        column = [table.GetCellText(b.id, table.GetColumnIndex(title)) for b in branches]
        assert [getattr(branch, title.lower()) or "" for branch in branches] == column


def test_a_straightened_path_has_air_within_its_fitted_wall(logic, volume):
    result = logic.process(volume)
    stack = logic.straighten(volume, named(result, "RML").id)
    walls, hu = slicer.util.getNode("Chest fitted walls"), slicer.util.arrayFromVolume(stack)
    lumen, wall = (
        np.median(hu[slicer.util.arrayFromSegmentBinaryLabelmap(walls, own, stack) > 0])
        for own in walls.GetSegmentation().GetSegmentIDs()
    )
    assert lumen < -900
    assert wall > -600
    logic.showBranch(volume, 0)
    assert not slicer.mrmlScene.IsNodePresent(stack)


@pytest.mark.parametrize("step", ["takeEdit", "any other", "Apply"])
def test_an_edit_is_taken_beside_the_other_corrections(logic, volume, extracted, step):
    result = logic.notAirway(volume, RAS * middle(named(extracted, "RML")))
    before, edited = mask_of(result, volume), mask_of(result, volume)
    level = np.flatnonzero(edited.any(axis=(1, 2)))[-8]
    edited[level] |= np.roll(edited[level], 2, axis=1)
    set_mask(result, volume, edited)
    if step != "any other":
        taken = logic.takeEdit(volume) if step == "takeEdit" else logic.process(volume)
        assert np.array_equal(mask_of(taken, volume), edited)
    bolder = logic.prune(volume, 0.8)
    assert "RML" not in names(bolder)
    assert np.array_equal(mask_of(bolder, volume)[level], edited[level])
    assert np.array_equal(mask_of(logic.undoCorrection(volume), volume), edited)
    assert np.array_equal(mask_of(logic.undoCorrection(volume), volume), before)


def test_a_saved_plan_is_the_route_that_was_given(logic, volume, tmp_path):
    result = logic.process(volume)
    tip = [branch for branch in result.tree.branches if branch.segment == "RB8"][-1]
    logic.notAirway(volume, RAS * middle(named(result, "RB8")))
    route, _curve = logic.route(volume, RAS * tip.points[-1], scopeMm=3)
    route = replace(route, warnings=("Planned before the saving.",))
    assert route.last_leg
    assert route.alternatives
    logic.savePlan(volume, route, tmp_path / "child")
    _stored.storedTree(volume).save_plan(route, tmp_path / "here")
    for name in ("route.json", "route.mrk.json", "plan.html"):
        assert (tmp_path / "child" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()

    logic.undoCorrection(volume)
    logic.savePlan(volume, route, tmp_path / "later")
    assert "Planned before" not in (tmp_path / "later" / "route.json").read_text("utf-8")
