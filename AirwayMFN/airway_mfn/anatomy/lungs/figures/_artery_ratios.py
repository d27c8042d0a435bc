"""Each bronchus against its artery, and the two signs of bronchiectasis."""

from collections.abc import Sequence

import numpy as np

from airway_mfn.anatomy.findings._limits import THICK_SLICES_MM
from airway_mfn.anatomy.lungs._lungs import Lungs
from airway_mfn.anatomy.measuring._measurements import Measured, Scale
from airway_mfn.tree._branches import Branch, Tree

_SIGNS = ("bronchiectasis_by_ratio", "bronchiectasis_by_taper")
ARTERY_MEASURES = (
    "artery_diameter_mm",
    "lumen_to_artery",
    "outer_to_artery",
    "wall_to_artery",
    *_SIGNS,
)
_LEAST_SECTIONS = 3
# The usual criterion (Meerburg et al., Respir Med 2020;170:105954).
_DILATED = 1.0
_TAPER_OVER_MM = 20.0


def with_arteries(
    tree: Tree, measured: Sequence[Measured], lungs: Lungs, scale: Scale
) -> list[Measured]:
    extended = []
    for branch, own in zip(tree.branches, measured, strict=True):
        found = {
            **_ratios(branch, own, lungs, scale),
            "bronchiectasis_by_taper": _lacks_taper(branch, tree, measured),
        }
        if scale.spacing_mm > THICK_SLICES_MM:
            found |= dict.fromkeys(_SIGNS, "the slices are too thick")
        more = Measured.of({name: found[name] for name in ARTERY_MEASURES})
        extended.append(Measured(own.values | more.values, own.empty | more.empty))
    return extended


def _ratios(branch: Branch, own: Measured, lungs: Lungs, scale: Scale) -> dict[str, float | str]:
    lumen, wall = own.values["diameter_mm"], own.values["wall_thickness_mm"]
    if lumen is None:
        return dict.fromkeys(ARTERY_MEASURES, own.empty["diameter_mm"])
    known = np.sort(lungs.artery_mm[branch._rows[branch._rows < len(lungs.artery_mm)]])
    if (count := np.count_nonzero(np.isfinite(known))) < _LEAST_SECTIONS:
        return dict.fromkeys(ARTERY_MEASURES, "no round artery is seen beside it in the lung")
    if (artery := float(known[count // 2] + known[(count - 1) // 2]) / 2) < scale.least_diameter_mm:
        return dict.fromkeys(ARTERY_MEASURES, "its artery is narrower than the scan resolves")
    why = own.empty.get("wall_thickness_mm", "")
    return {
        "artery_diameter_mm": artery,
        "lumen_to_artery": lumen / artery,
        "outer_to_artery": why if wall is None else (lumen + 2 * wall) / artery,
        "wall_to_artery": why if wall is None else wall / artery,
        "bronchiectasis_by_ratio": lumen / artery >= _DILATED,
    }


def _lacks_taper(branch: Branch, tree: Tree, measured: Sequence[Measured]) -> float | str:
    """Whether it is as wide as the bronchus of its segment that lies 2 cm further up."""
    if (diameter := measured[branch.id].values["diameter_mm"]) is None:
        return measured[branch.id].empty["diameter_mm"]
    above, between_mm = branch, branch.length_mm / 2
    while above.segment_generation and above.parent is not None:
        above = tree.branches[above.parent]
        earlier = measured[above.id].values["diameter_mm"]
        if earlier and between_mm + above.length_mm / 2 >= _TAPER_OVER_MM:
            return diameter >= earlier
        between_mm += above.length_mm
    return "within 2 cm of its segmental bronchus, or above it"
