"""Give the lungs' cells to lobes and segments, by the tree's names as they stand."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn.anatomy.lungs._lungs import Basis, Lungs
from airway_mfn.anatomy.lungs._parts import LOBE_LABELS, PARTS, SIDES, Part
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.anatomy.naming._naming import missing_lobes
from airway_mfn.geometry._volume import Array, patient_points, unravel
from airway_mfn.tree._branches import Tree, all_points, first_points

_NUMBER_OF = {part: number for number, part in enumerate(PARTS)}
_SIDE_OF = np.array([0, *(SIDES.index(Part.of(lobe).side) + 1 for lobe in LOBES)])
# Fewer points of a lobe's airways have strayed into a compartment, and do not supply it.
_STRAY_POINTS = 60
_SLICES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Division:
    """`parts` has each cell's number among `PARTS`."""

    lungs: Lungs
    parts: Array

    @cached_property
    def histograms(self) -> Array:
        """By part."""
        by_cell = self.lungs.histograms
        return np.array([by_cell[self.parts == n].sum(0, np.int64) for n in range(len(PARTS))])

    def volume_ml(self, lobe: str) -> float:
        count = self.histograms[LOBES.index(lobe) + 1 == LOBE_LABELS].sum()
        return float(count * math.prod(self.lungs.frame.GetSpacing()) / 1000)

    @cached_property
    def airless(self) -> tuple[str, ...]:
        """The lobes with solid lung, whose outline is an estimate."""
        own = LOBE_LABELS[self.parts[self.lungs.cells.basis == Basis.AIRLESS]]
        return tuple(lobe for number, lobe in enumerate(LOBES, 1) if number in own)

    @cached_property
    def fissures_seen(self) -> dict[str, float]:
        """Of those that part two lobes, under the name that those lobes give it."""
        seen, sizes = {}, self.lungs.histograms.sum(axis=1)
        for sides, share in zip(self.lungs.cells.above.T, self.lungs.seen.tolist(), strict=True):
            labels = (np.bincount(LOBE_LABELS[self.parts], sizes * (sides == n)) for n in (1, -1))
            lobes = {("", *LOBES)[own.argmax()] for own in labels} - {""}
            if len(lobes) == 2:
                right = "right oblique" if "RLL" in lobes else "horizontal"
                seen["left oblique" if "LLL" in lobes else right] = share
        return seen

    def image(self, labels: Array) -> sitk.Image:
        """On the CT's grid, from a byte for each part."""
        lungs, by_cell = self.lungs, labels[self.parts].astype(np.uint8)
        (depth, *plane), ends = lungs.shape, lungs.run_ends
        image = sitk.Image(lungs.shape[::-1], sitk.sitkUInt8)
        # A slab at a time, since a second copy of a large scan's labels takes a gigabyte.
        for first in range(0, depth, _SLICES_AT_ONCE):
            last = min(first + _SLICES_AT_ONCE, depth)
            start, end = first * math.prod(plane), last * math.prod(plane)
            runs = slice(np.searchsorted(ends, start, "right"), np.searchsorted(ends, end) + 1)
            lengths = np.diff(ends[runs].clip(max=end), prepend=start)
            slab = np.repeat(by_cell[lungs.run_cells[runs]], lengths).reshape(-1, *plane)
            image[:, :, first:last] = sitk.GetImageFromArray(slab)
        image.SetOrigin(lungs.frame.GetOrigin())
        image.SetSpacing(lungs.frame.GetSpacing())
        image.SetDirection(lungs.frame.GetDirection())
        return image

    def parts_at(self, points_mm: Array) -> Array:
        return self.parts[self.lungs.cells_at(points_mm)]

    def points_mm(self, count: int) -> Array:
        """Drawn evenly from the lungs, and the same each time."""
        lungs = self.lungs
        in_lung = np.cumsum(lungs.run_lengths * (self.parts[lungs.run_cells] > 0))
        drawn = np.random.default_rng(0).integers(in_lung[-1], size=count)
        run = np.searchsorted(in_lung, drawn, "right")
        flat = lungs.run_ends[run] - (in_lung[run] - drawn)
        return patient_points(lungs.frame, unravel(flat, lungs.shape))


def divided(lungs: Lungs, tree: Tree, absent: Collection[str]) -> Division:
    """Each cell goes with the nearest airway among those of its compartment's lobes."""
    cells, points = lungs.cells, all_points(tree)[0]
    by_branch = [
        _NUMBER_OF[Part.of(b.lobe, b.segment or "")] if b.lobe and b.lobe not in absent else 0
        for b in tree.branches
    ]
    supplied = np.repeat(by_branch, np.diff(first_points(tree)))
    lobes = LOBE_LABELS[supplied]
    tally = np.zeros((cells.compartment.max() + 1, len(LOBES) + 1), int)
    np.add.at(tally, (cells.compartment[lungs.cells_at(points)], lobes), 1)
    tally[0] = tally[:, 0] = 0
    is_stump = np.isin(("", *LOBES), missing_lobes(tree))
    is_absent = np.isin(("", *LOBES), list(absent))
    # A lobe's bronchus supplies no cell of its own, unless no segment is named.
    is_anchor = np.array([bool(part.segment) for part in PARTS])[supplied]
    is_anchor |= ~np.isin(lobes, lobes[is_anchor])
    parts = np.zeros(len(cells.side), np.uint8)
    for compartment in np.unique(cells.compartment[1:]):
        own = np.flatnonzero(cells.compartment == compartment)
        basis, lobe, counts = cells.basis[own[0]], cells.lobe[own[0]], tally[compartment]
        # By a new name. Airways of a neighbour do stray into a blocked lobe's estimated outline.
        is_supplier = (tally.argmax(axis=0) == compartment) | (basis == Basis.AIRLESS)
        is_taken = not counts[lobe] and (counts * is_supplier).max() > _STRAY_POINTS
        is_taken = is_taken and basis != Basis.GIVEN
        if lobe and not is_absent[lobe] and not is_taken:
            owners, parts[own] = [lobe], _NUMBER_OF[Part.of(LOBES[lobe - 1])]
        elif basis == Basis.AIRLESS and not is_taken:
            continue
        else:
            parts[own] = _NUMBER_OF[Part(SIDES[cells.side[own[0]] - 1])]
            owners = _owners(tally, compartment, is_stump, cells.side[own[0]] == _SIDE_OF, lobes)
        if (is_near := np.isin(lobes, owners)).any():
            # The lobe comes first, so that an airway holds its lung though its segment has no name.
            chosen = lobes[_nearest(points, is_near, cells.anchor_mm[own])]
            for each in np.unique(chosen):
                rows, is_own = own[chosen == each], (lobes == each) & is_anchor
                parts[rows] = supplied[_nearest(points, is_own, cells.anchor_mm[rows])]
    return Division(lungs, parts)


def _nearest(points: Array, is_offered: Array, places_mm: Array) -> Array:
    return np.asarray(np.flatnonzero(is_offered)[KDTree(points[is_offered]).query(places_mm)[1]])


def _owners(
    tally: Array, compartment: int, is_stump: Array, on_side: Array, lobes: Array
) -> list[int]:
    """The lobe with most airway in it, and any other that has most of its own airways there.

    So a branch that strays across a fissure takes no lung with it.
    """
    counts = tally[compartment]
    owns = (tally.argmax(axis=0) == compartment) & ~is_stump & (counts > 0)
    owns[counts.argmax()] |= counts.max() > _STRAY_POINTS
    if not owns.any():
        # A lobe that has only its bronchus left, or else the neighbours.
        named = on_side & np.isin(np.arange(len(counts)), lobes)
        owns = named & is_stump if (named & is_stump).any() else named
    return np.flatnonzero(owns).tolist()
