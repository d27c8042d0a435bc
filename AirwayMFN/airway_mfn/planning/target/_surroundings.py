"""The lung around a target: its lobes, the fissures between them, and the pleura."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.lungs._parts import FISSURES, LOBE_LABELS, PARTS, SIDES, Part
from airway_mfn.anatomy.lungs.survey.fissures._sheets import fit_fissure
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._volume import Array, Sampler, Volume, true_voxels
from airway_mfn.planning.target._checks import SOLID_HU, cube_around
from airway_mfn.planning.target._lesion import gaps_mm, is_within, surface_of
from airway_mfn.tree._branches import Tree, all_points, nearest_point

# The lung is mapped at least this far around the target.
_REACH_MM = 64.0
# It is also mapped this far beyond the nearest airway.
_BEYOND_AIRWAY_MM = 20.0
# The map has so many voxels to each side of the target, which usually makes them 2 mm.
_VOXELS = 32
# Vessels and airways within the lung have a smaller radius.
_WALL_RADIUS_MM = 6.0
# Where the lungs were not surveyed, a fissure is fitted this far around the target.
_FISSURE_MM = 50.0
# The airways within this distance of the target place it.
_SEEDS_MM = 80.0
# A lesion with this share in a second lobe has grown through the fissure.
_SECOND_LOBE = 0.25


@dataclass(frozen=True, eq=False)
class Surroundings:
    """`lobes` count from 1 and go on beyond the lung. `lung` takes in its vessels and lesion."""

    lobes: Volume
    lung: Volume

    def lobes_at(self, points_mm: Array) -> Array:
        return self.lobes.values[self.lobes.nearest_voxels(points_mm)]

    def holds(self, points_mm: Array) -> Array:
        return self.lung.values[self.lung.nearest_voxels(points_mm)]

    def pleura_mm(self, points_mm: Array, most_mm: float = np.inf) -> Array:
        """To the ribs, diaphragm or mediastinum; infinite if they are out of reach."""
        away = self._pleura.query(points_mm, distance_upper_bound=most_mm)[0]
        return np.where(self.holds(points_mm), away, 0)

    def fissure_mm(self, points_mm: Array) -> Array:
        return self._fissures.query(points_mm)[0]

    @cached_property
    def _pleura(self) -> KDTree:
        return _faces(self.lung, np.ones(self.lung.shape, bool))

    @cached_property
    def _fissures(self) -> KDTree:
        return _faces(self.lobes, self.lung.values & (self.lobes.values > 0))


@dataclass(frozen=True, eq=False)
class Goal:
    """`lobes` hold the lesion or the target, the main one first. None hold one in an airway."""

    target_mm: Array
    lesion: Volume | None
    around: Surroundings | None
    lobes: list[str]

    def gaps_mm(self, points_mm: Array, most_mm: float = np.inf) -> Array:
        """To the lesion, or without one to the target. Beyond `most_mm` they may be infinite."""
        if self.lesion is None:
            return np.linalg.norm(points_mm - self.target_mm, axis=1)
        return gaps_mm(self.lesion, self._surface, points_mm, most_mm)

    def is_in_lobe(self, points_mm: Array) -> Array:
        """Whether no fissure lies between each point and the target."""
        if self.around is None or not self.lobes:
            return np.ones(len(points_mm), bool)
        return np.isin(self.around.lobes_at(points_mm), [LOBES.index(n) + 1 for n in self.lobes])

    def pleura_mm(self, points_mm: Array) -> float | None:
        """From the nearest of the points. None if it is unknown or out of reach."""
        return _least(self.around.pleura_mm(points_mm)) if self.around else None

    def fissure_mm(self, line_mm: Array) -> float | None:
        if self.around is None:
            return None
        lobes = self.around.lobes_at(line_mm[self.around.holds(line_mm)])
        return 0.0 if len(set(lobes[lobes > 0])) > 1 else _least(self.around.fissure_mm(line_mm))

    @property
    def is_in_lung(self) -> bool:
        """As far as is known."""
        return bool(self.lobes or not self.around or self.around.holds(self.target_mm))

    @property
    def radius_mm(self) -> float:
        """Of a ball with the lesion's volume."""
        if self.lesion is None:
            return 0.0
        return float(np.cbrt(0.75 / np.pi * self.lesion.values.sum()) * self.lesion.spacing_mm)

    @cached_property
    def _surface(self) -> KDTree:
        assert self.lesion
        return surface_of(self.lesion)


def goal_at(outcome: Outcome, target_mm: Array, hu: Sampler | None, lesion: Volume | None) -> Goal:
    around = _surroundings_of(outcome, target_mm, hu, lesion)
    return Goal(target_mm, lesion, around, _lobes_holding(outcome.tree, around, target_mm, lesion))


def _least(distances_mm: Array) -> float | None:
    return float(distances_mm.min()) if np.isfinite(distances_mm).any() else None


def _faces(labels: Volume, counts: Array) -> KDTree:
    """Between voxels that differ."""
    faces = []
    for axis, half in enumerate(np.eye(3) / 2):
        both = np.delete(counts, 0, axis) & np.delete(counts, -1, axis)
        faces.append(true_voxels((np.diff(labels.values, axis=axis) != 0) & both) + half)
    return KDTree(labels.to_points(np.concatenate(faces)))


def _surroundings_of(
    outcome: Outcome, target_mm: Array, hu: Sampler | None, lesion: Volume | None
) -> Surroundings | None:
    """They need the CT, or the lungs' survey."""
    reach_mm = max(_REACH_MM, nearest_point(outcome.tree, target_mm)[2] + _BEYOND_AIRWAY_MM)
    if outcome.lungs:
        cube = cube_around(target_mm, reach_mm, reach_mm / _VOXELS, outcome.lungs.parts_at)
        aerated = cube.values > 0
    elif hu:
        cube = cube_around(target_mm, reach_mm, reach_mm / _VOXELS, hu)
        aerated = _around_airways(cube.with_values(cube.values < SOLID_HU), outcome.tree)
    else:
        return None
    if not aerated.any():
        return None
    inside = aerated
    if lesion is not None:
        own = cube_around(target_mm, reach_mm, cube.spacing_mm, partial(is_within, lesion))
        inside = aerated | own.values
    radius = _WALL_RADIUS_MM / cube.spacing_mm
    if (cores := ndimage.distance_transform_edt(~inside) > radius).any():
        inside = inside | (ndimage.distance_transform_edt(~cores) > radius + 0.5)
    else:
        inside = ~cores
    lung = cube.with_values(inside)
    if outcome.lungs:
        nearest = ndimage.distance_transform_edt(~aerated, 1, False, True)
        return Surroundings(cube.with_values(LOBE_LABELS[cube.values[tuple(nearest)]]), lung)
    assert hu
    return Surroundings(_fitted_lobes(outcome.tree, target_mm, hu, cube.with_values(aerated)), lung)


def _around_airways(air: Volume, tree: Tree) -> Array:
    """Not the room's air, nor the stomach's."""
    pieces, points = ndimage.label(air.values)[0], all_points(tree)[0]
    is_inside = np.abs(air.to_indices(points) - _VOXELS).max(axis=1) < _VOXELS
    touched = ndimage.maximum_filter(pieces, 3)[air.nearest_voxels(points[is_inside])]
    return np.isin(pieces, [*touched, *pieces[air.nearest_voxels(points[is_inside])]]) & air.values


def _fitted_lobes(tree: Tree, target_mm: Array, hu: Sampler, aerated: Volume) -> Volume:
    """Each lung by its nearest airways, and the target's divided along its fissures."""
    seeds = {
        number: np.concatenate(own)
        for number, lobe in enumerate(LOBES, 1)
        if (own := [b.points for b in tree.branches if b.lobe == lobe and b.name != lobe])
    }
    if not seeds:
        return aerated.with_values(np.zeros(aerated.shape, np.uint8))
    points = aerated.to_points(np.moveaxis(np.indices(aerated.shape), 0, -1))
    numbers = np.repeat([*seeds], [len(own) for own in seeds.values()])
    nearest = KDTree(np.concatenate([*seeds.values()])).query(points[::2, ::2, ::2], eps=0.1)[1]
    lobes = numbers[nearest][np.ix_(*[np.arange(len(points)) // 2] * 3)]
    is_near = aerated.values & (np.linalg.norm(points - target_mm, axis=-1) < _FISSURE_MM)
    near = {n: own[np.linalg.norm(own - target_mm, axis=1) < _SEEDS_MM] for n, own in seeds.items()}
    side = Part.of(LOBES[lobes[(_VOXELS,) * 3] - 1]).side
    for name, names in (own for own in FISSURES.values() if Part.of(own[0]).side == side):
        lower, *uppers = (LOBES.index(lobe) + 1 for lobe in (name, *names))
        uppers = [number for number in uppers if len(near.get(number, ()))]
        is_upper, is_lower = np.isin(lobes, uppers), lobes == lower
        if not (len(near.get(lower, ())) and is_upper[is_near].any() and is_lower[is_near].any()):
            continue
        lung = aerated.with_values(is_near & (is_upper | is_lower))
        upper_mm = np.concatenate([near[number] for number in uppers])
        fissure = fit_fissure(
            hu, partial(is_within, lung), points[lung.values][::5], upper_mm, near[lower]
        )
        is_above = fissure.above_mm(points.reshape(-1, 3)).reshape(lobes.shape) > 0
        owners = np.repeat(uppers, [len(near[number]) for number in uppers])
        rising = is_lower & is_above
        lobes[rising] = owners[KDTree(upper_mm).query(points[rising], eps=0.1)[1]]
        lobes[is_upper & ~is_above] = lower
    return aerated.with_values(lobes)


def _lobes_holding(
    tree: Tree, around: Surroundings | None, target_mm: Array, lesion: Volume | None
) -> list[str]:
    if around is None or (lesion is None and nearest_point(tree, target_mm)[2] <= 0):
        return []
    points = target_mm[None] if lesion is None else lesion.to_points(true_voxels(lesion.values))
    # The grid is coarse, and many targets lie at the pleura.
    near = around.lung.with_values(ndimage.maximum_filter(around.lung.values, 3))
    counts = np.bincount(around.lobes_at(points[is_within(near, points)]), minlength=len(LOBES) + 1)
    shares = counts[1:] / max(counts.sum(), 1)
    return [LOBES[number] for number in np.argsort(-shares) if shares[number] >= _SECOND_LOBE]


def part_at(outcome: Outcome, goal: Goal) -> Part:
    """By the lungs if they were surveyed and hold it, and otherwise by the nearest airway."""
    tree, target_mm, lobes = outcome.tree, goal.target_mm, goal.lobes
    part = PARTS[outcome.lungs.parts_at(target_mm[None])[0]] if outcome.lungs else Part()
    if part.lobe and lobes[:1] in ([], [part.lobe]):
        return part
    own = tuple(branch for branch in tree.branches if not lobes or branch.lobe == lobes[0])
    if not own:
        return Part.of(lobes[0])
    if (branch := own[nearest_point(Tree(branches=own), target_mm)[0]]).lobe:
        return Part.of(branch.lobe, branch.segment or "")
    to_left = (target_mm - tree.branches[0].points[-1])[0] * outcome.naming.flip[0]
    return Part(SIDES[int(to_left > 0)])
