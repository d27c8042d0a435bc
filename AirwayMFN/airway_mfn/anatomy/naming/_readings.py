"""Choose which lobes each lung has and which branches supply them, by belief propagation.

A reading is a set of lobes for the trachea. Each branch supplies the union of its children's sets.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from airway_mfn.anatomy.naming._atlas import (
    BIT_OF,
    LEFT,
    LEFT_LOBES,
    LOBE_OF,
    RIGHT,
    RIGHT_LOBES,
    longest_stump_mm,
)
from airway_mfn.anatomy.naming._central import CentralTree, central_tree
from airway_mfn.anatomy.naming._lobe_network import FLIPS, judged
from airway_mfn.anatomy.naming._posture import lying_straight, transformed
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._unions import UnionTree
from airway_mfn.tree._branches import Tree, lineage

_SETS = np.arange(RIGHT_LOBES + LEFT_LOBES + 1)
_IS_ONE_LOBE = np.isin(_SETS, list(BIT_OF.values()))
# Neighbours see much the same, so each one's word counts for only this much.
_BRANCH_WEIGHT = 0.35
_OVERLAP_COST = 0.5
_USERS_WORD = 200.0
# Headers are seldom wrong, and a mirror that is taken for granted would swap every name.
_FLIP_LOG_ODDS = np.array([0.0, -3.0, -4.5, -4.5])


@dataclass(frozen=True)
class Clues:
    """What is known besides the tree's shape.

    `names` are the user's, by branch. `crossing` gives for each branch the log odds against its
    subtree being of one lobe, for lying on both sides of a fissure. `parting` gives those
    against its being of several, for lying between the same fissures.
    """

    names: Mapping[int, str] = field(default_factory=dict)
    absent: Collection[str] = ()
    crossing: Array | None = None
    parting: Array | None = None


@dataclass(frozen=True)
class Reading:
    """By branch: the set of lobes that it supplies, and the belief in that."""

    supplied: Array
    belief: Array


class Readings:
    """`upright` is the tree as it would lie in a supine patient with a true header, and `flip`
    the signs of the axes that this took."""

    def __init__(self, tree: Tree, clues: Clues) -> None:
        self._tree, self.upright = tree, lying_straight(tree)
        central = central_tree(self.upright, clues.names)
        scores, flips = judged(central, clues.absent)
        self.flip = FLIPS[np.argmax(flips + _FLIP_LOG_ODDS)]
        if (self.flip < 0).any():
            self.upright = transformed(self.upright, np.diag(self.flip))
            central = central_tree(self.upright, clues.names)
            scores, _ = judged(central, clues.absent)
        self._central, scores = central, _BRANCH_WEIGHT * scores
        if clues.crossing is not None:
            scores -= np.outer(clues.crossing[central.branches], _IS_ONE_LOBE)
        if clues.parting is not None:
            scores -= np.outer(clues.parting[central.branches], _SETS & (_SETS - 1) > 0)
        scores -= _USERS_WORD * _against_absence(central, clues.absent)
        self._infer(scores)
        if against := [self._against_name(*pair) for pair in clues.names.items()]:
            self._infer(scores - _USERS_WORD * sum(against))

    def _infer(self, scores: Array) -> None:
        self._network = UnionTree(self._central.parents.tolist(), scores, _OVERLAP_COST)
        self._beliefs = self._network.beliefs()

    def ranked(self, least_belief: float) -> list[Reading]:
        """The likeliest, and then any others with this much belief."""
        order = np.argsort(-self._beliefs[0])
        count = max(np.count_nonzero(self._beliefs[0] >= least_belief), 1)
        return [self._reading(int(lobes)) for lobes in order[:count]]

    def _reading(self, lobes: int) -> Reading:
        sets, central = self._network.likeliest(lobes), self._central
        # Whether a twig beside it is a stump is no doubt of which lobes a trunk leads to.
        trees = sets[_IS_ONE_LOBE[sets] & _is_more_than_stump(central)]
        compared = np.bitwise_or.reduce(trees) | sets * _IS_ONE_LOBE[sets]
        is_alike = (_SETS ^ sets[:, None]) & compared[:, None] == 0
        supplied, belief = np.full(len(self._tree.branches), -1), np.zeros(len(self._tree.branches))
        supplied[central.branches], belief[central.branches] = (
            sets,
            (self._beliefs * is_alike).sum(1),
        )
        for branch in self._tree.branches[1:]:
            above = supplied[branch.parent]
            if _IS_ONE_LOBE[above] or supplied[branch.id] < 0:
                supplied[branch.id] = above * _IS_ONE_LOBE[above]
                belief[branch.id] = belief[branch.parent]
        return Reading(supplied, belief)

    def _against_name(self, branch: int, name: str) -> Array:
        """(branches, sets): whether that would contradict the user's name for this branch."""
        central = self._central
        against, own = np.zeros(self._beliefs.shape), central.branches == branch
        if name in LOBE_OF:
            bit = BIT_OF[LOBE_OF[name]]
            against[own] = bit != _SETS
            if name in BIT_OF and self._beliefs[own, bit] < 0.5:
                # The user has moved the lobe, so it is no longer where it was.
                above = {each.id for each in lineage(self._tree, branch)}
                is_below = own.copy()
                for node, parent in enumerate(central.parents):
                    is_below[node] |= is_below[parent]
                against[~is_below & ~np.isin(central.branches, list(above))] = _SETS & bit > 0
        elif name in (RIGHT, LEFT, "BronInt"):
            allowed = {RIGHT: RIGHT_LOBES, LEFT: LEFT_LOBES}.get(name, RIGHT_LOBES - BIT_OF["RUL"])
            against[own] = (_SETS & ~allowed > 0) | (_SETS == 0)
        return against


def _against_absence(central: CentralTree, absent: Collection[str]) -> Array:
    """An absent lobe can have a stump, and no more."""
    bits = sum(BIT_OF[lobe] for lobe in set(absent))
    is_fork = np.isin(np.arange(len(central.parents)), central.parents[1:])
    is_absent = np.where(is_fork[:, None], _SETS & ~bits == 0, True) & (_SETS & bits > 0)
    return is_absent & _is_more_than_stump(central)[:, None]


def _is_more_than_stump(central: CentralTree) -> Array:
    return central.length_mm >= longest_stump_mm(central.length_mm[0])
