"""Mark where the tree crosses an obstruction instead of a lumen."""

from dataclasses import replace

import numpy as np

from airway_mfn.anatomy._branching import POINT_SPACING_MM
from airway_mfn.anatomy._sections import Sampler
from airway_mfn.anatomy._tree import Branch, Tree, runs

_CLOSED_HU = -300.0
_UNSEEN = 0.3
_SHORTEST_MM = 2.0
# Narrower than this, partial volume alone can hide an open airway.
_RESOLVED_RADIUS_MM = 1.6


def with_obstructions(tree: Tree, hu: Sampler, probability: Sampler) -> Tree:
    return Tree(branches=tuple(_marked(branch, tree, hu, probability) for branch in tree.branches))


def _marked(branch: Branch, tree: Tree, hu: Sampler, probability: Sampler) -> Branch:
    inlet_mm = 0 if branch.parent is None else 0.6 * tree.branches[branch.parent].radii_mm[-1]
    if max(branch.radii_mm.max(), inlet_mm) < _RESOLVED_RADIUS_MM:
        return branch
    closed = hu(branch.points) > _CLOSED_HU
    gaps = runs(closed | (probability(branch.points) < _UNSEEN))
    spans = tuple(
        (first, last)
        for first, last in gaps
        if np.count_nonzero(closed[first : last + 1]) * POINT_SPACING_MM >= _SHORTEST_MM
    )
    return replace(branch, not_seen_open=spans)
