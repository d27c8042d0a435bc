"""What changed along each matched bronchus. Docs/comparing.md explains the limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.measuring._measurements import Scale
from airway_mfn.comparing._matching import Matching
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import all_points, sections, seen_open

Pair = dict[str, Any]

NARROWER = "narrower"
WIDER = "wider"
# By the greater diameter, the logarithm of a ratio that about 97 in 100 unchanged bronchi stay
# within. Below 4 mm, another kernel alone changes a diameter by a quarter.
_LIMITS = ((2.5, 3.2, 4.0, 6.0, 10.0), (0.45, 0.35, 0.125, 0.10, 0.08))
# The limits hold for slices up to this thick. Thicker ones repeat worse.
_THICKEST_MM = 2.0
# They hold for a stretch of at least so many points. A shorter one repeats worse.
_ENOUGH_POINTS = 10
# One place in a branch is so many points long, which is about 8 mm.
_PLACE_POINTS = 12
# A long branch has many chances to differ in one place, so that takes so many times the limit.
_PLACE_LIMITS = 1.8
# A wall is thinner than the scanner's blur, so its change takes so many times the limit.
_WALL_LIMITS = 3.0
# This share at each end of a stretch is left out, since it flares into a fork.
_FORK_SHARE = 0.2
# Walls are compared only if both scans show them in so many of the same sections.
_LEAST_WALLS = 5
# A closed span must be so many points long, which is about 3 mm.
_CLOSED_POINTS = 4
# Only so many times the least diameter that both scans resolve is sure to be seen open.
SURELY_OPEN = 2.0
_NAMES = ("name", "lobe", "segment")
_DIAMETERS = (
    *("first_diameter_mm", "second_diameter_mm", "diameter_change_percent"),
    *("lower_limit_percent", "upper_limit_percent", "collapse_percent"),
)
_PLACES = ("greatest_collapse_percent", "local_change_percent", "local_change_at_mm")
_WALLS = (
    *("first_wall_thickness_mm", "second_wall_thickness_mm", "wall_thickness_change_percent"),
    *("first_wall_area_percent", "second_wall_area_percent"),
)
PAIR_COLUMNS = (
    *("first", "second", *_NAMES, "changed", "change", "shared_length_mm"),
    *(*_DIAMETERS, *_PLACES, *_WALLS, "why_empty"),
)


@dataclass(frozen=True)
class _Profile:
    """Along a tree's `all_points`. `drawn_mm` is the mask's diameter, on the sections' scale."""

    along_mm: Array
    is_open: Array
    section_mm: Array
    drawn_mm: Array
    wall_mm: Array

    @staticmethod
    def of(outcome: Outcome) -> "_Profile":
        along, is_open, table = (
            np.concatenate([measure(branch) for branch in outcome.tree.branches])
            for measure in (lambda branch: arc_lengths(branch.points), seen_open, sections)
        )
        drawn = 2 * all_points(outcome.tree)[1]
        if (known := np.isfinite(table[:, 0])).any():
            drawn += np.median((table[:, 0] - drawn)[known])
        return _Profile(along, is_open, table[:, 0], drawn.clip(0.1), table[:, 3])

    def at(self, points: Array) -> "_Profile":
        return _Profile(*(column[points] for column in vars(self).values()))


@dataclass(frozen=True)
class _Shared:
    """The points of a stretch that both scans show open. Changes are logarithms of ratios."""

    one: _Profile
    two: _Profile
    widening: float
    scale: Scale

    @cached_property
    def diameters_mm(self) -> Array:
        """(2, points). Where one scan has no section, as near a fork, both give their mask's."""
        measured = np.array([self.one.section_mm, self.two.section_mm])
        drawn = [self.one.drawn_mm, self.two.drawn_mm]
        return np.where(np.isfinite(measured).all(axis=0), measured, drawn)

    @cached_property
    def means_mm(self) -> Array:
        """Of the middle, since both ends flare into their forks."""
        end = int(_FORK_SHARE * (count := self.diameters_mm.shape[1]))
        return self.diameters_mm[:, end : count - end].mean(axis=1)

    @cached_property
    def limit(self) -> float:
        coarseness = max(self.scale.spacing_mm / _THICKEST_MM, 1)
        limit = np.interp(self.means_mm.max() / coarseness, *_LIMITS)
        return float(limit * max(_ENOUGH_POINTS / self.diameters_mm.shape[1], 1) ** 0.5)

    @property
    def breath(self) -> Array:
        """The least and the most that it explains: a bronchus may follow its lung, or be stiff."""
        return np.sort([0, np.log(self.widening)])

    def beyond_breath(self, diameters_mm: Array) -> Array:
        """Of (2, ...). A lumen too narrow to resolve is only known to be no wider than that."""
        before, after = np.log(diameters_mm.clip(self.scale.least_diameter_mm))
        return after - before - np.clip(after - before, *self.breath)


def pairs_of(
    first: Outcome, second: Outcome, matching: Matching, *, is_same_breath: bool
) -> list[Pair]:
    """Each branch is in one at most. Walls seem thicker in denser lung, so need one breath."""
    profiles, found = (_Profile.of(first), _Profile.of(second)), []
    scale = max(first.scale, second.scale, key=lambda own: own.spacing_mm)
    for stretch in matching.stretches:
        one, two = (own.at(stretch.points[:, n]) for n, own in enumerate(profiles))
        is_open, sides = (
            one.is_open & two.is_open,
            ((first, stretch.first), (second, stretch.second)),
        )
        shared = _Shared(one.at(is_open), two.at(is_open), stretch.widening, scale)
        figures, changes = _lumen(shared)
        has_walls = all(own.measured[n].values["wall_thickness_mm"] for own, n in sides)
        if has_walls and "why_empty" not in figures:
            walls, of_walls = _wall(shared)
            figures, changes = figures | walls, changes + of_walls * is_same_breath
        changes += _closings(one, two, scale)
        before, after = (own.tree.branches[number] for own, number in sides)
        found.append(
            dict.fromkeys(PAIR_COLUMNS)
            | {"first": before.id, "second": after.id}
            | {key: getattr(before, key) or getattr(after, key) for key in _NAMES}
            | {"changed": bool(changes), "change": "; ".join(changes) or None}
            | {"shared_length_mm": float(np.ptp(one.along_mm)), **figures}
        )
    return _one_to_one(found)


def _one_to_one(found: list[Pair]) -> list[Pair]:
    """Of the pieces of a divided bronchus, one that changed stands for it, or else the longest."""
    by_first: dict[int, Pair] = {}
    taken = set()
    for pair in sorted(found, key=lambda own: (not own["changed"], -own["shared_length_mm"])):
        if pair["first"] not in by_first and pair["second"] not in taken:
            by_first[pair["first"]] = pair
            taken.add(pair["second"])
    return [by_first[number] for number in sorted(by_first)]


def _closings(one: _Profile, two: _Profile, scale: Scale) -> list[str]:
    wide_mm = SURELY_OPEN * scale.least_diameter_mm
    return [
        words
        for words, shown, hidden in (("no longer seen open", one, two), ("now seen open", two, one))
        if (shown.is_open & ~hidden.is_open & (shown.drawn_mm > wide_mm)).sum() >= _CLOSED_POINTS
    ]


def _lumen(shared: _Shared) -> tuple[dict[str, Any], list[str]]:
    """Its figures, and the words for what changed beyond the limit."""
    if not shared.diameters_mm.size:
        return {"why_empty": "not seen open"}, []
    means = shared.means_mm
    beyond = shared.beyond_breath(means)
    changes = [WIDER if beyond > 0 else NARROWER] if abs(beyond) > shared.limit else []
    if means.min() < shared.scale.least_diameter_mm and not changes:
        return {"why_empty": "narrower than one of the scans resolves"}, []
    ratios = [means[1] / means[0], *np.exp(np.add(shared.breath, (-shared.limit, shared.limit)))]
    values = [*means, *(100 * (ratio - 1) for ratio in ratios), 100 * (1 - ratios[0] ** 2)]
    figures = dict(zip(_DIAMETERS, map(float, values), strict=True))
    if shared.diameters_mm.shape[1] >= 2 * _PLACE_POINTS:
        places = np.median(sliding_window_view(shared.diameters_mm, _PLACE_POINTS, axis=1), axis=2)
        local, beyond = places[1] / places[0], shared.beyond_breath(places)
        worst = int(np.abs(beyond).argmax())
        at_mm = shared.two.along_mm[worst + _PLACE_POINTS // 2]
        values = [100 * (1 - local.min() ** 2), 100 * (local[worst] - 1), at_mm]
        figures |= dict(zip(_PLACES, map(float, values), strict=True))
        if not changes and abs(beyond[worst]) > _PLACE_LIMITS * shared.limit:
            changes = [f"{WIDER if beyond[worst] > 0 else NARROWER} in one place"]
    return figures, changes


def _wall(shared: _Shared) -> tuple[dict[str, float], list[str]]:
    walls = np.array([shared.one.wall_mm, shared.two.wall_mm])
    if (known := np.isfinite(walls).all(axis=0)).sum() < _LEAST_WALLS:
        return {}, []
    walls, lumens = (np.median(own[:, known], axis=1) for own in (walls, shared.diameters_mm))
    ratio, areas = walls[1] / walls[0], 100 * (1 - (lumens / (lumens + 2 * walls)) ** 2)
    figures = dict(zip(_WALLS, map(float, [*walls, 100 * (ratio - 1), *areas]), strict=True))
    is_beyond = abs(np.log(ratio)) > _WALL_LIMITS * shared.limit
    return figures, ["wall thicker" if ratio > 1 else "wall thinner"] if is_beyond else []
