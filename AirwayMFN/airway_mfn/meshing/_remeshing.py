"""Even triangles of a wanted size on an implicit surface (Botsch and Kobbelt, 2004).

Each step changes many edges at once, chosen so that none affects another. The topology stays.
"""

import numpy as np

from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.meshing._clustering import clustered
from airway_mfn.meshing._mesh import Mesh, without_collapsed

_MOST_ROUNDS = 20
# An edge is short below this share of its wanted size.
_SHORT = 0.8
# Rounds end once one removes less than this share of the faces.
_FEW = 0.06
_LONGEST_STEP_MM = 0.2
# Flat triangles lie inside a tube, so their corners go a little outside.
_HALF_SAG_MM = 0.04


def coarsened(mesh: Mesh, sizes_mm: Array, depth: Sampler) -> Mesh:
    """`mesh` is closed, and finer than `sizes_mm`, which is by vertex."""
    rng = np.random.default_rng(0)
    mesh, sizes_mm = clustered(mesh, sizes_mm)
    mesh = relaxed(mesh, depth)
    for _ in range(_MOST_ROUNDS):
        before = len(mesh.faces)
        mesh, sizes_mm = _collapsed(*_collapsed(mesh, sizes_mm, rng), rng)
        mesh = relaxed(flipped(mesh, rng, for_angles=False), depth)
        if len(mesh.faces) > (1 - _FEW) * before:
            break
    return relaxed(relaxed(flipped(mesh, rng, for_angles=True), depth), depth)


def subdivided(mesh: Mesh, depth: Sampler) -> Mesh:
    """Each triangle of a closed mesh in four."""
    twin = mesh.edge_between(*mesh.edges.T[::-1])
    is_first = mesh.edges[:, 0] < mesh.edges[:, 1]
    numbers = len(mesh.vertices_mm) + np.cumsum(is_first) - 1
    six = np.hstack([mesh.faces, np.where(is_first, numbers, numbers[twin]).reshape(-1, 3)])
    middles = mesh.vertices_mm[mesh.edges[is_first]].mean(axis=1)
    faces = six[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
    return relaxed(Mesh(np.concatenate([mesh.vertices_mm, middles]), faces), depth)


def relaxed(mesh: Mesh, depth: Sampler) -> Mesh:
    """Each vertex moves along the surface towards its neighbours, and then onto the wall."""
    normals, shift = mesh.normals, to_neighbours(mesh)
    shift -= normals * np.einsum("ij,ij->i", shift, normals)[:, None]
    moved = mesh.vertices_mm + 0.8 * shift
    outward = (depth(moved) + _HALF_SAG_MM).clip(-_LONGEST_STEP_MM, _LONGEST_STEP_MM)
    return Mesh(moved + normals * outward[:, None], mesh.faces)


def to_neighbours(mesh: Mesh) -> Array:
    return mesh.mean_around(mesh.vertices_mm) - mesh.vertices_mm


def _collapsed(mesh: Mesh, sizes_mm: Array, rng: np.random.Generator) -> tuple[Mesh, Array]:
    vertices, links = mesh.vertices_mm, mesh.links
    a, b = mesh.edges.compress(mesh.edges[:, 0] < mesh.edges[:, 1], 0).T.copy()
    sides = vertices.take(a, 0) - vertices.take(b, 0)
    shortness = np.sqrt(np.einsum("ij,ij->i", sides, sides)) / np.minimum(sizes_mm[a], sizes_mm[b])
    short = np.flatnonzero(shortness < _SHORT)
    a, b, shortness = a[short], b[short], shortness[short]
    rank, chosen = shortness + 0.2 * rng.random(len(a)), []
    for _ in range(3):
        best = np.full(len(vertices), np.inf)
        np.minimum.at(best, a, rank)
        np.minimum.at(best, b, rank)
        own = np.flatnonzero((best[a] == rank) & (best[b] == rank))
        best[:] = np.inf
        best[a[own]] = best[b[own]] = rank[own]
        rows = links[np.append(a[own], b[own])]
        rivals = np.minimum.reduceat(best[rows.indices], rows.indptr[:-1]) if len(own) else rank[:0]
        own = own[(rivals.reshape(2, -1) >= rank[own]).all(axis=0)]
        first, second = links[a[own]], links[b[own]]
        # With a third neighbour in common, the edge goes round a tube, which would be pinched shut.
        own_fits = np.diff(first.astype(bool).multiply(second.astype(bool)).indptr) == 2
        chosen.append(np.column_stack([a[own], b[own]])[own_fits])
        taken = np.zeros(len(vertices), bool)
        taken[first.indices] = taken[second.indices] = True
        free = np.flatnonzero(~(taken[a] | taken[b]))
        a, b, rank = a[free], b[free], rank[free]
    kept, gone = np.concatenate(chosen).T
    vertices, sizes_mm, becomes = vertices.copy(), sizes_mm.copy(), np.arange(len(vertices))
    vertices[kept], becomes[gone] = (vertices[kept] + vertices[gone]) / 2, kept
    sizes_mm[kept] = (sizes_mm[kept] + sizes_mm[gone]) / 2
    faces = without_collapsed(becomes.take(mesh.faces))
    mesh, used = Mesh(vertices, faces).without_spare_vertices()
    return mesh, sizes_mm[used]


def flipped(mesh: Mesh, rng: np.random.Generator, *, for_angles: bool) -> Mesh:
    """Where that brings valences nearer to six, or else opens the smallest angle."""
    edge = np.flatnonzero(mesh.edges[:, 0] < mesh.edges[:, 1])
    a, b = mesh.edges.take(edge, 0).T
    twin = mesh.edge_between(b, a)
    opposite = mesh.faces[:, [2, 0, 1]].ravel()
    quads = np.column_stack([a, b, opposite[edge], opposite[twin]])
    valence = np.diff(mesh.links.indptr)
    if for_angles:
        angles = mesh.angles_deg[:, [2, 0, 1]].ravel()
        gain = angles[edge] + angles[twin] - 181
    else:
        gain = valence[a] + valence[b] - valence[quads[:, 2]] - valence[quads[:, 3]] - 2
    own = np.flatnonzero((gain > 0) & (twin >= 0) & (valence[a] > 3) & (valence[b] > 3))
    own = own[mesh.edge_between(quads[own, 2], quads[own, 3]) < 0]
    own = own[mesh.edge_between(quads[own, 3], quads[own, 2]) < 0]
    a, b, c, d = quads[own].T
    left, right = (Mesh(mesh.vertices_mm, np.column_stack(f)) for f in ((a, d, c), (b, c, d)))
    own = own[np.einsum("ij,ij->i", unit(left.areas), unit(right.areas)) > 0.2]
    rank, faces = gain[own] + rng.random(len(own)), mesh.faces.copy()
    for _ in range(2):
        best = np.zeros(len(mesh.vertices_mm))
        np.maximum.at(best, quads[own].ravel(), np.repeat(rank, 4))
        wins = own[(best[quads[own]] == rank[:, None]).all(axis=1)]
        faces[edge[wins] // 3], faces[twin[wins] // 3] = (
            quads[wins][:, [0, 3, 2]],
            quads[wins][:, [1, 2, 3]],
        )
        taken = np.zeros(len(mesh.vertices_mm), bool)
        taken[quads[wins]] = True
        is_free = ~taken[quads[own]].any(axis=1)
        own, rank = own[is_free], rank[is_free]
    return Mesh(mesh.vertices_mm, faces)
