"""A tree and its lumen among the voxels of a scan."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from airway_mfn._interpolation import at_points
from airway_mfn._volume import Array, continuous_indices, patient_points
from airway_mfn.anatomy._tree import Tree, along_polyline, arc_lengths, point_beliefs

# tree.json rounds to a micrometre; a point this far from a voxel's face cannot change voxel.
_CLEAR_OF_FACE = 0.49


def settle_in_voxels(tree: Tree, scan: sitk.Image, shape: tuple[int, ...] = ()) -> Tree:
    """Nudge points into the scan and off voxel faces, so that each has one voxel beyond doubt."""
    last = np.array(shape or scan.GetSize()[::-1]) - 1

    def settled(points_mm: Array) -> Array:
        # Rounded, or a fork on a face would go one way as an end and the other as a start.
        indices = continuous_indices(scan, points_mm).clip(0, last).round(4)
        voxels = np.rint(indices)
        return patient_points(
            scan, voxels + (indices - voxels).clip(-_CLEAR_OF_FACE, _CLEAR_OF_FACE)
        )

    return Tree(branches=tuple(replace(b, points=settled(b.points)) for b in tree.branches))


def interpolator(
    scan: sitk.Image, band: Array, values: Array, interior: Array
) -> Callable[[Array], Array]:
    """Of points in millimetres: `values` in the band's voxels, 1 further in, and 0 outside."""
    voxels = np.concatenate([band, interior])
    low = voxels.min(axis=0) - 1
    dense = np.zeros(voxels.max(axis=0) - low + 2, np.uint8)
    dense[tuple((voxels - low).T)] = np.concatenate(
        [np.rint(255 * values), np.full(len(interior), 255)]
    )

    def at(points_mm: Array) -> Array:
        return at_points(dense, continuous_indices(scan, points_mm) - low) / 255

    return at


def scan_sampler(
    scan: sitk.Image, to_hounsfield: Callable[[Array], Array]
) -> Callable[[Array], Array]:
    """Of points in millimetres: the scan's value, interpolated from its own voxels."""

    def at(points_mm: Array) -> Array:
        values = sitk.GetArrayViewFromImage(scan)
        return to_hounsfield(at_points(values, continuous_indices(scan, points_mm)))

    return at


def centerline_voxels(tree: Tree, scan: sitk.Image) -> tuple[Array, Array]:
    """An unbroken path of voxels (n, 3) through every point, with repeats, and their beliefs."""
    rows = []
    for branch in tree.branches:
        points, beliefs = branch.points, point_beliefs(branch)
        if branch.parent is not None:
            # A tracheal bronchus starts beside its parent's course, not at its end.
            above = tree.branches[branch.parent].points
            points = np.vstack([above[np.linalg.norm(above - points[0], axis=1).argmin()], points])
            beliefs = np.concatenate([beliefs[:1], beliefs])
        indices = continuous_indices(scan, points)
        along = arc_lengths(indices)
        between = along_polyline(
            np.column_stack([indices, beliefs]), along, np.arange(0, along[-1], 0.2)
        )
        rows += [between, np.column_stack([indices, beliefs])]
    table = np.concatenate(rows)
    return np.rint(table[:, :3]).astype(np.intp), table[:, 3]
