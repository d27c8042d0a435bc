"""Boundary layers: prisms along the wall, around a core that a mesher fills with tetrahedra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._faults import clear_normals, crossing_where_crowded, leanings
from airway_mfn.meshing._mesh import Mesh
from airway_mfn.meshing._outlets import Rim, cap_of

# The wall gets so many layers of prisms.
_LAYERS = 3
# Each is so many times as thick as the one nearer the wall.
_GROWTH = 1.5
# All layers together are at most this share of the airway's radius, which leaves a core.
_OF_RADIUS = 0.3
# They are also at most this share of the triangles' edges.
_OF_EDGE = 1.0
# The least share of a wall triangle's area that the inner face of its prisms may have.
_LEAST_AREA = 0.25
# Between a prism's sides and the normal of its inner face.
_LEAST_COSINE = 0.1
# Each round leaves prisms that fold or meet with this share of their thickness.
_THINNING = 0.6
# After so many rounds, those that are left are reported.
_MOST_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Layers:
    """`shells_mm` (layers + 1, n, 3) are the wall's vertices, and their copies ever further in.

    `core` is the last of them, and `caps` close it, one for each rim.
    """

    shells_mm: Array
    core: Mesh
    caps: list[Mesh]
    faults: int


def layers_in(wall: Mesh, rims: Sequence[Rim], radii_mm: Array) -> Layers:
    """`radii_mm` is the airway's, by vertex. Where prisms would fold or meet, they are thinner."""
    inward = -clear_normals(wall)
    thickness = wall.mean_around(np.minimum(_OF_RADIUS * radii_mm, _OF_EDGE * wall.mean_edges_mm))
    for rim in rims:
        inward[rim.vertices] = unit(rim.opening.centre_mm - wall.vertices_mm[rim.vertices])
        thickness[rim.vertices] = thickness[rim.vertices].min()
    suspect = np.arange(len(wall.faces))
    for number in range(_MOST_ROUNDS):
        core = Mesh(wall.vertices_mm + thickness[:, None] * inward, wall.faces)
        part, areas = Mesh(core.vertices_mm, wall.faces[suspect]), wall.areas[suspect]
        bad = np.einsum("ij,ij->i", part.areas - _LEAST_AREA * areas, areas) < 0
        bad |= (leanings(part, -inward) < _LEAST_COSINE).any(axis=1)
        bad[crossing_where_crowded(part)] = True
        if not bad.any() or number == _MOST_ROUNDS - 1:
            break
        thickness[np.unique(part.faces[bad])] *= _THINNING
        suspect = suspect[part.faces_near(part.faces[bad].ravel())]
    steps = np.cumsum([0, *_GROWTH ** np.arange(_LAYERS)])
    shells = wall.vertices_mm + (steps / steps[-1])[:, None, None] * (thickness[:, None] * inward)
    return Layers(shells, core, [cap_of(core, rim) for rim in rims], int(bad.sum()))
