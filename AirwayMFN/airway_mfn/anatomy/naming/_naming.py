"""Name the bronchi, region by region: the lungs, then each one's lobes, then their segments."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from airway_mfn.anatomy.naming._atlas import (
    HEADINGS,
    LEFT_BASE,
    LOBE_OF,
    NAMES,
    REGIONS,
    RIGHT,
    RIGHT_BASE,
    SEGMENT_NAMES,
)
from airway_mfn.anatomy.naming._posture import Posture
from airway_mfn.anatomy.naming._scores import describe_subtrees, set_scores
from airway_mfn.anatomy.naming._sharing import share_out
from airway_mfn.anatomy.naming._stumps import STUMP_BELIEF, stumps_in
from airway_mfn.anatomy.naming._subsegments import subsegments_in
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree, children_of, lineage

# A wrong name is worse than none.
_LEAST_BELIEF = 0.55
# A subtree with less than this of an average part's length is not looked into.
_LEAST_SHARE = 0.45
# A few tubes are no lung, and nothing tells which bronchi they are.
_LEAST_LENGTH_MM = 100.0
# A bronchus goes on past a side branch that takes less of its subtree than this.
_SIDE_BRANCH_SHARE = 0.15
# Of the whole tree's length, and with the usual heading, for an upper lobe off the trachea.
_LOBE_SHARE, _LOBE_COSINE, _TRACHEAL_LOBE_BELIEF = 0.05, 0.7, 0.9
_BASAL_LOBES = {RIGHT_BASE: "RLL", LEFT_BASE: "LLL"}

_Names = dict[int, tuple[str, float]]


def name_tree(tree: Tree, given: Mapping[int, str] | None = None) -> Tree:
    """`given` are users' names by branch. Anatomical ones are evidence for the other branches."""
    given = given or {}
    namer = _Namer(Posture(tree).lying_straight(), given)
    if namer.length_mm >= _LEAST_LENGTH_MM or given:
        namer.name_region("Trachea", 0, 1.0)
        namer.name_tracheal_lobe()
        namer.name_stumps()
    names = {**namer.names, 0: ("Trachea", 1.0)}
    for branch, name in given.items():
        line = {each.id for each in lineage(tree, branch)}
        for other in [other for other, (own, _) in names.items() if own == name and other]:
            if other not in line and branch not in {each.id for each in lineage(tree, other)}:
                del names[other]
    anatomical = {branch: name for branch, name in given.items() if name in NAMES}
    below = namer.subsegments({branch: name for branch, (name, _) in names.items()} | anatomical)
    return _with_names(tree, names, given, below)


class _Namer:
    def __init__(self, tree: Tree, given: Mapping[int, str]) -> None:
        self._tree, self._children = tree, children_of(tree)
        self._subtrees = describe_subtrees(tree, given)
        self.length_mm = self._subtrees.length_mm[0]
        self.names: _Names = {}

    def name_region(self, name: str, root: int, belief: float) -> None:
        if belief < _LEAST_BELIEF:
            return
        self.names.setdefault(root, (name, belief))
        length, region = self._subtrees.length_mm, REGIONS.get(name)
        if region is None:
            for child in self._children[root]:
                if length[child] > (1 - _SIDE_BRANCH_SHARE) * length[self._children[root]].sum():
                    self.name_region(name, child, belief)
            return
        children, branches = {}, [root]
        for branch in branches:
            large = length[branch] >= _LEAST_SHARE * length[root] / len(region.parts)
            children[branch] = (
                self._children[branch] if large or self._subtrees.given_below[branch] else []
            )
            branches += children[branch]
        beliefs = self._shared_out(name, children, lacking=0)
        if lacking := region.common & ~int(beliefs[root].argmax()):
            beliefs = self._shared_out(name, children, lacking)
        self._name_trunks(name, beliefs, int(beliefs[root].argmax()), belief)
        # A variant comes last among the parts. Named first, it is not sought again in its lobe.
        for number, part in reversed(list(enumerate(region.parts))):
            # Doubt over whether a part begins before or after a twig is no doubt of the part.
            within: dict[int | None, float] = {}
            for branch in branches:
                above = within.get(self._tree.branches[branch].parent, 0.0)
                within[branch] = above + float(beliefs[branch][1 << number])
            if sure := [branch for branch in branches if belief * within[branch] >= _LEAST_BELIEF]:
                start = max(sure, key=lambda branch: length[branch])
                below = [within[child] for child in children[start]]
                self.name_region(part.name, start, min(belief * max([within[start], *below]), 1.0))

    def name_tracheal_lobe(self) -> None:
        """A right upper lobe can leave the trachea, and seems to where noise blurs the carina."""
        names = {branch: name for branch, (name, _) in self.names.items()}
        trachea = {branch for branch, name in names.items() if name == "Trachea"}
        if RIGHT not in names.values() or {"RUL", "RB2", "RB3"} & set(names.values()):
            return
        own = self._subtrees
        fits = unit(own.middle_mm - own.start_mm) @ unit(np.array(HEADINGS["RUL"]))
        for branch in sorted(
            (child for parent in trachea for child in self._children[parent]),
            key=lambda child: -own.length_mm[child],
        ):
            is_lobe = (
                own.length_mm[branch] > _LOBE_SHARE * self.length_mm and fits[branch] > _LOBE_COSINE
            )
            if is_lobe and names.get(branch, "RB1") == "RB1":
                for apical in [other for other, name in names.items() if name == "RB1"]:
                    del self.names[apical]
                self.name_region("RUL", branch, _TRACHEAL_LOBE_BELIEF)
                return

    def name_stumps(self) -> None:
        names = {branch: name for branch, (name, _) in self.names.items()}
        for branch, name in (found := stumps_in(self._tree, self._subtrees, names)).items():
            self.names[branch] = name, STUMP_BELIEF
            if name == "RML" and "BronInt" in found.values():
                self.name_region(name, branch, 1.0)

    def subsegments(self, names: Mapping[int, str]) -> dict[int, str]:
        return subsegments_in(self._children, self._subtrees, names)

    def _shared_out(
        self, name: str, children: Mapping[int, list[int]], lacking: int
    ) -> dict[int, Array]:
        branches, taken = list(children), {own for own, _ in self.names.values()}
        scores = set_scores(self._subtrees, name, branches, taken, lacking)
        return share_out(branches[0], children, dict(zip(branches, scores, strict=True)))

    def _name_trunks(
        self, name: str, beliefs: Mapping[int, Array], present: int, belief: float
    ) -> None:
        """A trunk keeps its name when it lacks a part that the whole region lacks."""
        region = REGIONS[name]
        trunks = {
            region.bits(parts) & present: trunk for parts, trunk in reversed(region.trunks.items())
        }
        trunks |= {present & region.common: name, present: name}
        for trunk in filter(None, dict.fromkeys(trunks.values())):
            states = [
                state for state, own in trunks.items() if own == trunk and state.bit_count() > 1
            ]
            for branch, sets in beliefs.items():
                if (own := belief * float(sets[states].sum())) >= _LEAST_BELIEF:
                    self.names.setdefault(branch, (trunk, min(own, 1.0)))


def _with_names(
    tree: Tree, names: _Names, given: Mapping[int, str], subsegments: Mapping[int, str]
) -> Tree:
    present = {name for name, _ in names.values()}
    branches: list[Branch] = []
    for branch in tree.branches:
        name, belief = names.get(branch.id, ("", 0.0))
        name = given[branch.id] if given.get(branch.id) in NAMES else name
        above = None if branch.parent is None else branches[branch.parent]
        lobe = LOBE_OF.get(name) or (above.lobe if above else None)
        segment = name if name in SEGMENT_NAMES else above.segment if above else None
        subsegment, depth = None, 0 if segment else None
        if above and above.segment_generation is not None and name not in SEGMENT_NAMES:
            subsegment, depth = above.subsegment, above.segment_generation + 1
        # Where B6 leaves apart, the basal trunk is all the lower lobe bronchus there is.
        if name in _BASAL_LOBES:
            name = "" if _BASAL_LOBES[name] in present else _BASAL_LOBES[name]
        if branch.id in given:
            name, belief = given[branch.id], 1.0
        branches.append(
            replace(
                branch,
                name=name or None,
                name_belief=belief if name else None,
                lobe=lobe,
                segment=segment,
                subsegment=subsegments.get(branch.id, subsegment),
                segment_generation=depth,
            )
        )
    return Tree(branches=tuple(branches))
