"""The figures by which lobes are compared before valves are placed. None recommends anything."""

from collections.abc import Collection
from typing import Any

import numpy as np

from airway_mfn.anatomy.lungs._division import Division
from airway_mfn.anatomy.lungs._lungs import Basis, Borders, Patch
from airway_mfn.anatomy.lungs._parts import FISSURES, LOBE_LABELS, Part
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._volume import nearest_image_voxels

_EMPHYSEMA = ("laa950", "laa910")
VALVE_COLUMNS = (
    *("volume_ml", "laa950_percent", "laa910_percent", "neighbour"),
    *("laa950_difference_points", "laa910_difference_points", "fissure_completeness_percent"),
)
# Vessels at the hilum hide only a few per cent of a healthy border.
_MOST_HIDDEN_SHARE = 1 / 3
# A border that comes this near the top or bottom of the scan may be cut off.
_NEAR_END_MM = 10.0
# So small a part of it there is only its tip, and does not count.
_TIP_MM2 = 200.0


def _between(lungs: Division, borders: Borders, lobe: str, others: Collection[str]) -> Borders:
    labels = LOBE_LABELS[lungs.parts[borders.cells]]
    own = (labels == _label(lobe)).any(axis=1) & np.isin(labels, [*map(_label, others)]).any(axis=1)
    return Borders(*(column[own] for column in vars(borders).values()))


def completeness_percent(
    lungs: Division, lobe: str, others: Collection[str], missing: Collection[str]
) -> float | str:
    """Of the lobe's border with those others, or why there is none. `missing` have no airways."""
    present = [other for other in others if lungs.volume_ml(other)]
    if not (present and lungs.volume_ml(lobe)):
        return f"there is no {lobe if present else ' or '.join(others)}"
    if isinstance(borders := lungs.lungs.borders, str):
        return borders
    cells, labels = lungs.lungs.cells, LOBE_LABELS[lungs.parts]
    for each in (lobe, *present):
        if each in (*lungs.airless, *missing) and Basis.GIVEN not in cells.basis:
            return f"the outline of the {each} is an estimate"
    own = _between(lungs, borders, lobe, present)
    beside = cells.compartment[np.isin(labels, [*map(_label, present)])]
    if not len(own.shows) or np.isin(cells.compartment[labels == _label(lobe)], beside).any():
        return "no fissure was sought between these lobes as they are named: extract again"
    around_mm = own.place_mm[:, None] + np.outer((-1, 1), (0, 0, _NEAR_END_MM))
    is_inside = nearest_image_voxels(lungs.lungs.frame, lungs.lungs.shape, around_mm)[1].all(axis=1)
    if own.area_mm2[~is_inside].sum(dtype=float) > _TIP_MM2:
        return "the scan does not cover the whole border"
    areas = np.bincount(own.shows, own.area_mm2, len(Patch))
    if areas[Patch.HIDDEN] > _MOST_HIDDEN_SHARE * areas.sum():
        return "noise or solid tissue hides over a third of the border"
    return float(100 * areas[Patch.FISSURE] / (areas[Patch.FISSURE] + areas[Patch.GAP]))


def with_valve_figures(
    densities: dict[str, Any], lungs: Division, missing: Collection[str]
) -> dict[str, Any]:
    by_fissure = {
        name: completeness_percent(lungs, *lobes, missing) for name, lobes in FISSURES.items()
    }
    by_lobe, reasons = {}, _reasons(by_fissure)
    for lobe, row in densities["by_lobe"].items():
        others = [n for n in LOBES if n != lobe and Part.of(n).side == Part.of(lobe).side]
        present = [other for other in others if lungs.volume_ml(other)]
        # The middle lobe is too small to take up another's room, unless it alone is left.
        neighbours = [other for other in present if other != "RML"] or present
        figures = _differences(row, [densities["by_lobe"][other] for other in neighbours])
        unknown = [why for name, why in reasons.items() if _borders_on(name, lobe, present)]
        figures["fissure_completeness_percent"] = (
            unknown[0] if unknown else completeness_percent(lungs, lobe, others, missing)
        )
        empty = _reasons(figures)
        by_lobe[lobe] = row | {"neighbour": " and ".join(neighbours) or None} | figures
        by_lobe[lobe] |= dict.fromkeys(empty) | {"empty": row["empty"] | empty}
    return densities | {
        "by_lobe": by_lobe,
        "fissure_completeness_percent": by_fissure | dict.fromkeys(reasons),
        "fissure_completeness_empty": reasons,
    }


def valve_rows(densities: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"lobe": lobe, **{key: row[key] for key in VALVE_COLUMNS}}
        for lobe, row in densities["by_lobe"].items()
    ]


def measured_borders(lungs: Division, densities: dict[str, Any]) -> dict[str, Borders]:
    """Those of the fissures that have a figure."""
    borders, empty = lungs.lungs.borders, densities["fissure_completeness_empty"]
    return {
        name: _between(lungs, borders, *lobes)
        for name, lobes in FISSURES.items()
        if isinstance(borders, Borders) and name not in empty
    }


def _borders_on(fissure: str, lobe: str, others: Collection[str]) -> bool:
    lower, upper = FISSURES[fissure]
    across = upper if lobe == lower else [lower] * (lobe in upper)
    return any(other in others for other in across)


def _differences(row: dict[str, Any], neighbours: list[dict[str, Any]]) -> dict[str, float | str]:
    why = row["empty"].get("volume_ml") or ("" if neighbours else "it has no neighbour")
    volumes = [other["volume_ml"] for other in neighbours]
    return {
        f"{name}_difference_points": why
        or row[key] - float(np.average([other[key] for other in neighbours], weights=volumes))
        for name in _EMPHYSEMA
        for key in [f"{name}_percent"]
    }


def _reasons(figures: dict[str, float | str]) -> dict[str, str]:
    return {name: why for name, why in figures.items() if isinstance(why, str)}


def _label(lobe: str) -> int:
    return LOBES.index(lobe) + 1
