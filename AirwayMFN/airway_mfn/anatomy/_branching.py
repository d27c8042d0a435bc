"""Turn a spanning tree of points into branches: root it, remove spurs, split it at the forks."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from airway_mfn._volume import Array
from airway_mfn.anatomy._tree import Branch, Tree, arc_lengths
from airway_mfn.inference._graph import RootedTree, connected_to, spanning_tree

POINT_SPACING_MM = 0.7

# A side branch must stand this clear of its parent's wall.
_SPUR_RADII = 1.25
_SPUR_MM = 1.0
# The lesser side of the carina holds at least this share of the tree's length.
_CARINA_LENGTH_SHARE = 0.02


@dataclass(frozen=True)
class PointTree:
    """`tree` over nodes with a position, a radius and a belief in the link to their parent."""

    tree: RootedTree
    position_mm: Array
    radius_mm: Array
    belief: Array

    @property
    def step_mm(self) -> Array:
        """Each node's distance to its parent."""
        steps = np.linalg.norm(self.position_mm - self.position_mm[self.tree.parent], axis=1)
        return np.where(self.tree.parent >= 0, steps, 0.0)

    def children(self) -> list[list[int]]:
        """Each node's children, the one with the longest subtree first."""
        length = self.tree.subtree_sums(self.step_mm)
        children: list[list[int]] = [[] for _ in self.radius_mm]
        for node in sorted(self.tree.order[1:].tolist(), key=lambda node: -length[node]):
            children[self.tree.parent[node]].append(node)
        return children


def tree_from_trachea(
    position_mm: Array, radius_mm: Array, edges: Array, costs: Array, trachea_mm: Array
) -> RootedTree:
    """The minimum spanning tree, rooted at the top of the wide airway around `trachea_mm`."""
    distances = np.linalg.norm(position_mm - trachea_mm, axis=1)
    start = int(np.argmin(distances - 2 * radius_mm))
    tree = spanning_tree(len(position_mm), edges, costs, start)
    links = edges[tree.edge[tree.order[1:]]]
    wide = (radius_mm[links] > 0.5 * radius_mm[start]).all(axis=1)
    trunk = connected_to(len(position_mm), links[wide], start)
    return spanning_tree(len(position_mm), edges, costs, int(trunk[position_mm[trunk, 2].argmax()]))


def split_into_branches(points: PointTree) -> Tree:
    points = _without_spurs(points)
    children = points.children()
    trachea, bronchi = _trachea(points, children)
    branches = [_branch(points, trachea, 0, None)]
    waiting = deque((node, branches[0]) for node in bronchi)
    while waiting:
        node, parent = waiting.popleft()
        path = [int(points.tree.parent[node]), node]
        while len(children[path[-1]]) == 1:
            path += children[path[-1]]
        branches.append(_branch(points, path, len(branches), parent))
        waiting.extend((child, branches[-1]) for child in children[path[-1]])
    return Tree(branches=tuple(branches))


def _without_spurs(points: PointTree) -> PointTree:
    """Cut side twigs that never leave the airway they hang from."""
    position, radius = points.position_mm, points.radius_mm
    children = points.children()
    cut = np.zeros(len(radius), bool)
    for fork in (node for node, below in enumerate(children) if len(below) > 1):
        main = [fork, children[fork][0]]
        main += [*children[main[1]][:1], *(n for n in [points.tree.parent[fork]] if n >= 0)]
        for side in children[fork][1:]:
            twig = [side]
            for node in twig:
                twig += children[node]
            distances = np.linalg.norm(position[twig][:, None] - position[main], axis=-1)
            cut[side] = (distances - _SPUR_RADII * radius[main]).min(axis=1).max() < _SPUR_MM
    return replace(points, tree=points.tree.without(cut))


def _trachea(points: PointTree, children: list[list[int]]) -> tuple[list[int], list[int]]:
    """The nodes from the root to the carina, and the first node of each bronchus off them.

    Of what leaves the trachea above the carina only a tracheal bronchus stays, which forks in
    turn. A pouch or the oesophagus does not.
    """
    length = points.tree.subtree_sums(points.step_mm)
    forks = points.tree.subtree_sums(np.array([len(below) > 1 for below in children]))
    trunk = [int(points.tree.order[0])]
    while children[trunk[-1]]:
        trunk.append(children[trunk[-1]][0])
    splits = [
        place
        for place, node in enumerate(trunk)
        if len(children[node]) > 1
        and length[children[node][1]] >= _CARINA_LENGTH_SHARE * length[trunk[0]]
    ]
    carina = next(
        (place for place in splits if not _is_side_branch(points, children, trunk, place)),
        splits[0] if splits else len(trunk) - 1,
    )
    above = [side for node in trunk[:carina] for side in children[node][1:] if forks[side] >= 2]
    return trunk[: carina + 1], children[trunk[carina]] + above


def _is_side_branch(
    points: PointTree, children: list[list[int]], trunk: list[int], place: int
) -> bool:
    """Whether the trunk keeps its width past this fork, while what leaves is far narrower."""
    side = [children[trunk[place]][1]]
    while len(side) < 5 and children[side[-1]]:
        side.append(children[side[-1]][0])
    before, after, aside = (
        np.median(points.radius_mm[nodes])
        for nodes in (trunk[: place + 1], trunk[place + 1 : place + 4], side)
    )
    return bool(after > 0.8 * before and aside < 0.45 * before)


def _branch(points: PointTree, path: list[int], number: int, parent: Branch | None) -> Branch:
    along = arc_lengths(points.position_mm[path])
    places = np.linspace(0, along[-1], max(round(along[-1] / POINT_SPACING_MM), 1) + 1)
    radii = points.radius_mm[path]
    if parent is not None:
        # The first point lies in the parent, whose width is not this branch's.
        radii[0] = radii[1]
    return Branch(
        id=number,
        parent=None if parent is None else parent.id,
        generation=0 if parent is None else parent.generation + 1,
        name="Trachea" if parent is None else None,
        belief=float(points.belief[path[1:] or path].mean()),
        points=np.column_stack([np.interp(places, along, x) for x in points.position_mm[path].T]),
        radii_mm=np.interp(places, along, radii),
    )
