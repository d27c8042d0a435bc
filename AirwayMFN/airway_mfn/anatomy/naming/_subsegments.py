"""Name the two or three subsegments of each segment, by where they lie within it (Ikeda)."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import numpy as np

from airway_mfn.anatomy.naming._scores import Subtrees
from airway_mfn.geometry._polylines import unit

# For a, b and c: the way from the segment's middle to theirs, as (outward, back, up).
_SUPERIOR = ((0, 0, 1), (0.9, 0, -0.4), (-0.7, 0.3, -0.65))
_LATERAL_BASAL = ((0.6, 0, 0.8), (-0.6, 0, -0.8))
_POSTERIOR_BASAL = ((0, 0.55, 0.85), (0.8, -0.2, -0.55), (-0.8, -0.2, -0.55))
_WAYS = {
    "RB1": ((0, 0.8, 0.6), (0, -0.8, -0.6)),
    "RB2": ((-0.6, 0.45, 0.65), (0.6, -0.45, -0.65)),
    "RB3": ((0.7, 0.7, -0.1), (-0.7, -0.7, 0.1)),
    "RB4": ((0.6, 0.8, 0), (-0.6, -0.8, 0)),
    "RB5": ((0.2, 0, 1), (-0.2, 0, -1)),
    "RB6": _SUPERIOR,
    "RB7": ((0, 1, 0), (0, -1, 0)),
    "RB8": _LATERAL_BASAL,
    "RB9": _LATERAL_BASAL,
    "RB10": _POSTERIOR_BASAL,
    "LB1+2": ((-0.4, -0.6, 0.7), (-0.2, 0.9, 0.35), (0.65, 0, -0.75)),
    "LB3": ((0.8, 0.3, -0.5), (-0.35, -0.75, -0.55), (-0.3, 0.1, 0.95)),
    "LB4": ((0.6, 0.8, 0), (-0.6, -0.8, 0)),
    "LB5": ((0, -0.4, 0.9), (0, 0.4, -0.9)),
    "LB6": _SUPERIOR,
    "LB7+8": _LATERAL_BASAL,
    "LB9": _LATERAL_BASAL,
    "LB10": _POSTERIOR_BASAL,
}
# A subtree with less of its fork's length is a side branch.
_LEAST_SHARE = 0.12
# One that lies further than 78 degrees from its way stays unnamed.
_LEAST_COSINE = 0.2
_EVEN_WEIGHT = 0.4


def subsegments_in(
    children: Sequence[Sequence[int]], subtrees: Subtrees, names: Mapping[int, str]
) -> dict[int, str]:
    """The first branch of each subsegment that can be told apart."""
    found: dict[int, str] = {}
    # The last piece of a segmental bronchus is the one that divides.
    for segment, root in {names[n]: n for n in sorted(names) if names[n] in _WAYS}.items():
        ways = unit(np.array(_WAYS[segment], float) * (1 if segment.startswith("L") else -1, 1, 1))
        best: tuple[float, dict[int, str]] = -np.inf, {}
        for parts in _divisions(root, children, subtrees, len(ways)):
            lengths, middles = subtrees.length_mm[parts], subtrees.middle_mm[parts]
            cosines = unit(middles - middles.mean(axis=0)) @ ways.T
            evenness = _EVEN_WEIGHT * np.log(len(parts) * lengths / lengths.sum()).sum()
            for order in permutations(range(len(ways)), len(parts)):
                fits = cosines[range(len(parts)), order]
                if (score := fits.sum() + evenness) > best[0]:
                    named = zip(parts, order, fits > _LEAST_COSINE, strict=True)
                    best = score, {part: segment + "abc"[n] for part, n, fit in named if fit}
        found |= {part: name for part, name in best[1].items() if part not in names}
    return found


def _divisions(
    root: int, children: Sequence[Sequence[int]], subtrees: Subtrees, count: int
) -> Iterator[list[int]]:
    """The first fork's subtrees and, where three are sought, the same with one divided again."""

    def divided(branch: int) -> list[int]:
        below = sorted(children[branch], key=lambda n: -subtrees.length_mm[n])
        least_mm = _LEAST_SHARE * subtrees.length_mm[below].sum()
        large = [n for n in below if subtrees.length_mm[n] >= least_mm]
        return divided(large[0]) if len(large) == 1 else large

    if first := divided(root)[:count]:
        yield first
    if len(first) == 2 < count:
        for kept, other in permutations(first):
            if halves := divided(other)[:2]:
                yield [kept, *halves]
