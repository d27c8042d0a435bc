import csv
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import vtk
from vtk.util.numpy_support import vtk_to_numpy

import airway_mfn
from airway_mfn._settings import SurfaceSettings
from airway_mfn.anatomy.naming._atlas import LOBES, SEGMENT_NAMES
from airway_mfn.cli._main import main
from airway_mfn.meshing import _outlets
from airway_mfn.meshing._choice import chosen_branches
from airway_mfn.meshing._faults import crossing_faces, crossing_where_crowded
from airway_mfn.meshing._mesh import Mesh
from airway_mfn.meshing._supply import Supply, outlet_shares
from airway_mfn.tree._branches import all_points, children_of
from shapes import distance_to_segment, middle, named, thick_slices, tubes


def read(path):
    return vtk.vtkSTLReader(file_name=str(path), scalar_tags=True)()


def points_of(data):
    return vtk_to_numpy(data.GetPoints().GetData())


def mesh_of(surface):
    faces = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Mesh(points_of(surface).astype(float), faces)


def volume_ml(mesh):
    a, b, c = mesh.vertices_mm[mesh.faces.T]
    return (np.cross(a, b) * c).sum() / 6000


def assert_is_closed_and_oriented(mesh):
    directed = {*map(tuple, mesh.edges.tolist())}
    assert len(directed) == len(mesh.edges)
    assert directed == {(b, a) for a, b in directed}
    assert volume_ml(mesh) > 0


def assert_suits_a_mesher(surface):
    assert_is_closed_and_oriented(mesh := mesh_of(surface))
    assert len(mesh.vertices_mm) - len(mesh.faces) / 2 == 2
    quality = vtk.vtkMeshQuality()
    quality.SetTriangleQualityMeasureToMinAngle()
    assert np.min(quality(surface).cell_data["Quality"]) > 10
    assert not len(crossing_faces(mesh))


def edges(surface, *, boundary):
    found = vtk.vtkFeatureEdges(
        boundary_edges=boundary, non_manifold_edges=not boundary, feature_edges=False
    )
    return found(surface)


def test_the_surface_is_watertight_smooth_and_holds_the_whole_tree(true_result, tmp_path):
    assert true_result.export(tmp_path) == ()
    assert_suits_a_mesher(surface := read(tmp_path / "airways.stl"))
    assert volume_ml(mesh_of(surface)) == pytest.approx(true_result.summary["volume_ml"], rel=0.06)
    sharp = vtk.vtkFeatureEdges(boundary_edges=False, feature_angle=50)(surface)
    assert sharp.GetNumberOfCells() < 0.01 * surface.GetNumberOfCells()
    depth = vtk.vtkImplicitPolyDataDistance()
    depth.SetInput(surface)
    assert max(depth.EvaluateFunction(point) for point in all_points(true_result.tree)[0]) < 0.3


def test_outlets_are_flat_and_square_to_the_centerline(true_result, tmp_path):
    warnings = true_result.export(tmp_path, open_outlets=True)
    surface = read(tmp_path / "airways.stl")
    assert edges(surface, boundary=False).GetNumberOfCells() == 0
    rims = vtk.vtkConnectivityFilter(color_regions=True, extraction_mode=5)(
        edges(surface, boundary=True)
    )
    points, rim = points_of(rims), np.array(rims.point_data["RegionId"])
    children = children_of(true_result.tree)
    ends = 1 + children.count([])
    assert (rim.max() + 1, warnings) == (ends, ())
    assert mesh_of(surface).angles_deg.min() > 10
    centres = all_points(true_result.tree)[0]
    tangents = np.concatenate([np.gradient(b.points, axis=0) for b in true_result.tree.branches])
    for own in (points[rim == number] for number in range(rim.max() + 1)):
        _, spread, axes = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)
        tangent = tangents[np.linalg.norm(centres - own.mean(axis=0), axis=1).argmin()]
        assert spread[2] < 0.01
        assert abs(axes[2] @ tangent) > 0.9 * np.linalg.norm(tangent)


def test_crossing_triangles_are_told_from_touching_ones():
    corners = np.array([[0, 0, 0], [4, 0, 0], [0, 4, 0], [1, 1, -1], [1, 1, 1], [5, 5, 1.0]])
    assert len(crossing_faces(Mesh(corners, np.array([[0, 1, 2], [3, 4, 5]])))) == 1
    assert len(crossing_faces(Mesh(corners, np.array([[0, 1, 2], [0, 4, 5]])))) == 0


def test_an_airflow_surface_has_a_flat_named_cap_for_each_row(true_result, tmp_path):
    true_result.save(tmp_path)
    assert main(["export", str(tmp_path), "--cfd", "--max-generation", "3"]) == 0
    assert_suits_a_mesher(surface := read(tmp_path / "cfd" / "airways.stl"))
    rows = list(csv.DictReader((tmp_path / "cfd" / "outlets.csv").open()))
    lines = (tmp_path / "cfd" / "airways.stl").read_text().splitlines()
    names = [line.split()[1] for line in lines if line.startswith("solid")]
    assert names == ["wall", "inlet", *(row["patch"] for row in rows[1:])]
    mesh, patch = mesh_of(surface), np.array(surface.cell_data["STLSolidLabeling"])
    for number, row in enumerate(rows, 1):
        normal = np.array([float(row[f"normal_{axis}"]) for axis in "xyz"])
        areas = mesh.areas[patch == number]
        assert np.linalg.norm(areas, axis=1).sum() == pytest.approx(float(row["area_mm2"]), 1e-3)
        assert (areas @ normal).sum() == pytest.approx(float(row["area_mm2"]), 3e-3)
    assert max(int(row["generation"]) for row in rows) == 3
    assert sum(float(row["lung_share"]) for row in rows[1:]) == pytest.approx(1, abs=1e-4)
    left = sum(float(row["lung_share"]) for row in rows[1:] if float(row["x_mm"]) > 0)
    assert 0.4 < left < 0.6
    diameter = true_result.measurements[0]["diameter_mm"]
    assert float(rows[0]["extension_mm"]) == pytest.approx(3 * diameter, rel=0.1)

    true_result.not_airway(middle(named(true_result, "RML"))).save(tmp_path)
    assert not [path for path in (tmp_path / "cfd").rglob("*") if path.is_file()]
    assert (tmp_path / "earlier-1" / "cfd" / "outlets.csv").exists()
    assert main(["export", str(tmp_path), "--hollow", "nan"]) == 2


FORKED = [
    ((0, 0, 0), (0, 0, -50), 7.0),
    ((0, 0, -50), (-25, 0, -80), 4.5),
    ((0, 0, -50), (30, 0, -80), 3.0),
    ((-25, 0, -80), (-45, 8, -90), 2.0),
    ((-25, 0, -80), (-25, -8, -105), 1.3),
]


def analysed(segments, slices=1):
    drawn = tubes(segments, (-55, -20, -115), (45, 20, 10), 0.5).to_image()
    return airway_mfn.analyze(thick_slices(drawn, slices) > 0.5)


@pytest.mark.parametrize(("slices", "tested"), [(1, 5), (5, 2)])
def test_the_wall_is_within_a_fifth_of_a_millimetre_of_drawn_tubes(slices, tested, tmp_path):
    analysed(FORKED, slices).export(tmp_path)
    mesh = mesh_of(read(tmp_path / "airways.stl"))
    points = np.concatenate([mesh.vertices_mm, mesh.vertices_mm[mesh.faces].mean(axis=1)])
    for start, end, radius in FORKED[:tested]:
        along = (points - start) @ (axis := np.subtract(end, start)) / (axis @ axis)
        error = distance_to_segment(points, start, end) - radius
        assert np.percentile(np.abs(error[(abs(along - 0.6) < 0.15) & (error < 2)]), 95) < 0.2


def test_branches_that_touch_make_no_handle(tmp_path):
    ring = [((30, 0, -80), (3, 0, -100), 1.5), ((-25, 0, -80), (3, 0, -100), 1.5)]
    analysed([*FORKED, *ring]).export(tmp_path)
    assert_suits_a_mesher(read(tmp_path / "airways.stl"))


def test_a_hollow_shell_has_its_thickness_and_a_hole_for_each_end(tmp_path):
    assert analysed(FORKED).export(tmp_path, hollow_mm=2) == ()
    assert_is_closed_and_oriented(mesh := mesh_of(read(tmp_path / "airways-hollow.stl")))
    assert 1 - (len(mesh.vertices_mm) - len(mesh.faces) / 2) / 2 == 3
    radii = np.hypot(*mesh.vertices_mm[abs(mesh.vertices_mm[:, 2] + 25) < 5, :2].T)
    assert np.median(radii[radii > 8]) - np.median(radii[radii < 8]) == pytest.approx(2, abs=0.2)


def test_a_shell_that_ends_at_wide_bronchi_is_whole(true_result, tmp_path):
    true_result.export(tmp_path, hollow_mm=1.5, max_generation=1)
    vertices = mesh_of(read(tmp_path / "airways-hollow.stl")).vertices_mm
    for branch in true_result.tree.branches[:3]:
        middle = len(branch.points) // 2
        away = np.linalg.norm(vertices - branch.points[middle], axis=1)
        assert away.min() == pytest.approx(branch.radii_mm[middle], abs=0.6)


def outlets_in(folder):
    return list(csv.DictReader((folder / "cfd" / "outlets.csv").read_text().splitlines()))[1:]


def ends_at(result, level):
    chosen = chosen_branches(result._outcome, SurfaceSettings(level=level))
    return [branch for branch in chosen if branch.id not in {own.parent for own in chosen}]


def test_a_level_gives_each_part_one_outlet(true_result):
    assert sorted(end.lobe for end in ends_at(true_result, "lobe")) == sorted(LOBES)
    assert sorted(end.name for end in ends_at(true_result, "segment")) == sorted(SEGMENT_NAMES)
    ends = ends_at(true_result, "subsegment")
    parts = [end.subsegment or end.segment for end in ends]
    assert len({*parts}) == len(parts) > len(SEGMENT_NAMES)
    assert {*parts} >= {branch.subsegment for branch in true_result.tree.branches} - {None}
    assert {end.segment for end in ends} == {*SEGMENT_NAMES}


def test_a_level_needs_names_and_an_edge_a_size(tmp_path):
    result = analysed([((0, 0, 0), (0, 0, -50), 7.0)])
    for options, said in (
        ({"level": "lobe"}, "none of its lobes is named"),
        ({"level": "acinus"}, "Choose from lobe, segment, subsegment"),
        ({"edge_mm": 0}, "edge_mm must be from"),
    ):
        with pytest.raises(airway_mfn.InputError, match=said):
            result.export(tmp_path, cfd=True, **options)
    assert not list(tmp_path.glob("[!.]*"))


@pytest.fixture(scope="module")
def forked():
    return analysed(FORKED)


@pytest.mark.parametrize("edge_mm", [0.5, 1.2])
def test_the_triangles_of_wall_and_caps_have_the_edge_asked_for(forked, edge_mm, tmp_path):
    assert forked.export(tmp_path, cfd=True, edge_mm=edge_mm, extension=1) == ()
    assert_suits_a_mesher(surface := read(tmp_path / "cfd" / "airways.stl"))
    mesh, patch = mesh_of(surface), np.array(surface.cell_data["STLSolidLabeling"])
    for own in (patch == 0, patch == 1):
        sides = np.diff(mesh.corners_mm[own], axis=1)
        assert np.median(np.linalg.norm(sides, axis=-1)) == pytest.approx(edge_mm, rel=0.15)


def test_a_dropped_branchs_share_stays_with_its_parent(forked):
    tree = forked.tree
    fork = next(branch.id for branch in tree.branches[1:] if children_of(tree)[branch.id])
    (kept, dropped), other = children_of(tree)[fork], 3 - fork
    shares = np.ones(5)
    shares[[fork, other, kept, dropped]] = 0.6, 0.4, 0.1, 0.5
    assert outlet_shares(tree, Supply(shares, ""), [other, kept]) == pytest.approx([0.4, 0.6])


def test_an_end_that_cannot_be_cut_is_left_out_rather_than_closed(forked, tmp_path, monkeypatch):
    forked.export(tmp_path / "whole", cfd=True)
    whole, is_around = outlets_in(tmp_path / "whole"), _outlets._is_around
    monkeypatch.setattr(
        _outlets, "_is_around", lambda rim, own: own.branch.id != 4 and is_around(rim, own)
    )
    (warning,) = forked.export(tmp_path, cfd=True)
    assert warning.endswith("left out: branch 4.")
    shares = [float(row["lung_share"]) for row in whole]
    rest = [float(row["lung_share"]) for row in outlets_in(tmp_path)]
    assert rest == pytest.approx([shares[0], shares[1] + shares[2]], abs=1e-5)
    end = forked.tree.branches[4].points[-1]
    assert np.linalg.norm(points_of(read(tmp_path / "cfd/airways.stl")) - end, axis=1).min() > 5


def test_the_quick_search_finds_the_crossings_of_the_full_one(forked, tmp_path):
    forked.export(tmp_path)
    mesh, rng = mesh_of(read(tmp_path / "airways.stl")), np.random.default_rng(0)
    count = len(mesh.vertices_mm)
    for shift in rng.normal(0, 2, (3, 3)):
        both = Mesh(
            np.vstack([mesh.vertices_mm, mesh.vertices_mm + shift]),
            np.vstack([mesh.faces, mesh.faces + count]),
        )
        every = np.unique(crossing_faces(both))
        assert len(every) > 100
        assert np.isin(every, crossing_where_crowded(both)).mean() > 0.99


def test_the_case_sets_each_outlets_flow_from_its_share(forked, tmp_path):
    forked.save(tmp_path)
    assert main(["export", str(tmp_path), "--cfd", "--flow", "0.2", "--extension", "1"]) == 0
    flows = re.findall(
        r"(outlet_\d+) .* volumetricFlowRate (\S+);", (tmp_path / "cfd/0/U").read_text()
    )
    assert {name: float(flow) for name, flow in flows} == pytest.approx(
        {row["patch"]: 2e-4 * float(row["lung_share"]) for row in outlets_in(tmp_path)}, rel=1e-4
    )
    assert len(flows) == 3


@pytest.mark.skipif(
    not (shutil.which("gmsh") and shutil.which("simpleFoam") and "WM_PROJECT_DIR" in os.environ),
    reason="needs Gmsh, and OpenFOAM with its environment set",
)
def test_the_case_runs_as_it_is(forked, tmp_path):
    forked.export(tmp_path, cfd=True, extension=1, flow_l_per_s=0.05)
    control = tmp_path / "cfd/system/controlDict"
    control.write_text(re.sub(r"(endTime|writeInterval) \d+", r"\1 10", control.read_text()))
    run = subprocess.run(
        ["sh", tmp_path / "cfd/Allrun"], capture_output=True, text=True, check=True
    )
    assert "Mesh OK" in run.stdout
    wall = np.array(read(tmp_path / "cfd/airways.stl").cell_data["STLSolidLabeling"]) == 0
    assert re.search(rf"prisms: +{3 * wall.sum()}\n", run.stdout)
    fluxes = next((tmp_path / "cfd").glob("[1-9]*/phi")).read_text()
    for row in outlets_in(tmp_path):
        listed = re.search(rf" {row['patch']}\n.*?\((.*?)\)", fluxes, re.DOTALL)[1]
        flow = sum(map(float, listed.split()))
        assert flow == pytest.approx(5e-5 * float(row["lung_share"]), rel=1e-3)
