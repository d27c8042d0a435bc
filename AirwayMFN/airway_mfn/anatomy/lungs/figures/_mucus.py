"""Plugs, and the mucus score (Dunican et al., J Clin Invest 2018;128:997)."""

from typing import Any

import numpy as np

from airway_mfn.anatomy.findings._review import is_accepted
from airway_mfn.anatomy.lungs._lungs import Lungs
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._points import PointTable, branch_ids

PLUG_COLUMNS = (
    *("branch", "x_mm", "y_mm", "z_mm", "length_mm"),
    *("lobe", "segment", "generation", "segment_generation", "is_scored", "is_plug"),
)
# Plugs this near the ribs or the diaphragm are not scored.
_PERIPHERY_MM = 20.0
# The least score of each (Diaz et al., JAMA 2023).
_BANDS = {0: "0", 1: "1 to 2", 3: "3 or more"}


def plugs_in(
    tree: Tree, table: PointTable, lungs: Lungs, accepted_mm: Array, *, has_motion: bool
) -> list[dict[str, Any]]:
    """Spans not seen open. One that goes on through a fork is one span, named by its start.

    It is a plug if it looks like one in a scan without motion, or if the user has accepted it.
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
    plugs = []
    for start, spans in pieces.items():
        branch, middle = tree.branches[branch_of[start]], spans[0][len(spans[0]) // 2]
        courses = (
            table.position_mm[np.append(max(table.parent[rows[0]], 0), rows)] for rows in spans
        )
        is_plug = table.is_plug[np.hstack(spans)].any() and not has_motion
        is_plug = bool(is_plug or is_accepted(table.position_mm[np.hstack(spans)], accepted_mm))
        is_central = _depth_mm(table, lungs, start) > _PERIPHERY_MM
        values = (
            branch.id,
            *table.position_mm[middle].tolist(),
            sum(float(arc_lengths(course)[-1]) for course in courses),
            *(branch.lobe, branch.segment, branch.generation, branch.segment_generation),
            bool(is_plug and branch.segment and is_central),
            is_plug,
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
