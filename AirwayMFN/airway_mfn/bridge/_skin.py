"""A smooth surface around a set of voxels, quick enough to redraw while a slider moves.

It visits the voxels alone. Slicer's own conversion visits their whole box, which an airway tree
fills to less than one part in a hundred.
"""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.sparse import csr_matrix

from airway_mfn.geometry._volume import Array, index_to_patient, patient_points, ravel, unravel

# Corners are numbered in runs of 64 along a row, most of which hold none.
_RUN_BITS = 6


@dataclass(frozen=True)
class Skin:
    """Closed, and facing outwards. `voxel` says which of the given voxels each point lies on."""

    points_mm: Array
    normals: Array
    triangles: Array
    voxel: Array


def skin_of(voxels: Array, frame: sitk.Image) -> Skin:
    """`voxels` (n, 3) are indices into an array that has the geometry of `frame`."""
    low = voxels.min(axis=0) - 1
    shape = tuple(voxels.max(axis=0) + 2 - low)
    corners, owners = _outer_faces(ravel(voxels - low, shape), shape)
    first, quads = _numbered(corners)
    # A corner has the index of the voxel that lies above it along every axis.
    points_mm = patient_points(frame, unravel(corners.ravel()[first], shape) + (low - 0.5))
    # The axes of an array run the other way round than those of its image.
    if np.linalg.det(index_to_patient(frame)) > 0:
        quads = quads[:, ::-1]
    points_mm, normals = _smoothed(points_mm.astype(np.float32), quads)
    return Skin(points_mm, normals, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), owners[first // 4])


def _outer_faces(flat: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The four corners of each face between a voxel and the outside, and that voxel."""
    is_inside = np.zeros(np.prod(shape), bool)
    is_inside[flat] = True
    strides, corners, owners = [shape[1] * shape[2], shape[2], 1], [], []
    for axis in range(3):
        out, across, along = np.roll(strides, -axis)
        ring = np.array([0, across, across + along, along])
        for step, offsets in ((out, ring + out), (-out, ring[::-1])):
            owners.append(np.flatnonzero(~is_inside[flat + step]))
            corners.append(flat[owners[-1], None] + offsets)
    return np.concatenate(corners), np.concatenate(owners)


def _numbered(corners: Array) -> tuple[Array, Array]:
    """One place in `corners` for each distinct corner, and the faces by those numbers."""
    # Sorting, as `np.unique` does, takes several times as long as a table of the runs in use.
    runs = corners.ravel() >> _RUN_BITS
    is_used = np.zeros(runs.max() + 1, bool)
    is_used[runs] = True
    skipped = np.cumsum(~is_used) << _RUN_BITS
    slots = corners.ravel() - skipped[runs]
    table = np.empty(slots.max() + 1, np.int32)
    places = np.arange(corners.size, dtype=np.int32)
    table[slots] = places
    chosen = table[slots]
    is_first = chosen == places
    numbers = np.cumsum(is_first, dtype=np.int32) - 1
    return np.flatnonzero(is_first), numbers[chosen].reshape(-1, 4)


def _smoothed(points_mm: Array, quads: Array) -> tuple[Array, Array]:
    """The points, and their normals."""
    weights, starts = np.full(quads.size, 0.25, np.float32), np.arange(0, quads.size + 1, 4)
    to_faces = csr_matrix((weights, quads.ravel(), starts))
    shares = (4 / np.bincount(quads.ravel())).astype(np.float32)[:, None]

    def averaged(values: Array) -> Array:
        return shares * (to_faces.T @ (to_faces @ values))

    # Averaging shrinks a tube. One step back by twice the last gives it its width again.
    twice = averaged(averaged(points_mm))
    points_mm = 3 * twice - 2 * averaged(twice)
    a, b, c, d = (points_mm.take(corner, axis=0) for corner in quads.T)
    normals = averaged(to_faces.T @ np.cross(c - a, d - b))
    lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
    return points_mm, normals / np.maximum(lengths, 1e-12)[:, None]
