"""Examples for the network that tells a filled bronchus from a twig that fades beside its artery.

The filled ones are drawn into blocks of a clear scan. The others are places on a real tree with
something solid ahead: an artery, a fork's ridge, or an open bronchus that a worse scanner closes.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from airway_mfn.anatomy.measuring._filled_ends import (
    COURSE_POINTS,
    FILLED_RADII_MM,
    Ends,
    cord_cues,
)
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.simulation._capsules import tube_shares
from airway_mfn.simulation._degrade import Degradation
from airway_mfn.training.joining._blocks import copy_around, random_scanner, rescanned
from airway_mfn.training.joining._copies import with_mucus
from airway_mfn.tree._branches import Branch, Tree, children_of, lineage

# Each gives up to two examples.
_FILLED_A_SCAN = 700
# Few of these have anything solid ahead.
_PLACES_A_VIEW = 12000
_WORSE_SCANNERS = (
    Degradation(sharpness=1.0, noise_hu=70.0, is_streaky=True),
    Degradation(slice_mm=2.5, sharpness=-0.6),
    Degradation(slice_mm=5.0, noise_hu=10.0),
    Degradation(slice_mm=1.5, drift_mm=6.0),
)
_REACH_MM = 15.0
# On thicker slices an open bronchus beside its artery looks just like a filled one.
_THICKEST_MM = 2.6
_LUMEN_HU = -600.0
# How far a traced tip lies from the true end of its lumen, and how far its course is off.
_ASTRAY_MM = 0.3
_ASTRAY_TANGENT = 0.17


def filled_cues(hu: Volume, tree: Tree, rng: np.random.Generator) -> Iterator[Array]:
    children = children_of(tree)
    for branch, start in _places(tree, _FILLED_A_SCAN, rng):
        block, below = copy_around(hu, branch.points[start], _REACH_MM), [*children[branch.id]]
        for number in below:
            below += children[number]
        tubes = [(branch.points[start:], branch.radii_mm[start:])]
        tubes += [(tree.branches[n].points, tree.branches[n].radii_mm) for n in below[:8]]
        into_mm, spacing = rng.uniform(0.2, 0.9), np.full(3, hu.spacing_mm)
        wider = [(points[::2], radii[::2] + into_mm) for points, radii in tubes if len(radii) > 2]
        with_mucus(block, tube_shares(wider, block.shape, block.origin_mm, spacing), rng)
        block = rescanned(block, random_scanner(_THICKEST_MM, rng), rng)
        yield from _where_lumen_stops(block, tree, branch, start, rng)


def open_cues(hu: Volume, tree: Tree, rng: np.random.Generator) -> Iterator[Array]:
    """Half of the places are tips. All are seen in the scan itself and in worse copies."""
    children = children_of(tree)
    rows = np.array(
        [
            (*branch.points[point], *branch.points[max(point - COURSE_POINTS, 0)], radius, is_tip)
            for branch in tree.branches
            if (radius := np.median(branch.radii_mm)) < FILLED_RADII_MM[1]
            for point in range(3, len(branch.points))
            for is_tip in [not children[branch.id] and point > len(branch.points) - 4]
        ]
    )
    radius = np.maximum(rows[:, 6], rng.uniform(FILLED_RADII_MM[0], 1.3, len(rows)))
    ends = Ends(rows[:, :3], unit(rows[:, :3] - rows[:, 3:6]), radius)
    shares = np.where(rows[:, 7], 0.5 / rows[:, 7].sum(), 0.5 / (1 - rows[:, 7]).sum())
    for scanner in (Degradation(), Degradation(), *_WORSE_SCANNERS):
        drawn = ends[rng.choice(len(rows), _PLACES_A_VIEW, p=shares)]
        yield cord_cues(_astray(drawn, rng), rescanned(hu, scanner, rng).sample)[2]


def _places(tree: Tree, count: int, rng: np.random.Generator) -> Iterator[tuple[Branch, int]]:
    low, high = FILLED_RADII_MM
    children = children_of(tree)
    places = [
        (branch, point)
        for branch in tree.branches
        if children[branch.id] and branch.generation > 2 and low < np.median(branch.radii_mm) < high
        for point in range(5, len(branch.points) - 1)
    ]
    return (places[number] for number in rng.integers(len(places), size=count))


def _where_lumen_stops(
    block: Volume, tree: Tree, branch: Branch, start: int, rng: np.random.Generator
) -> Iterator[Array]:
    """The cues at the last open point before the branch's point `start`, if there is one."""
    above = lineage(tree, branch.id)[-3:-1]
    points = np.concatenate([*(own.points[:-1] for own in above), branch.points[: start + 1]])
    first = max(len(points) - 2 * COURSE_POINTS, COURSE_POINTS + 3)
    density = ndimage.uniform_filter1d(block.sample(points), 2)
    if len(is_open := np.flatnonzero(density[first:] < _LUMEN_HU)):
        tips = np.minimum(first + is_open[-1] + rng.integers(-3, 2, 2), len(points) - 1)
        course = unit(points[tips] - points[tips - COURSE_POINTS])
        radius = np.full(2, np.median(branch.radii_mm))
        yield cord_cues(_astray(Ends(points[tips], course, radius), rng), block.sample)[2]


def _astray(ends: Ends, rng: np.random.Generator) -> Ends:
    shape = ends.course.shape
    return Ends(
        ends.position_mm + rng.normal(0, _ASTRAY_MM, shape),
        unit(ends.course + rng.normal(0, _ASTRAY_TANGENT, shape)),
        ends.radius_mm * rng.uniform(0.75, 1.15, len(ends.course)),
    )
