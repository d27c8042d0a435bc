"""Cut each lung at its fissures. Readings of the tree propose where to look, and the scan picks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from airway_mfn.anatomy.lungs._crossing import crossing_costs
from airway_mfn.anatomy.lungs._parts import lobes_on
from airway_mfn.anatomy.lungs.survey._lost_lobes import LobePlaces
from airway_mfn.anatomy.lungs.survey._seeds import Seeds
from airway_mfn.anatomy.lungs.survey.fissures._sheets import Fissure, fit_fissure, points_where
from airway_mfn.anatomy.naming._atlas import BIT_OF
from airway_mfn.anatomy.naming._naming import missing_lobes, named_as
from airway_mfn.anatomy.naming._readings import Clues, Reading, Readings
from airway_mfn.geometry._morphology import shrunk
from airway_mfn.geometry._nearest import nearest_sampler
from airway_mfn.geometry._volume import Array, Sampler, Volume, unravel
from airway_mfn.tree._branches import Tree, all_points

# Fissures are sought for at most so many readings, since each search takes time.
_MOST_READINGS = 3
# A reading with less belief is not tried.
_LEAST_BELIEF = 0.01
# A fissure is fitted to a sample of the lung, of at most so many points.
_MOST_LUNG_POINTS = 15_000
# With fewer points, a lobe's airways or what is left of a lung cannot place a fissure.
_LEAST_POINTS = 30
# The horizontal fissure would else be drawn to the oblique one's plate and gap.
_BESIDE_FISSURE_MM = 5.0


@dataclass(frozen=True)
class Cut:
    """Each fissure takes the lobe below it from what the ones before have left.

    `lobes` are the compartments', from the lowest. The `blocked` ones have no airways.
    """

    fissures: Sequence[Fissure]
    lobes: Sequence[str]
    blocked: Sequence[str]

    def above(self, points_mm: Array) -> Array:
        """(points, fissures): 1 or -1, or 0 for a point that an earlier fissure has taken."""
        sides, left = (
            np.zeros((len(points_mm), len(self.fissures)), np.int8),
            np.arange(len(points_mm)),
        )
        for number, fissure in enumerate(self.fissures):
            is_above = fissure.above_mm(points_mm[left]) > 0
            sides[left, number], left = 2 * is_above - 1, left[is_above]
        return sides

    def lobe_with_most(self, points_mm: Array) -> str:
        return self.lobes[int(np.bincount((self.above(points_mm) > 0).sum(axis=1)).argmax())]

    def masks(self, lung: Volume) -> Iterator[Array]:
        """Each compartment's part of the lung."""
        left = lung.values
        for fissure in self.fissures:
            is_above = fissure.above_on(lung) > 0
            yield left & ~is_above
            left = left & is_above
        yield left


class LungCutter:
    """`lung` marks one side's aerated lung. Cuts are kept, since readings share most of them."""

    def __init__(
        self, lung: Volume, side: int, places: LobePlaces, seeds: Seeds, hu: Sampler
    ) -> None:
        self.lung, self.side, self._places, self._seeds, self._hu = lung, side, places, seeds, hu
        flat = np.flatnonzero(lung.values)
        some = flat[:: len(flat) // _MOST_LUNG_POINTS + 1]
        self._points = lung.to_points(unravel(some, lung.shape))
        # The pleura is a ridge too.
        self._in_core = nearest_sampler(lung.with_values(shrunk(lung.values, 3)))
        self._in_lung = nearest_sampler(lung)
        self._cuts: dict[tuple[tuple[str, bytes], ...], Cut] = {}

    def cut_for(self, tree: Tree, absent: Sequence[str]) -> Cut:
        lobes, missing = self._seeds.lobes_in(tree), missing_lobes(tree)
        aerated = self._in_lung(self._seeds.points_mm)
        groups = {
            lobe: own
            for lobe in lobes_on(self.side)
            if lobe not in (*missing, *absent)
            and (own := (lobes == lobe) & aerated).sum() >= _LEAST_POINTS
        }
        key = tuple((lobe, own.tobytes()) for lobe, own in groups.items())
        if key not in self._cuts:
            seeds = {lobe: self._seeds.points_mm[own] for lobe, own in groups.items()}
            self._cuts[key] = self._cut(seeds, [lobe for lobe in missing if lobe not in absent])
        return self._cuts[key]

    def crossing(self, tree: Tree, cut: Cut) -> Array:
        points = all_points(tree)[0]
        above = cut.above(points) * self._in_lung(points)[:, None]
        return crossing_costs(tree, above, np.array([own.seen_share for own in cut.fissures]))

    def _cut(self, seeds: dict[str, Array], missing: Sequence[str]) -> Cut:
        lost = [lobe for lobe in lobes_on(self.side) if lobe in missing and seeds]
        unserved = {
            lobe: own
            for lobe in lost
            if len(
                own := self._places.unserved(lobe, self._points, np.concatenate([*seeds.values()]))
            )
        }
        cut = self._cut_between(seeds | unserved, list(unserved))
        # An outline that takes in a neighbour's airways is that neighbour's, moved into the gap.
        grown = {
            lobe: np.concatenate([own, unserved.pop(place)])
            for lobe, own in seeds.items()
            if (place := cut.lobe_with_most(own)) in unserved
        }
        return self._cut_between(seeds | grown | unserved, list(unserved)) if grown else cut

    def _cut_between(self, seeds: dict[str, Array], blocked: Sequence[str]) -> Cut:
        points, fissures = self._points, list[Fissure]()
        order = [lobe for lobe in lobes_on(self.side)[::-1] if lobe in seeds]

        def within(points_mm: Array) -> Array:
            inside = self._in_core(points_mm)
            for earlier in fissures:
                inside[inside] = (
                    earlier.above_mm(points_where(points_mm, inside)) > _BESIDE_FISSURE_MM
                )
            return inside

        while len(fissures) + 1 < len(order) and len(points) > _LEAST_POINTS:
            lower, *upper = (seeds[lobe] for lobe in order[len(fissures) :])
            fissures.append(fit_fissure(self._hu, within, points, np.concatenate(upper), lower))
            points = points[fissures[-1].above_mm(points) > 0]
        return Cut(fissures, order[: len(fissures) + 1], blocked)


def _takes_b6_for_rml(upright: Tree, reading: Reading) -> bool:
    """Surgery can swing the middle lobe up, or down and back, but only B6 heads up and back.

    A fissure that is sought around B6 finds the oblique one, and so seems to confirm the mistake.
    """
    own = [b.points for b in upright.branches if reading.supplied[b.id] == BIT_OF["RML"]]
    return bool(own) and bool((np.concatenate(own).mean(axis=0) > own[0][0])[1:].all())


def best_reading(
    tree: Tree, clues: Clues, cutters: Sequence[LungCutter], each: Callable[..., list[Cut]]
) -> Tree:
    """The tree, named once more with the fissures that its likeliest readings have led to."""
    readings = Readings(tree, clues)
    costs = np.zeros((len(cutters), len(tree.branches)))
    first, *others = readings.ranked(_LEAST_BELIEF)[:_MOST_READINGS]
    likeliest = [first, *(own for own in others if not _takes_b6_for_rml(readings.upright, own))]

    def named(reading: Reading) -> Tree:
        if np.array_equal(reading.supplied, likeliest[0].supplied):
            return tree
        return named_as(tree, readings.upright, reading, clues.names)

    for reading in likeliest:
        cuts = each(named(reading))
        found = [own.crossing(tree, cut) for own, cut in zip(cutters, cuts, strict=True)]
        costs = np.maximum(costs, found)
    return named(Readings(tree, replace(clues, crossing=costs.sum(axis=0))).ranked(1)[0])
