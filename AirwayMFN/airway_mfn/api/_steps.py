"""What a user has done to a result, step by step, so that each step can be taken back."""

from collections.abc import Iterator

from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy._outcome import Outcome, resolve
from airway_mfn.io.results._provenance import Provenance, sensitivity_in
from airway_mfn.tree._corrections import Kind, Located

# For each change of sensitivity: how many corrections came before it, and the value that it left.
_CHANGES = "sensitivity_changes"
# Every value that it has had, also in steps that were taken back.
_TRIED = "sensitivities_tried"
_MOST_STATES = 25
_WORDS = {
    Kind.NOT_AIRWAY: "the removal of a branch",
    Kind.AIRWAY: "the joining of a missed branch",
    Kind.NAME: "the naming of a branch",
    Kind.DRAWN: "a drawn branch",
    Kind.RECONNECTED: "the reconnection of a branch",
    Kind.ACCEPTED: "the acceptance of a place to review",
    Kind.REVIEWED: "the mark of review",
    Kind.ABSENT: "the declaration of absent lobes",
}


def with_sensitivity_step(provenance: Provenance, count: int, sensitivity: float) -> Provenance:
    """`count` corrections have been made so far."""
    if (before := sensitivity_in(provenance)) == sensitivity:
        return provenance
    changes = [*provenance.get(_CHANGES, []), [count, before]]
    return _with_sensitivity(provenance, sensitivity) | {_CHANGES: changes}


def earlier_states(outcome: Outcome, provenance: Provenance) -> Iterator[Outcome]:
    """Each that a copy of the mask could have been made in, from the last ones back."""
    corrections, stored = outcome.corrections, outcome.stored
    # Earlier releases recorded no values, and most results begin with the default.
    tried = {
        *provenance.get(_TRIED, [DEFAULTS.sensitivity]),
        *(own.sensitivity for own, _ in corrections),
    }
    for sensitivity in sorted(tried - {sensitivity_in(provenance)})[:_MOST_STATES]:
        yield resolve(stored, sensitivity, corrections)
    for _ in range(_MOST_STATES):
        if last_step(provenance, corrections):
            provenance, corrections = without_last_step(provenance, corrections)
            yield resolve(stored, sensitivity_in(provenance), corrections)


def last_step(provenance: Provenance, corrections: Located) -> str | None:
    if (before := _sensitivity_before(provenance, corrections)) is not None:
        return f"the change of sensitivity from {before:g} to {sensitivity_in(provenance):g}"
    if not corrections:
        return None
    kinds = [own.kind for own, _ in corrections[_last_start(corrections) :]]
    is_whole = len(kinds) == 1 or kinds[-1] is Kind.RECONNECTED
    return _WORDS[kinds[-1]] if is_whole and kinds[-1] in _WORDS else "an edit of the mask"


def without_last_step(provenance: Provenance, corrections: Located) -> tuple[Provenance, Located]:
    if (before := _sensitivity_before(provenance, corrections)) is None:
        return provenance, corrections[: _last_start(corrections)]
    changes = provenance.get(_CHANGES, [])
    kept = changes[:-1] if changes and changes[-1][0] >= len(corrections) else changes
    return _with_sensitivity(provenance, before) | {_CHANGES: kept}, corrections


def _sensitivity_before(provenance: Provenance, corrections: Located) -> float | None:
    """If the last step changed it. Earlier releases left that to be seen in the last correction."""
    if (changes := provenance.get(_CHANGES)) and changes[-1][0] >= len(corrections):
        return float(changes[-1][1])
    if _CHANGES not in provenance and corrections:
        before = corrections[-1][0].sensitivity
        return None if before == sensitivity_in(provenance) else before
    return None


def as_new_run(provenance: Provenance) -> Provenance:
    """Its sensitivity is its own, whatever that was when its replayed corrections were made."""
    return {**provenance, _CHANGES: []}


def _last_start(corrections: Located) -> int:
    return max((n for n, (own, _) in enumerate(corrections) if not own.continues), default=0)


def _with_sensitivity(provenance: Provenance, sensitivity: float) -> Provenance:
    tried = sorted({*provenance.get(_TRIED, []), sensitivity_in(provenance)})
    settings = {**provenance["settings"], "sensitivity": sensitivity}
    return {**provenance, "settings": settings, _TRIED: tried}
