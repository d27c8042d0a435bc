"""Draw lesions along a whole airway tree: what the graph stages must learn to cross or refuse."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from airway_mfn.evaluation._reference import Reference
from airway_mfn.geometry._volume import Array, Volume, true_voxels
from airway_mfn.simulation._capsules import tube_shares
from airway_mfn.simulation._lesions import (
    Labelled,
    with_consolidation,
    with_cyst,
    with_emphysema,
    with_leak,
    with_mottling,
    with_opacity,
    with_plug,
)
from airway_mfn.training.labels._lookalikes import with_bulla
from airway_mfn.tree.tracing._mask_tree import depths_mm

Box = tuple[slice, ...]

_SIDE = 48
_FEATHER = 6
_LESIONS = (
    *[with_leak] * 10,
    *[with_emphysema] * 4,
    *[with_cyst] * 2,
    *[with_bulla] * 3,
    *[with_opacity] * 2,
    *[with_consolidation] * 4,
)
# The lumen's radius at each plug: a main or lobar bronchus, then smaller ones.
_PLUGGED_RADII_MM = ((3.5, 6.0), (2.5, 4.0), (1.8, 2.8), (1.8, 2.8), *[(1.0, 1.8)] * 6)
_PLUGS_APART_MM = 30.0


def afflict(
    hu: Volume, reference: Reference, rng: np.random.Generator, *, plugs: bool = True
) -> list[Box]:
    """Change `hu` in place, and return the boxes that changed. The reference still holds."""
    skeleton, depth = reference.skeleton_mm, depths_mm(reference.lumen, reference.skeleton_mm)
    small = skeleton[depth <= np.median(depth)]
    boxes = [draw_at(hu, reference, rng.choice(small), partial(draw, rng=rng)) for draw in _LESIONS]
    boxes.append(_draw_oesophagus(hu, skeleton, depth, rng))
    # Not the trachea, nor where it narrows above the lungs.
    free = (depth < 0.8 * depth.max()) & (skeleton[:, 2] < np.percentile(small[:, 2], 90))
    for low, high in _PLUGGED_RADII_MM if plugs else ():
        if len(places := np.flatnonzero(free & (depth > low) & (depth < high))):
            place = rng.choice(places)
            radius = depth[place] + rng.uniform(1, 7)
            # Half of the main bronchi are flattened instead, as on breathing out.
            slit_mm = rng.uniform(0.8, 3) * (depth[place] > 3.5 and rng.random() < 0.5)
            draw = partial(with_plug, radius_mm=radius, slit_mm=slit_mm)
            boxes.append(draw_at(hu, reference, skeleton[place], draw))
            free &= np.linalg.norm(skeleton - skeleton[place], axis=1) > _PLUGS_APART_MM
    return boxes


def mottled(hu: Volume, reference: Reference, rng: np.random.Generator) -> Volume:
    """All the lung becomes dense and uneven, as on breathing out or in pneumonia.

    The classifier takes the dark spots in such a lung for twigs, by the thousand.
    """
    lumen = np.zeros(hu.shape, np.float32)
    lumen[hu.nearest_voxels(reference.lumen.to_points(true_voxels(reference.lumen.values)))] = 1
    return hu.with_values(with_mottling(Labelled(hu.values, lumen, lumen), rng).hu)


def _draw_oesophagus(hu: Volume, skeleton: Array, depth: Array, rng: np.random.Generator) -> Box:
    """A tube of air behind the lower trachea, which half the time opens into it."""
    wide = np.flatnonzero(depth > 0.8 * depth.max())
    place = wide[np.argsort(skeleton[wide, 2])[len(wide) // 5]]
    radius, centre = rng.uniform(2, 4.5), skeleton[place]
    behind = centre + np.array([rng.normal(0, 3), depth[place] + radius + 3.5, 0])
    course = behind + np.array([(0, -3, 25), (0, 0, 0), (rng.normal(0, 4), 10, -45)])
    tubes = [(course, radius * rng.uniform(0.7, 1.2, 3))]
    if rng.random() < 0.5:
        tubes.append((np.array([centre, behind]), np.full(2, rng.uniform(1, 2))))
    ends = np.array(hu.nearest_voxels(np.array([course.min(axis=0) - 14, course.max(axis=0) + 8])))
    box = tuple(slice(low, high + 1) for low, high in ends.tolist())
    block = hu.crop(box)
    shares = tube_shares(tubes, block.values.shape, block.origin_mm, np.full(3, hu.spacing_mm))
    block.values[:] -= ndimage.gaussian_filter(shares, 0.7) * (block.values + 990)
    return box


def draw_at(
    hu: Volume, reference: Reference, centre_mm: Array, draw: Callable[[Labelled], Labelled]
) -> Box:
    shape = np.array(hu.values.shape)
    low = (np.array(hu.nearest_voxels(centre_mm)) - _SIDE // 2).clip(0, (shape - _SIDE).clip(0))
    box = tuple(map(slice, low.tolist(), np.minimum(low + _SIDE, shape).tolist()))
    block = hu.crop(box)
    voxels = np.moveaxis(np.indices(block.values.shape), 0, -1)
    lumen = reference.lumen.sample(block.to_points(voxels))
    centerline = np.zeros_like(lumen)
    indices = block.to_indices(reference.skeleton_mm)
    inside = np.all((indices > 0) & (indices < np.array(lumen.shape) - 1), axis=1)
    centerline[block.nearest_voxels(reference.skeleton_mm[inside])] = 1
    drawn = draw(Labelled(block.values, lumen, centerline)).hu
    to_edge = np.minimum(voxels, np.array(lumen.shape) - 1 - voxels).min(axis=-1)
    block.values[:] += np.minimum(to_edge / _FEATHER, 1) * (drawn - block.values)
    return box
