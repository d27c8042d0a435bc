"""Label the offers in a worse copy of a scan by the tree of the clear scan."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.anatomy.measuring._obstructions import gaps_in
from airway_mfn.anatomy.measuring._plugs import Bridges, plug_cues
from airway_mfn.extraction.graph._offer_cues import bridges_of, offer_cues
from airway_mfn.extraction.graph._offers import Hanging, Offers, offers_in
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._graph import RootedTree
from airway_mfn.tree._points import PointTable

UNKNOWN = -1
# A copy's node is the clear tree's within this and half a radius.
_MATCH_MM = 1.2
# It is false if this far from all that the clear scan shows.
_ASTRAY_MM = 3.0
# How much longer the clear tree's way between an offer's ends is, if it is right; and if wrong.
_RIGHT_MM = 5.0
_WRONG_MM = 11.0
# A right offer that is so much longer than another would leave part of the airway as a spur.
_OVERLAP_MM = 4.0
# A bridge that stays this far from the axes of the drawn plugs goes through none.
_CLEAR_MM = 5.0
# A gap that is believed less is in no result.
_LEAST_GAP_BELIEF = 0.3


@dataclass(frozen=True)
class Examples:
    """A row for each offer. The labels are 1, 0 or `UNKNOWN`. `plug_cues` are of the solid ones."""

    group: Array
    stake_mm: Array
    cues: Array
    is_right: Array
    is_solid: Array
    plug_cues: Array
    is_plug: Array


def examples_of(copy: Hanging, hu: Sampler, clear: Hanging | None, plugs_mm: Array) -> Examples:
    """Without a `clear` scan, all that is known is that there are no plugs."""
    bridges = bridges_of(copy, offers := offers_in(copy))
    group = np.cumsum(np.diff(offers.top, prepend=-1) != 0) - 1
    is_right = np.full(len(group), UNKNOWN) if clear is None else _judged(copy, offers, clear)
    length = np.linalg.norm(np.diff(bridges.ends_mm, axis=1)[:, 0], axis=1)
    shortest = np.minimum.reduceat(np.where(is_right == 1, length, np.inf), offers.firsts)
    is_long = (is_right == 1) & (length > shortest[group] + _OVERLAP_MM)
    away = _away_mm(bridges, KDTree(plugs_mm))
    is_through = (is_right == 1) & ~is_long & (away < _ASTRAY_MM / 2)
    is_plug = np.select([is_through, (is_right == 0) | (away > _CLEAR_MM)], [1, 0], UNKNOWN)
    is_solid, of_plugs = plug_cues(bridges, hu)
    cues = offer_cues(copy, offers, bridges, hu)
    stake_mm, is_right = bridges.beyond_mm[:, 1], is_right * ~is_long
    return Examples(group, stake_mm, cues, is_right, is_solid, of_plugs, is_plug[is_solid])


def open_gaps(table: PointTable, hu: Sampler, probability: Sampler, plugs_mm: Array) -> Examples:
    """The finished tree's gaps that hold no drawn plug. These are the ones that pass for plugs."""
    gaps, plugs = gaps_in(table, hu, probability), KDTree(plugs_mm)
    is_believed = table.belief[[own[0] for own in gaps.points]] > _LEAST_GAP_BELIEF
    bridges = (own[is_believed & (_away_mm(own, plugs) > _CLEAR_MM)] for own in gaps.bridges)
    cues = np.concatenate([plug_cues(own, hu)[1] for own in bridges])
    return of_plugs_alone(cues, np.zeros(len(cues), np.intp))


def of_plugs_alone(cues: Array, is_plug: Array) -> Examples:
    none = np.zeros(0, np.intp)
    return Examples(none, none, none, none, none, cues, is_plug)


def _away_mm(bridges: Bridges, plugs: KDTree) -> Array:
    along = np.linspace(bridges.ends_mm[:, 0], bridges.ends_mm[:, 1], 16, axis=1)
    return np.asarray(plugs.query(along)[0].min(axis=1))


def _judged(copy: Hanging, offers: Offers, clear: Hanging) -> Array:
    """Only where the clear scan shows the lumen all the way from the trachea."""
    nodes, tree = clear.evidence.graph.nodes, clear.tree
    has_gap = tree.path_sums(~clear.evidence.pieces.holds_trachea) > 0
    sure = tree.order[((clear.belief > 0.5) & ~has_gap)[tree.order]]
    position = copy.evidence.graph.nodes.position_mm
    away, nearest = KDTree(nodes.position_mm[sure]).query(position)
    twin = sure[nearest]
    is_sure = away < _MATCH_MM + nodes.radius_mm[twin] / 2
    seen = (clear.belief > 0.03) | clear.counts
    is_astray = ~is_sure & (KDTree(nodes.position_mm[seen]).query(position)[0] > _ASTRAY_MM)
    stump, inlet = twin[offers.stump], twin[offers.inlet]
    depth_mm, fork = tree.path_sums(clear.step_mm), _forks(clear, tree, stump, inlet)
    back_mm, on_mm = depth_mm[stump] - depth_mm[fork], depth_mm[inlet] - depth_mm[fork]
    straight_mm = np.linalg.norm(nodes.position_mm[stump] - nodes.position_mm[inlet], axis=1)
    # Going back up the tree counts twice, so that a subtree hung upside down is wrong.
    detour_mm = 2 * back_mm + on_mm - straight_mm + 2 * (back_mm - on_mm).clip(0)
    are_sure = is_sure[offers.stump] & is_sure[offers.inlet]
    is_wrong = is_astray[offers.stump] | is_astray[offers.inlet]
    is_wrong |= are_sure & (detour_mm > _WRONG_MM)
    return np.select([is_wrong, are_sure & (detour_mm < _RIGHT_MM)], [0, 1], UNKNOWN)


def _forks(clear: Hanging, tree: RootedTree, first: Array, second: Array) -> Array:
    """The last node that the ways to each pair have in common."""
    fork = first.copy()
    while (is_apart := ~clear.is_below(second, fork)).any():
        fork[is_apart] = tree.parent[fork[is_apart]]
    return fork
