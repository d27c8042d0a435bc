"""The share of the lung that each branch, and each outlet of a surface, supplies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.lungs._lungs import Basis
from airway_mfn.anatomy.lungs._parts import LOBE_LABELS
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.anatomy.naming._posture import subtree_sums
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, children_of

# So many points give a lobe's share to about a third of a percentage point.
_LUNG_POINTS = 20_000
# So does a lattice with this step, where only the tree is known.
_LATTICE_MM = 7.0
_AROUND_TREE_MM = 25.0
# Every tip leads somewhere, even one that none of the points is nearest to.
_LEAST_POINTS = 0.5


@dataclass(frozen=True, eq=False)
class Supply:
    """`shares` are by branch, each with all below it. `whole` says what they are shares of."""

    shares: Array
    whole: str


def supply_of(outcome: Outcome) -> Supply:
    """A place in the lung goes to the nearest tip; where the lobes are known, of its own lobe."""
    tree = outcome.tree
    tips = [b for b, below in zip(tree.branches, children_of(tree), strict=True) if not below]
    # The stump of a lobe that was removed, or is blocked, does not feed its neighbours.
    without = {*outcome.missing, *outcome.absent}
    tips = [tip for tip in tips if tip.lobe not in without] or tips
    ends = [tip.points[::-3] for tip in tips]
    points, counts = np.concatenate(ends), list(map(len, ends))
    owners = np.repeat([tip.id for tip in tips], counts)
    labels = np.repeat([("", *LOBES).index(tip.lobe or "") for tip in tips], counts)
    places, lobes, whole = _lung_around(outcome, points)
    fed = np.zeros(len(tree.branches))
    for lobe in np.unique(lobes):
        if len(own := np.flatnonzero((labels == lobe) | (lobe == 0))):
            nearest = KDTree(points[own]).query(places[lobes == lobe])[1]
            fed += np.bincount(owners[own[nearest]], minlength=len(fed))
    fed[owners] = fed[owners].clip(_LEAST_POINTS)
    return Supply(subtree_sums(tree, fed / fed.sum()), whole)


def outlet_shares(tree: Tree, supply: Supply, outlets: Sequence[int]) -> Array:
    """The share of a branch that leads to no outlet goes to its parent, and on to the others."""
    is_outlet = np.isin(np.arange(len(tree.branches)), outlets)
    kept = {*np.flatnonzero(subtree_sums(tree, 1 * is_outlet)).tolist()}
    shares = np.ones(len(tree.branches))
    for parent, children in enumerate(children_of(tree)):
        if own := [child for child in children if child in kept]:
            weights = supply.shares[own] if supply.shares[own].any() else np.ones(len(own))
            shares[own] = shares[parent] * weights / weights.sum()
    return shares[[*outlets]]


def _lung_around(outcome: Outcome, airways_mm: Array) -> tuple[Array, Array, str]:
    """Points spread evenly through it, the lobe of each or 0, and what they fill."""
    if division := outcome.lungs:
        places = division.points_mm(_LUNG_POINTS)
        cells = division.lungs.cells_at(places)
        has_air = division.lungs.cells.basis[cells] != Basis.AIRLESS
        return places[has_air], LOBE_LABELS[division.parts[cells[has_air]]], "lung"
    places, whole = outcome.candidates.lung_mm, "aerated lung"
    if not len(places):
        low, high = airways_mm.min(0) - _AROUND_TREE_MM, airways_mm.max(0) + _AROUND_TREE_MM
        axes = [np.arange(start, stop, _LATTICE_MM) for start, stop in zip(low, high, strict=True)]
        lattice = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
        away = KDTree(airways_mm).query(lattice, distance_upper_bound=_AROUND_TREE_MM)[0]
        places = lattice[np.isfinite(away)]
        whole = f"space within {_AROUND_TREE_MM:.0f} mm of the airways"
    return places, np.zeros(len(places), int), whole
