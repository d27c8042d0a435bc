"""Put each wide fork where its side branch's axis meets that of the bronchus that it leaves.

Wide nodes stand about a radius apart. A fork that is always at one of them jumps by that much
between two scans, and takes the lengths and angles of three bronchi with it.
"""

from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._polylines import along_polyline, arc_lengths, smoothed, unit
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree
from airway_mfn.tree.tracing._node_tree import NodeTree

_WIDE_RADIUS_MM = 1.5
_STEP_MM = 0.25
# The following are in radii of the trunk. A subtree that is shorter than this is only a speck.
_BRANCH_RADII = 2.0
# The trunk is followed so far each way, and the side branch one radius further.
_REACH_RADII = 3.0
# This takes out the trunk's kink at the fork that it has.
_SMOOTHING_RADII = 0.7
# A side branch has an axis of its own from so far off the trunk's.
_CLEAR_RADII = 1.5
# Directions are taken over this length.
_CHORD_RADII = 2.0
# A bronchus curves out of its fork at 45 to 63 degrees, wherever it heads afterwards.
_COTANGENTS = (0.5, 1.0)
# To move past another fork would change who descends from whom.
_FORKS_APART_MM = 1.5


@dataclass(frozen=True)
class _Way:
    """`nodes` are at `along_mm`, and `spheres` (position and radius) at every step."""

    nodes: list[int]
    along_mm: Array
    spheres: Array


def with_wide_forks_placed(nodes: NodeTree) -> NodeTree:
    tree = _Forks(nodes)
    wide = [node for node in nodes.tree.order[1:] if nodes.radius_mm[node] > _WIDE_RADIUS_MM]
    sides = [(fork, side) for fork in wide for side in tree.branches_at(fork)[1:]]
    for fork, side in sides:
        tree.place(fork, side)
    return tree.finished()


class _Forks:
    """A tree that can take new nodes."""

    def __init__(self, nodes: NodeTree) -> None:
        self._given, self._children = nodes, nodes.children()
        self._parent: list[int] = nodes.tree.parent.tolist()
        self._belief: list[float] = nodes.belief.tolist()
        self._length_mm: list[float] = nodes.subtree_lengths_mm().tolist()
        self._spheres = list(np.column_stack([nodes.position_mm, nodes.radius_mm]))

    def branches_at(self, node: int) -> list[int]:
        least_mm = _BRANCH_RADII * self._spheres[node][3]
        return [own for own in self._children[node] if self._length_mm[own] > least_mm]

    def place(self, fork: int, side: int) -> None:
        radius = self._spheres[fork][3]
        above = self._upstream(fork, _REACH_RADII * radius)
        trunk = self._way(above + self._downstream(self._children[fork][0], _REACH_RADII * radius))
        branch = self._way([fork, *self._downstream(side, (_REACH_RADII + 1) * radius)])
        trunk.spheres[:, :3] = smoothed(trunk.spheres[:, :3], _SMOOTHING_RADII * radius / _STEP_MM)
        if (meeting := _where_axes_meet(trunk.spheres, branch.spheres)) is None:
            return
        others = trunk.along_mm[[n != fork and len(self.branches_at(n)) > 1 for n in trunk.nodes]]
        now_mm, (place_mm, clear_mm) = trunk.along_mm[len(above) - 1], meeting
        first_mm = others[others < now_mm].max(initial=0) + _FORKS_APART_MM
        last_mm = others[others > now_mm].min(initial=trunk.along_mm[-1]) - _FORKS_APART_MM
        place_mm = min(max(place_mm, first_mm), last_mm)
        # Three branches from one place stay so, or the third would gain a generation.
        stays = len(self.branches_at(fork)) > 2 and abs(place_mm - now_mm) < _FORKS_APART_MM
        if first_mm <= last_mm and not stays:
            new = self._fork_on(trunk, place_mm, side)
            self._straighten(branch, self._spheres[new][:3], clear_mm)

    def _upstream(self, node: int, reach_mm: float) -> list[int]:
        way = [node]
        while self._parent[way[-1]] >= 0 and self._apart_mm(way[-1], node) < reach_mm:
            way.append(self._parent[way[-1]])
        return way[::-1]

    def _downstream(self, node: int, reach_mm: float) -> list[int]:
        way = [node]
        while self._children[way[-1]] and self._apart_mm(way[-1], node) < reach_mm:
            way.append(self._children[way[-1]][0])
        return way

    def _apart_mm(self, one: int, other: int) -> float:
        return float(np.linalg.norm((self._spheres[one] - self._spheres[other])[:3]))

    def _way(self, nodes: list[int]) -> _Way:
        spheres = np.array([self._spheres[node] for node in nodes])
        along = arc_lengths(spheres[:, :3])
        steps = np.arange(0, along[-1] + 2 * _STEP_MM, _STEP_MM)
        return _Way(nodes, along, along_polyline(spheres, along, steps))

    def _fork_on(self, trunk: _Way, place_mm: float, side: int) -> int:
        """A new node there, from which `side` hangs."""
        at, new = int(np.searchsorted(trunk.along_mm, place_mm)), len(self._parent)
        above, below = trunk.nodes[at - 1 : at + 1]
        # Either may carry a twig, and the branch between the two forks needs some length.
        low, high = trunk.along_mm[at - 1 : at + 1]
        margin_mm = min(_FORKS_APART_MM / 2, (high - low) / 2)
        place_mm = min(max(place_mm, low + margin_mm), high - margin_mm)
        self._children[self._parent[side]].remove(side)
        self._children[above][self._children[above].index(below)] = new
        self._children.append([below, side])
        self._parent.append(above)
        self._parent[below] = self._parent[side] = new
        self._spheres.append(trunk.spheres[round(place_mm / _STEP_MM)])
        self._length_mm.append(self._length_mm[below] + self._length_mm[side])
        self._belief.append(self._belief[below])
        # No node is surer than the way to it.
        for node in (*trunk.nodes[:at], new) if self._given.is_prunable else ():
            self._belief[node] = max(self._belief[node], self._belief[side])
        return new

    def _straighten(self, branch: _Way, start_mm: Array, clear_mm: float) -> None:
        """From its new start to where it is clear of the trunk, or forks in turn."""
        forks = branch.along_mm[1:][[len(self.branches_at(n)) > 1 for n in branch.nodes[1:]]]
        end_mm = forks.min(initial=clear_mm)
        chord = branch.spheres[round(end_mm / _STEP_MM), :3] - start_mm
        for node, own_mm in zip(branch.nodes[1:], branch.along_mm[1:], strict=True):
            if own_mm < end_mm:
                self._spheres[node][:3] = start_mm + chord * own_mm / end_mm

    def finished(self) -> NodeTree:
        tree, spheres = self._given.tree, np.array(self._spheres)
        order = [int(tree.order[0])]
        for node in order:
            order += self._children[node]
        edge = np.pad(tree.edge, (0, len(spheres) - len(tree.edge)), constant_values=-1)
        rooted = RootedTree(np.array(order), np.array(self._parent), edge)
        belief = np.array(self._belief)
        return NodeTree(rooted, spheres[:, :3], spheres[:, 3], belief, self._given.is_prunable)


def _where_axes_meet(trunk: Array, branch: Array) -> tuple[float, float] | None:
    """How far along the trunk; and how far along the branch that stands clear, if it ever does."""
    radius = float(np.median(trunk[:, 3]))
    apart_mm = np.linalg.norm(branch[:, None, :3] - trunk[:, :3], axis=2)
    if not (is_clear := apart_mm.min(axis=1) > _CLEAR_RADII * radius).any():
        return None
    clear, chord = int(is_clear.argmax()), round(_CHORD_RADII * radius / _STEP_MM)
    foot = int(apart_mm[clear].argmin())
    heading = np.diff(branch.take([clear, clear + chord], 0, mode="clip"), axis=0)[0, :3]
    course = np.diff(trunk.take([foot - chord, foot + chord // 2], 0, mode="clip"), axis=0)[0, :3]
    cosine = unit(heading) @ unit(course)
    cotangent = np.clip(cosine / np.sqrt(1.001 - cosine**2), *_COTANGENTS)
    return float(foot * _STEP_MM - apart_mm[clear, foot] * cotangent), clear * _STEP_MM
