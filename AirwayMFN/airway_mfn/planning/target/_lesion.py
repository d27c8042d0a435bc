"""The lesion around a target: its outline, its size, and how the bronchi meet it."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from airway_mfn.geometry._polylines import fan_of_rays, unit
from airway_mfn.geometry._volume import Array, Sampler, Volume, bounding_box, true_voxels
from airway_mfn.planning.target._checks import cube_around
from airway_mfn.tree._branches import Tree, all_points, by_branch, children_of, seen_open

TOUCHING_MM = 2.0
# A bronchus that a lesion shuts is lost from sight a little before it.
_CUT_OFF_MM = np.arange(0, 5.1, 0.5)
# The lesion's edge is sought along so many rays.
_RAYS = 300
# Each ray is sampled at these distances.
_STEPS_MM = np.arange(0, 75, 0.5)
# Lung is darker than this.
_LUNG_HU = -600.0
# Ground glass is at least this much brighter than its lung.
_LEAST_CONTRAST_HU = 110.0
# The edge lies at this share of the way from the lung's density to the lesion's.
_EDGE_SHARE = 0.45
# But no higher than this: readers draw a solid lesion outside its half height, to take in its
# fringe.
_HIGHEST_EDGE_HU = -500.0
# A ray has left the lesion once it is dark for so many steps: an air bronchogram is narrower.
_DARK_STEPS = 5
# A ray that goes this much further than the ellipsoid runs along a vessel or into the chest wall.
_STRAYING = 1.35
# With lung on a smaller share of its sides, it is an organ.
_LEAST_BOUNDED = 0.35
# A thing that is more than so many times as long as it is wide is a vessel.
_MOST_ELONGATION = 2.6
# By its density. A small bronchus with its artery blurs into a faint patch that is nearly as wide.
_LEAST_RADII_MM = (-550.0, -250.0), (4.0, 2.0)
# The radius of a lobe's artery.
_WIDEST_VESSEL_MM = 9.0
# The most of its surface that may be nearer to the other lung's airways.
_OTHER_LUNG = 0.15
# What is thinner than this share of the lesion's radius is a vessel or a spicule.
_STALK = 0.2
# This far outside an edge that shows, the blur has ended.
BEYOND_EDGE_MM = 3.0
# If it is still denser than this there, the lesion lies against solid tissue.
TISSUE_HU = -250.0


class BronchusSign(StrEnum):
    LEADS_INTO = "leads into"
    TOUCHES = "touches"
    MISSES = "misses"


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesion:
    """`diameter_mm` is the longest in any axial plane. `is_given` if a mask outlined it.

    `estimated_percent` of an outline of ours lies against solid tissue, where no edge shows.
    `bronchus_sign` is that of the visible `bronchus` that comes nearest, `bronchus_gap_mm` away.
    """

    diameter_mm: float
    volume_ml: float
    centre: tuple[float, ...]
    is_given: bool
    estimated_percent: float | None
    bronchus_sign: str
    bronchus: str
    bronchus_gap_mm: float
    pleura_mm: float | None = None
    _mask: Volume = field(repr=False)


def lesion_of(mask: Volume, tree: Tree, names: list[str], outlined_in: Sampler | None) -> Lesion:
    """`outlined_in` is the CT, unless the mask was given."""
    voxels, children, surface = true_voxels(mask.values), children_of(tree), surface_of(mask)
    (points, radii), centre, estimated = all_points(tree), mask.to_points(voxels.mean(axis=0)), None
    gaps, met = np.maximum(gaps_mm(mask, surface, points) - radii, 0), []
    for branch, own in zip(tree.branches, by_branch(gaps, tree), strict=True):
        if not (is_open := seen_open(branch)).any():
            continue
        course = branch.points[is_open]
        if not (children[branch.id] and is_open[-1]):
            heading = unit(course[-1] - course[-8:][0])
            course = np.vstack([course, course[-1] + _CUT_OFF_MM[:, None] * heading])
        depth_mm = np.linalg.norm(branch.points - centre, axis=1).min()
        met.append(
            (not is_within(mask, course).any(), float(own[is_open].min()), depth_mm, branch.id)
        )
    if outlined_in:
        beyond = surface.data + BEYOND_EDGE_MM * unit(surface.data - centre)
        estimated = 100 * float(np.mean(outlined_in(beyond) > TISSUE_HU))
    passes, gap_mm, _, nearest = min(met)
    beside = BronchusSign.TOUCHES if gap_mm <= TOUCHING_MM else BronchusSign.MISSES
    return Lesion(
        diameter_mm=_longest_axial_mm(mask),
        volume_ml=float(len(voxels) * mask.spacing_mm**3 / 1000),
        centre=tuple(centre.tolist()),
        is_given=outlined_in is None,
        estimated_percent=estimated,
        bronchus_sign=str(beside if passes else BronchusSign.LEADS_INTO),
        bronchus=names[nearest],
        bronchus_gap_mm=gap_mm,
        _mask=mask,
    )


def is_within(mask: Volume, points_mm: Array) -> Array:
    """The mask has an empty border."""
    return mask.values[mask.nearest_voxels(points_mm)]


def surface_of(mask: Volume) -> KDTree:
    return KDTree(mask.to_points(true_voxels(mask.values & ~ndimage.binary_erosion(mask.values))))


def gaps_mm(mask: Volume, surface: KDTree, points_mm: Array, most_mm: float = np.inf) -> Array:
    """To the lesion: 0 inside it, and infinite beyond `most_mm`."""
    away = surface.query(points_mm, distance_upper_bound=most_mm + mask.spacing_mm)[0]
    return np.where(is_within(mask, points_mm), 0, np.maximum(away - mask.spacing_mm / 2, 0))


def is_at(mask: Volume, point_mm: Array) -> bool:
    return bool(gaps_mm(mask, surface_of(mask), point_mm[None])[0] <= TOUCHING_MM)


def _longest_axial_mm(mask: Volume) -> float:
    angles = np.radians(np.arange(0, 180, 3))
    across = np.array([np.cos(angles), np.sin(angles)])
    planes = (np.argwhere(plane) @ across for plane in mask.values if plane.any())
    # The outermost voxels' centres lie a quarter of a voxel within the edge, on average.
    return float((max(np.ptp(own, axis=0).max() for own in planes) + 0.5) * mask.spacing_mm)


def outline_lesion(target_mm: Array, hu: Sampler) -> Volume | None:
    """None in plain lung, in a vessel, and where too little lung borders it to tell its shape.

    Rays find its edge against lung. Where it lies against something solid, the ellipsoid through
    the rest of its edge stands in, as far as the lung's convex hull.
    """
    around = cube_around(target_mm, 48, 3.0, hu).values
    if not (around < _LUNG_HU).any():
        return None
    lung_hu, rays, centre = float(np.median(around[around < _LUNG_HU])), _even_rays(), target_mm
    for _ in range(4):
        own_hu = float(np.median(cube_around(origin := centre, 2, 1.0, hu).values))
        edge_hu = min(lung_hu + _EDGE_SHARE * (own_hu - lung_hu), _HIGHEST_EDGE_HU)
        reach = _reach_mm(origin, rays, hu, edge_hu)
        if own_hu < lung_hu + _LEAST_CONTRAST_HU or np.isfinite(reach).mean() < _LEAST_BOUNDED:
            return None
        fitted, radii, axis, shift = _ellipsoid(rays, reach)
        # The middle of a cavity is no place to look from.
        is_filled = np.median(cube_around(origin + shift, 2, 1.0, hu).values) > edge_hu
        centre = origin + shift * is_filled
    is_edge = reach < _STRAYING * fitted + 1
    is_round = radii.min() >= max(
        np.interp(own_hu, *_LEAST_RADII_MM), radii.max() / _MOST_ELONGATION
    )
    if is_edge.mean() < _LEAST_BOUNDED or not is_round:
        return None
    if radii[0] < _WIDEST_VESSEL_MM and _goes_on_both_ways(origin, radii, axis, hu, edge_hu):
        return None
    limits = np.where(is_edge, np.maximum(reach, fitted) * 1.1 + 1, fitted)
    cube = cube_around(origin, 1.1 * limits.max() + 4, max(limits.max() / 26, 0.5), hu)
    is_solid = ndimage.gaussian_filter(cube.values, 0.5 / cube.spacing_mm) > edge_hu
    rim = origin + (reach[is_edge, None] + 1) * rays[is_edge]
    inside = _filled(cube.with_values(is_solid), origin, rays, limits, rim)
    mask = _without_stalks(cube.with_values(inside), max(_STALK * radii.min(), 1))
    return mask if mask and is_at(mask, target_mm) else None


def is_in_one_lung(mask: Volume, tree: Tree) -> bool:
    """The mediastinum too has lung on most sides, and can be outlined like a lesion."""
    if not (branches := [branch for branch in tree.branches if branch.lobe]):
        return True
    is_left = np.concatenate([[str(b.lobe).startswith("L")] * len(b.points) for b in branches])
    airways = KDTree(np.concatenate([branch.points for branch in branches]))
    share = is_left[airways.query(surface_of(mask).data[::5])[1]].mean()
    return bool(min(share, 1 - share) < _OTHER_LUNG)


def _even_rays() -> Array:
    heights, turns = (
        np.linspace(-1, 1, 2 * _RAYS + 1)[1::2],
        np.arange(_RAYS) * np.pi * (3 - 5**0.5),
    )
    level = np.sqrt(1 - heights**2)
    return np.column_stack([level * np.cos(turns), level * np.sin(turns), heights])


def _reach_mm(origin_mm: Array, rays: Array, hu: Sampler, edge_hu: float) -> Array:
    """Infinite for a ray that meets no lung."""
    is_dark = hu(origin_mm + rays[:, None] * _STEPS_MM[:, None]) < edge_hu
    has_left = ndimage.minimum_filter1d(is_dark, _DARK_STEPS, origin=-(_DARK_STEPS // 2))
    return np.where(has_left.any(axis=1), _STEPS_MM[has_left.argmax(axis=1)], np.inf)


def _ellipsoid(rays: Array, reach_mm: Array) -> tuple[Array, Array, Array, Array]:
    """Its reach along each ray, its rising radii, its long axis and its middle.

    The logarithm of the reach is fitted by a linear and a quadratic form of the ray. Rays that
    stray count little.
    """
    pairs = (rays[:, :, None] * rays[:, None] - np.eye(3) / 3).reshape(-1, 9)
    terms = np.column_stack([np.ones(len(rays)), rays, pairs])
    is_known = np.isfinite(reach_mm)
    logs = np.log(np.where(is_known, reach_mm, 1).clip(0.5))
    # The side that is not seen is taken to be like the rest.
    prior = np.diag([0] + [3.0] * 3 + [3.0] * 9)
    fitted = np.full(len(rays), np.percentile(logs[is_known], 40))
    for _ in range(8):
        misfit = logs - fitted
        weighted = terms.T * is_known / (1 + (misfit / np.where(misfit > 0, 0.2, 0.35)) ** 2) ** 2
        factors = np.linalg.solve(weighted @ terms + prior, weighted @ logs)
        fitted = terms @ factors
    stretches, axes = np.linalg.eigh(factors[4:].reshape(3, 3))
    size = np.exp(factors[0])
    return np.exp(fitted), size * np.exp(stretches), axes[:, 2], size * factors[1:4].clip(-0.7, 0.7)


def _goes_on_both_ways(
    origin_mm: Array, radii_mm: Array, axis: Array, hu: Sampler, edge_hu: float
) -> bool:
    """As a vessel does, nearly as wide, beyond the ends of the ellipsoid."""
    ends = origin_mm + (1.2 * radii_mm[2] + 1) * np.array([axis, -axis])
    rings = ends[:, None] + 0.6 * radii_mm[0] * fan_of_rays(axis[None], 12)
    return bool(((hu(rings) > edge_hu).mean(axis=1) > 0.4).all())


def _filled(solid: Volume, origin_mm: Array, rays: Array, limits_mm: Array, rim_mm: Array) -> Array:
    """What is solid, within the rays' limits and within the hull of the lung at the rim."""
    voxels = true_voxels(solid.values)
    offsets = solid.to_points(voxels) - origin_mm
    away, index = np.linalg.norm(offsets, axis=1), KDTree(rays)
    limits_mm = np.median(limits_mm[index.query(rays, 5)[1]], axis=1)
    voxels, offsets, away = (own[away < limits_mm.max()] for own in (voxels, offsets, away))
    voxels = voxels[away < limits_mm[index.query(unit(offsets))[1]]]
    air = ndimage.label(~solid.values)[0]
    lung = np.isin(air, air[solid.nearest_voxels(rim_mm)]) & ~solid.values
    corners = np.vstack([2 * true_voxels(lung[::2, ::2, ::2]), solid.to_indices(rim_mm)])
    planes = ConvexHull(corners, qhull_options="QJ").equations
    to_planes = planes[:, :3] @ solid.to_indices(origin_mm) + planes[:, 3]
    for plane in planes[to_planes > -limits_mm.max() / solid.spacing_mm]:
        voxels = voxels[voxels @ plane[:3] + plane[3] < 1]
    inside = np.zeros(solid.shape, bool)
    inside[tuple(voxels.T)] = True
    return inside


def _without_stalks(mask: Volume, radius_mm: float) -> Volume | None:
    if not mask.values.any():
        return None
    mask, radius = mask.crop(bounding_box(mask.values, 2)), radius_mm / mask.spacing_mm
    filled = ndimage.binary_fill_holes(mask.values)
    cores, count = ndimage.label(ndimage.distance_transform_edt(filled) > radius)
    if not count:
        return None
    core = cores == np.bincount(cores[cores > 0]).argmax()
    return mask.with_values(filled & (ndimage.distance_transform_edt(~core) <= radius + 1))
