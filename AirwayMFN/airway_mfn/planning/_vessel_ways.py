"""The cheapest way to a target from every vessel around it, within its lobe."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph, csr_matrix
from scipy.spatial import KDTree

from airway_mfn.geometry._volume import Array, Sampler, true_voxels
from airway_mfn.planning.target._checks import cube_around
from airway_mfn.planning.target._surroundings import Goal

# The cost of a millimetre along a plain vessel.
VESSEL_COST = 0.22
# The cost of a millimetre straight on to the target, along no vessel.
GAP_COST = 1.5
# Added for each millimetre back towards the hilum, since arteries lead away from it.
_INWARD_COST = 0.8
# Added along the wall of a visible airway, by which any way could cross to a neighbour.
_WALL_COST = 1.0
# That wall reaches this far from the centerline.
_WALL_MM = 3.5
_VOXEL_MM = 1.0
# A vessel is at least this much brighter than the lung around it.
_FAINTEST_HU = 55.0
# Anything broad that is denser than this is chest wall or mediastinum.
_SOLID_HU = -400.0
# A vessel's brightness is counted from this.
_LUNG_HU = -900.0
# A plain vessel is this much brighter. A way costs more as it grows fainter, so that it keeps to a
# vessel's middle.
_PLAIN_HU = 400.0
# The bounds on how many times fainter than that a place counts.
_FAINTNESS = (0.7, 9.0)
# The cost grows as that to this power.
_FAINTNESS_POWER = 1.5


@dataclass(frozen=True)
class VesselWays:
    """From each of `index`'s points, the cost to the target and the next point, or itself."""

    index: KDTree
    costs: Array
    following: Array


def vessel_ways(
    goal: Goal, hu: Sampler, reach_mm: float, airways_mm: Array, hilum_mm: Array
) -> VesselWays | None:
    nodes = _vessel_voxels(hu, goal.target_mm, reach_mm)
    nodes = nodes[goal.is_in_lobe(nodes)]
    gaps = np.minimum(goal.gaps_mm(nodes, 6), np.linalg.norm(nodes - goal.target_mm, axis=1))
    nodes, gaps = nodes[gaps > 0], gaps[gaps > 0]
    if not (count := len(nodes)):
        return None
    index = KDTree(nodes, balanced_tree=False)
    pairs = index.query_pairs(1.8 * _VOXEL_MM, output_type="ndarray")
    # The search runs from the target. Arteries lead away from the hilum.
    later, earlier = np.concatenate([pairs, pairs[:, ::-1]]).T
    from_hilum = np.linalg.norm(nodes - hilum_mm, axis=1)
    faintness = np.clip(_PLAIN_HU / np.maximum(hu(nodes) - _LUNG_HU, 1), *_FAINTNESS)
    is_wall = np.isfinite(KDTree(airways_mm).query(nodes, distance_upper_bound=_WALL_MM)[0])
    rates = (VESSEL_COST * faintness**_FAINTNESS_POWER)[later]
    rates += _WALL_COST * (is_wall[later] & is_wall[earlier])
    costs = rates * np.tile(np.linalg.norm(nodes[pairs[:, 0]] - nodes[pairs[:, 1]], axis=1), 2)
    costs += _INWARD_COST * np.maximum(from_hilum[earlier] - from_hilum[later], 0)
    target, every = np.full(count, count), np.arange(count)
    ends = np.append(later, target).astype(np.int32), np.append(earlier, every).astype(np.int32)
    graph = csr_matrix((np.append(costs, GAP_COST * gaps), ends), shape=(count + 1,) * 2)
    total, following = csgraph.dijkstra(graph, True, count, True)
    return VesselWays(index, total[:-1], np.where(following[:-1] < count, following[:-1], every))


def _vessel_voxels(hu: Sampler, target_mm: Array, reach_mm: float) -> Array:
    """What is brighter than the lung around it, and not chest wall."""
    cube = cube_around(target_mm, reach_mm, _VOXEL_MM, hu)
    values = ndimage.gaussian_filter(cube.values, 0.6, truncate=2)
    coarse = values[::3, ::3, ::3]
    lung = ndimage.uniform_filter(ndimage.percentile_filter(coarse, 35, 3), 3)
    solid = ndimage.maximum_filter(ndimage.minimum_filter(coarse > _SOLID_HU, 5), 7)
    voxels = true_voxels(values > lung.min() + _FAINTEST_HU)
    at = tuple(((voxels + 1) // 3).clip(max=len(coarse) - 1).T)
    contrast = values[tuple(voxels.T)] - np.minimum(lung[at], -700)
    points = cube.to_points(voxels)
    away = np.linalg.norm(points - target_mm, axis=1)
    return points[(contrast > _FAINTEST_HU) & ~solid[at] & (away < reach_mm)]
