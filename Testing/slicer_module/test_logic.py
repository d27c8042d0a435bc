import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from scenes import add, mask_of, parent_of, point_list, save_and_reopen, snapshot, world_points
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from AirwayMFN import AirwayMFNLogic, ExtractionError, Parameters
from AirwayMFNLib.nodes import _result
from AirwayMFNLib.process import _worker

EVERYTHING = Parameters(keepProbability=True, keepGraph=True)


def stages_run(logic, volume, parameters):
    stages = set()
    result = logic.process(volume, parameters, progress=lambda stage, _: stages.add(stage))
    return stages, result


def test_the_self_test_passes():
    # Imported here, or pytest would collect it and run it a second time.
    from AirwayMFN import AirwayMFNTest

    AirwayMFNTest().runTest()


def test_the_scene_gets_the_cores_result_in_one_folder(logic, volume, small_result):
    result = logic.process(volume, EVERYTHING)
    assert (mask_of(result, volume) != sitk.GetArrayFromImage(small_result.mask)).sum() < 20
    segment = result.segmentationNode.GetSegmentation().GetSegment(result.segmentId)
    assert result.segmentationNode.GetDisplayNode().GetSegmentVisibility(result.segmentId)
    assert "SCT^110726009^Trachea and bronchus" in segment.GetTerminology()
    assert segment.GetRepresentation("Closed surface").GetNumberOfPoints() > 5000
    assert (
        result.segmentationNode.GetSegmentation().GetSourceRepresentationName() == "Binary labelmap"
    )

    branches, table = small_result.tree.branches, result.tableNode
    assert len(result.curveNodes) == table.GetNumberOfRows() == len(branches)
    lengths = slicer.util.arrayFromTableColumn(table, "Length")
    for branch, curve, length in zip(branches, result.curveNodes, lengths, strict=True):
        above = result.folderItem if branch.parent is None else result.curveNodes[branch.parent]
        assert parent_of(curve) == above
        assert curve.GetAttribute("CellId") == str(branch.id)
        assert curve.GetCurveLengthWorld() == pytest.approx(length, rel=0.05, abs=0.2)
        assert world_points([curve])[-1] == pytest.approx(branch.points[-1] * (-1, -1, 1), abs=0.05)
        radii = slicer.util.arrayFromMarkupsControlPointData(curve, "Radius")
        assert len(radii) == curve.GetNumberOfControlPoints()
        assert radii[-1] == pytest.approx(branch.radii_mm[-1], abs=0.05)
    for node in (result.segmentationNode, table, result.probabilityNode, result.graphNode):
        assert parent_of(node) == result.folderItem
    edge_probability = slicer.util.arrayFromModelCellData(result.graphNode, "EdgeProbability")
    assert 0 <= edge_probability.min() < 0.01 < 0.9 < edge_probability.max() <= 1


def test_everything_lines_up_with_a_flipped_oblique_transformed_volume(small_chest, tmp_path):
    scan, turn = sitk.DICOMOrient(small_chest.scan, "RIA"), Rotation.from_rotvec((0.1, -0.1, 0.2))
    scan.SetDirection((turn.as_matrix() @ np.reshape(scan.GetDirection(), (3, 3))).ravel().tolist())
    scan.SetOrigin(turn.apply(scan.GetOrigin()).tolist())
    sitk.WriteImage(scan, tmp_path / "oblique.nrrd")
    volume, matrix = slicer.util.loadVolume(tmp_path / "oblique.nrrd"), np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec((0.5, 1, 0)).as_matrix(), (200, -70, 40)])
    transform = add("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    volume.SetAndObserveTransformNodeID(transform.GetID())

    def to_world(simulated_lps):
        return (turn.apply(simulated_lps) * (-1, -1, 1)) @ matrix[:3, :3].T + matrix[:3, 3]

    voxels = np.argwhere(sitk.GetArrayFromImage(small_chest.truth))[:, ::-1]
    truth = KDTree(to_world(voxels * 0.8 + small_chest.truth.GetOrigin()))
    trachea = point_list(*to_world([0, -4, 25.0]))
    result = AirwayMFNLogic().process(volume, EVERYTHING, tracheaNode=trachea)

    assert np.percentile(truth.query(world_points(result.curveNodes))[0], 90) < 1
    surface = vtk.vtkPolyData()
    slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentClosedSurfaceRepresentation(
        result.segmentationNode, result.segmentId, surface, True
    )
    assert np.percentile(truth.query(np.array(surface.points))[0], 90) < 1.5
    graph = slicer.util.arrayFromModelPoints(result.graphNode)
    assert result.graphNode.GetParentTransformNode() is transform
    # The other candidates lie anywhere by design, as in the oesophagus.
    likely = slicer.util.arrayFromModelCellData(result.graphNode, "EdgeProbability") > 0.5
    assert np.median(truth.query(graph[::2][likely] @ matrix[:3, :3].T + matrix[:3, 3])[0]) < 1.5
    assert result.probabilityNode.GetParentTransformNode() is transform
    result.probabilityNode.GetRASToIJKMatrix(to_ijk := vtk.vtkMatrix4x4())
    axis = turn.apply(np.linspace(*small_chest.tree.branches[0].points, 20)[5:]) * (-1, -1, 1)
    i, j, k, _ = np.rint([to_ijk.MultiplyPoint((*point, 1)) for point in axis]).astype(int).T
    probability = slicer.util.arrayFromVolume(result.probabilityNode)
    assert np.median(probability[k, j, i]) > 0.9


def test_only_the_stages_after_a_change_run_again(logic, volume):
    first = logic.process(volume)
    stages, strict = stages_run(logic, volume, Parameters(sensitivity=0.0))
    assert not stages & {"Classifying voxels", "Smoothing branches"}
    assert strict.tree.length_mm < first.tree.length_mm
    stages, sparse = stages_run(logic, volume, Parameters(blobGapMm=3.0))
    assert "Classifying voxels" not in stages
    assert sparse.tree.length_mm != first.tree.length_mm
    slicer.util.arrayFromVolume(volume)[0, 0, 0] += 1
    assert "Classifying voxels" in stages_run(logic, volume, Parameters())[0]


def test_a_second_run_reuses_the_child_process(logic, volume):
    logic.process(volume)
    (child,) = _worker._idle
    logic.process(volume, Parameters(layers=4))
    assert _worker._idle == [child]


def test_no_volume_enters_the_scene_empty(logic, volume, scene):
    """Desktop Slicer's views log errors about one."""
    filled = []

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def note(_scene, _event, node):
        if node.IsA("vtkMRMLVolumeNode"):
            filled.append(node.GetImageData() is not None)

    observer = scene.AddObserver(scene.NodeAddedEvent, note)
    result = logic.process(volume, EVERYTHING)
    logic.analyze(None, result.segmentationNode, result.segmentId)
    scene.RemoveObserver(observer)
    assert filled == [True, True]


def test_the_stages_run_alone_give_the_same_tree(logic, volume):
    whole = logic.process(volume).tree
    probability = logic.voxelClassification.process(volume)
    nodes = logic.bayesianSmoothing.process(probability)
    assert nodes.GetNumberOfColumns() == 16
    assert parent_of(nodes) == parent_of(probability)
    staged = logic.mfnInference.process(volume, probability, nodes).tree
    assert staged.length_mm == pytest.approx(whole.length_mm, rel=0.005)
    with pytest.raises(ExtractionError, match="from 0 to 1"):
        logic.bayesianSmoothing.process(volume)
    with pytest.raises(ExtractionError, match="table of nodes"):
        logic.mfnInference.process(volume, probability, add("vtkMRMLTableNode"))


def test_a_rerun_replaces_its_own_output_and_nothing_else(logic, volume, scene):
    first = logic.process(volume, EVERYTHING)
    hierarchy = scene.GetSubjectHierarchyNode()
    clone, note = add("vtkMRMLMarkupsCurveNode"), point_list(1, 2, 3)
    clone.Copy(first.curveNodes[0])
    clone.RemoveAllDisplayNodeIDs()
    hierarchy.CreateItem(hierarchy.GetItemByDataNode(first.curveNodes[1]), note)
    nodule = first.segmentationNode.GetSegmentation().AddEmptySegment("Nodule")
    first.segmentationNode.SetName("Renamed")
    nodes, items = snapshot()

    second = logic.process(volume, EVERYTHING)
    assert len(second.curveNodes) == len(first.curveNodes)
    assert (len(snapshot()[0]), snapshot()[1]) == (len(nodes), items)
    assert not any(map(scene.IsNodePresent, (*first.curveNodes, first.graphNode)))
    assert all(map(scene.IsNodePresent, (clone, note, volume)))
    assert parent_of(note) == second.folderItem == first.folderItem
    assert second.segmentationNode is first.segmentationNode
    assert set(second.segmentationNode.GetSegmentation().GetSegmentIDs()) == {
        nodule,
        second.segmentId,
    }


def test_another_volumes_result_is_left_alone(logic, volume, scan_path, scene):
    first, second = logic.process(volume), logic.process(slicer.util.loadVolume(scan_path))
    assert first.folderItem != second.folderItem
    assert all(map(scene.IsNodePresent, (*first.curveNodes, first.tableNode)))
    assert mask_of(first, volume).any()


def test_a_saved_scene_reopens_whole_and_still_knows_its_result(logic, volume, tmp_path):
    result = logic.process(volume, EVERYTHING)
    mask, points, segment = (
        mask_of(result, volume),
        world_points(result.curveNodes),
        result.segmentId,
    )
    names = [curve.GetName() for curve in result.curveNodes]
    radii = slicer.util.arrayFromMarkupsControlPointData(result.curveNodes[3], "Radius").copy()
    lengths = slicer.util.arrayFromTableColumn(result.tableNode, "Length").copy()
    parent_name = parent_of(result.curveNodes[3]).GetName()
    save_and_reopen(tmp_path / "scene.mrb")

    volume, curves = slicer.util.getNode("Chest"), list(map(slicer.util.getNode, names))
    segmentation = slicer.util.getNode("Chest segmentation")
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment, volume), mask
    )
    assert np.allclose(world_points(curves), points, atol=1e-3)
    assert np.allclose(slicer.util.arrayFromMarkupsControlPointData(curves[3], "Radius"), radii)
    assert np.allclose(
        slicer.util.arrayFromTableColumn(slicer.util.getNode("Chest branches"), "Length"), lengths
    )
    assert parent_of(curves[3]).GetName() == parent_name
    again = logic.process(volume)
    assert again.segmentationNode is segmentation
    assert again.folderItem == parent_of(segmentation)
    assert {*again.curveNodes} == {*slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")}
    assert len(again.curveNodes) == len(names)


def test_an_roi_confines_the_tree_and_must_hold_the_trachea(volume):
    roi = add("vtkMRMLMarkupsROINode")
    roi.SetCenter(40, 0, -10)
    roi.SetSize(110, 140, 160)
    points = world_points(AirwayMFNLogic().process(volume, roiNode=roi).curveNodes)
    assert -17 < points[:, 0].min() < 35 < points[:, 0].max()
    roi.SetCenter(90, 0, -10)
    with pytest.raises(ExtractionError, match="ROI leaves out the trachea"):
        AirwayMFNLogic().process(volume, roiNode=roi)


def test_the_commands_files_open_in_mrml(small_result, tmp_path):
    small_result.save(tmp_path)
    logics = slicer.modules
    node = logics.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "airways.seg.nrrd"))
    mask = slicer.util.loadVolume(tmp_path / "mask.nii.gz")
    segment = slicer.util.arrayFromSegmentBinaryLabelmap(node, "Airways", mask)
    assert np.array_equal(segment, sitk.GetArrayFromImage(small_result.mask))
    assert logics.markups.logic().LoadMarkups(str(tmp_path / "centerlines.mrk.json"))
    curves, branches = (
        slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode"),
        small_result.tree.branches,
    )
    assert len(curves) == len(branches)
    assert np.allclose(world_points(curves[1:2]), branches[1].points * (-1, -1, 1), atol=1e-3)
    radii = slicer.util.arrayFromMarkupsControlPointData(curves[1], "Radius")
    assert np.allclose(radii, branches[1].radii_mm, atol=1e-3)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [(Parameters(gate=-1), "gate must be"), (Parameters(model="absent.npz"), "no model file")],
)
def test_a_bad_parameter_leaves_the_scene_as_it_was(parameters, cause, volume):
    before = snapshot()
    with pytest.raises(ExtractionError, match=cause):
        AirwayMFNLogic().process(volume, parameters)
    assert snapshot() == before


@pytest.mark.parametrize("kind", ["vtkMRMLScalarVolumeNode", "vtkMRMLTableNode", None])
def test_what_is_no_volume_is_refused(kind):
    with pytest.raises(ExtractionError, match="scalar volume"):
        AirwayMFNLogic().process(kind and add(kind))


def test_a_failure_while_filling_the_scene_is_undone(logic, volume, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(_result, "fillGraphModel", fail)
    before = snapshot()
    with pytest.raises(MemoryError):
        logic.process(volume, EVERYTHING)
    assert snapshot() == before


def test_a_volume_removed_midway_gets_no_result(logic, volume, scene):
    def remove(*_):
        if scene.IsNodePresent(volume):
            scene.RemoveNode(volume)

    with pytest.raises(ExtractionError, match="no longer in the scene"):
        logic.process(volume, progress=remove)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
