"""Divide the lungs into lobes at the fissures, and each lobe into its segments' territories."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.anatomy._vessels import follow_vessels, vessel_beside
from airway_mfn.anatomy.lungs._parts import PARTS, Part
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.extraction.lungs._fissures import fit_fissure
from airway_mfn.geometry._volume import Array, Sampler, Volume, ravel, true_voxels
from airway_mfn.tree._branches import Tree, children_of

# Each fissure's name, and the lobes above and below it. The second cuts what the first leaves.
_FISSURES = {
    "right": (("right oblique", ("RUL", "RML"), ("RLL",)), ("horizontal", ("RUL",), ("RML",))),
    "left": (("left oblique", ("LUL",), ("LLL",)),),
}
_ARTERY_MM = 16.0
_LEAST_SEEDS = 30
_MOST_LUNG_POINTS = 15_000
# The horizontal fissure would else be drawn to the oblique one's plate and gap.
_BESIDE_FISSURE_MM = 5.0


@dataclass(frozen=True)
class Seeds:
    """Points of the airways and of their arteries, with the names of what each supplies."""

    points_mm: Array
    lobe: Array
    segment: Array

    def within(self, lobes: tuple[str, ...]) -> Array:
        return self.points_mm[np.isin(self.lobe, lobes)]

    def without(self, lobes: tuple[str, ...]) -> "Seeds":
        kept = ~np.isin(self.lobe, lobes)
        return Seeds(self.points_mm[kept], self.lobe[kept], self.segment[kept])


def seeds_of(tree: Tree, hu: Sampler) -> Seeds:
    """Past each airway's tip, its artery goes on towards the lobe's border."""
    branches, children = [b for b in tree.branches if b.lobe], children_of(tree)
    courses, owners = [branch.points for branch in branches], list(branches)
    if tips := [branch for branch in branches if not children[branch.id] and branch.length_mm > 3]:
        ends = np.array([tip.points[-1] for tip in tips])
        headings = ends - [tip.points[-6:][0] for tip in tips]
        starts, _ = vessel_beside(hu, ends, headings, np.array([t.radii_mm[-1] for t in tips]))
        arteries = follow_vessels(hu, starts, headings, _ARTERY_MM)
        courses += [
            own[:steps] for own, steps in zip(arteries.points_mm, arteries.steps, strict=True)
        ]
        owners += tips
    counts = np.array([len(course) for course in courses], int)
    return Seeds(
        np.concatenate([np.zeros((0, 3)), *courses]),
        np.repeat([owner.lobe for owner in owners], counts),
        np.repeat([owner.segment or "" for owner in owners], counts),
    )


def lobes_of(lung: Volume, side: str, seeds: Seeds, hu: Sampler) -> tuple[Array, dict[str, float]]:
    """For each of the lung's true voxels its lobe, from 1, and how much of each fissure is seen.

    A lobe without airways gets nothing, and in a lung without any the lobe is 0.
    """
    present = {lobe for lobe in LOBES if np.count_nonzero(seeds.lobe == lobe) >= _LEAST_SEEDS}
    voxels = true_voxels(lung.values)
    points = lung.to_points(voxels)
    lobes, undecided, seen = np.zeros(len(points), np.uint8), np.arange(len(points)), {}
    # The pleura is a ridge too.
    core = ndimage.minimum_filter(lung.values, 3)
    for name, upper, (lower,) in _FISSURES[side]:
        above_mm = np.full(len(undecided), -np.inf if lower in present else np.inf)
        if lower in present and present & set(upper) and len(undecided) > _LEAST_SEEDS:
            some = points[undecided[:: len(undecided) // _MOST_LUNG_POINTS + 1]]
            within = _sampler_of(lung.with_values(core))
            fissure = fit_fissure(hu, within, some, seeds.within(upper), seeds.within((lower,)))
            above_mm, seen[name] = fissure.above_mm(points[undecided]), fissure.seen_share
        is_above = above_mm > 0
        lobes[undecided[~is_above]] = LOBES.index(lower) + 1
        core[tuple(voxels[undecided[above_mm < _BESIDE_FISSURE_MM]].T)] = False
        undecided = undecided[is_above]
    lobes[undecided] = (LOBES.index(upper[0]) + 1) * (upper[0] in present)
    return lobes, seen


def _sampler_of(mask: Volume) -> Callable[[Array], Array]:
    """The nearest voxel's value, and false off the grid."""
    padded = np.pad(mask.values, 1)

    def within(points_mm: Array) -> Array:
        flat = np.zeros(points_mm.shape[:-1], np.int32)
        for axis, size in zip((2, 1, 0), padded.shape, strict=True):
            index = (points_mm[..., axis] - float(mask.origin_mm[axis])) / mask.spacing_mm + 1.5
            flat = flat * size + index.clip(0, size - 1).astype(np.int32)
        return padded.take(flat)

    return within


def with_segments(lobes: Volume, seeds: Seeds) -> Array:
    """Lobes, from 1, as `PARTS`: each voxel goes to the nearest of its own lobe's segments."""
    parts = np.zeros(lobes.shape, np.uint8)
    for number, lobe in enumerate(LOBES, 1):
        voxels, named = (
            true_voxels(lobes.values == number),
            (seeds.lobe == lobe) & (seeds.segment != ""),
        )
        codes = np.array([PARTS.index(Part.of(lobe, name)) for name in ("", *seeds.segment[named])])
        nearest = np.zeros(len(voxels), int)
        if named.any():
            # Blocks of eight voxels are fine enough for a border that nothing shows.
            _, first, block = np.unique(ravel(voxels // 2, lobes.shape), True, True)
            middles = lobes.to_points(voxels[first] // 2 * 2 + 0.5)
            nearest = KDTree(seeds.points_mm[named]).query(middles)[1][block] + 1
        parts[tuple(voxels.T)] = codes[nearest]
    return parts
