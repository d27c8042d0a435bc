"""Plugs, and the mucus score (Dunican et al., J Clin Invest 2018;128:997)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from airway_mfn.anatomy.findings._review import is_accepted
from airway_mfn.anatomy.lungs._lungs import Lungs
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree
from airway_mfn.tree._points import PointTable, branch_ids

PLUG_COLUMNS = (
    *("branch", "x_mm", "y_mm", "z_mm", "length_mm"),
    *("lobe", "segment", "generation", "segment_generation", "is_scored", "is_plug"),
)
# Plugs this near the ribs or the diaphragm are not scored.
PERIPHERY_MM = 20.0
# The least score of each (Diaz et al., JAMA 2023).
_BANDS = {0: "0", 1: "1 to 2", 3: "3 or more"}


@dataclass(frozen=True, eq=False)
class Span:
    """One that is not seen open. `pieces` are its rows in each branch, from its start on."""

    branch: Branch
    pieces: list[Array]
    is_plug: bool


def spans_in(tree: Tree, table: PointTable, accepted_mm: Array, *, is_blurred: bool) -> list[Span]:
    """One that goes on through a fork is one span, of the branch in which it starts.

    It is a plug if it looks like one in a scan that is not blurred, or if the user has accepted it.
    """
    branch_of = branch_ids(tree, len(table))
    pieces: dict[int, list[Array]] = {}
    start_of: dict[int, int] = {}
    for branch in tree.branches:
        for first, last in branch.not_seen_open:
            rows = branch._rows[first : last + 1]
            start = start_of.get(int(rows[0]), start_of.get(int(table.parent[rows[0]]), rows[0]))
            start_of |= dict.fromkeys(rows.tolist(), start)
            pieces.setdefault(start, []).append(rows)
            branch_of[rows] = np.where(branch_of[rows] < 0, branch.id, branch_of[rows])

    def is_plug(rows: Array) -> bool:
        looks_so = bool(table.is_plug[rows].any()) and not is_blurred
        return looks_so or is_accepted(table.position_mm[rows], accepted_mm)

    return [
        Span(tree.branches[branch_of[start]], own, is_plug(np.hstack(own)))
        for start, own in pieces.items()
    ]


def plugs_in(
    tree: Tree, table: PointTable, lungs: Lungs, accepted_mm: Array, *, is_blurred: bool
) -> list[dict[str, Any]]:
    """A row for each span, also for those that are no plug."""
    plugs = []
    for span in spans_in(tree, table, accepted_mm, is_blurred=is_blurred):
        branch, first = span.branch, span.pieces[0]
        courses = (
            table.position_mm[np.append(max(table.parent[rows[0]], 0), rows)]
            for rows in span.pieces
        )
        is_central = _depth_mm(table, lungs, first[0]) > PERIPHERY_MM
        values = (
            branch.id,
            *table.position_mm[first[len(first) // 2]].tolist(),
            sum(float(arc_lengths(course)[-1]) for course in courses),
            *(branch.lobe, branch.segment, branch.generation, branch.segment_generation),
            bool(span.is_plug and branch.segment and is_central),
            span.is_plug,
        )
        plugs.append(dict(zip(PLUG_COLUMNS, values, strict=True)))
    return plugs


def _depth_mm(table: PointTable, lungs: Lungs, row: int) -> float:
    """A point that a correction added after the survey takes that of the nearest surveyed one."""
    offsets = table.position_mm[: len(lungs.depth_mm)] - table.position_mm[row]
    return float(lungs.depth_mm[np.linalg.norm(offsets, axis=1).argmin()])


def mucus_score(plugs: list[dict[str, Any]]) -> int:
    return len({plug["segment"] for plug in plugs if plug["is_scored"]})


def mucus_band(score: int) -> str:
    return _BANDS[max(least for least in _BANDS if least <= score)]
