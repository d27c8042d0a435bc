"""Mark where the tree crosses an obstruction instead of a lumen."""

from dataclasses import replace

import numpy as np

from airway_mfn.geometry._polylines import runs, unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._graph import RootedTree
from airway_mfn.tree._points import POINT_SPACING_MM, PointTable

_CLOSED_HU = -300.0
_UNSEEN = 0.3
_SHORTEST_MM = 2.0
# Narrower than this, partial volume alone can hide an open airway.
_RESOLVED_RADIUS_MM = 1.6
# But it makes none as dense as this, with plain air within a few points on both sides.
_SOLID_HU, _LUMEN_HU, _BESIDE = -130.0, -700.0, 8
# A stray twig that is joined across a vessel is shorter.
_LEAST_BEYOND_MM = 12.0
# So many points from a gap, the path is back on the airway's axis.
_CLEAR, _LEAST_COSINE, _SHORTEST_SKIRTED_MM = 4, 0.7, 2.5


def with_obstructions(table: PointTable, hu: Sampler, probability: Sampler) -> PointTable:
    """A span is where the classifier sees nothing, around a stretch as dense as tissue."""
    closed = (density := hu(table.position_mm)) > _CLOSED_HU
    in_gap = closed | (probability(table.position_mm) < _UNSEEN)
    is_open, branches = np.ones(len(table), bool), table.whole.branches
    before, after = density.copy(), density.copy()
    for _ in range(_BESIDE):
        before[1:] = np.minimum(before[1:], before[table.parent[1:]])
        np.minimum.at(after, table.parent[1:], after[1:].copy())
    rows = np.arange(len(table))
    points = RootedTree(order=rows, parent=table.parent, edge=rows - 1)
    beyond_mm = points.subtree_sums(POINT_SPACING_MM * table.belief * ~in_gap)
    for branch in branches:
        inlet_mm = 0 if branch.parent is None else 0.6 * branches[branch.parent].radii_mm[-1]
        is_resolved = max(branch.radii_mm.max(), inlet_mm) >= _RESOLVED_RADIUS_MM
        for first, last in runs(in_gap[branch._rows]):
            gap = branch._rows[first : last + 1]
            is_between_air = max(before[gap[0]], after[gap[-1]]) < _LUMEN_HU
            # Given that the gap is airway: the plug itself lowers every belief behind it.
            is_between_air &= beyond_mm[gap[-1]] > _LEAST_BEYOND_MM * table.belief[gap[-1]]
            blocked = closed[gap] & (
                is_resolved or (is_between_air and density[gap].max() > _SOLID_HU)
            )
            is_blocked = np.count_nonzero(blocked) * POINT_SPACING_MM >= _SHORTEST_MM
            is_open[gap] = not (
                is_blocked or (is_between_air and _skirts_a_plug(table, gap, beyond_mm, hu))
            )
    return replace(table, is_open=is_open)


def _skirts_a_plug(table: PointTable, gap: Array, beyond_mm: Array, hu: Sampler) -> bool:
    """Centering draws a thin airway's path off its plug, into the lung beside it.

    The straight way between the lumens is then solid, and the airway beyond goes on along it.
    """
    up, down = [int(gap[0])], [int(gap[-1])]
    for _ in range(_BESIDE):
        up.append(max(int(table.parent[up[-1]]), 0))
        below = np.flatnonzero(table.parent == down[-1])
        down.append(int(below[beyond_mm[below].argmax()]) if len(below) else down[-1])
    course = table.position_mm[[up[_CLEAR], down[_CLEAR], down[-1]]]
    across, outlet = unit(np.diff(course, axis=0))
    if across @ outlet < _LEAST_COSINE:
        return False
    steps = np.arange(0, np.linalg.norm(course[1] - course[0]), POINT_SPACING_MM)
    is_solid = hu(course[0] + steps[:, None] * across) > _SOLID_HU
    return bool(np.count_nonzero(is_solid) * POINT_SPACING_MM >= _SHORTEST_SKIRTED_MM)
