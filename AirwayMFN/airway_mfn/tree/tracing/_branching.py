"""Split a tree of points into branches, with the trachea as the first."""

import itertools
from collections import deque
from dataclasses import replace

import numpy as np

from airway_mfn.geometry._polylines import along_polyline, arc_lengths, evenly_spaced
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch
from airway_mfn.tree._points import POINT_SPACING_MM, PointTable, table_of
from airway_mfn.tree.tracing._node_tree import NodeTree, with_forks_on_axes, without_spurs
from airway_mfn.tree.tracing._wide_forks import with_wide_forks_placed

# The lesser side of the carina forks again, and holds this share of the tree's length.
_CARINA_LENGTH_SHARE = 0.02
# Or it does not fork: in a mask of the main bronchi alone, or as the stump of a blocked one.
_BARE_LENGTH_SHARE = 0.1
# However narrowed, a bronchus that carries so much is a lung's, and no tracheal bronchus.
_LUNG_LENGTH_SHARE = 0.28
_STUMP_RADII = 2.0
# A main bronchus's stump is wider than this share of the trachea.
_STUMP_SHARE = 0.45
# A trunk narrower than this share of its width further down has a waist.
_WAIST_SHARE = 0.6
# A lobe's tree is longer than this many radii of its main bronchus.
_LOBE_RADII = 10.0
_MAIN_BRONCHUS_NODES = 24


def split_into_branches(nodes: NodeTree) -> PointTable:
    nodes = with_wide_forks_placed(with_forks_on_axes(without_spurs(nodes)))
    children = nodes.children()
    trachea, bronchi = _trachea(nodes, children)
    for bronchus in bronchi[:2]:
        _drop_central_spurs(nodes, children, bronchus)
    branches: list[Branch] = []
    beliefs: list[Array] = []

    def add(path: list[int], parent: Branch | None) -> Branch:
        branch, own = _branch(nodes, path, len(branches), parent)
        if parent is not None and parent.id == 0 and path[0] != trachea[-1]:
            away = np.linalg.norm(parent.points - branch.points[0], axis=1)
            branch = replace(branch, _fork=int(away.argmin()))
        branches.append(branch)
        beliefs.append(own)
        return branch

    waiting = deque(zip(bronchi, itertools.repeat(add(trachea, None))))
    while waiting:
        node, parent = waiting.popleft()
        path = [int(nodes.tree.parent[node]), node]
        while len(children[path[-1]]) == 1:
            path += children[path[-1]]
        waiting.extend(zip(children[path[-1]], itertools.repeat(add(path, parent))))
    return table_of(branches, beliefs if nodes.is_prunable else None)


def _trachea(points: NodeTree, children: list[list[int]]) -> tuple[list[int], list[int]]:
    """The nodes from the root to the carina, and the first node of each bronchus off them.

    Of what leaves the trachea above the carina only a tracheal bronchus stays, which forks in
    turn. A pouch or the oesophagus does not.
    """
    length = points.subtree_lengths_mm()
    forks = points.tree.subtree_sums(np.array([len(below) > 1 for below in children]))
    trunk = [int(points.tree.order[0])]
    while children[trunk[-1]]:
        trunk.append(children[trunk[-1]][0])
    splits = [
        place
        for place, node in enumerate(trunk)
        if len(children[node]) > 1
        and (
            (
                forks[side := children[node][1]] > 0
                and length[side] >= _CARINA_LENGTH_SHARE * length[trunk[0]]
            )
            or length[side] >= _BARE_LENGTH_SHARE * length[trunk[0]]
            or _is_stump(points, children, node)
        )
    ]
    carina = next(
        (at for at in splits if not _is_side_branch(points, children, length, trunk, at)),
        splits[0] if splits else len(trunk) - 1,
    )
    above = [side for node in trunk[:carina] for side in children[node][1:] if forks[side] >= 2]
    return trunk[: carina + 1], children[trunk[carina]] + above


def _drop_central_spurs(points: NodeTree, children: list[list[int]], start: int) -> None:
    """In place. Down to its first lobe, nothing leaves a main bronchus unless it leads to lung.

    A flattened or half filled lumen has nodes side by side, and each spur would add a generation.
    """
    length, radius, position = points.subtree_lengths_mm(), points.radius_mm, points.position_mm
    trunk, node = [start], start
    while children[node] and len(trunk) < _MAIN_BRONCHUS_NODES:
        trunk.append(node := children[node][0])
    width = radius[trunk].max()
    # Narrow, and wider again further down.
    is_waist = radius[trunk] < _WAIST_SHARE * np.maximum.accumulate(radius[trunk][::-1])[::-1]
    for node in trunk:
        to_waist = np.linalg.norm(position[trunk][is_waist] - position[node], axis=1)
        for side in children[node][1:]:
            twig = [side]
            for each in twig:
                twig += children[each]
            away = np.linalg.norm(position[twig, None] - position[trunk], axis=-1).min(axis=1).max()
            may_be_stump = np.median(radius[twig]) > _STUMP_SHARE * width and not any(
                to_waist < 3 * width
            )
            if length[side] > _LOBE_RADII * width or away > (1.3 if may_be_stump else 3) * width:
                return
            children[node].remove(side)


def _is_stump(points: NodeTree, children: list[list[int]], fork: int) -> bool:
    """Whether the lesser side is wide, and leads well down and away from the other."""
    side = [children[fork][1]]
    while children[side[-1]]:
        side.append(children[side[-1]][0])
    radius, position = points.radius_mm[fork], points.position_mm
    (x, _, z), (other_x, _, _) = position[[side[-1], children[fork][0]]] - position[fork]
    is_wide = np.median(points.radius_mm[side]) > _STUMP_SHARE * radius
    return bool(is_wide and abs(x) > _STUMP_RADII * radius and z < 0 and x * other_x < 0)


def _is_side_branch(
    points: NodeTree, children: list[list[int]], length: Array, trunk: list[int], place: int
) -> bool:
    """Whether the trunk keeps its width past this fork, while what leaves is far narrower."""
    side = [children[trunk[place]][1]]
    if length[side[0]] > _LUNG_LENGTH_SHARE * length[trunk[0]]:
        return False
    while len(side) < 5 and children[side[-1]]:
        side.append(children[side[-1]][0])
    before, after, aside = (
        np.median(points.radius_mm[nodes])
        for nodes in (trunk[: place + 1], trunk[place + 1 : place + 4], side)
    )
    return bool(after > 0.8 * before and aside < 0.45 * before)


def _branch(
    points: NodeTree, path: list[int], number: int, parent: Branch | None
) -> tuple[Branch, Array]:
    """And its points' beliefs."""
    along = arc_lengths(points.position_mm[path])
    places = evenly_spaced(along, POINT_SPACING_MM)
    radii = points.radius_mm[path]
    if parent is not None:
        # The first point lies in the parent, whose width is not this branch's.
        radii[0] = radii[1]
    # A link is as doubtful as the node that it leads to.
    beliefs = points.belief[path][np.searchsorted(along, places - 1e-6)]
    branch = Branch(
        id=number,
        parent=None if parent is None else parent.id,
        generation=0 if parent is None else parent.generation + 1,
        name=None,
        belief=float(points.belief[path[1:] or path].mean()),
        points=along_polyline(points.position_mm[path], along, places),
        radii_mm=np.interp(places, along, radii),
    )
    return branch, beliefs
