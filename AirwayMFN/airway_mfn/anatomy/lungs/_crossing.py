"""The evidence that fissures give on names: one lobe's airways do not cross a visible one."""

import numpy as np

from airway_mfn.anatomy.naming._posture import subtree_sums
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, first_points

# Noise alone, or running along part of another fissure, shows up to this share of any sheet.
_CHANCE_SHARE = 0.3
# The evidence of a fissure grows by this with the share of it that shows beyond chance.
_LOG_ODDS_PER_SHARE = 12.0
# The most that one fissure can count against a name.
_MOST_LOG_ODDS = 5.0
# Tips overshoot a fissure, so this share of a subtree on the other side counts for nothing.
_OVERSHOOT = 0.05
# A subtree with this share on the lesser side lies plainly on both.
_PLAINLY = 0.2


def crossing_costs(tree: Tree, above: Array, seen: Array) -> Array:
    """For each branch, the log odds against its subtree being of one lobe.

    `above` (points, fissures) is 1 or -1 by the side that each of `all_points` lies on, or 0.
    """
    sides = np.stack([above > 0, above < 0], axis=-1).astype(int)
    counts = subtree_sums(tree, np.add.reduceat(sides, first_points(tree)[:-1]))
    lesser = counts.min(axis=-1) / counts.sum(axis=-1).clip(1)
    plainness = np.clip(_LOG_ODDS_PER_SHARE * (seen - _CHANCE_SHARE), 0, _MOST_LOG_ODDS)
    return np.interp(lesser, (_OVERSHOOT, _PLAINLY), (0, 1)) @ plainness
