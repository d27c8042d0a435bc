"""Cut a tree that keeps its doubted branches at a threshold on belief."""

from collections import deque
from dataclasses import replace

import numpy as np

from airway_mfn._volume import Array
from airway_mfn.anatomy._tree import (
    Branch,
    Tree,
    arc_lengths,
    point_beliefs,
    runs,
    sections,
    seen_open,
)

# Below the first nothing is kept for later; above the second everything always stays.
LEAST_BELIEF, SURE_BELIEF = 0.03, 0.99


def belief_threshold(sensitivity: float) -> float:
    """Below one half by default, since beliefs are learned on masks that miss many branches."""
    return float(np.clip((1 - sensitivity) ** 1.5, LEAST_BELIEF, SURE_BELIEF))


def with_whole_stubs(tree: Tree) -> Tree:
    """Give each branch one belief until it stands clear of its parent, or none would be a spur."""
    branches = []
    for branch in tree.branches:
        beliefs = point_beliefs(branch).copy()
        if branch.parent is None:
            beliefs[:2] = 1
        else:
            clear_mm = 1.25 * tree.branches[branch.parent].radii_mm[-1] + 1
            clear = min(
                int(np.searchsorted(arc_lengths(branch.points), clear_mm)), len(beliefs) - 1
            )
            beliefs[:clear] = beliefs[clear]
        branches.append(replace(branch, _point_beliefs=beliefs))
    return Tree(branches=tuple(branches))


def prune_tree(tree: Tree, threshold: float) -> Tree:
    """The points at or above `threshold`. Where a fork loses a side, the rest is one branch."""
    counts = [int((point_beliefs(branch) >= threshold).sum()) for branch in tree.branches]
    children: list[list[Branch]] = [[] for _ in counts]
    for branch in tree.branches:
        if branch.parent is not None and counts[branch.id] >= 2:
            children[branch.parent].append(branch)
    branches: list[Branch] = []
    waiting: deque[tuple[Branch, Branch | None]] = deque([(tree.branches[0], None)])
    while waiting:
        first, parent = waiting.popleft()
        parts, beside = [first], []
        while True:
            end = parts[-1].points[-1]
            below = [b for b in children[parts[-1].id] if np.abs(b.points[0] - end).max() < 0.01]
            beside += [b for b in children[parts[-1].id] if b not in below]
            if len(below) != 1:
                break
            parts += below
        branches.append(_joined(parts, counts, len(branches), parent))
        waiting.extend((child, branches[-1]) for child in below + beside)
    return Tree(branches=tuple(branches))


def _joined(parts: list[Branch], counts: list[int], number: int, parent: Branch | None) -> Branch:
    def end_to_end(values: list[Array]) -> Array:
        cuts = [slice(int(part is not parts[0]), counts[part.id]) for part in parts]
        return np.concatenate([value[cut] for value, cut in zip(values, cuts, strict=True)])

    return Branch(
        id=number,
        parent=None if parent is None else parent.id,
        generation=0 if parent is None else parent.generation + 1,
        name=parts[0].name,
        belief=float(end_to_end([point_beliefs(part) for part in parts]).mean()),
        points=end_to_end([part.points for part in parts]),
        radii_mm=end_to_end([part.radii_mm for part in parts]),
        not_seen_open=runs(~end_to_end([seen_open(part) for part in parts])),
        _sections=end_to_end([sections(part) for part in parts]),
    )
