"""Each branch's measurements. Docs/measurements.md defines them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._polylines import angle_deg, arc_lengths, quantile
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree, sections

BRANCH_MEASURES = (
    "lumen_area_mm2",
    "diameter_mm",
    "min_diameter_mm",
    "max_diameter_mm",
    "wall_thickness_mm",
    "wall_area_percent",
    "taper_percent_per_mm",
    "tortuosity",
    "branching_angle_deg",
    "narrowest_diameter_mm",
    "narrowest_at_mm",
    "stenosis_percent",
)
_LUMEN, _WALL, _NARROWEST = BRANCH_MEASURES[:4], BRANCH_MEASURES[4:6], BRANCH_MEASURES[9:]

_LEAST_DIAMETER_MM = 1.5
_LEAST_WALL_MM = 0.35
# The fewest whose median can outvote one wrong section.
_LEAST_SECTIONS_FOR_WALL = 3
# A taper or a narrowing is a change along the branch, so it needs more.
_LEAST_SECTIONS_FOR_SHAPE = 6
# A branching angle lies between chords of this length.
_CHORD_MM = 10.0
# A wide fork's own curve is longer than that, so its chords span so many radii.
_CHORD_RADII = 3.0
# A healthy branch is at least this share as wide as its parent, or as wide as its sibling.
_OF_PARENT = 0.7
# It is also at least this share as wide as its children.
_OF_CHILD = 0.9
# A trachea is at least so many times as long as it is wide.
_TRACHEA_DIAMETERS = 6.0
# The glottis is a slit: its greatest diameter is over so many times its least.
_SLIT = 1.7
# The pharynx is over so many times as wide as the trachea.
_PHARYNX = 1.3
# Noise alone takes a third of the area from a lumen less than twice the narrowest that is resolved.
_STENOSIS_MARGIN = 2.0
_UNRESOLVED = "narrower than the scan resolves"
_TOO_SHORT = "too few sections clear of its forks"


@dataclass(frozen=True)
class Scale:
    """What the scan can show: its coarsest spacing, and whether there is a CT at all.

    A tree that was not extracted here may reach into the larynx.
    """

    spacing_mm: float
    has_ct: bool
    may_have_larynx: bool = True

    @property
    def least_diameter_mm(self) -> float:
        return max(_LEAST_DIAMETER_MM, 1.2 * self.spacing_mm)


@dataclass(frozen=True)
class Kin:
    """A branch's siblings and children, by id."""

    siblings: Sequence[int]
    children: Sequence[int]


@dataclass(frozen=True)
class Measured:
    """`values` has every measure; each that is None has its reason in `empty`."""

    values: dict[str, float | None]
    empty: dict[str, str]

    @staticmethod
    def of(found: Mapping[str, float | str]) -> "Measured":
        """From each measure's value, or the reason that it has none."""
        return Measured(
            {name: None if isinstance(own, str) else float(own) for name, own in found.items()},
            {name: own for name, own in found.items() if isinstance(own, str)},
        )


def measure_branch(branch: Branch, tree: Tree, kin: Kin, scale: Scale) -> Measured:
    table = sections(branch)
    known = np.isfinite(table[:, 0])
    table, along = table[known], arc_lengths(branch.points)[known]
    found: dict[str, float | str] = {**_course(branch, tree)}
    if not len(table):
        reason = "not seen open" if branch.not_seen_open else _TOO_SHORT
        found = dict.fromkeys(BRANCH_MEASURES, reason) | found
    elif (middle := quantile(table[:, :3], 0.5))[0] < scale.least_diameter_mm:
        found = dict.fromkeys(BRANCH_MEASURES, _UNRESOLVED) | found
    else:
        found |= dict(zip(_LUMEN, [math.pi * middle[0] ** 2 / 4, *middle], strict=True))
        found |= _wall(table[:, 3], middle[0], scale)
        is_trachea = branch.parent is None and scale.may_have_larynx
        own = _below_larynx(along, table) if is_trachea else slice(None)
        if len(along[own]) < _LEAST_SECTIONS_FOR_SHAPE:
            found |= dict.fromkeys(("taper_percent_per_mm", *_NARROWEST), _TOO_SHORT)
        else:
            found |= _shape(along[own], table[own, 0], _open_beyond(branch, tree, kin), scale)
    if branch.not_seen_open:
        found |= dict.fromkeys(_NARROWEST, "not seen open")
    return Measured.of({name: found[name] for name in BRANCH_MEASURES})


def steady(diameters: Array) -> Array:
    """The median of each section and its two neighbours, so that no single one decides."""
    padded = np.concatenate([diameters[1:2], diameters, diameters[-2:-1]])
    return (
        np.sort([padded[:-2], padded[1:-1], padded[2:]], axis=0)[1]
        if len(diameters) > 2
        else diameters
    )


def _wall(thicknesses: Array, diameter: float, scale: Scale) -> dict[str, float | str]:
    known = thicknesses[np.isfinite(thicknesses)]
    if not scale.has_ct:
        return dict.fromkeys(_WALL, "needs the CT")
    if diameter < 2 * scale.spacing_mm and scale.spacing_mm > _LEAST_DIAMETER_MM:
        return dict.fromkeys(_WALL, "the slices are too thick")
    if len(known) < len(thicknesses) / 3:
        return dict.fromkeys(_WALL, "its outer side is not seen against lung")
    if len(known) < _LEAST_SECTIONS_FOR_WALL:
        return dict.fromkeys(_WALL, _TOO_SHORT)
    if (thickness := float(quantile(known, 0.5))) < _LEAST_WALL_MM:
        return dict.fromkeys(_WALL, "thinner than the scan resolves")
    return dict(
        zip(
            _WALL,
            (thickness, 100 * (1 - (diameter / (diameter + 2 * thickness)) ** 2)),
            strict=True,
        )
    )


def _below_larynx(along: Array, table: Array) -> slice:
    """The glottis is no stenosis. A slit or a wide place that high shows a mask to reach it."""
    diameters = table[:, 0]
    top = int(np.searchsorted(along, along[-1] - _TRACHEA_DIAMETERS * np.percentile(diameters, 90)))
    is_slit = table[:top, 2] > _SLIT * table[:top, 1]
    is_wide = diameters[:top] > _PHARYNX * np.median(diameters[top:])
    return slice(top if np.count_nonzero(is_slit | is_wide) > 2 else 0, None)


def _open_beyond(branch: Branch, tree: Tree, kin: Kin) -> tuple[float, float]:
    """The least diameter that its parent and sibling, and then its children, would let it have."""

    def widest(ids: Sequence[int]) -> float:
        known = np.concatenate([np.zeros(0), *(sections(tree.branches[n])[:, 0] for n in ids)])
        known = known[np.isfinite(known)]
        return float(quantile(known, 0.75)) if len(known) else 0

    above = [] if branch.parent is None else [branch.parent]
    return min(_OF_PARENT * widest(above), widest(kin.siblings)), _OF_CHILD * widest(kin.children)


def _shape(
    along: Array, diameters: Array, beyond_mm: tuple[float, float], scale: Scale
) -> dict[str, float | str]:
    diameters, offsets = steady(diameters), along - along.mean()
    # Against the lumen on both sides, so that mere taper is no stenosis.
    around = np.minimum(
        np.maximum.accumulate(diameters).clip(beyond_mm[0]),
        np.maximum.accumulate(diameters[::-1])[::-1].clip(beyond_mm[1]),
    )
    narrowest = int(diameters.argmin())
    left = ((diameters / around) ** 2)[around >= _STENOSIS_MARGIN * scale.least_diameter_mm]
    return {
        "taper_percent_per_mm": -100
        * (offsets @ diameters)
        / (offsets @ offsets)
        / diameters.mean(),
        "narrowest_diameter_mm": diameters[narrowest]
        if diameters[narrowest] >= scale.least_diameter_mm
        else _UNRESOLVED,
        "narrowest_at_mm": along[narrowest],
        "stenosis_percent": 100 * (1 - left.min())
        if len(left)
        else "too narrow to show a stenosis",
    }


def _course(branch: Branch, tree: Tree) -> dict[str, float | str]:
    chord = float(np.linalg.norm(branch.points[-1] - branch.points[0]))
    angle: float | str = "it has no parent"
    if branch.parent is not None:
        above = tree.branches[branch.parent].points
        chord_mm = max(_CHORD_MM, _CHORD_RADII * tree.branches[branch.parent].radii_mm[-1])
        back = _first_chord(above[max(branch._fork % len(above), 1) :: -1], chord_mm)
        angle = angle_deg(-back, _first_chord(branch.points, chord_mm))
    return {
        "tortuosity": branch.length_mm / chord if chord else "it has no length",
        "branching_angle_deg": angle,
    }


def _first_chord(points: Array, length_mm: float) -> Array:
    along = arc_lengths(points)
    return np.array([np.interp(length_mm, along, axis) for axis in points.T]) - points[0]
