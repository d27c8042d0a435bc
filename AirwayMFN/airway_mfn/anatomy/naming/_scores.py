"""How well each subtree fits each set of a region's parts, as log likelihoods."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from airway_mfn.anatomy.naming._atlas import (
    HEADINGS,
    LEFT,
    LOBES,
    NAMES,
    REGIONS,
    RIGHT,
    Region,
    names_within,
)
from airway_mfn.anatomy.naming._posture import own_lengths_mm, subtree_lengths_and_middles
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree

# Headings scatter by about 19 degrees, bearings by 13, and shares by a factor of 2.
_HEADING_WEIGHT, _BEARING_WEIGHT = 9.0, 18.0
_SHARE_WEIGHT = 1.2
_SIDE_WEIGHT = 7.0
# A part should take in its whole subtree, and leave little to side branches.
_COVER_WEIGHT = 10.0
# A lobe that has turned as a whole takes its parts with it.
_TURN_SHARE = 0.7
# At a trifurcation any two parts may share a millimetre or two, but not a long bronchus.
_UNUSUAL_TRUNK, _UNUSUAL_TRUNK_PER_MM, _LONG_TRUNK_MM = 1.0, 0.5, 14.0
_USERS_WORD = 60.0
_FULL_LUNG_MM = 800.0


@dataclass(frozen=True)
class Subtrees:
    """For each branch: its own length, radius and start, its subtree's length, middle and side,
    and the users' names in it."""

    length_mm: Array
    own_length_mm: Array
    radius_mm: Array
    start_mm: Array
    middle_mm: Array
    leftward: Array
    given_below: list[set[str]]
    given: Mapping[int, str]


def describe_subtrees(tree: Tree, given: Mapping[int, str]) -> Subtrees:
    own = own_lengths_mm(tree)
    length, middle = subtree_lengths_and_middles(tree, own)
    below = [{given[b.id]} if given.get(b.id) in NAMES else set() for b in tree.branches]
    for branch in tree.branches[::-1]:
        if branch.parent is not None:
            below[branch.parent] |= below[branch.id]
    trachea = tree.branches[0].points
    # From the midline: with one lung the first fork is no carina, and lies off to one side.
    leftward = np.tanh((middle[:, 0] - trachea[: len(trachea) // 2 + 1, 0].mean()) / 20)
    starts = np.array([branch.points[0] for branch in tree.branches])
    distal = [branch.radii_mm[len(branch.radii_mm) // 2 :].tolist() for branch in tree.branches]
    radii = np.array([sum(half) / len(half) for half in distal])
    return Subtrees(length, own, radii, starts, middle, leftward, below, given)


def set_scores(
    subtrees: Subtrees, name: str, branches: list[int], taken: Collection[str], lacking: int = 0
) -> Array:
    """(branches, sets). The first branch is the region's own; `taken` are names given elsewhere.

    A usual trunk is no less so without one of the parts in `lacking`, which the region may lack.
    """
    region = REGIONS[name]
    states = np.arange(1 << len(region.parts))
    usual = [0, region.common, states[-1], *map(region.bits, region.trunks)]
    usual += [bits & ~(lacking & 1 << n) for bits in usual for n in range(len(region.parts))]
    own_mm = np.minimum(subtrees.own_length_mm[branches], _LONG_TRUNK_MM)
    is_usual = np.isin(states, usual)
    scores = -np.outer(_UNUSUAL_TRUNK + _UNUSUAL_TRUNK_PER_MM * own_mm, ~is_usual)
    # A trunk accounts for its own length, as a part does for its subtree's.
    own_share = subtrees.own_length_mm[branches] / subtrees.length_mm[branches[0]]
    scores += _COVER_WEIGHT * np.outer(own_share, states > 0)
    scores[0] = 0
    share = subtrees.length_mm[branches] / subtrees.length_mm[branches[0]]
    # By Murray's law a bronchus's width tells its share too, however little of its tree is seen.
    flow = np.minimum(subtrees.radius_mm[branches] / subtrees.radius_mm[branches[0]], 1) ** 3
    middle, origin = subtrees.middle_mm[branches], subtrees.start_mm[branches[0]]
    if name != "Trachea" and branches[0] == 0 and len(subtrees.start_mm) > 1:
        # With one lung, the trachea runs on into the main bronchus.
        origin = subtrees.start_mm[1] + np.array([15 if name == RIGHT else -30, 0, 25])
    heading, bearing = unit(middle - subtrees.start_mm[branches]), unit(middle - origin)
    if name not in ("Trachea", RIGHT, LEFT):
        turn = _TURN_SHARE * (heading[0] - unit(np.array(HEADINGS[name])))
        heading, bearing = unit(heading - turn), unit(bearing - turn)
    given = [subtrees.given.get(branch) for branch in branches]
    for number, part in enumerate(region.parts):
        fit = _HEADING_WEIGHT * (heading @ unit(np.array(part.heading)) - 1)
        fit += _BEARING_WEIGHT * (bearing @ unit(np.array(part.bearing)) - 1)
        if part.name in (RIGHT, LEFT):
            fit = _SIDE_WEIGHT * (part.heading[0] * subtrees.leftward[branches] - 1)
        inner = names_within(part.name) - {part.name}
        vouched = [
            own == part.name or bool(subtrees.given_below[branch] & inner)
            for branch, own in zip(branches, given, strict=True)
        ]
        scores[:, 1 << number] = (
            fit
            - _SHARE_WEIGHT * np.log(np.sqrt(share * flow) / part.share) ** 2
            + _COVER_WEIGHT * share
            + _USERS_WORD * (np.array(vouched) - 0.5 * (part.name in taken))
        )
    for parts, trunk in region.trunks.items():
        scores[:, region.bits(parts)] += [
            _USERS_WORD * (own is not None and own == trunk) for own in given
        ]
    scores[0] -= _absence_costs(region, states, subtrees.length_mm[branches[0]])
    return scores


def _absence_costs(region: Region, states: Array, length_mm: float) -> Array:
    """A lobe goes as a whole, and is no less likely to for having several parts.

    Where little of a lung's tree is seen, a part of a lobe is easily missed.
    """
    lacks = 1 - (states[:, None] >> np.arange(len(region.parts)) & 1)
    each = np.array([part.absence for part in region.parts])
    is_lung = region in (REGIONS[RIGHT], REGIONS[LEFT])
    sparse = np.clip(length_mm / _FULL_LUNG_MM, 0.5, 1) if is_lung else 1
    eased = each * [1 if part.name in LOBES or part.is_variant else sparse for part in region.parts]
    costs = lacks @ eased
    for parts in (parts for parts, trunk in region.trunks.items() if trunk in LOBES):
        own = [part.name in parts for part in region.parts]
        costs -= (states & region.bits(parts) == 0) * (eased[own].sum() - each[own].max())
    return costs
