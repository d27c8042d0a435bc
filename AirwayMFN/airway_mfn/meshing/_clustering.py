"""Most of the coarsening in one step: the vertices within each cell of a lattice become one."""

import numpy as np

from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import components
from airway_mfn.meshing._mesh import Mesh, without_collapsed

# Cells come in so many sizes to a doubling.
_SIZES_PER_OCTAVE = 3
# Being a little smaller than an edge, cells leave work for collapses, which make better triangles.
_OF_EDGE = 0.95


def clustered(mesh: Mesh, sizes_mm: Array) -> tuple[Mesh, Array]:
    """With the wanted size at each new vertex. `mesh` is closed, and its topology stays."""
    count, (a, b) = len(sizes_mm), mesh.edges.compress(mesh.edges[:, 0] < mesh.edges[:, 1], 0).T
    step = np.rint(_SIZES_PER_OCTAVE * np.log2(_OF_EDGE * sizes_mm))
    per_mm, cell = 2 ** (-step / _SIZES_PER_OCTAVE), step.astype(np.int64)
    for axis in mesh.vertices_mm.T:
        cell = 2**16 * cell + ((axis - axis.min()) * per_mm).astype(np.int64)
    within = np.column_stack([a, b]).compress(cell[a] == cell[b], 0)
    cluster = components(count, within)
    first, second, third = cluster.take(mesh.faces.T)
    # Only a patch without holes can shrink to a point, and Euler's characteristic tells those.
    is_undone = (
        np.bincount(cluster, None, count)
        - np.bincount(cluster[within[:, 0]], None, count)
        + np.bincount(first[(first == second) & (first == third)], None, count)
    ) != 1
    while True:
        labels = np.where(is_undone[cluster], count + np.arange(count), cluster)
        faces = without_collapsed(labels.take(mesh.faces))
        keys = np.sort((2 * count * faces + faces[:, [1, 2, 0]]).ravel())
        # Two patches that meet twice would share one edge among four faces. One is undone.
        twice = np.sort(np.divmod(keys[1:][keys[1:] == keys[:-1]], 2 * count), axis=0)[0]
        if not len(twice):
            break
        is_undone[twice] = True
    members = np.bincount(labels).clip(1)
    means = [np.bincount(labels, own) / members for own in (*mesh.vertices_mm.T, sizes_mm)]
    mesh, used = Mesh(np.column_stack(means[:3]), faces).without_spare_vertices()
    return mesh, means[3][used]
