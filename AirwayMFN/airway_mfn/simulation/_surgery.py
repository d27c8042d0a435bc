"""Take lobes out of a real chest as surgery does: a stump stays, and the rest fills the space."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import (
    Array,
    Volume,
    bounding_box,
    patient_points,
)
from airway_mfn.simulation._lungs import TISSUE_HU
from airway_mfn.tree._branches import Tree

# The flow is smooth, so this coarse a grid holds it.
_FLOW_MM = 5.0
# The grid on which the lobe is filled, fine enough to leave a stump.
_FILL_MM = 1.0
# Both grids reach this far beyond the lungs, into what gives way.
_MARGIN_MM = 45.0
_STEPS = 24
# What is left of the lobe's volume, as scar.
_RESIDUE = 0.03
# Of the freed space, the same lung takes most, and the other lung and the abdomen the rest.
_TAKEN = (0.8, 0.08, 0.12)
# How easily the mediastinum gives way, against lung. The ribs do not.
_MEDIASTINUM = 0.3
# The same for the hilum.
_HILUM = 0.22
_HILUM_MM = 10.0


@dataclass(frozen=True)
class Shrinkage:
    """The flow that squeezes some lobes to nothing, and keeps all other volume (Moser's method).

    `fields` are the three components of the flux, and the density before and after.
    """

    fields: tuple[Volume, ...]

    def moved(self, points_mm: Array, start: float = 0.0, end: float = 1.0) -> Array:
        """From one moment to another. The lobes are whole at 0 and gone at 1."""
        # The flow is fastest at first, when the lobe that it empties is still thin with mass.
        times = np.linspace(start**0.5, end**0.5, _STEPS + 1) ** 2
        for time, step in zip(times, np.diff(times), strict=False):
            *flux, before, after = (field.sample(points_mm) for field in self.fields)
            density = before + (time + step / 2) * (after - before)
            points_mm = points_mm + step * np.stack(flux, axis=-1) / density[..., None]
        return points_mm


def shrinkage_of(lobes: sitk.Image, tree: Tree, removed: Collection[str]) -> Shrinkage:
    """`lobes` are numbered as in a result, and those `removed` are of one lung."""
    grid = _labels_on_grid(lobes, _FLOW_MM)
    lung, gone = grid.values > 0, np.isin(grid.values, [LOBES.index(n) + 1 for n in removed])
    own = np.isin(grid.values, [n for n, lobe in enumerate(LOBES, 1) if lobe[0] == min(removed)[0]])
    between = np.maximum.accumulate(lung, 2) & np.maximum.accumulate(lung[..., ::-1], 2)[..., ::-1]
    below = np.maximum.accumulate(lung[::-1], 0)[::-1] & ~np.maximum.accumulate(lung, 0)
    hilum = np.zeros_like(lung)
    hilum[grid.nearest_voxels(np.concatenate([b.points for b in tree.branches if not b.lobe]))] = 1
    hilum = ndimage.distance_transform_edt(~hilum, _FLOW_MM) < _HILUM_MM

    def smooth(values: Array, sigma: float = 0.8) -> Array:
        return ndimage.gaussian_filter(values.astype(float), sigma)

    inside = between | below | hilum
    ease = smooth(np.where(hilum, _HILUM, np.where(own, 1, _MEDIASTINUM * inside)))
    freed = (1 - _RESIDUE) * smooth(gone & ~hilum, 0.5)
    takers = own & ~hilum, lung & ~own & ~hilum, below & ~np.roll(below, -6, 0)
    shares = _TAKEN if (own & ~gone).any() else (0.15, 0.45, 0.4)
    taken = sum(s * smooth(where) / where.sum() for s, where in zip(shares, takers, strict=True))
    before, after = 1 - freed, 1 - freed.sum() * taken
    potential = _potential(ease, after - before)
    flux = [-_FLOW_MM * ease * np.gradient(potential, axis=axis) for axis in (2, 1, 0)]
    return Shrinkage(tuple(grid.with_values(f.astype(np.float32)) for f in (*flux, before, after)))


def after_surgery(
    scan: sitk.Image, lobes: sitk.Image, tree: Tree, removed: Collection[str], stump_mm: float
) -> tuple[sitk.Image, sitk.Image]:
    """The scan and its lobes. `stump_mm` is measured from the wall of the bronchus above."""
    shrinkage = shrinkage_of(lobes, tree, removed)
    grid = shrinkage.fields[0]
    points = grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))
    field = sitk.GetImageFromArray(shrinkage.moved(points, 1, 0) - points, isVector=True)
    field.CopyInformation(grid.to_image())
    back = sitk.DisplacementFieldTransform(field)
    share = sitk.Resample(_filling(lobes, tree, removed, stump_mm).to_image(), scan)
    hu = sitk.Cast(scan, sitk.sitkFloat32)
    hu += share * sitk.Maximum(TISSUE_HU - hu, 0)
    lobes = sitk.ChangeLabel(lobes, {LOBES.index(lobe) + 1: 0 for lobe in removed})
    return (
        sitk.Cast(sitk.Resample(hu, back, sitk.sitkLinear, -1024), sitk.sitkInt16),
        sitk.Resample(lobes, back, sitk.sitkNearestNeighbor),
    )


def _filling(lobes: sitk.Image, tree: Tree, removed: Collection[str], stump_mm: float) -> Volume:
    """From 0 to 1: the lobes with their airways, but not the stump or any other airway."""
    grid = _labels_on_grid(lobes, _FILL_MM)
    gone = np.isin(grid.values, [LOBES.index(lobe) + 1 for lobe in removed])
    gone = ndimage.maximum_filter(gone, 5) & (gone | (grid.values == 0))
    is_cut = []
    for branch in tree.branches:
        parent = tree.branches[branch.parent or 0]
        least_mm = 0 if parent.lobe in removed else parent.radii_mm[-1] + stump_mm
        # A round end reaches a radius beyond its last point.
        along = arc_lengths(branch.points) + branch.radii_mm
        is_cut.append((along >= least_mm) & (branch.lobe in removed))
    points, radii, cut = (
        np.concatenate(each)
        for each in zip(
            *((b.points, b.radii_mm, c) for b, c in zip(tree.branches, is_cut, strict=True)),
            strict=True,
        )
    )
    gone |= draw_spheres(grid, points[cut], radii[cut] + 2.5).dense().values > 0.5
    gone &= draw_spheres(grid, points[~cut], radii[~cut] + 0.5).dense().values <= 0.5
    return grid.with_values(ndimage.gaussian_filter(gone.astype(np.float32), 0.6))


def _labels_on_grid(lobes: sitk.Image, spacing_mm: float) -> Volume:
    box = bounding_box(sitk.GetArrayViewFromImage(lobes))
    corners = patient_points(lobes, np.array([[s.start for s in box], [s.stop for s in box]]))
    low, high = corners.min(axis=0) - _MARGIN_MM, corners.max(axis=0) + _MARGIN_MM
    size = ((high - low) / spacing_mm).astype(int)
    grid = Volume(np.zeros(size[::-1], np.uint8), low, spacing_mm)
    nearest = sitk.Resample(lobes, grid.to_image(), interpolator=sitk.sitkNearestNeighbor)
    return grid.with_values(sitk.GetArrayFromImage(nearest))


def _potential(ease: Array, gain: Array) -> Array:
    """Whose flux, `-ease` times its gradient, brings each voxel its `gain`."""
    number = np.arange(ease.size).reshape(ease.shape)
    pairs = [np.moveaxis(number, axis, 0) for axis in range(3)]
    first, second = (np.concatenate([p[part].ravel() for p in pairs]) for part in np.s_[:-1, 1:])
    weights = np.minimum(ease.flat[first], ease.flat[second]) + 1e-4
    links = sparse.coo_matrix((weights, (first, second)), (ease.size,) * 2)
    links = (links + links.T).tocsr()
    degrees = np.asarray(links.sum(axis=1)).ravel()
    system, scaling = sparse.diags(degrees) - links, sparse.diags(1 / degrees)
    return cg(system, (gain.mean() - gain).ravel(), rtol=1e-3, M=scaling)[0].reshape(ease.shape)
