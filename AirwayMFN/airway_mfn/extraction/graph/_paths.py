"""An edge between two pieces follows the image: it is the cheapest path through a corridor."""

from dataclasses import dataclass, replace

import numpy as np

from airway_mfn.extraction.graph._candidate_graph import CandidateGraph
from airway_mfn.extraction.graph._pieces import Pieces
from airway_mfn.geometry._polylines import cross_axes
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._graph import RootedTree
from airway_mfn.tree.tracing._node_tree import NodeTree

STATIONS = 8
# Smaller pieces are specks, and a noisy scan has tens of thousands of edges among those.
_LEAST_NODES = 3
# The corridor's radius at its middle, as a share of its length and at most. A path that strayed
# further would go round a plug by way of the next bronchus.
_REACH_SHARE = 0.22
_MOST_REACH_MM = 4.0
# A millimetre costs 1 where the classifier is at least as sure as the second, and this much more
# where it is below the first. The scale between is logarithmic, so a faint trace counts.
_UNSEEN_COST = 2.0
_TRACE_PROBABILITIES = (0.01, 0.5)
# A path that stays this near the straight line is drawn straight.
_NOTABLE_BEND_MM = 0.7

_SHARES = (np.arange(STATIONS) + 0.5) / STATIONS
# The places in each of the corridor's sections, as complex numbers: its middle, and two rings.
_PLACES = np.concatenate([[0], *(n / 12 * np.exp(2j * np.pi * np.arange(n) / n) for n in (6, 12))])
_SECTIONS = (np.sin(np.pi * _SHARES)[:, None] * _PLACES).astype(np.complex64)


@dataclass(frozen=True)
class Paths:
    """Each of the graph's `edges` runs through its `points_mm` (edges, stations, 3)."""

    edges: Array
    points_mm: Array

    def along(self, graph: CandidateGraph) -> Array:
        """The stations of all the graph's edges. Those without a path are straight."""
        points = graph.points_along_edges(STATIONS)
        points[self.edges] = self.points_mm
        return points

    def steps_mm(self, graph: CandidateGraph) -> Array:
        """(paths, stations + 1, 3): from each edge's first node, by its stations, to its second."""
        ends = graph.nodes.position_mm[graph.edges[self.edges]]
        return np.diff(np.concatenate([ends[:, :1], self.points_mm, ends[:, 1:]], axis=1), axis=1)

    def around_stations(self, graph: CandidateGraph) -> Array:
        """(paths, stations, 3, 3): each station, and a third of the way to each neighbour.

        A wall is thinner than the stations are apart, and the cheapest path steps right over it.
        """
        steps = self.steps_mm(graph) / 3
        offsets = np.stack([-steps[:, :-1], 0 * steps[:, 1:], steps[:, 1:]], axis=2)
        return np.asarray(self.points_mm[:, :, None] + offsets)

    def without(self, edges: Array) -> "Paths":
        stays = ~np.isin(self.edges, edges)
        return Paths(self.edges[stays], self.points_mm[stays])

    def extended(self, more: "Paths", first_edge: int) -> "Paths":
        edges = np.append(self.edges, more.edges + first_edge)
        return Paths(edges, np.concatenate([self.points_mm, more.points_mm]))


def bridges_in(graph: CandidateGraph, pieces: Pieces) -> Array:
    """Which edges join two pieces that are more than specks."""
    first, second = pieces.label[graph.edges.T]
    return np.asarray((first != second) & (pieces.size[graph.edges] >= _LEAST_NODES).all(axis=1))


def paths_of(graph: CandidateGraph, wanted: Array, probability: Sampler) -> Paths:
    edges = np.flatnonzero(wanted)
    return Paths(edges, cheapest_paths(graph.nodes.position_mm[graph.edges[edges]], probability))


def cheapest_paths(ends_mm: Array, probability: Sampler) -> Array:
    """(n, stations, 3) between each pair of `ends_mm` (n, 2, 3), by dynamic programming."""
    chord = ends_mm[:, 1] - ends_mm[:, 0]
    length = np.linalg.norm(chord, axis=1)
    reach = np.minimum(_REACH_SHARE * length, _MOST_REACH_MM)
    one, other = (reach[:, None, None, None] * axis[:, None, None] for axis in cross_axes(chord))
    places = (ends_mm[:, :1] + _SHARES[:, None] * chord[:, None])[:, :, None]
    places = places + one * _SECTIONS.real[..., None] + other * _SECTIONS.imag[..., None]
    trace = np.log(np.maximum(probability(places), 1e-9))
    per_mm = np.interp(trace, np.log(_TRACE_PROBABILITIES), (1 + _UNSEEN_COST, 1)).astype("f4")
    aside, ahead = (own.astype("f4")[:, None, None] ** 2 for own in (reach, length / STATIONS))

    def to_end(station: int) -> Array:
        steps = np.sqrt(ahead / 4 + aside * np.abs(_SECTIONS[station]) ** 2)
        return np.asarray(steps[:, 0] * per_mm[:, station])

    costs, came_from = to_end(0), []
    for station in range(1, STATIONS):
        apart = np.abs(_SECTIONS[station, :, None] - _SECTIONS[station - 1]) ** 2
        rates = (per_mm[:, station, :, None] + per_mm[:, station - 1, None]) / 2
        totals = costs[:, None] + np.sqrt(ahead + aside * apart) * rates
        came_from.append(totals.argmin(axis=2))
        costs = totals.min(axis=2)
    rows, chosen = np.arange(len(chord)), [(costs + to_end(-1)).argmin(axis=1)]
    for before in reversed(came_from):
        chosen.append(before[rows, chosen[-1]])
    return np.asarray(places[rows[:, None], np.arange(STATIONS), np.column_stack(chosen[::-1])])


def following_paths(nodes: NodeTree, graph: CandidateGraph, paths: Paths) -> NodeTree:
    """With more nodes along each link that bends. They share the belief of the node below."""
    tree, count = nodes.tree, len(nodes.belief)
    straight = replace(graph, edges=graph.edges[paths.edges]).points_along_edges(STATIONS)
    is_bent = np.linalg.norm(paths.points_mm - straight, axis=2).max(axis=1) > _NOTABLE_BEND_MM
    below = np.flatnonzero(np.isin(tree.edge, paths.edges[is_bent]))
    points = paths.points_mm[np.searchsorted(paths.edges, tree.edge[below])]
    is_backwards = graph.edges[tree.edge[below], 0] == below
    points[is_backwards] = points[is_backwards, ::-1]
    # The mean of each two stations, which smooths the corridor's coarse steps.
    shares = _SHARES.reshape(-1, 2).mean(axis=1)
    points = points.reshape(len(below), len(shares), 2, 3).mean(axis=2)
    added = count + np.arange(points[..., 0].size).reshape(points.shape[:2])
    above = tree.parent[below]
    parent = np.append(tree.parent, np.column_stack([above, added[:, :-1]]))
    parent[below] = added[:, -1]
    place = np.argsort(tree.order)[np.searchsorted(np.sort(tree.order), below)]
    order = np.insert(tree.order, np.repeat(place, len(shares)), added.ravel())
    radii = nodes.radius_mm[above, None] * (1 - shares) + nodes.radius_mm[below, None] * shares
    owner = np.append(np.arange(count), np.repeat(below, len(shares)))
    return replace(
        nodes,
        tree=RootedTree(order, parent, tree.edge[owner]),
        position_mm=np.concatenate([nodes.position_mm, points.reshape(-1, 3)]),
        radius_mm=np.append(nodes.radius_mm, radii),
        belief=nodes.belief[owner],
    )
