import csv
import json
from html.parser import HTMLParser

import numpy as np
import pytest
import SimpleITK as sitk
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from airway_mfn.cli._main import main
from airway_mfn.tree._branches import all_points, children_of
from shapes import middle, named

TYPED = '=1+1,"<img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def folder(true_result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "a <b> é"
    true_result.rename(middle(named(true_result, "RB1")), TYPED).save(folder)
    assert main(["export", str(folder), "--split", "lobe"]) == 0
    return folder


def read(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def points_of(data):
    return vtk_to_numpy(data.GetPoints().GetData())


def edges(surface, *, boundary):
    found = vtk.vtkFeatureEdges(
        boundary_edges=boundary, non_manifold_edges=not boundary, feature_edges=False
    )
    return found(surface)


def test_the_surface_is_watertight_smooth_and_holds_the_whole_tree(folder, true_result):
    surface = read(vtk.vtkSTLReader(), folder / "airways.stl")
    assert edges(surface, boundary=True).GetNumberOfCells() == 0
    assert edges(surface, boundary=False).GetNumberOfCells() == 0
    a, b, c = points_of(surface)[
        vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3).T
    ]
    assert (np.cross(a, b) * c).sum() / 6000 == pytest.approx(
        true_result.summary["volume_ml"], rel=0.06
    )
    sharp = vtk.vtkFeatureEdges(boundary_edges=False, feature_angle=50)(surface)
    assert sharp.GetNumberOfCells() < 0.01 * surface.GetNumberOfCells()
    depth = vtk.vtkImplicitPolyDataDistance()
    depth.SetInput(surface)
    assert max(depth.EvaluateFunction(point) for point in all_points(true_result.tree)[0]) < 0.3


def test_outlets_are_flat_and_square_to_the_centerline(true_result, tmp_path):
    warnings = true_result.export(tmp_path, open_outlets=True)
    surface = read(vtk.vtkSTLReader(), tmp_path / "airways.stl")
    assert edges(surface, boundary=False).GetNumberOfCells() == 0
    rims = vtk.vtkConnectivityFilter(color_regions=True, extraction_mode=5)(
        edges(surface, boundary=True)
    )
    points, rim = points_of(rims), np.array(rims.point_data["RegionId"])
    children = children_of(true_result.tree)
    ends = 1 + children.count([])
    uncut = len(warnings[0].split(",")) - 1 if warnings else 0
    assert rim.max() + 1 == ends - uncut >= 0.85 * ends
    centres = all_points(true_result.tree)[0]
    tangents = np.concatenate([np.gradient(b.points, axis=0) for b in true_result.tree.branches])
    for own in (points[rim == number] for number in range(rim.max() + 1)):
        _, spread, axes = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)
        tangent = tangents[np.linalg.norm(centres - own.mean(axis=0), axis=1).argmin()]
        assert spread[2] < 0.01
        assert abs(axes[2] @ tangent) > 0.9 * np.linalg.norm(tangent)


def test_vtk_reads_the_centerlines_with_their_radii(folder, true_result):
    lines = read(vtk.vtkPolyDataReader(), folder / "centerlines.vtk")
    points, radii = all_points(true_result.tree)
    np.testing.assert_allclose(points_of(lines), points, atol=1e-3)
    np.testing.assert_allclose(lines.point_data["Radius"], radii, atol=1e-3)
    assert list(lines.cell_data["Generation"]) == [b.generation for b in true_result.tree.branches]


def test_the_split_covers_the_lumen_and_puts_each_bronchus_in_its_lobe(folder, true_result):
    split = sitk.ReadImage(folder / "airways-by-lobe.seg.nrrd")
    assert np.array_equal(
        sitk.GetArrayFromImage(split) > 0, sitk.GetArrayFromImage(true_result.mask)
    )
    for name, lobe in (
        ("RB5", "RML"),
        ("LB5", "LUL"),
        ("LB10", "LLL"),
        ("LMB", "Central and unnamed"),
    ):
        label = split[split.TransformPhysicalPointToIndex(middle(named(true_result, name)))]
        assert split.GetMetaData(f"Segment{label - 1}_Name") == lobe


def test_a_typed_name_stays_text_and_the_report_needs_no_other_file(folder):
    sources, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda _, attributes: sources.extend(
        v for k, v in attributes if k in ("src", "href")
    )
    parser.handle_data = texts.append
    parser.feed((folder / "report.html").read_text("utf-8"))
    assert [source[:15] for source in sources] == ["data:image/png;"]
    assert TYPED in texts
    assert "For research, not a medical device." in texts
    assert f"'{TYPED}" in [
        row["name"] for row in csv.DictReader((folder / "branches.csv").open(encoding="utf-8"))
    ]


def test_a_route_runs_smoothly_inside_the_lumen_to_the_nearest_airway(
    folder, true_result, small_chest
):
    branch = named(true_result, "LB10")
    assert main(["route", str(folder), *map(str, branch.points[-1])]) == 0
    route = json.loads((folder / "route.json").read_bytes())
    points = np.array(route["points"])
    assert all(true_result.mask[true_result.mask.TransformPhysicalPointToIndex(p)] for p in points)
    steps = np.diff(points, axis=0)
    assert route["length_mm"] == pytest.approx(np.linalg.norm(steps, axis=1).sum(), abs=0.1)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    assert (steps[1:] * steps[:-1]).sum(axis=1).min() > np.cos(np.radians(25))
    assert list(dict.fromkeys(turn["name"] for turn in route["turns"] if turn["name"])) == [
        "LMB",
        "LLL",
        "LB10",
    ]
    true = next(b for b in small_chest.tree.branches if b.name == "LB10")
    assert route["narrowest_diameter_mm"] == pytest.approx(2 * true.radii_mm[0], abs=0.4)
    assert route["distance_left_mm"] == 0

    beside = true_result.route(middle(true_result.tree.branches[0]) + np.array([45, 0, 0]))
    assert 0 < beside.distance_left_mm < 45
