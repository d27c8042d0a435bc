"""What a result keeps of the lungs, so that neither a figure nor a new name needs the scan again.

The lungs are kept as a few hundred cells without names. No cell crosses a fissure.
"""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from airway_mfn._findings import Findings
from airway_mfn.geometry._volume import Array, nearest_image_voxels, ravel
from airway_mfn.tree._candidates import Candidates

# The ends of the stored histograms. Results keep them, so they are fixed.
LOWEST_HU = -1024
HIGHEST_HU = 1024


class Basis(IntEnum):
    """What tells a cell's lobe. All but the first come with a lobe."""

    AIRWAYS, GIVEN, BLOCKED, AIRLESS = range(4)


@dataclass(frozen=True)
class Cells:
    """A row for each; the first is all that is no lung. Sides and lobes count from 1.

    Cells with no fissure between them share a `compartment`. A cell is supplied by the airway at
    its `anchor_mm`. `above` (cells, fissures) is 1 or -1 by the side that it lies on, or 0.
    """

    side: Array
    compartment: Array
    anchor_mm: Array
    basis: Array
    lobe: Array
    above: Array


class Patch(IntEnum):
    """What a patch of a border shows. Noise can hide it, or solid tissue beside it."""

    GAP, FISSURE, HIDDEN = range(3)


@dataclass(frozen=True)
class Borders:
    """A row for each small patch between two lobes. `cells` (patches, 2) are those on its sides."""

    place_mm: Array
    area_mm2: Array
    cells: Array
    shows: Array


@dataclass(frozen=True, eq=False)
class Lungs:
    """Each voxel of the CT, whose geometry `frame` has, is in one cell. They are kept as runs.

    `histograms` count each cell's voxels at each whole Hounsfield unit. `artery_mm`, the diameter
    of the artery alongside, and `depth_mm`, below the ribs and diaphragm, are by the tree's point;
    points that were added later have neither. `seen` is the share of each fissure that shows.
    `borders` may be the reason why they were not measured.
    """

    frame: sitk.Image
    shape: tuple[int, ...]
    run_cells: Array
    run_lengths: Array
    histograms: Array
    artery_mm: Array
    depth_mm: Array
    seen: Array
    cells: Cells
    borders: Borders | str
    findings: Findings

    def cells_at(self, points_mm: Array) -> Array:
        voxels, is_inside = nearest_image_voxels(self.frame, self.shape, points_mm)
        run = np.searchsorted(self.run_ends, ravel(voxels, self.shape), "right")
        return self.run_cells[run] * is_inside

    @cached_property
    def run_ends(self) -> Array:
        return np.cumsum(self.run_lengths)


@dataclass(frozen=True, eq=False, kw_only=True)
class Surveyed(Candidates):
    """Candidates whose lungs have been surveyed."""

    lungs: Lungs


def surveyed(candidates: Candidates, lungs: Lungs | None) -> Candidates:
    own = {each.name: getattr(candidates, each.name) for each in fields(Candidates)}
    return Surveyed(**own, lungs=lungs) if lungs else Candidates(**own)


def lungs_of(candidates: Candidates) -> Lungs | None:
    return candidates.lungs if isinstance(candidates, Surveyed) else None
