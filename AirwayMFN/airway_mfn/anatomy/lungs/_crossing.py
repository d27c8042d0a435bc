"""The evidence that fissures give on names: a visible one parts two lobes, and no more."""

import numpy as np

from airway_mfn.anatomy.lungs._lungs import Lungs
from airway_mfn.anatomy.lungs._parts import lobes_on
from airway_mfn.anatomy.naming._atlas import longest_stump_mm
from airway_mfn.anatomy.naming._posture import subtree_sums
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, first_points, lengths_below_mm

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
    return np.interp(lesser, (_OVERSHOOT, _PLAINLY), (0, 1)) @ _plainness(seen)


def parting_costs(tree: Tree, lungs: Lungs, cells_at: Array) -> Array:
    """For each branch, the log odds against its fork parting two lobes, within one compartment.

    Without this, a neighbour's segment can take the name of a lobe that the user has cut off.
    `cells_at` has the cell of each of `all_points`.
    """
    cells, plainness = lungs.cells, np.zeros(lungs.cells.compartment.max() + 1)
    for compartment, cell in zip(*np.unique(cells.compartment, return_index=True), strict=True):
        borders, side = cells.above[cell] != 0, cells.side[cell]
        fissures = np.count_nonzero(cells.above[cells.side == side].any(axis=0))
        # With a fissure fewer, a compartment may well hold two lobes.
        if borders.any() and fissures + 1 == len(lobes_on(side)):
            plainness[compartment] = _plainness(lungs.seen)[borders].min()
    within = np.eye(len(plainness))[cells.compartment[cells_at]] * (cells_at > 0)[:, None]
    counts = subtree_sums(tree, np.add.reduceat(within, first_points(tree)[:-1]))
    is_whole = counts.max(axis=1) > (1 - _OVERSHOOT) * counts.sum(axis=1)
    # A stump lies in no lung of its own, so it says nothing.
    is_tree = np.array(lengths_below_mm(tree)[1:]) >= longest_stump_mm(tree.length_mm)
    trees = np.bincount([b.parent or 0 for b in tree.branches[1:]], is_tree, len(tree.branches))
    return np.asarray(plainness[counts.argmax(axis=1)] * is_whole * (trees > 1))


def _plainness(seen: Array) -> Array:
    return np.clip(_LOG_ODDS_PER_SHARE * (seen - _CHANCE_SHARE), 0, _MOST_LOG_ODDS)
