"""Hand each voxel of a lumen to a centerline point, so that it stays or goes with it.

Territories grow from the centerlines, nearest wall first. Each therefore touches its own
centerline, and the voxels of any subtree around the trachea are one piece.
"""

import itertools

import numpy as np
import SimpleITK as sitk

from airway_mfn.geometry._blocks import Blocks
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array, image_on, patient_points, ravel, unravel
from airway_mfn.tree._beliefs import SURE_BELIEF, raised
from airway_mfn.tree._lumen import Lumen, centerline_voxels
from airway_mfn.tree._points import PointTable

_NEIGHBOURS = np.delete(np.array(list(np.ndindex(3, 3, 3))) - 1, 13, axis=0)
# A doubted point can be wide, and must not carve into a lumen that is surer than it.
_LEVELS = (0.7, 0.35)
# Sections are not round.
_SLACK_RADII = 0.25
_STEP_MM = 0.5
# Enough that one of them has a voxel of its own.
_POINTS_BEFORE_SPAN = 3


def owned_lumen(
    table: PointTable,
    voxels: Array,
    frame: sitk.Image,
    shape: tuple[int, ...],
    stored: tuple[Array, Array] | None = None,
) -> Lumen:
    """`voxels` (n, 3) are the scan's. Centerlines join them, however thick the slices.

    `stored` marks some points and some of the voxels, and those points then keep just those.
    """
    path, points = centerline_voxels(table, np.arange(len(table)), frame)
    flat, places = np.unique(
        np.append(ravel(path, shape), ravel(voxels, shape)), return_inverse=True
    )
    on_path = np.unique(places[: len(path)] * len(table) + points)
    shared = np.column_stack(np.divmod(on_path, len(table)))
    point_side, voxel_side = np.zeros(len(table), bool), np.zeros(len(flat), bool)
    if stored is not None:
        point_side, voxel_side[places[len(path) :][stored[1]]] = stored[0], True
        shared = shared[point_side[shared[:, 1]] <= voxel_side[shared[:, 0]]]
    growth = _Growth(table, unravel(flat, shape), frame, shape, point_side, voxel_side)
    seeds = shared[_stands_clear(table)[shared[:, 1]]]
    belief = table.belief if table.is_prunable else np.ones(len(table))
    levels = (raised(level, table.caution) for level in _LEVELS)
    for above, level in itertools.pairwise((np.inf, SURE_BELIEF, *levels, 0)):
        growth.seed(*seeds[(belief[seeds[:, 1]] >= level) & (belief[seeds[:, 1]] < above)].T)
        growth.spread(_SLACK_RADII if level else np.inf)
    # What only the points inside a parent can reach.
    growth.seed(*shared.T)
    growth.spread(np.inf)
    reached = growth.owner >= 0
    shared = shared[reached[shared[:, 0]] & (growth.owner[shared[:, 0]] != shared[:, 1])]
    shared[:, 0] = (np.cumsum(reached) - 1)[shared[:, 0]]
    one_voxel = image_on(frame, np.zeros((1, 1, 1), np.uint8))
    return Lumen(one_voxel, shape, flat[reached], growth.owner[reached], shared)


def _stands_clear(table: PointTable) -> Array:
    """Inside its parent a branch owns nothing, or pruning it would leave a pit."""
    clear, branches = np.ones(len(table), bool), table.whole.branches
    for branch in branches:
        if branch.parent is not None and branch._rows[0] == branch.key:
            inside_mm = branches[branch.parent].radii_mm[-1] + 0.7 * branch.radii_mm
            clear[branch._rows] = arc_lengths(branch.points) > inside_mm
    # A closed span near a fork would otherwise take the open lumen before it.
    near_span = ~table.is_open
    for _ in range(_POINTS_BEFORE_SPAN):
        near_span[table.parent[1:][near_span[1:]]] = True
    return clear | near_span


class _Growth:
    """Each voxel holds the best offer so far, until the front reaches that offer's clearance."""

    def __init__(
        self,
        table: PointTable,
        voxels: Array,
        frame: sitk.Image,
        shape: tuple[int, ...],
        point_side: Array,
        voxel_side: Array,
    ) -> None:
        self._sides = point_side, voxel_side
        self._centres = table.position_mm.T.astype(np.float32)
        self._radii = table.radius_mm.astype(np.float32)
        self._points_mm = np.hstack(
            [patient_points(frame, own).T.astype(np.float32) for own in np.array_split(voxels, 16)]
        )
        blocks = Blocks(shape, voxels, np.arange(1, len(voxels) + 1, dtype=np.int32))
        self._numbers, self._steps = blocks.values.ravel(), ravel(_NEIGHBOURS, blocks.values.shape)
        self._places = blocks.flat_places(voxels)
        self.owner = np.full(len(voxels), -1)
        self._clearance = np.full(len(voxels), np.inf, np.float32)
        # By number, and so with a first entry for all that is no lumen.
        self._is_free = np.arange(len(voxels) + 1) > 0
        self._front = np.zeros(0, np.intp)

    def seed(self, voxels: Array, points: Array) -> None:
        is_free = self._is_free[voxels + 1]
        self._offer(voxels[is_free], points[is_free])
        # A centerline's voxel is kept with its point even if another point owns it.
        self._offer_around(voxels[~is_free], points[~is_free])

    def spread(self, most_radii: float) -> None:
        while len(self._front):
            clearance = self._clearance[self._front]
            allowed = clearance < most_radii * self._radii[self.owner[self._front]]
            if not allowed.any():
                return
            due = allowed & (clearance < (clearance[allowed].min() // _STEP_MM + 1) * _STEP_MM)
            taken, self._front = self._front[due], self._front[~due]
            self._is_free[taken + 1] = False
            self._offer_around(taken, self.owner[taken])

    def _offer_around(self, voxels: Array, points: Array) -> None:
        numbers = self._numbers.take(self._places[voxels, None] + self._steps).ravel()
        free = np.flatnonzero(self._is_free.take(numbers))
        self._offer(numbers[free] - 1, points[free // len(self._steps)])

    def _offer(self, voxels: Array, points: Array) -> None:
        valid = (self.owner[voxels] != points) & (self._sides[0][points] == self._sides[1][voxels])
        voxels, points = voxels[valid], points[valid]
        offsets = self._points_mm.take(voxels, axis=1) - self._centres.take(points, axis=1)
        clearance = np.sqrt((offsets**2).sum(axis=0)) - self._radii[points]
        self._front = np.append(self._front, np.unique(voxels[self.owner[voxels] < 0]))
        np.minimum.at(self._clearance, voxels, clearance)
        best = clearance == self._clearance[voxels]
        self.owner[voxels[best]] = points[best]
