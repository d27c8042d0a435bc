"""From a tree and its rough lumen on the working grid to the scan's own voxels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import WALLS, Settings, Wall
from airway_mfn.anatomy.measuring._sections import with_sections
from airway_mfn.extraction.lumen._drawing import draw_core
from airway_mfn.extraction.lumen._scan_grid import band_and_interior
from airway_mfn.extraction.lumen._separation import kept_apart
from airway_mfn.extraction.lumen._wall import Band, WallModel, lumen_marginals
from airway_mfn.geometry._blocks import overlapping_parts
from airway_mfn.geometry._memory import return_freed_memory
from airway_mfn.geometry._samplers import voxel_sampler
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._spheres import clearance_mm
from airway_mfn.geometry._threads import side_by_side
from airway_mfn.geometry._volume import Array, Sampler, patient_points
from airway_mfn.tree._candidates import Faint
from airway_mfn.tree._lumen import Lumen, settled
from airway_mfn.tree._owners import owned_lumen
from airway_mfn.tree._points import PointTable
from airway_mfn.tree.tracing._centering import with_radii_to

_FAINTEST = 0.05
_HALO_MM = 0.8
# The CRF takes a kilobyte for each voxel, so it works on parts.
_VOXELS_AT_ONCE = 60_000
# They overlap by its kernels' reach, which is so many standard deviations.
_OVERLAP_WIDTHS = 2.5


def lumen_voxels(
    table: PointTable,
    rough: SparseVolume,
    scan: sitk.Image,
    read: Callable[[Array], Band],
    wall: WallModel | None,
    settings: Settings,
) -> tuple[PointTable, Array]:
    """`read` gives voxels their cues. The CRF also moves the radii out to the physical wall."""
    voxels, interior = band_and_interior(rough, scan)
    if wall is None or not len(voxels):
        inside = rough.sample(patient_points(scan, voxels)) > 0.5
        return table, np.concatenate([voxels[inside], interior])
    needed = WALLS if settings.wall is Wall.LABELLED else (Wall.PHYSICAL,)
    # Smoothing would erase a branch one voxel wide, and a bridge shows no lumen at all.
    core = draw_core(rough, table.position_mm, table.radius_mm)
    every = np.concatenate([voxels, interior])
    voxels, interior = np.split(every, [len(voxels)])
    physical, sureness = np.ones((2, len(every)), np.float32)
    # All parts share one lattice, so that cutting the band changes nothing.
    middle_mm = patient_points(scan, voxels.mean(axis=0))

    def label(rows: Array, is_own: Array) -> None:
        band = read(voxels[rows])
        marginals = lumen_marginals(band, wall, settings.crf_iterations, needed, middle_mm)
        drawn = marginals[Wall.LABELLED if settings.wall is Wall.LABELLED else Wall.PHYSICAL]
        physical[rows[is_own]] = marginals[Wall.PHYSICAL][is_own]
        sureness[rows[is_own]] = np.maximum(drawn[is_own], core.sample(band.points_mm[is_own]))

    overlap = _OVERLAP_WIDTHS * max(wall.widths.appearance_mm, wall.widths.smoothness_mm)
    parts = overlapping_parts(voxels, np.array(scan.GetSpacing()[::-1]), overlap, _VOXELS_AT_ONCE)
    side_by_side(*(partial(label, *part) for part in parts))
    del parts
    return_freed_memory()

    def measured() -> PointTable:
        return with_radii_to(voxel_sampler(scan, every, physical), table)

    inside = sureness > 0.5
    if settings.wall is Wall.LABELLED:
        return measured(), every[inside]
    table, voxels = side_by_side(
        measured, partial(kept_apart, every[inside], sureness[inside], table, scan)
    )
    return table, voxels


def faint_voxels(probability: SparseVolume, rough: SparseVolume, table: PointTable) -> Faint:
    """What the classifier saw off the tree, for a user who finds a branch missing."""
    seen = probability.above(_FAINTEST)
    seen = seen.where(~np.isin(seen.flat, rough.above(0.5).flat, assume_unique=True))
    spheres = np.column_stack([table.position_mm, table.radius_mm])
    seen = seen.where(clearance_mm(seen.points_mm, spheres, _HALO_MM, _HALO_MM) > _HALO_MM)
    return Faint(seen.points_mm, seen.values)


def measured_and_owned(
    table: PointTable, voxels: Array, grid: sitk.Image, hu: Sampler | None
) -> tuple[PointTable, Lumen]:
    """Measure the tree's sections in the lumen `voxels`, and hand those out to its points."""
    own = partial(owned_lumen, table, voxels, grid, grid.GetSize()[::-1])
    if not len(voxels):
        return table, own()
    inside = voxel_sampler(grid, voxels, np.ones(len(voxels)))
    table, lumen = side_by_side(partial(with_sections, table, inside, hu), own)
    return table, lumen


def settled_in(table: PointTable, grid: sitk.Image) -> PointTable:
    return replace(table, position_mm=settled(table.position_mm, grid, grid.GetSize()[::-1]))
