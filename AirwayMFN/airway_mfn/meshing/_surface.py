"""The lumen's surface as a smooth closed mesh."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_matrix

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._masks import on_cubic_grid
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import components
from airway_mfn.tree._branches import all_points

_ROUNDS = 15
# Taubin's pair of steps, one in and one out, which smooths without shrinking.
_STEPS = (0.5, -0.53)


@dataclass(frozen=True)
class Mesh:
    """`faces` (n, 3) index `vertices_mm`, anticlockwise from outside."""

    vertices_mm: Array
    faces: Array

    @property
    def edges(self) -> Array:
        """Each face's three, in its own order."""
        return np.stack([self.faces, np.roll(self.faces, -1, axis=1)], axis=-1).reshape(-1, 2)


def lumen_surface(outcome: Outcome) -> Mesh:
    # Here, so that Slicer can load the package before scikit-image is installed.
    from skimage.measure import marching_cubes

    lumen = on_cubic_grid(outcome.voxels, outcome.frame)
    points, _ = all_points(outcome.tree)
    # Blurring rounds off the voxels, and a core keeps it from pinching off thin branches.
    core = draw_spheres(lumen, points, np.full(len(points), 0.7)).dense().values
    field = np.pad(np.maximum(ndimage.gaussian_filter(lumen.values, 0.6, truncate=3), core), 1)
    # A value at the level itself would put several vertices in one place.
    field[np.abs(field - 0.5) < 0.01] = 0.51
    indices, faces, _, _ = marching_cubes(field, 0.5)
    mesh = largest_shell(Mesh(lumen.to_points(indices.astype(float) - 1), faces.astype(np.intp)))
    a, b, c = mesh.vertices_mm[mesh.faces].swapaxes(0, 1)
    outward = (np.cross(a, b) * c).sum() > 0
    return _smoothed(Mesh(mesh.vertices_mm, mesh.faces if outward else mesh.faces[:, ::-1]))


def largest_shell(mesh: Mesh) -> Mesh:
    shell = components(len(mesh.vertices_mm), mesh.edges)[mesh.faces[:, 0]]
    used, faces = np.unique(
        mesh.faces[shell == np.bincount(shell).argmax()].ravel(), return_inverse=True
    )
    return Mesh(mesh.vertices_mm[used], faces.reshape(-1, 3))


def _smoothed(mesh: Mesh) -> Mesh:
    vertices, edges = mesh.vertices_mm.copy(), mesh.edges
    weights = 1 / np.bincount(edges[:, 0])[edges[:, 0]]
    mean_of_neighbours = csr_matrix((weights, tuple(edges.T)), shape=(len(vertices),) * 2)
    for step in _STEPS * _ROUNDS:
        vertices += step * (mean_of_neighbours @ vertices - vertices)
    return Mesh(vertices, mesh.faces)
