"""The one tree: a table with a row for each centerline point, doubted ones too."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from airway_mfn.geometry._polylines import runs
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree
from airway_mfn.tree._branches import Branch, Tree, all_points, sections, seen_open

POINT_SPACING_MM = 0.7


class Link(IntEnum):
    """How a point hangs from its parent.

    A traced branch starts with a point of its own at the fork, where it is narrower than its
    parent. One that starts at the side, as a tracheal bronchus does, does not divide its parent.
    """

    ALONG, FORK, SIDE = range(3)


class Source(IntEnum):
    TRACED, GRAFTED = range(2)


@dataclass(frozen=True, eq=False)
class PointTable:
    """A point's id is its row. Parents come first, and rows are only ever added, at the end.

    If `is_prunable`, beliefs are calibrated and never rise away from the root. Otherwise each
    point has its branch's mean probability, and stays whatever the threshold.
    `caution` raises every threshold on belief, in log odds.
    Of the points that are not seen open, `is_plug` marks those in a filled bronchus.
    """

    parent: Array
    link: Array
    source: Array
    position_mm: Array
    radius_mm: Array
    belief: Array
    is_open: Array
    is_plug: Array
    sections: Array
    is_prunable: bool
    caution: float = 0.0

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def whole(self) -> Tree:
        return self.tree(np.ones(len(self), bool))

    @property
    def rooted(self) -> RootedTree:
        rows = np.arange(len(self))
        return RootedTree(order=rows, parent=self.parent, edge=rows - 1)

    def tree(self, keep: Array) -> Tree:
        """The branches of the kept points. Where a fork has lost a side, the rest is one branch."""
        rows = np.flatnonzero(keep)
        parent, is_side = self.parent[rows], self.link[rows] == Link.SIDE
        children = np.bincount(parent[1:][~is_side[1:]], minlength=len(self))
        is_first = (parent < 0) | is_side | (children[parent] != 1)
        first = np.arange(len(self))
        first[rows[~is_first]] = parent[~is_first]
        while (first[first] != first).any():
            first = first[first]
        own = rows[is_first | (self.link[rows] == Link.ALONG)]
        own = own[np.argsort(first[own], kind="stable")]
        keys, starts = np.unique(first[own], return_index=True)
        below: dict[int, list[int]] = {key: [] for key in keys.tolist()}
        later = keys[1:][np.argsort(self.link[keys[1:]] == Link.SIDE, kind="stable")]
        for key, above in zip(later.tolist(), first[self.parent[later]].tolist(), strict=True):
            below[above].append(key)
        return self._tree_of(own, keys, starts, below)

    def with_columns(self, **by_branch: Sequence[Array]) -> "PointTable":
        """With new values, given for each branch of `whole`."""
        rows = np.concatenate([branch._rows for branch in self.whole.branches])
        columns: dict[str, Any] = {name: getattr(self, name).copy() for name in by_branch}
        for name, values in by_branch.items():
            columns[name][rows] = np.concatenate(values)
        return replace(self, **columns)

    def magnified(self, zoom: float) -> "PointTable":
        """Before its sections are measured."""
        return replace(self, position_mm=zoom * self.position_mm, radius_mm=zoom * self.radius_mm)

    def extended(self, more: "PointTable") -> "PointTable":
        columns = {
            name: np.concatenate([own, vars(more)[name]]) for name, own in self.columns.items()
        }
        return PointTable(**columns, is_prunable=self.is_prunable, caution=self.caution)

    @property
    def columns(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name) for each in fields(self)[:-2]}

    def _tree_of(
        self, rows: Array, keys: Array, starts: Array, below: dict[int, list[int]]
    ) -> Tree:
        """Each branch's `rows` begin at its place in `starts`, with its key."""
        # One that has no point of its own at the fork begins with its parent's.
        borrows = (self.link[keys] == Link.ALONG) & (keys > 0)
        rows = np.insert(rows, starts[borrows], self.parent[keys[borrows]])
        starts = starts + np.cumsum(borrows) - borrows
        counts = np.diff(starts, append=len(rows))
        is_closed, position, radius = (
            ~self.is_open[rows],
            self.position_mm[rows],
            self.radius_mm[rows],
        )
        sections = self.sections[rows]
        facts = zip(
            map(slice, starts.tolist(), (starts + counts).tolist()),
            (np.add.reduceat(self.belief[rows], starts) / counts).tolist(),
            np.logical_or.reduceat(is_closed, starts).tolist(),
            (self.link[keys] == Link.SIDE).tolist(),
            strict=True,
        )
        by_key = dict(zip(keys.tolist(), facts, strict=True))

        def branch_at(key: int, number: int, parent: Branch | None) -> Branch:
            (own, belief, has_gap, is_side), fork = by_key[key], -1
            if parent is not None and is_side:
                fork = int(np.searchsorted(parent._rows, self.parent[key], "right")) - 1
            return Branch(
                id=number,
                key=key,
                parent=None if parent is None else parent.id,
                generation=0 if parent is None else parent.generation + 1,
                name="Trachea" if parent is None else None,
                belief=belief,
                points=position[own],
                radii_mm=radius[own],
                not_seen_open=runs(is_closed[own]) if has_gap else (),
                _sections=sections[own],
                _rows=rows[own],
                _fork=fork,
            )

        branches = [branch_at(0, 0, None)]
        for branch in branches:
            for key in below[branch.key or 0]:
                branches.append(branch_at(key, len(branches), branch))
        return Tree(branches=tuple(branches))


def table_of(branches: Sequence[Branch], beliefs: Sequence[Array] | None = None) -> PointTable:
    """Given `beliefs` for each branch's points, the table can be pruned."""
    counts = [len(branch.points) for branch in branches]
    starts = np.cumsum([0, *counts])
    parent, link = np.arange(starts[-1]) - 1, np.full(starts[-1], Link.ALONG, np.uint8)
    for start, branch in zip(starts, branches, strict=False):
        if branch.parent is not None:
            parent[start] = starts[branch.parent] + branch._fork % counts[branch.parent]
            link[start] = Link.FORK if branch._fork == -1 else Link.SIDE
    # A belief of 0 would mean that the user has ruled the point out.
    own = np.maximum(np.repeat([branch.belief for branch in branches], counts), 1e-6)
    return PointTable(
        parent,
        link,
        np.full(len(parent), Source.TRACED, np.uint8),
        *all_points(Tree(branches=tuple(branches))),
        own if beliefs is None else np.concatenate(beliefs),
        np.concatenate([seen_open(branch) for branch in branches]),
        np.zeros(len(parent), bool),
        np.concatenate([sections(branch) for branch in branches]),
        is_prunable=beliefs is not None,
    )


def own_rows(branch: Branch) -> Array:
    """Without the first point, if that is its parent's."""
    return branch._rows[int(branch._rows[0] != branch.key) :]


def branch_ids(tree: Tree, count: int) -> Array:
    """For each of a table's `count` points its branch in `tree`, or -1 if that lacks it."""
    ids = np.full(count, -1)
    for branch in tree.branches:
        ids[own_rows(branch)] = branch.id
    return ids
