"""What speaks for or against hanging a subtree in some place, scaled to about ±1."""

import numpy as np
from scipy.spatial import KDTree

from airway_mfn.anatomy.measuring._plugs import Bridges
from airway_mfn.extraction.graph._belief import noise_level
from airway_mfn.extraction.graph._cues import log_odds
from airway_mfn.extraction.graph._offers import Hanging, Offers
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array, Sampler

# A subtree's direction at its inlet is that of the nearest nodes, within the distance below.
_NEIGHBOURS = 10
_INLET_MM = 8.0
# Points along each offer's edge.
_SAMPLES = 10
_BELIEVED = 0.35
# The first of the node cues are what the scan and the classifier show there.
_IMAGE_CUES = 6


def bridges_of(hanging: Hanging, offers: Offers) -> Bridges:
    nodes, tree = hanging.evidence.graph.nodes, hanging.tree
    ends = np.column_stack([offers.stump, offers.inlet])
    believed_mm = tree.subtree_sums(hanging.step_mm * (hanging.belief > _BELIEVED))
    # Less the stump's own step, and the subtree if that hangs from it now.
    aside_mm = believed_mm[offers.stump] - hanging.step_mm[offers.stump]
    aside_mm -= believed_mm[offers.top] * hanging.is_below(offers.top, offers.stump)
    own_mm = tree.subtree_sums(hanging.step_mm * hanging.counts) - hanging.step_mm * hanging.counts
    return Bridges(
        nodes.position_mm[ends],
        np.stack([hanging.course[offers.stump], _onward(hanging, offers)], axis=1),
        nodes.radius_mm[ends],
        np.column_stack([aside_mm.clip(0), own_mm[offers.top]]),
    )


def _onward(hanging: Hanging, offers: Offers) -> Array:
    """From each inlet towards the nodes of its subtree that lie next to it."""
    position, counted = hanging.evidence.graph.nodes.position_mm, np.flatnonzero(hanging.counts)
    inlets, which = np.unique(offers.inlet, return_inverse=True)
    ranks = np.arange(1, min(_NEIGHBOURS, len(counted)) + 1)
    away, near = (own[which] for own in KDTree(position[counted]).query(position[inlets], ranks))
    is_own = hanging.is_below(counted[near], offers.top[:, None]) & (away < _INLET_MM)
    offsets = position[counted[near]] - position[offers.inlet, None]
    return (offsets * is_own[..., None]).sum(axis=1) / ((away * is_own).sum(axis=1)[:, None] + 1e-6)


def offer_cues(hanging: Hanging, offers: Offers, bridges: Bridges, hu: Sampler) -> Array:
    evidence, stump, inlet = hanging.evidence, offers.stump, offers.inlet
    start, step = bridges.ends_mm[:, 0], np.diff(bridges.ends_mm, axis=1)[:, 0]
    length, heading = np.linalg.norm(step, axis=1).clip(0.1), unit(step)
    along = start[:, None] + (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES * step[:, None]
    seen, density = evidence.probability.sample(along), hu(along)
    by_network = np.nan_to_num(hanging.edge_probability[offers.edge]) * (offers.edge >= 0)
    middle, nearest_mm, widest_mm, usual_cues = _subtrees(hanging, offers)
    before, onward = bridges.courses.swapaxes(0, 1)
    outward, to_middle = unit(start + step - hanging.hilum_mm), unit(middle - start - step)
    radius, tree = evidence.graph.nodes.radius_mm, hanging.tree
    pairs = [(heading, own) for own in (before, onward, outward, to_middle)]
    pairs += [(before, onward), (before, to_middle), (onward, outward), (to_middle, outward)]
    cues = [
        np.column_stack([log_odds(by_network, 9.0) / 3, offers.edge < 0]),
        (stump == tree.parent[offers.top]) & (inlet == offers.top),
        1.5 * np.log(length / 4),
        log_odds(np.column_stack([seen.mean(axis=1), seen.min(axis=1)])) / 3,
        np.log1p(length * (1 - seen.mean(axis=1))) - 1,
        np.tanh((np.column_stack([density.max(axis=1), density.mean(axis=1)]) + 600) / 400),
        # Plain lung, where no lumen and no wall is.
        np.log1p(length * np.mean((density < -700) & (seen < 0.1), axis=1)),
        *(2 * (one * other).sum(axis=1) - 1 for one, other in pairs),
        np.abs(
            (
                heading[:, None] * evidence.graph.nodes.mean[:, 4:][[stump, inlet]].swapaxes(0, 1)
            ).sum(2)
        ),
        np.linalg.norm(onward, axis=1),
        np.log1p((hanging.from_hilum_mm[inlet] - nearest_mm).clip(0) / 2),
        np.arcsinh((nearest_mm - hanging.from_hilum_mm[stump]) / 4),
        2 * np.log(np.column_stack([bridges.radii_mm, widest_mm, tree.path_minima(radius)[stump]])),
        np.log1p(bridges.beyond_mm.clip(0, 400)) / 2 - 1.5,
        log_odds(hanging.belief[stump]) / 3,
        log_odds(tree.path_minima(_faintest(hanging))[stump]) / 3,
        evidence.node_cues[stump, :_IMAGE_CUES],
        evidence.node_cues[inlet],
        usual_cues,
        np.full(len(stump), noise_level(evidence)),
    ]
    return np.column_stack(cues).astype(np.float32)


def _faintest(hanging: Hanging) -> Array:
    """The least probability along each node's link."""
    return np.where(
        hanging.tree.parent < 0, 1, hanging.evidence.seen.min(axis=1)[hanging.tree.edge]
    )


def _subtrees(hanging: Hanging, offers: Offers) -> tuple[Array, ...]:
    """For each offer: its subtree's middle, least distance from the hilum, greatest radius, and
    the mean of what its nodes show.
    """
    nodes, rows = hanging.evidence.graph.nodes, np.zeros((len(offers.firsts), 5 + _IMAGE_CUES))
    for row, top in zip(rows, offers.top[offers.firsts].tolist(), strict=True):
        own = hanging.below(top)
        row[:3] = nodes.position_mm[own].mean(axis=0)
        row[3:5] = hanging.from_hilum_mm[own].min(), nodes.radius_mm[own].max()
        row[5:] = hanging.evidence.node_cues[own, :_IMAGE_CUES].mean(axis=0)
    rows = np.repeat(rows, np.diff(offers.firsts, append=len(offers.top)), axis=0)
    return rows[:, :3], rows[:, 3], rows[:, 4], rows[:, 5:]
