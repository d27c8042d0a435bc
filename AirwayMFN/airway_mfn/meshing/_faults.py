"""Smooth out the slivers, folds and crossing triangles that a volume mesher would refuse."""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._mesh import Mesh
from airway_mfn.meshing._remeshing import flipped, to_neighbours

_LEAST_ANGLE_DEG = 12.0
# Between a vertex's normal and its faces'. Under this it is a spike, on which no boundary layer can
# stand.
_LEAST_COSINE = 0.3
# A normal is turned towards a face that it meets at a smaller cosine than this.
_WANTED_COSINE = 0.6
# The cosine between neighbours' normals. Over a sharper ridge, OpenFOAM finds thin prisms too skew.
_SHARPEST_FOLD = -0.3
_MOST_ROUNDS = 25


def without_faults(mesh: Mesh, is_fixed: Array) -> tuple[Mesh, int]:
    """And how many are left. Each round looks only where the last one moved something."""
    rng, suspect = np.random.default_rng(0), np.arange(len(mesh.faces))
    faces, vertices = mesh.faces.copy(), mesh.vertices_mm.copy()
    for number in range(_MOST_ROUNDS):
        part = Mesh(vertices, faces[suspect])
        bad: Array = _folded(part) | (part.angles_deg < _LEAST_ANGLE_DEG).any(axis=1)
        bad |= (leanings(part, clear_normals(part)) < _LEAST_COSINE).any(axis=1)
        bad[crossing_where_crowded(part)] = True
        if not bad.any() or number == _MOST_ROUNDS - 1:
            break
        moving = np.unique(part.faces[bad])
        for _ in range(number // 4):
            moving = np.unique(part.faces[part.faces_at(moving)])
        # With their own faces, even if the last round did not reach those.
        suspect = np.union1d(
            suspect[part.faces_near(moving)], Mesh(vertices, faces).faces_at(moving)
        )
        part = flipped(Mesh(vertices, faces[suspect]), rng, for_angles=number % 2 == 0)
        faces[suspect], moving = part.faces, moving[~is_fixed[moving]]
        vertices[moving] += 0.6 * to_neighbours(part)[moving]
    return Mesh(vertices, faces), int(bad.sum())


def _folded(mesh: Mesh) -> Array:
    twin, normals = mesh.edge_between(*mesh.edges.T[::-1]).reshape(-1, 3), unit(mesh.areas)
    turns = np.einsum("ijk,ik->ij", normals.take(twin // 3, 0), normals)
    return np.count_nonzero((turns < _SHARPEST_FOLD) & (twin >= 0), axis=1) > 0


def clear_normals(mesh: Mesh) -> Array:
    """Smoothed, but on the sharp ridge of a fork turned towards the face that they graze."""
    normals = unit(mesh.mean_around(mesh.normals) + mesh.normals)
    grazes = np.zeros(len(normals), bool)
    grazes[mesh.faces[leanings(mesh, normals) < _WANTED_COSINE]] = True
    part = Mesh(mesh.vertices_mm, mesh.faces[mesh.faces_at(np.flatnonzero(grazes))])
    for number in range(3, 20):
        cosines = leanings(part, normals).ravel()
        order = np.argsort(cosines)
        vertices, first = np.unique(part.faces.ravel()[order], return_index=True)
        turns = grazes[vertices] & (cosines[order[first]] < _WANTED_COSINE)
        vertices, worst = vertices[turns], order[first[turns]] // 3
        normals[vertices] = unit(normals[vertices] + unit(part.areas[worst]) / number)
    return normals


def leanings(mesh: Mesh, directions: Array) -> Array:
    """(faces, 3): the cosine between each face's normal and the direction at each corner."""
    return np.einsum("ijk,ik->ij", directions.take(mesh.faces, 0), unit(mesh.areas))


def crossing_where_crowded(mesh: Mesh) -> Array:
    """The faces that cross others. Only around a vertex that has a stranger within an edge's
    length can there be any, and so the slow test is made only there.
    """
    own, _ = mesh.without_spare_vertices()
    vertices, reach = own.vertices_mm, own.mean_edges_mm
    starts = own.faces.ravel()
    neighbours = np.bincount(starts[own.lengths_mm <= reach[starts]], minlength=len(vertices))
    index = KDTree(vertices, balanced_tree=False, compact_nodes=False)
    crowded = index.query_ball_point(vertices, reach, return_length=True) > neighbours + 1
    if not crowded.any():
        return np.zeros(0, np.intp)
    faces = own.faces_at(np.concatenate(index.query_ball_point(vertices[crowded], reach[crowded])))
    return faces[crossing_faces(Mesh(vertices, own.faces[faces]))].ravel()


def crossing_faces(mesh: Mesh) -> Array:
    """Pairs (n, 2) in which an edge of one goes through the other."""
    corners = mesh.corners_mm
    middles, normals = corners.mean(axis=1), unit(mesh.areas)
    reach = np.linalg.norm(corners - middles[:, None], axis=-1).max(axis=1)
    found, sizes = [], np.floor(2 * np.log2(reach))
    for size in np.unique(sizes):
        own, smaller = np.flatnonzero(sizes == size), np.flatnonzero(sizes <= size)
        near = KDTree(middles[own]).sparse_distance_matrix(
            KDTree(middles[smaller], balanced_tree=False),
            2 * reach[own].max(),
            output_type="ndarray",
        )
        one, other = own[near["i"]], smaller[near["j"]]
        may = (near["v"] < reach[one] + reach[other]) & ((sizes[other] < size) | (one < other))
        one, other = one[may], other[may]
        # Those that face the same way are neighbours on one sheet.
        may = np.einsum("ij,ij->i", normals.take(one, 0), normals.take(other, 0)) < 0.7
        one, other = one[may], other[may]
        first, second = corners.take(one, 0), corners.take(other, 0)
        crosses = _pierces(first, second) | _pierces(second, first)
        found.append(np.column_stack([one, other])[crosses])
    return np.concatenate(found)


def _pierces(first: Array, second: Array) -> Array:
    """Whether an edge of the first goes through the second. A shared corner does not count."""
    u, v = second[:, 1] - second[:, 0], second[:, 2] - second[:, 0]
    normal, hit = np.cross(u, v), np.zeros(len(first), bool)
    heights = np.einsum("ijk,ik->ij", first - second[:, :1], normal)
    for start, end in ((0, 1), (1, 2), (2, 0)):
        own = np.flatnonzero(heights[:, start] * heights[:, end] < -1e-18)
        share = heights[own, start] / (heights[own, start] - heights[own, end])
        at = first[own, start] + share[:, None] * (first[own, end] - first[own, start])
        at -= second[own, 0]
        scale = normal[own] / (normal[own] ** 2).sum(axis=1, keepdims=True)
        s, t = (np.cross(at, v[own]) * scale).sum(1), (np.cross(u[own], at) * scale).sum(1)
        hit[own] |= (s > 1e-6) & (t > 1e-6) & (s + t < 1 - 1e-6)
    return hit
