"""Carry the lumen from the working grid to the scan's own."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from airway_mfn._volume import (
    Array,
    Volume,
    bounding_box,
    bounds_mm,
    box_corners,
    continuous_indices,
    largest_piece,
    patient_points,
)
from airway_mfn.anatomy._tree import Tree, all_points, arc_lengths

# tree.json rounds to a micrometre; a point this far from a voxel's face cannot change voxel.
_CLEAR_OF_FACE = 0.49


def settle_in_voxels(tree: Tree, scan: sitk.Image) -> Tree:
    """Nudge points into the scan and off voxel faces, so that each has one voxel beyond doubt."""
    last = np.array(scan.GetSize()[::-1]) - 1

    def settled(points_mm: Array) -> Array:
        indices = continuous_indices(scan, points_mm).clip(0, last)
        voxels = np.rint(indices)
        return patient_points(
            scan, voxels + (indices - voxels).clip(-_CLEAR_OF_FACE, _CLEAR_OF_FACE)
        )

    return Tree(branches=tuple(replace(b, points=settled(b.points)) for b in tree.branches))


def mask_on_scan_grid(lumen: Volume, tree: Tree, scan: sitk.Image) -> sitk.Image:
    """One 26-connected piece that holds every centerline, however thick the slices."""
    lumen = lumen.crop(bounding_box(lumen.values > 0, margin=3))
    image = lumen.with_values(lumen.values.astype(np.float32)).to_image()
    last = np.array(scan.GetSize()[::-1]) - 1
    extremes = np.concatenate([box_corners(*bounds_mm(image)), all_points(tree)[0]])
    extremes = continuous_indices(scan, extremes).clip(0, last)
    low, high = np.floor(extremes.min(axis=0)), np.ceil(extremes.max(axis=0)) + 1
    box = tuple(map(slice, low.astype(int).tolist(), high.astype(int).tolist()))
    resampled = sitk.Resample(
        image,
        size=(high - low)[::-1].astype(int).tolist(),
        outputOrigin=patient_points(scan, low).tolist(),
        outputSpacing=scan.GetSpacing(),
        outputDirection=scan.GetDirection(),
    )
    values = np.zeros(last + 1, np.uint8)
    values[box] = sitk.GetArrayViewFromImage(resampled) > 0.5
    values[tuple(_centerline_voxels(tree, scan).T)] = 1
    values[box] = largest_piece(values[box] > 0)
    mask = sitk.GetImageFromArray(values)
    mask.CopyInformation(scan)
    return mask


def _centerline_voxels(tree: Tree, scan: sitk.Image) -> Array:
    voxels = []
    for branch in tree.branches:
        points = branch.points
        if branch.parent is not None:
            # A tracheal bronchus starts beside its parent's course, not at its end.
            above = tree.branches[branch.parent].points
            points = np.vstack([above[np.linalg.norm(above - points[0], axis=1).argmin()], points])
        indices = continuous_indices(scan, points)
        along = arc_lengths(indices)
        places = np.concatenate([np.arange(0, along[-1], 0.2), along])
        voxels.append(np.column_stack([np.interp(places, along, axis) for axis in indices.T]))
    return np.rint(np.concatenate(voxels)).astype(np.intp)
