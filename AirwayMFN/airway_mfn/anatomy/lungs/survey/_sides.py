"""The right and the left lung, with dense disease and without the large airways."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._errors import InputError
from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.anatomy.lungs._parts import lobes_on
from airway_mfn.anatomy.lungs.survey._air import air_inside_body, open_to_the_side
from airway_mfn.anatomy.lungs.survey._gas import gas_outside_lungs
from airway_mfn.geometry._morphology import grown, grown_by_ball, opened, shrunk, swept
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._threads import side_by_side
from airway_mfn.geometry._volume import AIR_HU, Array, Volume, bounding_box, true_voxels
from airway_mfn.inference._flooding import flooded
from airway_mfn.tree._branches import Tree

RIGHT = 1
LEFT = 2
# The lung is closed by a ball of this radius, to take in its vessels.
_CLOSING_MM = 7.5
# Solid tissue within this distance of a buried airway is consolidated lung.
_BRONCHOGRAM_MM = 12.0
# An airway is buried where this share of what lies around it is solid.
_SOLID_SHARE = 0.85
# No lung reaches so far from all its airways and across the trachea too.
_UNSERVED_MM = 60.0
# The pleura between two lungs that touch stands higher than this above them.
_LEVEL_HU = 20.0


def lung_sides(hu: Volume, calibration: Calibration, airways: Array, tree: Tree) -> Array:
    """0, `RIGHT` or `LEFT`. `airways` marks the large ones."""
    seeds_mm, bronchograms_mm = _airways_by_side(tree, 0), _airways_by_side(tree, 2)
    if not any(map(len, seeds_mm.values())):
        raise InputError("no bronchus was named in either.")
    midline = tree.branches[0].points[:, 0].mean()
    air = air_inside_body(hu.values, calibration) & ~grown(airways, 3)
    if (gas := gas_outside_lungs(hu, air, np.zeros((0, 3))).mask).any():
        # With the wall that it lies behind.
        air &= ~(gas := grown(gas, 3))
        # Partial volume leaves a film of air around it.
        air &= ~grown(gas, 7) | opened(air, 4)
    markers = np.zeros(hu.shape, np.int8)
    for side, points in seeds_mm.items():
        markers[hu.nearest_voxels(points)] = side
    for side in (side for side, points in seeds_mm.items() if not len(points)):
        other_mm = seeds_mm[RIGHT + LEFT - side]
        voxels = true_voxels(shrunk(air, 5) & (hu.values > calibration.gas_hu))[::20]
        points = hu.to_points(voxels)
        is_far = KDTree(other_mm).query(points)[0] > _UNSERVED_MM
        is_across = (points[:, 0] > midline) != (other_mm[:, 0].mean() > midline)
        markers[tuple(voxels[is_far & is_across].T)] = side
    box, sides = bounding_box(air), np.zeros(hu.shape, np.uint8)
    # Where the lungs touch, the pleura between them is a ridge.
    levels = ((hu.values[box] - AIR_HU) / _LEVEL_HU).astype(np.uint8)
    sides[box] = flooded(levels, markers[box], air[box])

    def whole_lung(side: int) -> tuple[tuple[slice, ...], Array]:
        own = (sides == side) | _around_bronchograms(hu, calibration, bronchograms_mm[side])
        box = bounding_box(own, round(_CLOSING_MM / hu.spacing_mm) + 2)
        whole = _closed(own[box], _CLOSING_MM / hu.spacing_mm)
        whole |= _against_ribs(whole, hu.crop(box).to_indices(np.full(3, midline))[2])
        # The diaphragm's dome is ringed by lung too, but has none below it.
        whole |= ~open_to_the_side(~whole) & swept(whole, 0)
        return box, whole & ~airways[box] & ~gas[box]

    present = [side for side in (RIGHT, LEFT) if (sides[box] == side).any()]
    lungs = side_by_side(*(partial(whole_lung, side) for side in present))
    for side, (box, whole) in zip(present, lungs, strict=True):
        sides[box][whole & (sides[box] == 0)] = side
    return sides


def is_buried(hu: Volume, tissue_hu: float, points_mm: Array) -> Array:
    """Whether solid tissue lies all around each point of an airway."""
    around = points_mm[:, None] + _BRONCHOGRAM_MM * (np.array(list(np.ndindex(3, 3, 3))) - 1) / 2
    return (hu.sample(around) > tissue_hu).mean(axis=1) > _SOLID_SHARE


def _airways_by_side(tree: Tree, from_generation: int) -> dict[int, Array]:
    """The points from so many generations below the segmental bronchi, or else the lobar ones."""
    courses: dict[int, list[Array]] = {side: [np.zeros((0, 3))] for side in (RIGHT, LEFT)}
    divided = {branch.lobe for branch in tree.branches if branch.segment}
    for branch in (branch for branch in tree.branches if branch.lobe):
        depth = -1 if branch.segment_generation is None else branch.segment_generation
        if (depth if branch.lobe in divided else -(branch.name == branch.lobe)) >= from_generation:
            courses[LEFT if branch.lobe in lobes_on(LEFT) else RIGHT].append(branch.points)
    return {side: np.concatenate(own) for side, own in courses.items()}


def _around_bronchograms(hu: Volume, calibration: Calibration, points_mm: Array) -> Array:
    """Small airways that run through solid tissue show it to be consolidated lung."""
    centres = points_mm[::3][is_buried(hu, calibration.tissue_hu, points_mm[::3])]
    if not len(centres):
        return np.zeros(hu.shape, bool)
    return draw_spheres(hu, centres, np.full(len(centres), _BRONCHOGRAM_MM)).dense().values > 0.5


def _closed(mask: Array, radius: float) -> Array:
    return mask | ~grown_by_ball(~grown_by_ball(mask, radius), radius)


def _against_ribs(lung: Array, midline: float) -> Array:
    """Bites out of the costal surface, which is convex in health. Hilum and dome stay out."""
    inward = -1 if midline > lung.shape[2] / 2 else 1
    bites = swept(lung, 0) & swept(lung, 0, -1) & swept(lung, 2, inward) & ~lung
    # A rib's own dent is shallow.
    return grown(shrunk(bites, 4), 6) & bites
