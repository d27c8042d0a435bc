"""Cut a surface open at the trachea's top and at each tip, square to the centerline."""

import numpy as np
from scipy.sparse import csgraph, csr_matrix
from scipy.spatial import KDTree

from airway_mfn.geometry._polylines import along_polyline, arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._surface import Mesh, largest_shell
from airway_mfn.tree._branches import Tree, all_points, children_of

# How far back from an end to cut, in its radii plus a millimetre. Later ones are for when a
# nearer plane also takes in a neighbouring branch, or misses a ragged end.
_SETBACKS = (1.0, 0.6, 1.6, 0.3, 2.4)
_OFF_PLANE_MM = 1e-3


def with_open_outlets(mesh: Mesh, tree: Tree) -> tuple[Mesh, list[int]]:
    """The cut mesh, and the branches whose end no plane could cut off cleanly."""
    children, index = children_of(tree), KDTree(mesh.vertices_mm)
    count, centerlines = len(mesh.vertices_mm), KDTree(all_points(tree)[0])
    owners = np.concatenate([np.full(len(b.points), b.id) for b in tree.branches])
    links = csr_matrix((np.ones(len(mesh.edges)), tuple(mesh.edges.T)), shape=(count, count))
    ends = [(0, tree.branches[0].points, tree.branches[0].radii_mm)]
    ends += [(b.id, b.points[::-1], b.radii_mm[::-1]) for b in tree.branches if not children[b.id]]
    # For each vertex that goes: the plane that cuts it off, as a unit normal and an offset.
    planes, uncut = np.full((count, 4), np.nan), []
    claimed = np.zeros(count, bool)
    for branch, points, radii in ends:
        along, size = arc_lengths(points), float(np.median(radii[:8])) + 1
        parent = tree.branches[branch].parent
        free_mm = along[-1] - (0 if parent is None else tree.branches[parent].radii_mm[-1]) - 0.5
        for setback in (share * size for share in _SETBACKS if share * size < free_mm):
            outer, centre, inner = along_polyline(points, along, setback + np.array([-1.5, 0, 1.5]))
            normal = (outer - inner) / max(float(np.linalg.norm(outer - inner)), 1e-9)
            near = np.array(index.query_ball_point(centre, setback + 2.5 * size + 3), np.intp)
            cap = _cap(mesh, links, near, centre, normal, points[0], size)
            if cap is None or claimed[around := links[cap].indices].any():
                continue
            # Too near the fork, the plane opens a neighbour's wall along with this end.
            middle = mesh.vertices_mm[np.setdiff1d(around, cap)].mean(axis=0)
            if owners[centerlines.query(middle)[1]] == branch:
                planes[cap], claimed[cap] = (*normal, normal @ centre), True
                break
        else:
            uncut.append(branch)
    return largest_shell(_clipped(mesh, planes)), uncut


def _cap(
    mesh: Mesh,
    links: csr_matrix,
    near: Array,
    centre: Array,
    normal: Array,
    tip: Array,
    size: float,
) -> Array | None:
    """The vertices beyond the plane that hang together with the tip, if they are only a cap."""
    beyond = near[(mesh.vertices_mm[near] - centre) @ normal > 0]
    if not len(beyond):
        return None
    _, piece = csgraph.connected_components(links[beyond][:, beyond], directed=False)
    cap = beyond[piece == piece[np.linalg.norm(mesh.vertices_mm[beyond] - tip, axis=1).argmin()]]
    rim = mesh.vertices_mm[np.setdiff1d(links[cap].indices, cap)] - centre
    encircles = len(rim) and np.linalg.norm(rim.mean(axis=0)) < 0.7 * size
    is_whole = (
        encircles and (rim @ normal).max() <= 0 and np.linalg.norm(rim, axis=1).max() < 1.45 * size
    )
    return cap if is_whole else None


def _clipped(mesh: Mesh, planes: Array) -> Mesh:
    gone = np.isfinite(planes[:, 0])
    crossing = mesh.edges[gone[mesh.edges[:, 0]] & ~gone[mesh.edges[:, 1]]]
    keys = np.unique(crossing @ (len(gone), 1))
    outside, inside = np.divmod(keys, len(gone))
    above, below = (
        (mesh.vertices_mm[ends] * planes[outside, :3]).sum(axis=1) - planes[outside, 3]
        for ends in (outside, inside)
    )
    share = np.minimum(above / (above - below), 1 - _OFF_PLANE_MM)[:, None]
    cuts = mesh.vertices_mm[outside] + share * (
        mesh.vertices_mm[inside] - mesh.vertices_mm[outside]
    )

    def cut(out: Array, kept: Array) -> Array:
        return len(gone) + np.searchsorted(keys, out * len(gone) + kept)

    faces = [mesh.faces[~gone[mesh.faces].any(axis=1)]]
    for turn in range(3):
        a, b, c = np.roll(mesh.faces, turn, axis=1).T
        one, two = gone[a] & ~gone[b] & ~gone[c], ~gone[a] & gone[b] & gone[c]
        ab, ac = cut(a[one], b[one]), cut(a[one], c[one])
        faces += [np.column_stack([ab, b[one], c[one]]), np.column_stack([ab, c[one], ac])]
        faces.append(np.column_stack([a[two], cut(b[two], a[two]), cut(c[two], a[two])]))
    return Mesh(np.concatenate([mesh.vertices_mm, cuts]), np.concatenate(faces))
