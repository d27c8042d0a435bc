"""How well each subtree fits each set of a region's parts, as log likelihoods."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from airway_mfn._volume import Array
from airway_mfn.anatomy._atlas import HEADINGS, LEFT, NAMES, REGIONS, RIGHT, names_within
from airway_mfn.anatomy._tree import Tree

# Headings scatter by about 15 degrees, and shares by a factor of 2.
_HEADING_WEIGHT = 14.0
_SHARE_WEIGHT = 1.2
# A part should take in its whole subtree, and leave little to side branches.
_COVER_WEIGHT = 13.0
# A lobe that has turned as a whole takes its parts with it.
_TURN_SHARE = 0.7
_UNUSUAL_TRUNK = 3.0
_USERS_WORD = 60.0


@dataclass(frozen=True)
class Subtrees:
    """For each branch: its subtree's length, heading and side, and the users' names in it."""

    length_mm: Array
    heading: Array
    leftward: Array
    given_below: list[set[str]]
    given: Mapping[int, str]


def describe_subtrees(tree: Tree, given: Mapping[int, str]) -> Subtrees:
    length = np.array([max(branch.length_mm, 0.1) for branch in tree.branches])
    moment = length[:, None] * [branch.points.mean(axis=0) for branch in tree.branches]
    below = [{given[b.id]} if given.get(b.id) in NAMES else set() for b in tree.branches]
    for branch in tree.branches[::-1]:
        if branch.parent is not None:
            length[branch.parent] += length[branch.id]
            moment[branch.parent] += moment[branch.id]
            below[branch.parent] |= below[branch.id]
    middle, trachea = moment / length[:, None], tree.branches[0].points
    # From the midline: with one lung the first fork is no carina, and lies off to one side.
    leftward = np.tanh((middle[:, 0] - trachea[: len(trachea) // 2 + 1, 0].mean()) / 20)
    heading = _unit(middle - [branch.points[0] for branch in tree.branches])
    return Subtrees(length, heading, leftward, below, given)


def set_scores(subtrees: Subtrees, name: str, branches: list[int], taken: Collection[str]) -> Array:
    """(branches, sets). The first branch is the region's own; `taken` are names given elsewhere."""
    region = REGIONS[name]
    states = np.arange(1 << len(region.parts))
    usual = [0, region.common, states[-1], *map(region.bits, region.trunks)]
    scores = np.tile(np.where(np.isin(states, usual), 0.0, -_UNUSUAL_TRUNK), (len(branches), 1))
    scores[0] = 0
    share = subtrees.length_mm[branches] / subtrees.length_mm[branches[0]]
    heading = subtrees.heading[branches]
    if name not in ("Trachea", RIGHT, LEFT):
        heading = _unit(heading - _TURN_SHARE * (heading[0] - _unit(np.array(HEADINGS[name]))))
    given = [subtrees.given.get(branch) for branch in branches]
    for number, part in enumerate(region.parts):
        fit = heading @ _unit(np.array(part.heading)) - 1
        if part.name in (RIGHT, LEFT):
            fit = np.sign(part.heading[0]) * subtrees.leftward[branches] / 2 - 0.5
        inner = names_within(part.name) - {part.name}
        vouched = [
            own == part.name or bool(subtrees.given_below[branch] & inner)
            for branch, own in zip(branches, given, strict=True)
        ]
        scores[:, 1 << number] = (
            _HEADING_WEIGHT * fit
            - _SHARE_WEIGHT * np.log(share / part.share) ** 2
            + _COVER_WEIGHT * share
            + _USERS_WORD * (np.array(vouched) - 0.5 * (part.name in taken))
        )
    for parts, trunk in region.trunks.items():
        scores[:, region.bits(parts)] += [
            _USERS_WORD * (own is not None and own == trunk) for own in given
        ]
    lacks = 1 - (states[:, None] >> np.arange(len(region.parts)) & 1)
    scores[0] -= lacks @ [part.absence for part in region.parts]
    return scores


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
