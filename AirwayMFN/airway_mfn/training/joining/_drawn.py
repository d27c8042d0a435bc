"""More examples for the plug network, each drawn into a small block and needing no classifier.

Half are decoys: the bronchus is broken off, and a vessel crosses the gap. Without those, any solid
thing between two lumens that are in line would pass for a plug.
"""

import numpy as np
from scipy import ndimage

from airway_mfn.anatomy.findings._limits import PLUG_SLICES_MM
from airway_mfn.anatomy.measuring._plugs import Bridges, plug_cues
from airway_mfn.geometry._polylines import cross_axes, unit
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.simulation._capsules import tube_shares
from airway_mfn.training.joining._blocks import copy_around, random_scanner, rescanned
from airway_mfn.training.joining._copies import PLUGGED_RADII_MM, fill
from airway_mfn.training.joining._labels import Examples, of_plugs_alone
from airway_mfn.tree._branches import Branch, Tree, children_of, lengths_below_mm, lineage

# Blocks from each scan.
_COUNT = 900
# Half a block's side: the longest plug, and the lumen on both sides.
_REACH_MM = 21.0
# As in `_obstructions`, whose bridges these stand for.
_COURSE_POINTS = 6
# A bridge's ends must be darker than this.
_LUMEN_HU = -600.0
_BOTH_WAYS = np.array([[-1], [1]])


def drawn_examples(hu: Volume, tree: Tree, rng: np.random.Generator) -> Examples:
    children, below_mm = children_of(tree), lengths_below_mm(tree)
    low, high = PLUGGED_RADII_MM
    fit = [b for b in tree.branches[1:] if children[b.id] and low < np.median(b.radii_mm) < high]
    cues, labels = [], []
    for number in rng.integers(len(fit), size=_COUNT):
        branch, is_plug = fit[number], rng.random() < 0.6
        block = copy_around(hu, branch.points.mean(axis=0), _REACH_MM)
        below = [tree.branches[child] for child in children[branch.id]]
        closed_mm = fill(block, branch, below, rng) if is_plug else _break_off(block, branch, rng)
        block = rescanned(block, random_scanner(PLUG_SLICES_MM, rng), rng)
        way = [*lineage(tree, branch.id)[-3:]]
        for _ in range(3):
            way += sorted(
                (tree.branches[n] for n in children[way[-1].id]), key=lambda b: below_mm[b.id]
            )[-1:]
        if bridge := _bridge(way, closed_mm, block, below_mm[branch.id], rng):
            cues.append(own := plug_cues(bridge, block.sample)[1])
            labels += [int(is_plug)] * len(own)
    return of_plugs_alone(np.concatenate(cues), np.array(labels))


def _break_off(block: Volume, branch: Branch, rng: np.random.Generator) -> Array:
    """In place. Returns the points in the gap."""
    middle, radius = len(branch.points) // 2, rng.uniform(0.8, 3)
    centre, spacing = branch.points[middle], np.full(3, block.spacing_mm)
    is_gap = np.linalg.norm(branch.points - centre, axis=1) < radius + rng.uniform(0.3, 3)
    along = unit(branch.points[-1] - branch.points[0])
    across = np.concatenate(cross_axes(along[None])).T @ rng.normal(size=2)
    vessel = unit(unit(across) + rng.uniform(-0.6, 0.6) * along) * _REACH_MM * _BOTH_WAYS
    lung_hu = np.percentile(block.values, 30)
    for tube, level in (
        ((branch.points[is_gap], branch.radii_mm[is_gap] + rng.uniform(0.5, 1.5)), lung_hu),
        ((centre + rng.normal(0, radius / 3, 3) + vessel, np.full(2, radius)), rng.uniform(0, 80)),
    ):
        shares = tube_shares([tube], block.shape, block.origin_mm, spacing)
        smooth = ndimage.gaussian_filter(block.values, 0.6)
        block.values[:] += ndimage.gaussian_filter(shares, 0.6) * (level - smooth)
    return branch.points[is_gap]


def _bridge(
    way: list[Branch], closed_mm: Array, block: Volume, beyond_mm: float, rng: np.random.Generator
) -> Bridges | None:
    """Between two points of the way, a little clear of what was drawn."""
    points = np.concatenate([branch.points[1:] for branch in way])
    radii = np.concatenate([branch.radii_mm[1:] for branch in way])
    is_closed = (np.linalg.norm(points[:, None] - closed_mm, axis=2) < 0.1).any(axis=1)
    lumen = np.flatnonzero(~is_closed & (block.sample(points) < _LUMEN_HU))
    if not is_closed.any():
        return None
    before, after = lumen[lumen < is_closed.argmax()], lumen[lumen > np.flatnonzero(is_closed)[-1]]
    if not (len(before) and len(after)):
        return None
    ends = np.array([before[-1] - rng.integers(4), after[0] + rng.integers(4)]).clip(
        0, len(points) - 1
    )
    further = (ends + _COURSE_POINTS * _BOTH_WAYS[:, 0]).clip(0, len(points) - 1)
    courses = unit((points[further] - points[ends]) * _BOTH_WAYS + rng.normal(0, 0.5, (2, 3)))
    # The stump may lie before a fork, with its other branch.
    aside_mm = rng.exponential(60) * (rng.random() < 0.35)
    return Bridges(
        (points[ends] + rng.normal(0, 0.25, (2, 3)))[None],
        courses[None],
        (radii[ends] * rng.uniform(0.65, 1.1, 2))[None],
        np.array([[aside_mm, beyond_mm]]),
    )
