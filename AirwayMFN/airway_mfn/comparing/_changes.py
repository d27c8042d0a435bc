"""Two results of one patient, compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from airway_mfn._errors import InputError
from airway_mfn._findings import Code
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.comparing._figures import (
    check_is_expiration,
    expiration_of,
    expiration_warnings,
    figure_changes,
)
from airway_mfn.comparing._matching import match_trees
from airway_mfn.comparing._pairs import SURELY_OPEN, Pair, pairs_of

SCANS = ("first", "second")
# Lung volumes within this ratio count as one depth of breath.
_SAME_BREATH = 1.1
# Slices within this ratio count as alike.
_SAME_SLICES = 1.3
# A narrower bronchus can be missing from one tree by chance.
_LEAST_LOST_MM = 4.0
_SPOILERS = {Code.MOTION: "has breathing motion", Code.CUT_OFF: "cuts off part of the lungs"}


@dataclass(frozen=True, eq=False)
class Changes:
    """Docs/comparing.md has the keys. `only_in` are the ids in each tree that the other lacks."""

    outcomes: tuple[Outcome, Outcome]
    pairs: list[Pair]
    only_in: tuple[list[int], list[int]]
    figures: list[dict[str, Any]]
    expiration: dict[str, Any] | None
    likeness: float
    warnings: tuple[str, ...]


def changes_between(
    first: Outcome, second: Outcome, *, expiration: bool = False, is_made_alike: bool = True
) -> Changes:
    """`is_made_alike` says that both come from one model, with the same settings."""
    outcomes = first, second
    for scan, outcome in zip(SCANS, outcomes, strict=True):
        if len(outcome.tree.branches) == 1:
            raise InputError(f"the {scan} tree has no fork, so there is nothing to match it by")
    matching = match_trees(first.tree, second.tree)
    if matching.likeness < matching.least_likeness:
        raise InputError(
            f"the two results are not of the same patient: only {matching.likeness:.0%} of their "
            f"smaller bronchi run alike, and {matching.least_likeness:.0%} are needed. Check that "
            "the folders belong together, and that each preview shows a whole tree."
        )
    if expiration:
        check_is_expiration(first, second)
    volumes = [own.summary["lungs"]["volume_ml"] for own in outcomes if own.lungs]
    breath = volumes[1] / volumes[0] if len(volumes) == 2 else matching.volume_ratio
    is_same_breath = not expiration and _is_within(breath, _SAME_BREATH)
    pairs = pairs_of(first, second, matching, is_same_breath=is_same_breath)
    unlike = list(_differences(outcomes, is_made_alike))
    warnings = [f"{why}, so no figure of the whole scan is flagged." for why in unlike]
    if not (is_same_breath or expiration):
        warnings.append(
            f"The lungs are about {abs(breath - 1):.0%} "
            f"{'larger' if breath > 1 else 'smaller'} in the second scan. That "
            "changes most figures, so only diameters, volumes and masses are flagged."
        )
    warnings += _lacks(outcomes, matching.only_in)
    return Changes(
        outcomes,
        pairs,
        matching.only_in,
        figure_changes(first, second, is_alike=not unlike, is_same_breath=is_same_breath),
        expiration_of(first, second, pairs) if expiration else None,
        matching.likeness,
        (*warnings, *(expiration_warnings(first, second) if expiration else ())),
    )


def _is_within(ratio: float, most: float) -> bool:
    return 1 / most < ratio < most


def _differences(outcomes: tuple[Outcome, Outcome], is_made_alike: bool) -> Iterator[str]:
    one_mm, two_mm = (own.scale.spacing_mm for own in outcomes)
    if not _is_within(one_mm / two_mm, _SAME_SLICES):
        yield f"The scans' slices or pixels differ, at {one_mm:.1f} and {two_mm:.1f} mm"
    if not is_made_alike:
        yield "The results were made with different models or settings"
    for scan, outcome in zip(SCANS, outcomes, strict=True):
        codes = {finding.code for finding in outcome.findings}
        yield from (f"The {scan} scan {what}" for code, what in _SPOILERS.items() if code in codes)


def _lacks(outcomes: tuple[Outcome, Outcome], only_in: Sequence[list[int]]) -> Iterator[str]:
    resolved_mm = max(own.scale.least_diameter_mm for own in outcomes)
    wide_mm = max(_LEAST_LOST_MM, SURELY_OPEN * resolved_mm)
    for scan, outcome, ids in zip(SCANS, outcomes, only_in, strict=True):
        if {Code.NO_TREE, Code.FEW_BRANCHES} & {finding.code for finding in outcome.findings}:
            yield f"The {scan} tree has too few branches to confirm that the patient is the same."
        lost = [
            branch.name
            for branch in (outcome.tree.branches[number] for number in ids)
            if branch.name
            and (outcome.measured[branch.id].values["diameter_mm"] or 0) >= wide_mm
            and all(own.id in ids for own in outcome.tree.branches if own.parent == branch.id)
        ]
        if lost:
            yield f"Only the {scan} scan shows {', '.join(dict.fromkeys(lost))}."
