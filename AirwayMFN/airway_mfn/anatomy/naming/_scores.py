"""How well each subtree fits each set of a region's parts, as log likelihoods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from airway_mfn.anatomy.naming._atlas import HEADINGS, LOBE_OF, LOBES, REGIONS, Region, names_within
from airway_mfn.anatomy.naming._posture import own_moments, subtree_sums
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree

# Headings scatter by about 19 degrees.
_HEADING_WEIGHT = 9.0
# Bearings scatter by about 13 degrees.
_BEARING_WEIGHT = 18.0
# Shares scatter by a factor of 2.
_SHARE_WEIGHT = 1.2
# A branch with this much of its region behind it is still the region's own bronchus.
_OWN_BRONCHUS_SHARE = 0.85
# Surgery and scars bend bronchi far, but leave the parts in their order among each other.
_AMONG_WEIGHT = 12.0
# What it costs to explain a part by that order alone.
_DISPLACED_COST = 2.5
# A part should take in its whole subtree, and leave little to side branches.
_COVER_WEIGHT = 10.0
# In these, bearings scatter more, and so weigh less.
_LARGE_LOBES = ("RLL", "LUL", "LLL")
_LARGE_LOBE_BEARING_WEIGHT = 6.0
# A lobe that has turned as a whole takes its parts with it.
_TURN_SHARE = 0.7
# At a trifurcation any two parts may share a millimetre or two, so that costs little.
_UNUSUAL_TRUNK = 1.0
# They seldom share a long bronchus, so the cost grows with its length.
_UNUSUAL_TRUNK_PER_MM = 0.5
# Beyond this length it grows no more.
_LONG_TRUNK_MM = 14.0
# A trunk that the atlas knows as a rare variant costs half as much.
_RARE_TRUNK = 0.5
# So does each millimetre of it.
_RARE_TRUNK_PER_MM = 0.25
# Not even a usual trunk is long: each millimetre past the first of these costs the second.
_USUAL_TRUNK_MM = 10.0
_USUAL_TRUNK_PER_MM = 0.25
_USERS_WORD = 60.0


@dataclass(frozen=True)
class Subtrees:
    """For each branch: its radius and start, and the users' names in its subtree.

    Its `own` moments and those `below` are (branches, lobes, 4): a length, and that times a middle.
    """

    radius_mm: Array
    start_mm: Array
    given_below: list[set[str]]
    given: Mapping[int, str]
    own: Array
    below: Array

    def of_lobe(self, lobe: str) -> "Subtrees":
        """As if the other lobes had no length."""
        only = [LOBES.index(lobe)]
        given = [{name for name in own if LOBE_OF[name] == lobe} for own in self.given_below]
        return replace(self, given_below=given, own=self.own[:, only], below=self.below[:, only])

    @cached_property
    def own_length_mm(self) -> Array:
        return self.own[..., 0].sum(axis=1)

    @cached_property
    def length_mm(self) -> Array:
        return self.below[..., 0].sum(axis=1)

    @cached_property
    def middle_mm(self) -> Array:
        return self.below[..., 1:].sum(axis=1) / self.length_mm.clip(1e-9)[:, None]


def describe_subtrees(tree: Tree, given: Mapping[int, str], lobes: Mapping[int, str]) -> Subtrees:
    """`lobes` has the branches that supply only one."""
    own, ids = np.zeros((len(tree.branches), len(LOBES), 4)), list(lobes)
    own[ids, [LOBES.index(lobe) for lobe in lobes.values()]] = own_moments(tree)[ids]
    below = [{given[b.id]} if given.get(b.id) in LOBE_OF else set() for b in tree.branches]
    for branch in tree.branches[:0:-1]:
        below[branch.parent or 0] |= below[branch.id]
    starts = np.array([branch.points[0] for branch in tree.branches])
    distal = [branch.radii_mm[len(branch.radii_mm) // 2 :].tolist() for branch in tree.branches]
    radii = np.array([sum(half) / len(half) for half in distal])
    return Subtrees(radii, starts, below, given, own, subtree_sums(tree, own))


def set_scores(subtrees: Subtrees, name: str, branches: list[int], lacking: int = 0) -> Array:
    """(branches, sets). The first branch is the region's own.

    A usual trunk is no less so without one of the parts in `lacking`, which the region may lack.
    """
    region = REGIONS[name]
    bearing_weight = _LARGE_LOBE_BEARING_WEIGHT if name in _LARGE_LOBES else _BEARING_WEIGHT
    states = np.arange(1 << len(region.parts))
    scores = -_trunk_costs(region, subtrees.own_length_mm[branches], lacking)
    # A trunk accounts for its own length, as a part does for its subtree's.
    own_share = subtrees.own_length_mm[branches] / subtrees.length_mm[branches[0]]
    scores += _COVER_WEIGHT * np.outer(own_share, states > 0)
    scores[0] = 0
    share = subtrees.length_mm[branches] / subtrees.length_mm[branches[0]]
    size = np.sqrt(share * _flows(subtrees.radius_mm[branches], share, has_own=branches[0] > 0))
    middle, starts = subtrees.middle_mm[branches], subtrees.start_mm[branches]
    # Where a lobe's parts leave a trunk one by one, it begins with the first of them.
    origin = starts[np.argmax(subtrees.own_length_mm[branches] > 0)]
    bearing = unit(middle - origin)
    turn = _TURN_SHARE * (bearing[0] - unit(np.array(HEADINGS[name])))
    heading, bearing = unit(unit(middle - starts) - turn), unit(bearing - turn)
    among = unit(middle - middle[0])
    bearings = unit(np.array([part.bearing for part in region.parts]))
    usual_middle = np.average(bearings, 0, [part.share for part in region.parts])
    given = [subtrees.given.get(branch) for branch in branches]
    for number, part in enumerate(region.parts):
        fit = _HEADING_WEIGHT * (heading @ unit(np.array(part.heading)) - 1)
        fit += bearing_weight * (bearing @ unit(np.array(part.bearing)) - 1)
        way = unit(unit(np.array(part.bearing)) - usual_middle)
        fit = np.logaddexp(fit, _AMONG_WEIGHT * (among @ way - 1) - _DISPLACED_COST)
        inner = names_within(part.name) - {part.name}
        vouched = [
            own == part.name or bool(subtrees.given_below[branch] & inner)
            for branch, own in zip(branches, given, strict=True)
        ]
        scores[:, 1 << number] = (
            fit
            - _SHARE_WEIGHT * _size_misfit(size / part.share)
            + _COVER_WEIGHT * share
            + _USERS_WORD * np.array(vouched)
        )
    # No part begins on a trunk that other lobes share.
    scores[np.ix_(subtrees.own_length_mm[branches] == 0, 1 << np.arange(len(region.parts)))] = -50
    lacks = 1 - (states[:, None] >> np.arange(len(region.parts)) & 1)
    scores[0] -= lacks @ [part.absence for part in region.parts]
    return scores


def _trunk_costs(region: Region, own_mm: Array, lacking: int) -> Array:
    """(branches, sets): of those parts sharing a bronchus of this length."""
    states = np.arange(1 << len(region.parts))
    usual = [0, region.whole, *map(region.bits, region.trunks)]
    usual += [bits & ~(lacking & 1 << n) for bits in usual for n in range(len(region.parts))]
    counted_mm = np.minimum(own_mm, _LONG_TRUNK_MM)
    costs = np.outer(_UNUSUAL_TRUNK + _UNUSUAL_TRUNK_PER_MM * counted_mm, ~np.isin(states, usual))
    for trunk in region.rare_trunks:
        costs[:, region.bits(trunk)] = _RARE_TRUNK + _RARE_TRUNK_PER_MM * counted_mm
    # The region's own bronchus can be long, as the lower lobe's is without a middle lobe.
    is_shared = (states & (states - 1) > 0) & (states != region.whole)
    costs[1:] += np.outer(_USUAL_TRUNK_PER_MM * (own_mm[1:] - _USUAL_TRUNK_MM).clip(0), is_shared)
    return costs


def _flows(radii: Array, share: Array, *, has_own: bool) -> Array:
    """By Murray's law a bronchus's width tells its share too, however little of its tree is seen.

    The region's own bronchus counts where it is narrowest, since a twig can cut off its wide mouth.
    """
    is_own = share > _OWN_BRONCHUS_SHARE
    is_own[0] = has_own
    whole = radii[is_own].min() ** 3 if is_own.any() else 1.3 * radii[1:].max() ** 3
    return np.asarray(np.minimum(radii**3 / whole, 1))


def _size_misfit(times_usual: Array) -> Array:
    """A scan often shows little of a part, but never more than there is."""
    squares = np.log(times_usual) ** 2
    return np.where(times_usual < 1, np.log1p(squares), squares)
