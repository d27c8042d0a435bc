"""The boundary layers as a Gmsh mesh, and the script that has Gmsh fill their core."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from airway_mfn._notice import NOTICE, RESULT_FORMAT
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._layers import Layers
from airway_mfn.meshing._outlets import Rim

# Gmsh's kinds of element, by their number of nodes.
_KINDS = {3: 2, 4: 3, 6: 6}
_NODE = np.dtype([("number", "<i4"), ("point", "<f8", 3)])
# The surfaces' numbers. Each opening then has two: its ring of layers, and the disc within.
_WALL = 1
_CORE = 2
_FIRST_RING = 3


def write_gmsh(folder: Path, layers: Layers, rims: Sequence[Rim], names: Sequence[str]) -> None:
    """`names` are those of the rims' patches."""
    rings = range(_FIRST_RING, _FIRST_RING + 2 * len(rims), 2)
    _write_layers(folder / "layers.msh", layers, rims, rings)
    lines = [
        f"// AirwayMFN {RESULT_FORMAT}. {NOTICE}",
        'Merge "layers.msh";',
        f"Surface Loop(1) = {{{_CORE}, {rings[0] + 1} : {rings[-1] + 1} : 2}};",
        "Volume(2) = {1};",
        'Physical Volume("air") = {1, 2};',
        f'Physical Surface("wall") = {{{_WALL}}};',
        *(
            f'Physical Surface("{name}") = {{{ring}, {ring + 1}}};'
            for name, ring in zip(names, rings, strict=True)
        ),
        "Mesh.ScalingFactor = 0.001;",
    ]
    (folder / "airways.geo").write_text("\n".join(lines) + "\n", "ascii", newline="\n")


def _write_layers(path: Path, layers: Layers, rims: Sequence[Rim], rings: range) -> None:
    """In Gmsh's binary format 2.2, which all its versions read."""
    shells, count = layers.shells_mm.shape[:2]
    faces, starts = layers.core.faces.astype(np.int32), count * np.arange(shells, dtype=np.int32)
    points, total = [*layers.shells_mm], shells * count
    blocks = [(_WALL, faces), (_CORE, faces + starts[-1])]
    for ring, rim, cap in zip(rings, rims, layers.caps, strict=True):
        own, following = rim.vertices, np.roll(rim.vertices, -1)
        quads = np.column_stack([own, following, following + count, own + count])
        points.append(within := cap.vertices_mm[len(own) :])
        numbers = np.append(own + starts[-1], total + np.arange(len(within)))
        total += len(within)
        blocks += [(ring, np.concatenate(quads + starts[:-1, None, None]))]
        blocks += [(ring + 1, numbers[cap.faces])]
    blocks += [(1, np.hstack([faces + count, faces]) + start) for start in starts[:-1]]
    nodes = np.empty(total, _NODE)
    nodes["number"], nodes["point"] = np.arange(1, total + 1), np.concatenate(points)
    firsts = np.cumsum([1, *(len(elements) for _, elements in blocks)])
    with path.open("wb") as file:
        file.write(b"$MeshFormat\n2.2 1 8\n\x01\0\0\0\n$EndMeshFormat\n$Nodes\n%d\n" % total)
        file.write(nodes.data)
        file.write(b"\n$EndNodes\n$Elements\n%d\n" % (firsts[-1] - 1))
        for (entity, elements), first in zip(blocks, firsts, strict=False):
            file.write(np.array([_KINDS[elements.shape[1]], len(elements), 2], "<i4").data)
            file.write(_rows(elements, entity, first).data)
        file.write(b"\n$EndElements\n")


def _rows(elements: Array, entity: int, first: int) -> Array:
    """Each element's number, physical group (none), entity and nodes."""
    rows = np.zeros((len(elements), 3 + elements.shape[1]), "<i4")
    rows[:, 0], rows[:, 2], rows[:, 3:] = first + np.arange(len(rows)), entity, elements + 1
    return rows
