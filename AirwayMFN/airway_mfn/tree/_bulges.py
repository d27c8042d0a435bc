"""Where a twig's wall fades, its lumen spills into the lung and forks into short, wide stubs."""

from dataclasses import replace

import numpy as np

from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.tree._beliefs import LEAST_BELIEF
from airway_mfn.tree._branches import Branch, children_of
from airway_mfn.tree._points import PointTable

# A narrower branch is a plain twig, and a wider one may be a stump or a sac.
_RADII_MM = (1.5, 2.5)
# So many times as wide as the narrowest branch on its way.
_WIDENING = 1.25


def without_bulges(table: PointTable) -> PointTable:
    """A widened branch is believed only as far as it leads further out than it is wide."""
    beliefs, branches = table.belief.copy(), table.whole.branches
    children, narrowest_mm = children_of(table.whole), [np.inf] * len(branches)

    def belief_at(branch: Branch, along_mm: float) -> float:
        along = arc_lengths(branch.points)
        if along_mm <= along[-1]:
            return float(table.belief[branch._rows[np.searchsorted(along, along_mm)]])
        further = (belief_at(branches[n], along_mm - along[-1]) for n in children[branch.id])
        return max(further, default=LEAST_BELIEF)

    for branch in branches[1:]:
        radius_mm, parent = float(np.median(branch.radii_mm)), branches[branch.parent or 0]
        narrowest_mm[branch.id] = min(narrowest_mm[parent.id], radius_mm)
        if max(_RADII_MM[0], _WIDENING * narrowest_mm[parent.id]) < radius_mm < _RADII_MM[1]:
            own = branch._rows[branch._rows >= branch.key]
            at_reach = belief_at(branch, parent.radii_mm[-1] + 2 * radius_mm)
            beliefs[own] = np.minimum(beliefs[own], at_reach)
    return replace(table, belief=table.rooted.path_minima(beliefs))
