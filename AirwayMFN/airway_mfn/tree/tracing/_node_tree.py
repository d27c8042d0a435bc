"""A spanning tree over points in the airways: root it, and tidy its spurs and forks."""

from dataclasses import dataclass, replace

import numpy as np

from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree, connected_to, spanning_tree

# A side branch must stand this clear of its parent's wall.
_SPUR_RADII = 1.25
_SPUR_MM = 1.0
_FORK_REACH_RADII = 1.5
_LEAST_COSINE_GAIN = 0.03
# A node's sphere lies within the lumen, so two of one lumen may stand a little apart.
_TOUCHING_RADII = 1.25


@dataclass(frozen=True)
class NodeTree:
    """`tree` over nodes with a position, a radius and a belief that they are airway.

    `is_prunable` says that beliefs never rise away from the root, and that doubted nodes remain.
    """

    tree: RootedTree
    position_mm: Array
    radius_mm: Array
    belief: Array
    is_prunable: bool = False

    @property
    def step_mm(self) -> Array:
        """Each node's distance to its parent."""
        steps = np.linalg.norm(self.position_mm - self.position_mm[self.tree.parent], axis=1)
        return np.where(self.tree.parent >= 0, steps, 0.0)

    def subtree_lengths_mm(self) -> Array:
        """Expected lengths, so that a long doubtful limb does not pass for the trunk."""
        return self.tree.subtree_sums(self.step_mm * (self.belief if self.is_prunable else 1))

    def children(self) -> list[list[int]]:
        """Each node's children, the one with the longest subtree first."""
        length = self.subtree_lengths_mm()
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
    # Where the top runs level, start at one of its ends.
    is_end = np.bincount(links[wide].ravel(), minlength=len(position_mm)) < 2
    top = trunk[(position_mm[:, 2] + is_end)[trunk].argmax()]
    return spanning_tree(len(position_mm), edges, costs, int(top))


def without_spurs(points: NodeTree) -> NodeTree:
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


def with_forks_on_axes(points: NodeTree) -> NodeTree:
    """Move each fork upstream to where its most sideways branch is coming from.

    A spanning tree takes the shortest link, which joins a branch to the side of its sibling.
    """
    position, parent, children = points.position_mm, points.tree.parent.copy(), points.children()
    # A doubted speck on a wide bronchus makes no fork.
    is_branch, step_mm = points.subtree_lengths_mm() > points.radius_mm[parent], points.step_mm
    for fork in (node for node in points.tree.order if len(children[node]) > 1):
        reach = _FORK_REACH_RADII * points.radius_mm[fork]
        unforked = _up_to_next_fork(fork, parent, children, is_branch)
        is_near = np.linalg.norm(position[unforked] - position[fork], axis=1) <= reach
        moves = []
        for child in children[fork]:
            may_take = is_near.copy()
            may_take[1:2] |= _touching(points, unforked[1:2], child)
            upstream = unforked[np.logical_and.accumulate(may_take)]
            ahead, far_mm = child, max(reach / 2, step_mm[fork])
            while children[ahead] and np.linalg.norm(position[ahead] - position[child]) < far_mm:
                ahead = children[ahead][0]
            links, heading = position[child] - position[upstream], position[ahead] - position[child]
            lengths = np.linalg.norm(links, axis=1) * np.linalg.norm(heading)
            cosines = links @ heading / (lengths + 1e-9)
            moves.append((cosines.max() - cosines[0], child, upstream[cosines.argmax()]))
        gain, child, onto = max(moves)
        if gain > _LEAST_COSINE_GAIN:
            parent[child] = onto
            children[fork].remove(child)
            children[onto].append(child)
    return replace(points, tree=replace(points.tree, parent=parent))


def _up_to_next_fork(
    fork: int, parent: Array, children: list[list[int]], is_branch: Array
) -> Array:
    """To move past another fork would change who descends from whom."""
    nodes = [fork]
    while (above := parent[nodes[-1]]) >= 0 and not any(
        is_branch[own] for own in children[above] if own != nodes[-1]
    ):
        nodes.append(above)
    return np.array(nodes)


def _touching(points: NodeTree, nodes: Array, other: int) -> Array:
    """Wide nodes stand far apart, and a branch that hangs one node too low turns a hairpin."""
    apart_mm = np.linalg.norm(points.position_mm[nodes] - points.position_mm[other], axis=1)
    reach_mm = _TOUCHING_RADII * (points.radius_mm[nodes] + points.radius_mm[other])
    return np.asarray(apart_mm < reach_mm)
