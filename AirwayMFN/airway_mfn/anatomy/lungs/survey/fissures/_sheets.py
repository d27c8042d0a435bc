"""A fissure, as a height over a plane: first between two lobes' airways, then on the CT's signs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.anatomy.lungs.survey.fissures._signs import (
    LEVEL_MM,
    PER_CELL,
    plates_in,
    signs_of_fissure,
)
from airway_mfn.anatomy.lungs.survey.fissures._thin_plate import thin_plate
from airway_mfn.geometry._interpolation import on_grid
from airway_mfn.geometry._volume import Array, Sampler, Volume
from airway_mfn.inference._height_field import cheapest_heights

CELL_MM = 4.5
# How far each pass looks to either side, the steepest plate that it sees, and the stiffness in
# cells of each sheet that it fits.
_PASSES = ((33.0, 1.5, (4.0, 2.5, 1.5)), (12.0, 1.0, (1.5, 1.0)), (6.0, 0.5, (0.7,)))
# The first sheet knows only the airways, so it bends over no fewer cells than this.
_FIRST_STIFFNESS = 5.0
# A height that lies this far off the sheet counts half.
_OUTLIER_MM = 6.0
# A plate is seen where it stands so many spreads above the lung's usual.
_SEEN = 2.0
# A plainer plate counts for no more.
_PLAINEST = 6.0
# Costs are in the plate's units. This is that of a step by one level.
_STEP_COST = 0.8
# The cost of lying wholly among one lobe's airways.
_LEANING_COST = 5.0
# The cost of leaving an airway on the wrong side. A plain plate can outweigh it.
_WRONG_SIDE_COST = 4.0
# A sheet that leaves over this share of a side's airways on the other may have slipped onto the
# next fissure. It is then sought again, at a cost that no plate outweighs.
_STRAYS = 0.15
_FIRM_COST = 12.0
# Any surface finds some plates in noise, and must not gain by growing.
_AREA_COST = 1.2
# What a gap between the vessels is worth, against a plate that stands out as much.
_GAP_WORTH = 1.3
# Added to the distances from both lobes, so that a place near both does not lean far to either.
_NEAR_MM = 10.0
# Where no plate shows, the sheet is held less and so bends less.
_UNSEEN_WEIGHT = 0.3
# Noise alone shows plates on about 15% of a sheet, and each copy of a scan has them elsewhere. Over
# these shares the sheet goes from one that heeds only the vessels to one that heeds the plates too.
_SEEN_SHARES = (0.2, 0.3)
_PLATELESS_STIFFNESS = 2.0
# To stay on a plate where it folds or curls: the reach, the steepest slope, a step's cost and the
# stiffness of each pass.
_CLOSE_PASSES = ((10.8, 2.0, 0.35, 0.6), (4.8, 1.0, 0.5, 0.45))
# A little cost for each millimetre holds the sheet still in a gap.
_STRAYING_COST = 0.02


@dataclass(frozen=True)
class Fissure:
    """`axes` has rows u, v and w. `heights_mm` are along w, over cells from `corner_mm` on.

    `seen_share` is of its area in the lung on which the CT shows a plate.
    """

    axes: Array
    corner_mm: Array
    heights_mm: Array
    seen_share: float = 0.0

    def above_mm(self, points_mm: Array) -> Array:
        cells, heights = self.placed(points_mm)
        return heights - ndimage.map_coordinates(self.heights_mm, cells.T, order=1, mode="nearest")

    def above_on(self, grid: Volume) -> Array:
        """At every voxel. It is smooth, so every third one is enough to ask."""
        some = np.moveaxis(np.indices([size // 3 + 2 for size in grid.shape]), 0, -1)
        above = self.above_mm(grid.to_points(3 * some.reshape(-1, 3))).reshape(some.shape[:3])
        return on_grid(above, [np.arange(size) / 3 for size in grid.shape], 0)

    def placed(self, points_mm: Array) -> tuple[Array, Array]:
        """Each point's continuous cell (n, 2), and its height over the plane."""
        local = np.einsum("ij,nj->in", self.axes, np.asfortranarray(points_mm) - self.corner_mm).T
        return local[:, :2] / CELL_MM, local[:, 2]

    def points_mm(self, offsets_mm: Array) -> Array:
        """(u, v, offsets, 3): the surface at `PER_CELL` points a cell, lifted by each offset."""
        cells = (np.indices(PER_CELL * np.array(self.heights_mm.shape)) - PER_CELL // 2) / PER_CELL
        heights = ndimage.map_coordinates(self.heights_mm, cells, order=1, mode="nearest")
        on_it = self.corner_mm + np.dstack([*CELL_MM * cells, heights]) @ self.axes
        lifts = np.outer(self.axes[2], offsets_mm).astype(np.float32)[:, None, None]
        # With each coordinate in one run of memory.
        return np.moveaxis(
            np.moveaxis(on_it, -1, 0).astype(np.float32, "C")[..., None] + lifts, 0, -1
        )


def fit_fissure(
    hu: Sampler, in_lung: Sampler, lung_mm: Array, upper_mm: Array, lower_mm: Array
) -> Fissure:
    """`lung_mm` fill the lung to divide. The other points lie in the lobes on either side."""
    fitted = partial(_fitted, hu, in_lung, lung_mm, upper_mm, lower_mm)
    free = fitted(_WRONG_SIDE_COST)
    if max(np.mean(free.above_mm(upper_mm) < 0), np.mean(free.above_mm(lower_mm) > 0)) < _STRAYS:
        return free
    return max(free, fitted(_FIRM_COST), key=lambda own: own.seen_share)


def _fitted(
    hu: Sampler, in_lung: Sampler, lung_mm: Array, upper_mm: Array, lower_mm: Array, wrong: float
) -> Fissure:
    """`wrong` is the cost of leaving an airway on the wrong side."""
    sides = KDTree(upper_mm[::3]), KDTree(lower_mm[::3])
    fissure, plateless = _midway(lung_mm, *sides), None
    for reach_mm, steepest, stiffnesses in _PASSES:
        offsets = _offsets_mm(reach_mm)
        inside = in_lung(points := fissure.points_mm(offsets))
        if not inside.any():
            break
        plates, gaps, share = signs_of_fissure(hu(points_where(points, inside)), inside, steepest)
        costs = _AREA_COST * share - _GAP_WORTH * gaps
        costs += _LEANING_COST * _leaning_by_cell(points, *sides) ** 2
        costs += wrong * _on_wrong_side(fissure, offsets, upper_mm, lower_mm)
        if plateless is None:
            plateless = _by_costs_alone(fissure, offsets, costs, share)
        costs -= np.minimum(plates, _PLAINEST)
        heights = fissure.heights_mm
        for stiffness in stiffnesses:
            level = _cheapest_along(costs, (heights - fissure.heights_mm) / LEVEL_MM)
            plate, lung = (_at(each, level[..., None])[..., 0] for each in (plates, share))
            weights = _UNSEEN_WEIGHT * lung + np.clip(plate / _SEEN - 0.5, 0, 1)
            found = fissure.heights_mm + offsets[level]
            heights = thin_plate(found, weights, stiffness, _OUTLIER_MM)
        seen_share = float(lung[plate > _SEEN * lung].sum() / max(lung.sum(), 1))
        fissure = replace(fissure, heights_mm=heights, seen_share=seen_share)
    if plateless is None:
        return fissure
    trust = np.interp(fissure.seen_share, _SEEN_SHARES, (0, 1))
    return replace(fissure, heights_mm=trust * fissure.heights_mm + (1 - trust) * plateless)


def _by_costs_alone(sheet: Fissure, offsets_mm: Array, costs: Array, share: Array) -> Array:
    level = cheapest_heights(costs, _STEP_COST)
    weights = _UNSEEN_WEIGHT * _at(share, level[..., None])[..., 0]
    found = sheet.heights_mm + offsets_mm[level]
    return thin_plate(found, weights, _PLATELESS_STIFFNESS, _OUTLIER_MM)


def on_nearest_plate(sheet: Fissure, hu: Sampler, in_lung: Sampler) -> Fissure:
    """Bent onto the plate to a fraction of a millimetre, wherever one lies near."""
    for reach_mm, steepest, step_cost, stiffness in _CLOSE_PASSES:
        offsets = _offsets_mm(reach_mm)
        if not (inside := in_lung(points := sheet.points_mm(offsets))).any():
            break
        plates = plates_in(hu(points_where(points, inside)), inside, steepest)
        costs = _STRAYING_COST * np.abs(offsets, dtype=np.float32) - np.minimum(plates, _PLAINEST)
        level = cheapest_heights(costs, step_cost)
        below, peak, above = np.moveaxis(_at(plates, level[..., None] + (-1, 0, 1)), -1, 0)
        # The top of the parabola through three levels.
        fraction = ((above - below) / np.maximum(4 * peak - 2 * (above + below), 1e-3)).clip(-1, 1)
        seen = np.clip(peak / _SEEN - 0.75, 0, 1)
        shifts = (offsets[level] + LEVEL_MM * fraction) * seen / (seen + 0.05)
        shifts = thin_plate(shifts, seen + 0.05, stiffness, _OUTLIER_MM)
        sheet = replace(sheet, heights_mm=sheet.heights_mm + shifts)
    return sheet


def points_where(points_mm: Array, is_chosen: Array) -> Array:
    """`points_mm[is_chosen]`, several times faster for those of `Fissure.points_mm`."""
    return np.stack([own[is_chosen] for own in np.moveaxis(points_mm, -1, 0)]).T


def _offsets_mm(reach_mm: float) -> Array:
    return LEVEL_MM * np.arange(-(levels := round(reach_mm / LEVEL_MM)), levels + 1)


def _cheapest_along(costs: Array, course: Array) -> Array:
    """Levels whose steps are counted from those of `course`, so that its slope is free."""
    shift = np.rint(course).astype(int)
    along = _at(costs, shift[..., None] + np.arange(costs.shape[2]))
    return (cheapest_heights(along, _STEP_COST) + shift).clip(0, costs.shape[2] - 1)


def _at(values: Array, levels: Array) -> Array:
    return np.take_along_axis(values, levels.clip(0, values.shape[2] - 1), -1)


def _leaning(points_mm: Array, upper: KDTree, lower: KDTree) -> Array:
    """From -1 at the lower lobe's points to 1 at the upper's. Far from both, it says little."""
    to_upper, to_lower = (side.query(points_mm, eps=0.05)[0] for side in (upper, lower))
    return (to_lower - to_upper) / (to_lower + to_upper + _NEAR_MM)


def _leaning_by_cell(points_mm: Array, upper: KDTree, lower: KDTree) -> Array:
    middles = points_mm[PER_CELL // 2 :: PER_CELL, PER_CELL // 2 :: PER_CELL]
    steps = np.array([2, 2, 8])
    some = _leaning(middles[tuple(slice(None, None, step) for step in steps)], upper, lower)
    axes = [
        np.minimum(np.arange(size) / step, count - 1)
        for size, step, count in zip(middles.shape[:3], steps, some.shape, strict=True)
    ]
    return on_grid(some, axes, 0)


def _midway(lung_mm: Array, upper: KDTree, lower: KDTree) -> Fissure:
    """Through the lung that is about as near to one side's points as to the other's."""
    between = lung_mm[np.argsort(np.abs(_leaning(lung_mm, upper, lower)))[: len(lung_mm) // 20 + 3]]
    upward = upper.data.mean(axis=0) - lower.data.mean(axis=0)
    return sheet_through(between, lung_mm, upward, _FIRST_STIFFNESS)


def sheet_through(between: Array, lung_mm: Array, upward: Array, stiffness: float) -> Fissure:
    """It follows the points `between` two lobes, and reaches across all of `lung_mm`."""
    middle = between.mean(axis=0)
    axes = np.linalg.eigh(np.cov(between.T))[1].T[::-1]
    axes[2] *= np.sign(axes[2] @ upward) or 1
    across = (lung_mm - middle) @ axes[:2].T
    corner_mm = middle + across.min(axis=0) @ axes[:2]
    shape = tuple((np.ptp(across, axis=0) / CELL_MM).astype(int) + 3)
    plane = Fissure(axes, corner_mm, np.zeros(shape))
    cells, heights = plane.placed(between)
    sums, counts, at = np.zeros(shape), np.zeros(shape), tuple(np.rint(cells).astype(int).T)
    np.add.at(sums, at, heights)
    np.add.at(counts, at, 1)
    sheet = thin_plate(sums / counts.clip(1), counts, stiffness, 2 * _OUTLIER_MM)
    return replace(plane, heights_mm=sheet)


def _on_wrong_side(fissure: Fissure, offsets_mm: Array, upper_mm: Array, lower_mm: Array) -> Array:
    """For each cell and offset, whether a surface there leaves a point in the wrong lobe."""
    wrong, shape = 0, fissure.heights_mm.shape
    for sign, points in ((1, upper_mm), (-1, lower_mm)):
        cells = np.rint(fissure.placed(points)[0]).astype(int).clip(0, np.array(shape) - 1)
        nearest = np.full(shape, np.inf)
        np.minimum.at(nearest, tuple(cells.T), sign * fissure.above_mm(points))
        wrong = wrong + (sign * offsets_mm > nearest[..., None] - 1)
    return np.asarray(wrong, np.float32)
