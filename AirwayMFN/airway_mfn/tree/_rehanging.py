"""Hang a subtree from another parent, once the user has rejected the link that carried it."""

from dataclasses import replace
from typing import Any

import numpy as np

from airway_mfn.geometry._volume import Array
from airway_mfn.tree._beliefs import DORMANT
from airway_mfn.tree._candidates import Candidates
from airway_mfn.tree._points import Link, PointTable, Source


def rejected_bridge(table: PointTable, point: int) -> tuple[int, int] | None:
    """If the way to a ruled-out point crosses a gap: the kept point before, and the point after.

    `table` has the beliefs that the corrections so far leave.
    """
    way = [point]
    while table.belief[way[-1]] == 0:
        way.append(int(table.parent[way[-1]]))
    closed = np.flatnonzero(~table.is_open[way[:-1]])
    # A click in the gap itself takes the rejection back.
    return (way[-1], way[closed[0] - 1]) if len(closed) and closed[0] else None


def with_copied_subtree(
    candidates: Candidates, start: int, onto: int, beliefs: Array
) -> tuple[Candidates, Array]:
    """Rows are never changed, so that undo works. Also gives each old row's copy, or -1.

    The copies' beliefs are in the proportions of these.
    """
    table, lumen = candidates.table, candidates.lumen
    within = np.arange(len(table)) == start
    for point in range(start + 1, len(table)):
        within[point] = within[table.parent[point]]
    rows = np.flatnonzero(within)
    copy_of = np.where(within, len(table) + np.cumsum(within) - 1, -1)
    columns: dict[str, Any] = {name: column[rows] for name, column in table.columns.items()}
    columns["parent"] = np.append(onto, copy_of[table.parent[rows[1:]]])
    columns["link"][0], columns["source"][:] = Link.ALONG, Source.GRAFTED
    columns["belief"] = DORMANT * np.minimum(beliefs[rows] / beliefs[start], 1)
    owned = np.column_stack([np.arange(len(lumen.flat)), lumen.owner])
    places, points = np.concatenate([owned, lumen.shared]).T
    lumen = lumen.extended(lumen.flat[places[within[points]]], copy_of[points[within[points]]])
    table = table.extended(PointTable(**columns, is_prunable=table.is_prunable))
    return replace(candidates, table=table, lumen=lumen), copy_of
