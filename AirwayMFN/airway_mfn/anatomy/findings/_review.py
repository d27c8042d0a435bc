"""The places in a tree that a reviewer should look at, worst first."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import numpy as np

from airway_mfn.anatomy.naming._posture import subtree_sums
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree, children_of, lengths_below_mm

# A wider bronchus should have visible children, so its end is suspect.
_ABRUPT_DIAMETER_MM = 4.0
# A subtree is listed where its belief first falls below this.
_LOW_BELIEF = 0.7
# Places are ranked by the millimetres of tree at stake. Less than this is not worth a look.
_LEAST_STAKE_MM = 12.0
# Added to a bridge's stake, so that even the smallest is listed, and early.
_BRIDGE_MM = 100.0
# The tree that is missing beyond an abrupt end, for each square millimetre of its width.
_PER_SQUARE_MM = 2.5
# Less tree than this behind a closed span may be only the dark rim of a filled bronchus.
_NEXT_TO_NOTHING_MM = 12.0
# Such a bronchus is shown near where its lumen stops.
_INTO_CORD_POINTS = 6
# Accepting a place settles all that lies this near it, as a click selects within this distance.
_SETTLED_WITHIN_MM = 3.0


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """A place to review. `point` is in LPS millimetres, on that branch."""

    point: tuple[float, ...]
    branch: int
    reason: str


def is_accepted(points_mm: Array, accepted_mm: Array) -> bool:
    """Whether the user has accepted a place at any of these points (n, 3)."""
    away_mm = np.linalg.norm(points_mm[:, None] - accepted_mm, axis=-1)
    return bool((away_mm < _SETTLED_WITHIN_MM).any())


def closed_places(branch: Branch, below_mm: float) -> Iterator[tuple[int, float, bool]]:
    """For each span that is not seen open: a point in it, its length, and whether the tree ends
    there. `below_mm` includes the branch.
    """
    spans = branch.not_seen_open
    along = arc_lengths(branch.points) if spans else np.zeros(0)
    closed_mm = [float(along[last] - along[max(first - 1, 0)]) for first, last in spans]
    open_mm = (
        below_mm - along[last] - sum(closed_mm[n + 1 :]) for n, (_, last) in enumerate(spans)
    )
    end = next((n for n, own in enumerate(open_mm) if own < _NEXT_TO_NOTHING_MM), None)
    for number, (first, last) in enumerate(spans):
        middle = (first + last + 1) // 2
        place = min(middle, first + _INTO_CORD_POINTS) if number == end else middle
        yield place, closed_mm[number], number == end


def doubts_in(tree: Tree, accepted_mm: Array) -> tuple[Doubt, ...]:
    children, below_mm = children_of(tree), lengths_below_mm(tree)
    has_segment = subtree_sums(tree, np.array([int(bool(b.segment)) for b in tree.branches]))

    def of(branch: Branch, parent: Branch) -> Iterator[tuple[float, int, str]]:
        middle, stake = len(branch.points) // 2, below_mm[branch.id]
        for place, _, is_end in closed_places(branch, stake):
            reason = "the bronchus may be filled to its end" if is_end else "the tree bridges a gap"
            yield _BRIDGE_MM + stake, place, f"No open lumen is seen here, so {reason}"
        width = 0.0 if children[branch.id] else 2 * median(branch.radii_mm[-8:].tolist())
        if width > _ABRUPT_DIAMETER_MM:
            reason = f"An abrupt end: the branch stops while it is still {width:.1f} mm wide"
            yield _PER_SQUARE_MM * width**2, -1, reason
        if branch.belief < _LOW_BELIEF <= parent.belief:
            reason = f"The belief that this is an airway is only {branch.belief:.2f}"
            yield (1 - branch.belief) * stake, middle, reason
        if not has_segment[branch.id] and has_segment[parent.id] and not branch.name:
            yield stake / 2, middle, "The branch fits none of the lung's segments"

    found = [
        (stake, Doubt(point=tuple(branch.points[place].tolist()), branch=branch.id, reason=reason))
        for branch in tree.branches[1:]
        for stake, place, reason in of(branch, tree.branches[branch.parent or 0])
        if stake >= _LEAST_STAKE_MM and not is_accepted(branch.points[[place]], accepted_mm)
    ]
    return tuple(doubt for _, doubt in sorted(found, key=lambda pair: -pair[0]))
