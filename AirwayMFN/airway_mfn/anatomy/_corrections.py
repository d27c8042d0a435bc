"""Users' corrections, as evidence on the candidate tree.

Each is tied to a place, not to a branch's number, so that it also applies to a later run.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._volume import Array, checked_point
from airway_mfn.anatomy._candidates import Candidates
from airway_mfn.anatomy._grafting import graft
from airway_mfn.anatomy._pruning import belief_threshold, prune_tree
from airway_mfn.anatomy._tree import Tree, lineage, nearest_point, point_beliefs
from airway_mfn.anatomy._voxel_beliefs import with_voxels
from airway_mfn.inference._belief_propagation import Polytree

Kind = Literal["not-airway", "airway", "name"]

_CLICK_MM = 3.0
_DRIFT_MM = 0.8
_ON_CANDIDATE_MM = 1.5
_LONGEST_NAME = 80
# Keeps every state possible, since a user may overrule any certainty.
_DOUBT = 1e-9


@dataclass(frozen=True)
class Correction:
    """`sensitivity` was in force at the time, and so tells which branches the user saw."""

    kind: Kind
    point_mm: Sequence[float]
    sensitivity: float
    name: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "point_mm", checked_point(self.point_mm).tolist())
        if self.kind not in get_args(Kind):
            raise InputError(f"unknown correction {self.kind!r}")
        if len(self.name) > _LONGEST_NAME or not self.name.isprintable():
            raise InputError(f"a name is one line of at most {_LONGEST_NAME} characters")


def corrected(
    candidates: Candidates, corrections: Sequence[Correction]
) -> tuple[Candidates, dict[int, str]]:
    """The candidates after each correction in turn, and why any of them no longer applies."""
    changed, added, skipped = (
        candidates,
        [np.column_stack(np.unravel_index(candidates.voxels, candidates.shape))],
        {},
    )
    for number, correction in enumerate(corrections):
        tree, point = changed.tree, np.array(correction.point_mm)
        try:
            if correction.kind == "not-airway":
                tree = _without_branch(tree, point, correction.sensitivity)
            elif correction.kind == "airway":
                branch, _, clearance = nearest_point(tree, point)
                if clearance > _ON_CANDIDATE_MM:
                    tree, branch, voxels = graft(changed, point)
                    added.append(voxels)
                tree = _given(tree, branch, is_airway=True)
        except InputError as error:
            skipped[number] = str(error)
        changed = changed if tree is changed.tree else replace(changed, tree=tree)
    return candidates if changed is candidates else with_voxels(
        changed, np.concatenate(added)
    ), skipped


def correction_at(
    shown: Tree, kind: Kind, point_mm: Array, sensitivity: float, name: str
) -> Correction:
    """A click on a branch moves to its middle, which a later run will not mistake for another."""
    if kind != "airway":
        branch, _, clearance = nearest_point(shown, point_mm)
        if clearance > _CLICK_MM:
            raise InputError(
                f"there is no branch at the point: the nearest is {clearance:.0f} mm away"
            )
        return Correction(kind, middle_of(shown, branch), sensitivity, name)
    return Correction(kind, point_mm.tolist(), sensitivity, name)


def middle_of(tree: Tree, branch: int) -> list[float]:
    return tree.branches[branch].points[len(tree.branches[branch].points) // 2].tolist()


def branch_at(tree: Tree, point_mm: Array) -> int:
    distances = [np.linalg.norm(b.points[1:] - point_mm, axis=1).min() for b in tree.branches]
    nearest = int(np.argmin(distances))
    if distances[nearest] > tree.branches[nearest].radii_mm.min() + _DRIFT_MM:
        raise InputError("its branch is not in the tree")
    return nearest


def _without_branch(tree: Tree, point_mm: Array, sensitivity: float) -> Tree:
    shown = prune_tree(tree, belief_threshold(sensitivity))
    clicked = shown.branches[branch_at(shown, point_mm)]
    if clicked.parent is None:
        raise InputError("the point lies on the trachea, which cannot be removed")
    first = next(b for b in tree.branches if np.array_equal(b.points[:2], clicked.points[:2]))
    return _given(tree, first.id, is_airway=False)


def _given(tree: Tree, branch: int, *, is_airway: bool) -> Tree:
    """Beliefs once the whole branch is known to be airway, or to be none although its parent is.

    Whether each branch's first and last points are airway are the variables. Only those from the
    trachea down to the evidence send lambda messages; all others follow from pi alone.
    """
    line = lineage(tree, branch)
    chain = np.minimum.accumulate([point_beliefs(b)[end] for b in line for end in (0, -1)])
    going_on = np.clip(chain[1:] / np.maximum(chain[:-1], 1e-300), _DOUBT, 1 - _DOUBT)
    tables = [np.array([0.0, 1.0]), *(np.array([[1, 0], [1 - on, on]]) for on in going_on)]
    network = Polytree([[], *([node] for node in range(len(going_on)))], tables)
    if is_airway:
        network.observe(len(chain) - 1, 1)
    else:
        network.observe(len(chain) - 3, 1)
        network.observe(len(chain) - 2, 0)
    ends = np.array([network.belief(node)[1] for node in range(len(chain))]).reshape(-1, 2)
    return _spread(tree, {b.id: own for b, own in zip(line, ends, strict=True)})


def _spread(tree: Tree, ends: Mapping[int, Array]) -> Tree:
    branches = list(tree.branches)
    for branch in tree.branches:
        old = point_beliefs(branch)
        if branch.id in ends:
            new = np.interp(old, (old[-1], old[0]), ends[branch.id][::-1])
        else:
            assert branch.parent is not None
            above = tree.branches[branch.parent]
            fork = int(np.linalg.norm(above.points - branch.points[0], axis=1).argmin())
            before, after = point_beliefs(above)[fork], point_beliefs(branches[branch.parent])[fork]
            new = np.minimum(old * (after / before if before else 0), after)
        branches[branch.id] = replace(branch, _point_beliefs=new)
    return Tree(branches=tuple(branches))
