"""Polydata in RAS, from the core's skins and lines in LPS."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from airway_mfn.bridge import NOT_SEEN_OPEN, OPEN, Array, Outcome, Skin, skin_of
from AirwayMFNLib.nodes._geometry import RAS_LPS


@functools.lru_cache(1)
def lumenSkins(outcome: Outcome) -> dict[int, tuple[Array, Skin]]:
    """By label: its places among the candidates' voxels, and the skin of those."""
    voxels = outcome.candidates.lumen.voxels
    places = {own: np.flatnonzero(outcome.voxel_labels == own) for own in (OPEN, NOT_SEEN_OPEN)}
    return {n: (own, skin_of(voxels[own], outcome.frame)) for n, own in places.items() if len(own)}


def surfaceOf(skins: Sequence[Skin], **pointValues: Array) -> vtk.vtkPolyData:
    mesh, triangles = vtk.vtkPolyData(), vtk.vtkCellArray()
    starts = np.cumsum([0, *(len(skin.points_mm) for skin in skins)], dtype=np.int32)
    corners = np.concatenate([s.triangles + n for s, n in zip(skins, starts, strict=False)])
    triangles.SetData(3, numpy_to_vtk(corners.ravel(), deep=True, array_type=vtk.VTK_TYPE_INT32))
    mesh.SetPolys(triangles)
    _setPoints(mesh, np.concatenate([skin.points_mm for skin in skins]), pointValues)
    normals = _inRas(np.concatenate([skin.normals for skin in skins]))
    mesh.GetPointData().SetNormals(namedArray("Normals", normals))
    return mesh


def linesOf(pointsMm: Array, starts: Array, **pointValues: Array) -> vtk.vtkPolyData:
    """`starts` has each line's first point, and then the number of points."""
    mesh, lines = vtk.vtkPolyData(), vtk.vtkCellArray()
    ids = starts, np.arange(len(pointsMm))
    lines.SetData(*(numpy_to_vtk(own, deep=True, array_type=vtk.VTK_ID_TYPE) for own in ids))
    mesh.SetLines(lines)
    _setPoints(mesh, pointsMm, pointValues)
    return mesh


def namedArray(name: str, values: Array) -> vtk.vtkDataArray:
    (array := numpy_to_vtk(values, deep=True)).SetName(name)
    return array


def _setPoints(mesh: vtk.vtkPolyData, pointsMm: Array, values: Mapping[str, Array]) -> None:
    (points := vtk.vtkPoints()).SetData(namedArray("Points", _inRas(pointsMm)))
    mesh.SetPoints(points)
    for name, own in values.items():
        mesh.GetPointData().AddArray(namedArray(name, own))


def _inRas(vectors: Array) -> Array:
    return vectors * RAS_LPS.astype(vectors.dtype)
