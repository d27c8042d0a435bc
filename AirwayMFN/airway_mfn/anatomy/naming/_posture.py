"""How the patient lies, judged from the line between the two lungs' trees."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, all_points, children_of, first_points

# A missing or shrunken lobe alone turns that line by up to this.
_USUAL_ROLL_DEG = 12.0
_LEAST_LUNG_SHARE = 0.2
_LEAST_LOBE_SHARE = 0.1


def own_lengths_mm(tree: Tree) -> Array:
    """Never 0, so that they can serve as weights."""
    steps = np.linalg.norm(np.diff(all_points(tree)[0], axis=0, prepend=0), axis=1)
    steps[starts := first_points(tree)[:-1]] = 0
    return np.maximum(np.add.reduceat(steps, starts), 0.1)


def subtree_lengths_and_middles(tree: Tree, own_mm: Array) -> tuple[Array, Array]:
    length, starts = own_mm.copy(), first_points(tree)
    moment = np.add.reduceat(all_points(tree)[0], starts[:-1]) * (length / np.diff(starts))[:, None]
    for branch in tree.branches[::-1]:
        if branch.parent is not None:
            length[branch.parent] += length[branch.id]
            moment[branch.parent] += moment[branch.id]
    return length, moment / length[:, None]


class Posture:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._children = tree, children_of(tree)
        self._length, self._middle = subtree_lengths_and_middles(tree, own_lengths_mm(tree))

    @property
    def roll_deg(self) -> float:
        """About the head-to-foot axis, from -90 to 90; 0 if it cannot be told."""
        if not (sides := self._main_bronchi()):
            return 0.0
        x, y, _ = self._middle[sides[1]] - self._middle[sides[0]]
        return math.degrees(math.atan2(y, x))

    def lying_straight(self) -> Tree:
        """Turned back, as far as the roll is more than usual."""
        if abs(roll := self.roll_deg) <= _USUAL_ROLL_DEG:
            return self._tree
        turn = Rotation.from_euler("z", math.copysign(_USUAL_ROLL_DEG, roll) - roll, degrees=True)
        return Tree(
            branches=tuple(replace(b, points=turn.apply(b.points)) for b in self._tree.branches)
        )

    def main_bronchus_lengths_mm(self) -> list[float]:
        """Right, then left, each to its first lobe; none unless there are two lungs."""
        return [self._to_first_lobe_mm(side) for side in self._main_bronchi()]

    def _to_first_lobe_mm(self, branch: int) -> float:
        large = self._large_children(branch, _LEAST_LOBE_SHARE)
        beyond = self._to_first_lobe_mm(large[0]) if len(large) == 1 else 0
        return self._tree.branches[branch].length_mm + beyond

    def _main_bronchi(self) -> list[int]:
        """Right, then left. None with one lung, whose first fork parts above from below."""
        large, middle = self._large_children(0, _LEAST_LUNG_SHARE), self._middle
        if len(large) != 2:
            return []
        x, y, z = middle[large[0]] - middle[large[1]]
        return sorted(large, key=lambda n: middle[n, 0]) if math.hypot(x, y) > 2 * abs(z) else []

    def _large_children(self, branch: int, share: float) -> list[int]:
        return [n for n in self._children[branch] if self._length[n] > share * self._length[branch]]
