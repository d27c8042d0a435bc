"""How the patient lies, judged from the line between the two lungs' trees."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from airway_mfn._volume import Array
from airway_mfn.anatomy._tree import Tree, children_of

# A missing or shrunken lobe alone turns that line by up to this.
_USUAL_ROLL_DEG = 12.0
_LEAST_LUNG_SHARE = 0.2
_LEAST_LOBE_SHARE = 0.1


def subtree_lengths_and_middles(tree: Tree) -> tuple[Array, Array]:
    length = np.array([max(branch.length_mm, 0.1) for branch in tree.branches])
    moment = length[:, None] * [branch.points.mean(axis=0) for branch in tree.branches]
    for branch in tree.branches[::-1]:
        if branch.parent is not None:
            length[branch.parent] += length[branch.id]
            moment[branch.parent] += moment[branch.id]
    return length, moment / length[:, None]


def _main_bronchi(tree: Tree, length: Array, middle: Array) -> list[int]:
    """Right, then left. None with one lung, whose first fork parts above from below."""
    large = [n for n in children_of(tree)[0] if length[n] > _LEAST_LUNG_SHARE * length[0]]
    if len(large) != 2:
        return []
    x, y, z = middle[large[0]] - middle[large[1]]
    return sorted(large, key=lambda n: middle[n, 0]) if math.hypot(x, y) > 2 * abs(z) else []


def roll_deg(tree: Tree) -> float:
    """About the head-to-foot axis, from -90 to 90; 0 if it cannot be told."""
    length, middle = subtree_lengths_and_middles(tree)
    if not (sides := _main_bronchi(tree, length, middle)):
        return 0.0
    x, y, _ = middle[sides[1]] - middle[sides[0]]
    return math.degrees(math.atan2(y, x))


def lying_straight(tree: Tree) -> Tree:
    """Turned back, as far as the roll is more than usual."""
    roll = roll_deg(tree)
    if abs(roll) <= _USUAL_ROLL_DEG:
        return tree
    turn = Rotation.from_euler("z", math.copysign(_USUAL_ROLL_DEG, roll) - roll, degrees=True)
    return Tree(branches=tuple(replace(b, points=turn.apply(b.points)) for b in tree.branches))


def main_bronchus_lengths_mm(tree: Tree) -> list[float]:
    """Right, then left, each to its first lobe; none unless there are two lungs."""
    (length, middle), children = subtree_lengths_and_middles(tree), children_of(tree)

    def to_first_lobe(branch: int) -> float:
        large = [n for n in children[branch] if length[n] > _LEAST_LOBE_SHARE * length[branch]]
        return tree.branches[branch].length_mm + (to_first_lobe(large[0]) if len(large) == 1 else 0)

    return [to_first_lobe(side) for side in _main_bronchi(tree, length, middle)]
