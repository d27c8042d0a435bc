"""Measurements of a whole tree, and of its generations and lobes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from airway_mfn.anatomy.measuring._bronchi import by_level
from airway_mfn.anatomy.measuring._measurements import Measured
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.tree._branches import Tree, children_of
from airway_mfn.tree._candidates import Quality

GROUP_MEANS = ("diameter_mm", "wall_thickness_mm", "wall_area_percent")
COUNTS = tuple(f"n_{name}" for name in GROUP_MEANS)
# The segments that studies follow.
PATHS = ("RB1", "RB4", "RB10", "LB1+2", "LB10")
# How many generations they follow, from the segmental bronchus on.
_PATH_GENERATIONS = 4

# Short and narrow twigs come and go with noise, the kernel or a shift of the voxels. They count for
# nothing at the first of each pair, and in full at the second.
_RESOLVED_REACH_MM = (5.0, 25.0)
_RESOLVED_DIAMETERS_MM = (1.0, 2.0)
_PI10_PERIMETERS_MM = (6.0, 30.0)
_PI10_LEAST_BRANCHES = 8


def summarise(
    tree: Tree, measured: Sequence[Measured], volume_ml: float, is_breathed_out: bool
) -> dict[str, Any]:
    def group(ids: list[int]) -> dict[str, float | None]:
        known = {
            name: [v for n in ids if (v := measured[n].values[name]) is not None]
            for name in GROUP_MEANS
        }
        return {
            "airway_count": len(ids),
            "length_mm": sum(lengths[number] for number in ids),
            **{
                key: figure
                for name, values in known.items()
                for key, figure in (
                    (name, float(np.mean(values)) if values else None),
                    (f"n_{name}", len(values)),
                )
            },
        }

    lengths = [branch.length_mm for branch in tree.branches]
    pi10, pi10_count = _pi10_mm(measured)
    why = "too few measured walls around a perimeter of 10 mm"
    if is_breathed_out:
        pi10, why = None, "the lungs are partly breathed out, which makes the walls seem thick"
    in_segments = [b for b in tree.branches if b.segment_generation is not None]
    generations = range(max(branch.generation for branch in tree.branches) + 1)
    return {
        "airway_count": len(tree.branches),
        "resolved_airway_count": _resolved_count(tree),
        "length_mm": sum(lengths),
        "volume_ml": volume_ml,
        "pi10_mm": pi10,
        "n_pi10_mm": pi10_count,
        "empty": {} if pi10 else {"pi10_mm": why},
        "by_generation": {
            str(n): group([b.id for b in tree.branches if b.generation == n]) for n in generations
        },
        "by_lobe": {lobe: group([b.id for b in tree.branches if b.lobe == lobe]) for lobe in LOBES},
        "by_path": {
            path: {
                str(n): group(
                    [b.id for b in in_segments if (b.segment, b.segment_generation) == (path, n)]
                )
                for n in range(_PATH_GENERATIONS)
            }
            for path in PATHS
        },
        "by_level": by_level(
            [
                {
                    **vars(branch),
                    "length_mm": length_mm,
                    "measurements": own.values | {"empty": own.empty},
                }
                for branch, length_mm, own in zip(tree.branches, lengths, measured, strict=True)
            ]
        ),
    }


def scan_facts(
    spacing_mm: Sequence[float],
    direction: Sequence[float],
    quality: Quality,
    stated_thickness_mm: float | None,
) -> dict[str, float | None]:
    """From the image's spacing and direction, as ITK gives them."""
    steps = list(spacing_mm)
    # Pixels are square, so the odd step is the slices', even in a coronal or sagittal series.
    is_alone = [
        sum(math.isclose(own, other, rel_tol=0.01) for other in steps) == 1 for own in steps
    ]
    upward = int(np.abs(direction[6:]).argmax())
    between_mm = steps.pop(is_alone.index(True) if sum(is_alone) == 1 else upward)
    seen_mm = quality.slice_mm if quality.slice_mm > 1.01 * max(spacing_mm) else between_mm
    return {
        "slice_spacing_mm": between_mm,
        "slice_thickness_mm": stated_thickness_mm or seen_mm,
        "pixel_mm": max(steps),
        "noise_hu": quality.noise_hu or None,
    }


def summary_rows(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """One table: the whole tree, then each generation, then each lobe."""
    names = (*summary["by_generation"]["0"], "volume_ml", "pi10_mm", "n_pi10_mm")
    whole = {name: summary.get(name) for name in names}
    groups = {f"generation {n}": row for n, row in summary["by_generation"].items()} | summary[
        "by_lobe"
    ]
    return [
        {"group": name, **dict.fromkeys(whole), **row}
        for name, row in {"whole tree": whole, **groups}.items()
    ]


def path_rows(summary: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"path": path, "segment_generation": int(number), **row}
        for path, rows in summary["by_path"].items()
        for number, row in rows.items()
    ]


def _resolved_count(tree: Tree) -> int:
    """Each fork adds its branches in so far as they lead on through a lumen that the scan resolves.

    With sharp limits, every twig that is near one would make the count jump by two.
    """
    reach_mm, count = [0.0] * len(tree.branches), 1.0
    for branch, below in zip(tree.branches[::-1], children_of(tree)[::-1], strict=True):
        onward_mm = [reach_mm[child] for child in below]
        own = np.interp(2 * branch.radii_mm[1:], _RESOLVED_DIAMETERS_MM, (0, 1)).mean()
        reach_mm[branch.id] = branch.length_mm * own * branch.belief + max(onward_mm, default=0)
        sides = np.interp(sorted(onward_mm)[:-1], _RESOLVED_REACH_MM, (0, 1))
        # The first side branch also parts its bronchus in two.
        count += sides.sum() + sides.max(initial=0)
    return round(count)


def _pi10_mm(measured: Sequence[Measured]) -> tuple[float | None, int]:
    """The root of the wall area, regressed on the inner perimeter, at 10 mm; and over how many."""
    rows = [(m.values["diameter_mm"], m.values["wall_thickness_mm"]) for m in measured]
    diameter, wall = np.array([row for row in rows if None not in row], float).reshape(-1, 2).T
    perimeter, area = math.pi * diameter, math.pi * wall * (diameter + wall)
    used = (perimeter >= _PI10_PERIMETERS_MM[0]) & (perimeter <= _PI10_PERIMETERS_MM[1])
    if used.sum() < _PI10_LEAST_BRANCHES or not perimeter[used].min() < 10 < perimeter[used].max():
        return None, int(used.sum())
    line = np.polyfit(perimeter[used], np.sqrt(area[used]), 1)
    return float(np.polyval(line, 10)), int(used.sum())
