"""What a user's choices leave of the candidates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import SimpleITK as sitk

from airway_mfn._findings import Code, Finding, Findings
from airway_mfn._settings import check_range
from airway_mfn.anatomy._saved import SavedAnatomy
from airway_mfn.anatomy.findings import _of_tree as of_tree
from airway_mfn.anatomy.findings._of_lobes import lobe_findings
from airway_mfn.anatomy.findings._of_scan import fakes_plugs, is_breathed_out, scan_findings
from airway_mfn.anatomy.findings._review import Doubt, doubts_in
from airway_mfn.anatomy.findings._verdict import Verdict, verdict_of, warnings_in
from airway_mfn.anatomy.lungs._crossing import crossing_costs, parting_costs
from airway_mfn.anatomy.lungs._division import Division, divided
from airway_mfn.anatomy.lungs._lungs import lungs_of
from airway_mfn.anatomy.lungs._parts import PARTS
from airway_mfn.anatomy.lungs.figures._artery_ratios import with_arteries
from airway_mfn.anatomy.lungs.figures._mucus import plugs_in
from airway_mfn.anatomy.lungs.figures._summary import with_lung_figures
from airway_mfn.anatomy.measuring._measurements import Kin, Measured, Scale, measure_branch
from airway_mfn.anatomy.measuring._summary import summarise
from airway_mfn.anatomy.naming._atlas import LOBES, NAMES, checked_lobes
from airway_mfn.anatomy.naming._naming import Naming, missing_lobes, name_tree
from airway_mfn.anatomy.naming._readings import Clues
from airway_mfn.geometry._samplers import voxel_sampler
from airway_mfn.geometry._volume import Array, Sampler, continuous_indices, image_on
from airway_mfn.tree._beliefs import kept_points
from airway_mfn.tree._branches import Tree, all_points, children_of
from airway_mfn.tree._candidates import NOT_SEEN_OPEN, OPEN, Candidates
from airway_mfn.tree._corrections import BUILT_IN, NOT_IN_TREE, Kind, Located, corrected
from airway_mfn.tree._painting import with_paint, without_erased
from airway_mfn.tree._points import PointTable, branch_ids
from airway_mfn.tree.tracing._carina import ridge_of

_AROUND_FORK_MM = 45.0
_SPELLINGS = {name.casefold(): name for name in NAMES}

# A branch's figures hold for as long as it and its next of kin span the same rows of one table.
_measured: WeakKeyDictionary[PointTable, dict[tuple[int, ...], Measured]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Outcome:
    """`keep` marks the candidates' points that are in `tree`. `skipped` tells of corrections.

    `candidates` are the `stored` ones with the user's paint. `table` is theirs, with the beliefs
    that the `corrections` leave. `saved_parts` are those of the lungs' cells, as stored.
    """

    stored: Candidates
    corrections: Located
    candidates: Candidates
    table: PointTable
    keep: Array
    clues: Clues
    naming: Naming
    skipped: Findings
    saved_parts: Array | None = None

    @property
    def tree(self) -> Tree:
        return self.naming.tree

    @property
    def absent(self) -> tuple[str, ...]:
        return tuple(self.clues.absent)

    @cached_property
    def lungs(self) -> Division | None:
        if (lungs := lungs_of(self.candidates)) is None:
            return None
        if self.saved_parts is not None:
            return Division(lungs, self.saved_parts)
        return divided(lungs, self.tree, self.absent)

    @cached_property
    def missing(self) -> list[str]:
        """The lobes without airways. Twigs that hang from a stump and supply no lung are none."""
        without = missing_lobes(self.tree)
        return [n for n in LOBES if n in without or (self.lungs and not self.lungs.volume_ml(n))]

    @cached_property
    def findings(self) -> Findings:
        candidates, tree = self.candidates, self.tree
        return (
            *candidates.findings,
            *scan_findings(candidates.quality),
            *of_tree.size_findings(tree),
            *of_tree.orientation_findings(self.naming),
            *lobe_findings(self.naming, self.missing, self.absent, self.lungs),
            *of_tree.unserved_lung(tree, candidates.lung_mm),
            *of_tree.narrowings(tree, self.measured),
            *of_tree.closed_spans(tree),
            *(self.lungs.lungs.findings if self.lungs else ()),
            *self.skipped,
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        return warnings_in(self.findings)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    @property
    def anatomy(self) -> SavedAnatomy:
        return SavedAnatomy.of(self.tree, None if self.lungs is None else self.lungs.parts)

    def as_saved(self, saved: SavedAnatomy) -> "Outcome":
        """Under the names and with the lobes that it was stored with, if they are this tree's."""
        if not saved.fits(self.tree):
            return self
        lungs = lungs_of(self.candidates)
        parts = np.array(range(len(PARTS)) if saved.cell_parts is None else saved.cell_parts)
        fit = (
            lungs
            and parts.shape == lungs.cells.side.shape
            and np.isin(parts, range(len(PARTS))).all()
        )
        tree = saved.on(self.tree)
        is_alike = [b.lobe for b in tree.branches] == [b.lobe for b in self.tree.branches]
        naming = replace(self.naming, tree=tree, beliefs=self.naming.beliefs if is_alike else {})
        return replace(self, naming=naming, saved_parts=parts if fit else None)

    def is_named_like(self, other: "Outcome") -> bool:
        """Whether nothing that bears on the names differs."""
        told = [(each.clues.names, each.absent) for each in (self, other)]
        kept = [np.flatnonzero(each.keep).tobytes() for each in (self, other)]
        return told[0] == told[1] and kept[0] == kept[1]

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        return doubts_in(self.tree, self._accepted_mm)

    @property
    def _accepted_mm(self) -> Array:
        accepted = [c.point_mm for c, _ in self.corrections if c.kind is Kind.ACCEPTED]
        return np.array(accepted).reshape(-1, 3)

    @property
    def is_reviewed(self) -> bool:
        return any(c.kind is Kind.REVIEWED for c, _ in self.corrections) and not self.doubts

    @cached_property
    def carina_mm(self) -> Array | None:
        """The ridge between the main bronchi, a little below the fork of their centerlines."""
        voxels, fork_mm = self.voxels, self.tree.branches[0].points[-1]
        reach = _AROUND_FORK_MM / np.array(self.frame.GetSpacing()[::-1])
        near = voxels[
            (np.abs(voxels - continuous_indices(self.frame, fork_mm)) < reach).all(axis=1)
        ]
        return ridge_of(self.tree, voxel_sampler(self.frame, near, np.ones(len(near))))

    @property
    def frame(self) -> sitk.Image:
        return self.candidates.lumen.frame

    @cached_property
    def voxel_labels(self) -> Array:
        """0, `OPEN` or `NOT_SEEN_OPEN` for each voxel of the candidates' lumen."""
        lumen, is_open = self.candidates.lumen, self.candidates.table.is_open
        labels = np.where(is_open | ~self.keep, OPEN, NOT_SEEN_OPEN).astype(np.uint8)
        return labels[lumen.owner] * lumen.kept(self.keep)

    @property
    def voxels(self) -> Array:
        return self.candidates.lumen.voxels[self.voxel_labels > 0]

    @property
    def mask(self) -> sitk.Image:
        return self.image(self.voxel_labels > 0)

    def lumen_sampler(self) -> Sampler:
        """Of all the candidates' lumen, in which the sections were measured."""
        voxels = self.candidates.lumen.voxels
        return voxel_sampler(self.frame, voxels, np.ones(len(voxels)))

    def image(self, labels: Array) -> sitk.Image:
        """On the scan's grid, from a label for each voxel of the candidates' lumen."""
        values = np.zeros(self.candidates.lumen.shape, np.uint8)
        values.ravel()[self.candidates.lumen.flat] = labels
        return image_on(self.frame, values)

    def lung_image(self, labels: Array) -> sitk.Image:
        """On the mask's grid, which may not be the CT's, from a label for each of the parts."""
        assert self.lungs is not None
        return self.on_own_grid(self.lungs.image(labels))

    def on_own_grid(self, image: sitk.Image) -> sitk.Image:
        """Labels from any grid, on the mask's."""
        if self.is_own_grid(image, image.GetSize()[::-1]):
            return image
        size, geometry = self.candidates.lumen.shape[::-1], _geometry_of(self.frame)
        return sitk.Resample(image, size, sitk.Transform(), sitk.sitkNearestNeighbor, *geometry)

    def is_own_grid(self, frame: sitk.Image, shape: Sequence[int]) -> bool:
        own = self.candidates.lumen.shape
        return tuple(shape) == tuple(own) and _geometry_of(frame) == _geometry_of(self.frame)

    @property
    def scale(self) -> Scale:
        own = self.candidates
        coarsest_mm = max(*self.frame.GetSpacing(), own.quality.slice_mm)
        return Scale(coarsest_mm, own.has_ct, may_have_larynx=not len(own.lung_mm))

    @cached_property
    def measured(self) -> list[Measured]:
        known, scale = _measured.setdefault(self.candidates.table, {}), self.scale
        spans = [(int(branch._rows[1]), int(branch._rows[-1])) for branch in self.tree.branches]
        children, keys = children_of(self.tree), []
        for branch in self.tree.branches:
            family = [] if branch.parent is None else children[branch.parent]
            kin = Kin([other for other in family if other != branch.id], children[branch.id])
            related = (branch.id, branch.parent or 0, *kin.siblings, 0, *kin.children)
            keys.append(key := tuple(end for number in related for end in spans[number]))
            if key not in known:
                known[key] = measure_branch(branch, self.tree, kin, scale)
        measured, lungs = [known[key] for key in keys], lungs_of(self.candidates)
        return with_arteries(self.tree, measured, lungs, scale) if lungs else measured

    @cached_property
    def summary(self) -> dict[str, Any]:
        count = np.count_nonzero(self.voxel_labels == OPEN)
        volume_ml = count * math.prod(self.frame.GetSpacing()) / 1000
        quality = self.candidates.quality
        summary = summarise(self.tree, self.measured, volume_ml, is_breathed_out(quality))
        if self.lungs is None:
            return summary
        table, lungs = self.candidates.table, self.lungs
        is_blurred = fakes_plugs(quality)
        plugs = plugs_in(self.tree, table, lungs.lungs, self._accepted_mm, is_blurred=is_blurred)
        return with_lung_figures(
            summary, self.tree, self.measured, lungs, plugs, self.absent, self.missing
        )


def _geometry_of(image: sitk.Image) -> tuple[tuple[float, ...], ...]:
    return image.GetOrigin(), image.GetSpacing(), image.GetDirection()


def resolve(candidates: Candidates, sensitivity: float, corrections: Located = ()) -> Outcome:
    check_range("sensitivity", sensitivity)
    table = corrected(candidates.table, corrections)
    tree = table.tree(keep := kept_points(table, sensitivity))
    branch_of, names, skipped = branch_ids(tree, len(table)), {}, []
    for number, (correction, target) in enumerate(corrections, 1):
        if correction.kind is Kind.NAME and isinstance(target, int):
            if keep[target]:
                name = correction.name.strip()
                names[int(branch_of[target])] = _SPELLINGS.get(name.casefold(), name)
            else:
                target = NOT_IN_TREE
        if isinstance(target, str) and target != BUILT_IN:
            message = f"Correction {number} does not apply: {target}."
            skipped.append(Finding(Code.CORRECTION_SKIPPED, message, tuple(correction.point_mm)))
    painted = _painted(candidates, corrections, keep)
    declared = [own.name for own, _ in corrections if own.kind is Kind.ABSENT]
    clues = Clues(names, checked_lobes(declared[-1:]))
    if (lungs := lungs_of(candidates)) is not None:
        cells = lungs.cells_at(all_points(tree)[0])
        crossing = crossing_costs(tree, lungs.cells.above[cells], lungs.seen)
        clues = replace(clues, crossing=crossing, parting=parting_costs(tree, lungs, cells))
    naming = name_tree(tree, clues)
    return Outcome(candidates, corrections, painted, table, keep, clues, naming, tuple(skipped))


def _painted(candidates: Candidates, corrections: Located, keep: Array) -> Candidates:
    lumen, table = candidates.lumen, candidates.table
    for number, (correction, target) in enumerate(corrections):
        if target == BUILT_IN:
            continue
        if correction.kind is Kind.PAINTED:
            seen = kept_points(corrected(table, corrections[:number]), correction.sensitivity)
            lumen = with_paint(lumen, table, seen, np.array(correction.places_mm))
        elif correction.kind is Kind.ERASED:
            lumen = without_erased(lumen, table, keep, np.array(correction.places_mm))
    return replace(candidates, lumen=lumen)
