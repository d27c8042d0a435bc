"""Which points are kept: by a threshold on belief, and by what the user has said of some."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import way_to_root
from airway_mfn.tree._points import Link, PointTable

# Below this, nothing is kept for a higher sensitivity.
LEAST_BELIEF = 0.03
# Above this, everything stays at any sensitivity.
SURE_BELIEF = 0.99
# Of a graft, until a correction confirms it. Above 0, so that what hangs from it can rise with it.
DORMANT = 1e-20
# Evidence on a doubted parent raises a dormant point too, but never as far as this.
AWAKE = 1e-10


def belief_threshold(sensitivity: float, caution: float = 0.0) -> float:
    return float(np.clip(raised((1 - sensitivity) ** 1.5, caution), LEAST_BELIEF, SURE_BELIEF))


def raised(belief: float, log_odds: float) -> float:
    return belief / (belief + (1 - belief) * math.exp(-log_odds))


def kept_points(table: PointTable, sensitivity: float) -> Array:
    least = belief_threshold(sensitivity, table.caution) if table.is_prunable else AWAKE
    keep = table.belief >= least
    # A point at a fork is no branch by itself.
    has_kept_child = np.bincount(table.parent[1:][keep[1:]], minlength=len(table)) > 0
    return keep & (has_kept_child | (table.link == Link.ALONG))


def with_whole_stubs(table: PointTable) -> PointTable:
    """Give each branch one belief until it stands clear of its parent, or none would be a spur."""
    beliefs, branches = table.belief.copy(), table.whole.branches
    beliefs[:2] = 1
    for branch in branches:
        if branch.parent is not None:
            clear_mm = 1.25 * branches[branch.parent].radii_mm[-1] + 1
            stub = branch._rows[: np.searchsorted(arc_lengths(branch.points), clear_mm) + 1]
            beliefs[stub] = beliefs[stub[-1]]
    return replace(table, belief=beliefs)


def given_evidence(table: PointTable, evidence: Sequence[tuple[int, bool]]) -> PointTable:
    """Beliefs once each of these points in turn is known to be airway, or to be none although its
    parent is.

    A point is airway only if its parent is. So Pearl's lambda messages make the whole way from the
    trachea certain, and his pi messages divide each other belief by that of the last point on
    that way which it hangs from.
    """
    if not evidence:
        return table
    parent, belief = table.parent.tolist(), table.belief
    place, stop = table.rooted.preorder_spans().T
    for point, is_airway in evidence:
        way = way_to_root(parent, point if is_airway else parent[point])
        # Subtrees are nested runs of the preorder, so counting those around a point finds its last.
        entered = np.bincount(place[way], minlength=len(table) + 1)
        left = np.bincount(stop[way], minlength=len(table) + 1)
        last = belief[way[::-1]][np.cumsum(entered - left)[place] - 1]
        belief = np.minimum(np.divide(belief, last, out=np.zeros(len(table)), where=last > 0), 1)
        belief[way] = 1
        if not is_airway:
            belief[(place >= place[point]) & (place < stop[point])] = 0
    return replace(table, belief=belief)
