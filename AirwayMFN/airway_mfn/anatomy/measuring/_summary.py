"""Measurements of a whole tree, and of its generations and lobes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from airway_mfn.anatomy.measuring._measurements import Measured
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.tree._branches import Tree

GROUP_MEANS = ("diameter_mm", "wall_thickness_mm", "wall_area_percent")

_PI10_PERIMETERS_MM = (6.0, 30.0)
_PI10_LEAST_BRANCHES = 8


def summarise(tree: Tree, measured: Sequence[Measured], volume_ml: float) -> dict[str, Any]:
    def group(ids: list[int]) -> dict[str, float | None]:
        known = {
            name: [v for n in ids if (v := measured[n].values[name]) is not None]
            for name in GROUP_MEANS
        }
        return {
            "airway_count": len(ids),
            "length_mm": sum(lengths[number] for number in ids),
            **{name: float(np.mean(values)) if values else None for name, values in known.items()},
        }

    lengths = [branch.length_mm for branch in tree.branches]
    pi10 = _pi10_mm(measured)
    generations = range(max(branch.generation for branch in tree.branches) + 1)
    return {
        "airway_count": len(tree.branches),
        "length_mm": sum(lengths),
        "volume_ml": volume_ml,
        "pi10_mm": pi10,
        "empty": {} if pi10 else {"pi10_mm": "too few measured walls around a perimeter of 10 mm"},
        "by_generation": {
            str(n): group([b.id for b in tree.branches if b.generation == n]) for n in generations
        },
        "by_lobe": {lobe: group([b.id for b in tree.branches if b.lobe == lobe]) for lobe in LOBES},
    }


def summary_rows(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """One table: the whole tree, then each generation, then each lobe."""
    whole = {
        name: summary.get(name)
        for name in ("airway_count", "length_mm", *GROUP_MEANS, "volume_ml", "pi10_mm")
    }
    groups = {f"generation {n}": row for n, row in summary["by_generation"].items()} | summary[
        "by_lobe"
    ]
    return [
        {"group": name, **dict.fromkeys(whole), **row}
        for name, row in {"whole tree": whole, **groups}.items()
    ]


def _pi10_mm(measured: Sequence[Measured]) -> float | None:
    """The root of the wall area, regressed on the inner perimeter, at a perimeter of 10 mm."""
    rows = [(m.values["diameter_mm"], m.values["wall_thickness_mm"]) for m in measured]
    diameter, wall = np.array([row for row in rows if None not in row], float).reshape(-1, 2).T
    perimeter, area = math.pi * diameter, math.pi * wall * (diameter + wall)
    used = (perimeter >= _PI10_PERIMETERS_MM[0]) & (perimeter <= _PI10_PERIMETERS_MM[1])
    if used.sum() < _PI10_LEAST_BRANCHES or not perimeter[used].min() < 10 < perimeter[used].max():
        return None
    return float(np.polyval(np.polyfit(perimeter[used], np.sqrt(area[used]), 1), 10))
