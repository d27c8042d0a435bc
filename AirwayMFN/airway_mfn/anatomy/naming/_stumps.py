"""Find what is left of the bronchus of a lobe or a lung that is removed or blocked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from airway_mfn.anatomy.naming._atlas import LEFT, LOBE_OF, RIGHT
from airway_mfn.anatomy.naming._scores import Subtrees
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree, lineage

# With less tree than this, a lobar bronchus supplies no lobe.
STUMP_MM = 45.0
_LEAST_RADIUS_SHARE = 0.3
_LEAST_COSINE = 0.35
STUMP_BELIEF = 0.7


@dataclass(frozen=True)
class _Site:
    """The bronchi that it can leave, and the way that it sets off, in LPS."""

    parents: tuple[str, ...]
    heading: tuple[float, float, float]


_SITES = {
    RIGHT: _Site(("Trachea",), (-0.6, 0, -0.8)),
    LEFT: _Site(("Trachea",), (0.75, 0, -0.65)),
    "RUL": _Site((RIGHT,), (-0.95, 0, 0.25)),
    "RML": _Site(("BronInt", RIGHT), (-0.5, -0.7, -0.5)),
    "RLL": _Site(("BronInt", RIGHT, "RML"), (-0.35, 0.35, -0.85)),
    "LUL": _Site((LEFT,), (0.9, -0.4, 0.1)),
    "LLL": _Site((LEFT,), (0.45, 0.4, -0.8)),
}


def stumps_in(tree: Tree, subtrees: Subtrees, names: Mapping[int, str]) -> dict[int, str]:
    """For each lobe or lung that `names` lack, the short, wide dead end that heads its way."""
    present = {*names.values(), *(LOBE_OF.get(name) for name in names.values())}
    present |= {side for side in (RIGHT, LEFT) if any(n and n[0] == side[0] for n in present)}
    found: dict[int, str] = {}
    for name, site in ((name, site) for name, site in _SITES.items() if name not in present):
        fits = {
            branch.id: _cosine(subtrees.middle_mm[branch.id] - branch.points[0], site.heading)
            for branch in tree.branches[1:]
            if branch.id not in names
            and branch.id not in found
            and subtrees.length_mm[branch.id] < STUMP_MM
            and _bronchus_above(tree, branch, names) in site.parents
            and subtrees.radius_mm[branch.id]
            > _LEAST_RADIUS_SHARE * subtrees.radius_mm[branch.parent or 0]
        }
        if fits and max(fits.values()) > _LEAST_COSINE:
            stump = tree.branches[max(fits, key=fits.__getitem__)]
            found[stump.id] = name
            # With only one lobe below it, the trunk was taken for that lobe's bronchus.
            if stump.parent and names.get(stump.parent) == "RML":
                others = (
                    b.id for b in tree.branches if b.parent == stump.parent and b is not stump
                )
                found[max(others, key=subtrees.length_mm.__getitem__)] = "RML"
                found[stump.parent] = "BronInt"
    named = {*names, *found}
    return {_from_its_start(tree, stump, named): name for stump, name in found.items()}


def _from_its_start(tree: Tree, stump: int, named: set[int]) -> int:
    """A parent that leads to no other named bronchus is the same lobe's, as in a collapse."""
    parent = tree.branches[stump].parent or 0
    is_shared = any(above.id == parent for n in named - {stump} for above in lineage(tree, n))
    return stump if is_shared or not parent else parent


def _bronchus_above(tree: Tree, branch: Branch, names: Mapping[int, str]) -> str | None:
    """A trunk that has lost all but one lobe has no name of its own, and counts as its parent."""
    parent = tree.branches[branch.parent or 0]
    return names.get(parent.id) or names.get(parent.parent or 0)


def _cosine(first: Array, second: tuple[float, float, float]) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
