"""Hang each weakly linked subtree where a small network thinks that it belongs."""

from dataclasses import dataclass, replace

import numpy as np

from airway_mfn._shipped import shipped_arrays
from airway_mfn.anatomy.measuring._plugs import plug_log_odds
from airway_mfn.extraction.graph._belief import node_beliefs
from airway_mfn.extraction.graph._evidence import with_edges
from airway_mfn.extraction.graph._offer_cues import bridges_of, offer_cues
from airway_mfn.extraction.graph._offers import REACH_MM, Hanging, Offers, offers_in
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._graph import spanning_tree, way_to_root
from airway_mfn.inference._perceptron import Perceptron

_ROUNDS = 2
# In log odds: a link this likely stays. A move between two right places only leaves a spur.
_GOOD_ENOUGH = 1.0
# Any other link gives way to an offer that is better by this.
_LEAST_GAIN = 2.0
# And by more past the reach of the training's edges, where a wrong one carries off a whole lobe.
_GAIN_PER_MM = 0.1
# A plug earns its own log odds on top, up to this. A chain of specks in its rim also leads to the
# right place, but would hide it.
_MOST_FOR_PLUG = 6.0
# The most that belief propagation is told for a link that is a plug: enough to undo a dead end.
_MOST_FOR = 6.0
# The most that it is told against a link that seems wrong. Faint links come in chains, as along a
# level bronchus on thick slices, and their doubts add up until a whole lobe falls.
_MOST_AGAINST = 0.5
# The log odds of a plug that is rightly joined, over which the first rises from nothing. Below
# them, a twig would be carried straight through an artery.
_FOR_BETWEEN = (-2.0, 1.0)
# The log odds of a right join below which the second begins.
_AGAINST_FROM = -3.0


@dataclass(frozen=True)
class _Judged:
    """For each offer, the log odds that it is the right place, and that it is a plug."""

    offers: Offers
    right: Array
    plug: Array


def rejoined(hanging: Hanging, hu: Sampler, judge: Perceptron) -> Hanging:
    """`judge` is belief propagation's. A subtree that moves can offer a place in the next round."""
    for _ in range(_ROUNDS):
        if not len((offers := offers_in(hanging)).top):
            break
        bridges = bridges_of(hanging, offers)
        plug = plug_log_odds(bridges, hu)
        cues = with_plug_cue(offer_cues(hanging, offers, bridges, hu), plug)
        right = Perceptron.of(shipped_arrays("joins"), "join")(cues)[:, 0]
        hanging = _rehung(hanging, _Judged(offers, right, plug), hu, judge)
    return hanging


def with_plug_cue(cues: Array, plug: Array) -> Array:
    return np.column_stack([cues, 3 / (1 + np.exp(-plug)), plug.clip(-8, 4) / 4 + 1])


def _rehung(hanging: Hanging, judged: _Judged, hu: Sampler, judge: Perceptron) -> Hanging:
    offers, tree = judged.offers, hanging.tree
    moves = _moves(hanging, judged)
    ends = np.sort(np.column_stack([offers.stump, offers.inlet])[moves])
    is_new, edge = offers.edge[moves] < 0, offers.edge.copy()
    evidence = with_edges(hanging.evidence, ends[is_new], hu)
    edge[moves[is_new]] = len(hanging.edge_probability) + np.arange(is_new.sum())
    costs = np.full(len(evidence.graph.edges), np.inf)
    costs[tree.edge[tree.order[1:]]] = 1
    costs[tree.edge[offers.top[moves]]] = np.inf
    costs[edge[moves]] = 1
    tree = spanning_tree(len(hanging.belief), evidence.graph.edges, costs, int(tree.order[0]))
    probability = np.append(hanging.edge_probability, np.zeros(is_new.sum()))
    probability[edge[moves]] = np.fmax(
        probability[edge[moves]], 1 / (1 + np.exp(-judged.right[moves]))
    )
    told, links = np.zeros(len(costs)), np.concatenate([offers.firsts, moves])
    told[: len(hanging.told)] = hanging.told
    told[edge[links]] = _told(judged.right[links], judged.plug[links])
    # The classifier leaves a trace along a plug's rim, which would draw the centerline round it.
    plugs = edge[links[judged.plug[links] > 0]]
    evidence = replace(evidence, paths=evidence.paths.without(plugs))
    belief = node_beliefs(evidence, tree, probability, judge, told)
    return Hanging(evidence, tree, probability, belief, told)


def _told(right: Array, plug: Array) -> Array:
    """Belief propagation has seen few plugs, and takes any solid link for a wrong one."""
    in_favour = np.interp(np.minimum(right, plug), _FOR_BETWEEN, (0, _MOST_FOR))
    return np.asarray(in_favour + np.clip(right - _AGAINST_FROM, -_MOST_AGAINST, 0))


def _moves(hanging: Hanging, judged: _Judged) -> Array:
    """The offers to take, best first. One that an earlier move has outdated waits for a round."""
    offers, parent = judged.offers, hanging.tree.parent.tolist()
    groups = np.split(np.arange(len(offers.top)), offers.firsts[1:])
    earned = judged.plug.clip(0, _MOST_FOR_PLUG)
    worth = judged.right + earned
    best = np.array([own[worth[own].argmax()] for own in groups])
    stays = (judged.right[offers.firsts] > _GOOD_ENOUGH) & (earned[best] <= earned[offers.firsts])
    position = hanging.evidence.graph.nodes.position_mm
    length = np.linalg.norm(position[offers.inlet[best]] - position[offers.stump[best]], axis=1)
    least = _LEAST_GAIN + _GAIN_PER_MM * (length - REACH_MM).clip(0)
    best = best[(worth[best] - worth[offers.firsts] > least) & ~stays]
    taken, turned = [], set[int]()
    for offer in sorted(best.tolist(), key=lambda own: -worth[own]):
        top, stump, inlet = (int(own[offer]) for own in (offers.top, offers.stump, offers.inlet))
        way = way_to_root(parent, inlet)
        if top in turned or top not in way or top in way_to_root(parent, stump):
            continue
        if turned.isdisjoint(way := way[: way.index(top) + 1]):
            for node, above in zip(way, [stump, *way], strict=False):
                parent[node] = above
            turned.update(way)
            taken.append(offer)
    return np.array(taken, np.intp)
