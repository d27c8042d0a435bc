"""Each branch as a duct: its diameters along its length, measured down to the segmental bronchi.

Deeper in, what a scan shows depends on its slices. There a model takes over, in which an airway's
diameter follows from the share of the lung that it feeds.
"""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.findings._limits import NARROWED_PERCENT
from airway_mfn.anatomy.findings._of_scan import fakes_plugs
from airway_mfn.anatomy.lungs.figures._mucus import spans_in
from airway_mfn.anatomy.measuring._measurements import steady
from airway_mfn.anatomy.naming._atlas import NAMES
from airway_mfn.anatomy.naming._posture import subtree_sums
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._tubes import MASK_ERROR_MM
from airway_mfn.tree._branches import Branch, sections, seen_open

# A lung has about 30,000 terminal bronchioles.
TERMINAL_SHARE = 2.0**-15
# A terminal bronchiole is about this wide.
_TERMINAL_MM = 0.5
# A modelled airway is so many diameters long.
LENGTH_DIAMETERS = 3.0
# The model is fitted to the bronchi between these shares, which 2.5 mm slices resolve.
_FITTED_SHARES = (0.02, 0.2)
# About one of the 18 segments. The model passes through the patient's own width at this share.
_SEGMENT_SHARE = 0.05
# An adult's segmental bronchus, for a tree without any bronchus to fit to.
_ADULT_SEGMENT_MM = 5.0
# Where the segments could not be named, a bronchus that feeds this much lies above them.
_CENTRAL_SHARE = 0.08
# A section below the scan's resolution is believed down to this share of the model's diameter.
_LEAST_OF_MODEL = 0.7
# A section's least width over its greatest. Below this, a ray has met the wall at once.
_FLATTEST = 0.1


@dataclass(frozen=True, eq=False)
class Duct:
    """By point. `flatness` is how many times a round duct's resistance its section has."""

    along_mm: Array
    diameters_mm: Array
    flatness: Array
    is_measured: bool
    is_shut: bool = False


@dataclass(frozen=True)
class Calibre:
    """The power of the share that joins the patient's segmental bronchi to terminal bronchioles."""

    segment_mm: float

    def diameters_mm(self, shares: Array) -> Array:
        power = np.log(self.segment_mm / _TERMINAL_MM) / np.log(_SEGMENT_SHARE / TERMINAL_SHARE)
        return _TERMINAL_MM * (shares.clip(TERMINAL_SHARE) / TERMINAL_SHARE) ** power


def ducts_of(outcome: Outcome, shares: Array) -> tuple[list[Duct], Calibre]:
    tree, least_mm = outcome.tree, outcome.scale.least_diameter_mm
    # Also those too narrow to be reported, or thick slices would leave only the widest.
    found = np.array([_median_diameter_mm(branch) for branch in tree.branches])
    calibre = _calibre(found, shares)
    names_below = subtree_sums(tree, np.array([int(b.name in NAMES) for b in tree.branches]))
    ducts, in_plug = [], _in_plugs(outcome)
    for number, branch in enumerate(tree.branches):
        along, model_mm = arc_lengths(branch.points), float(calibre.diameters_mm(shares[number]))
        diameters, flatness = np.full(len(along), model_mm), np.ones(len(along))
        is_central = names_below[number] or (not branch.segment and shares[number] > _CENTRAL_SHARE)
        is_resolved = np.isfinite(found[number]) or model_mm > least_mm
        is_narrowed = (outcome.measured[number].values["stenosis_percent"] or 0) > NARROWED_PERCENT
        if is_measured := bool(is_narrowed or (is_central and is_resolved)):
            diameters, flatness = _measured(branch, along)
            # Where a lumen is too narrow for the scan, or is not seen, only a bound is known.
            bounds = np.where(seen_open(branch), _LEAST_OF_MODEL, 1) * model_mm
            diameters = np.maximum(diameters * seen_open(branch), bounds.clip(max=least_mm))
        is_obstructed = is_narrowed or (is_measured and branch.not_seen_open)
        if not is_obstructed and (branch.segment or not is_central):
            # Where such a branch is longer, forks were missed, and the unseen airways stand in.
            along = along.clip(max=LENGTH_DIAMETERS * model_mm)
        own = slice(np.searchsorted(along, along[-1]) + 1)
        # Nobody lives with a shut trachea, so a span there is a narrowing.
        is_plugged = branch.parent is not None and bool(in_plug[branch._rows[1:]].any())
        ducts.append(Duct(along[own], diameters[own], flatness[own], is_measured, is_plugged))
    return ducts, calibre


def _in_plugs(outcome: Outcome) -> Array:
    in_plug = np.zeros(len(outcome.table), bool)
    is_blurred = fakes_plugs(outcome.candidates.quality)
    for span in spans_in(outcome.tree, outcome.table, outcome._accepted_mm, is_blurred=is_blurred):
        in_plug[np.hstack(span.pieces)] = span.is_plug
    return in_plug


def _median_diameter_mm(branch: Branch) -> float:
    known = [mm for mm in sections(branch)[:, 0].tolist() if math.isfinite(mm)]
    return statistics.median(known) if known else math.nan


def _calibre(diameters_mm: Array, shares: Array) -> Calibre:
    used = np.isfinite(diameters_mm) & (shares > _FITTED_SHARES[0]) & (shares < _FITTED_SHARES[1])
    if not used.any():
        return Calibre(_ADULT_SEGMENT_MM)
    # Murray's cube law takes each to a segment's share.
    return Calibre(float(np.median(diameters_mm[used] * np.cbrt(_SEGMENT_SHARE / shares[used]))))


def _measured(branch: Branch, along_mm: Array) -> tuple[Array, Array]:
    table, is_open = sections(branch), seen_open(branch)
    if not (known := np.isfinite(table[:, 0]) & is_open).any():
        return 2 * branch.radii_mm, np.ones(len(along_mm))
    diameters, least, most = (
        np.interp(along_mm, along_mm[known], steady(column)) for column in table[known, :3].T
    )
    # A mask tapers off at its ends, where the airway does not.
    first, last = np.flatnonzero(known)[[0, -1]]
    between = slice(first, last)
    diameters[between] = diameters[between].clip(max=2 * (branch.radii_mm[between] + MASK_ERROR_MM))
    # Poiseuille's law for an ellipse, against a circle of the same area.
    ratios = (least / most).clip(_FLATTEST)
    return diameters, (ratios + 1 / ratios) / 2
