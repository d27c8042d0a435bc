"""Mucus plugs in segmental and smaller bronchi, as studies of asthma and COPD count them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn.anatomy.naming._atlas import SEGMENT_NAMES
from airway_mfn.geometry._volume import Array, image_on
from airway_mfn.simulation._capsules import tube_shares
from airway_mfn.tree._branches import Branch, Tree, children_of, lineage

_LEAST_RADIUS_MM = 1.0
_LENGTHS_MM = (3.0, 12.0)
_CLEAR_OF_FORKS_MM = 2.0
# Bronchi of 2.5 to 6 mm are the ones that readers score.
SCORED_RADII_MM = (1.25, 3.0)
_MOST_FILLED = 12
_MUCUS_HU = 30
# Mucus meets the wall, and the scanner blurs its edge.
_INTO_WALL_MM = 0.4
_BLUR_MM = 0.45


def with_small_plugs(branches: list[Branch], count: int, seed: int) -> list[Branch]:
    """At most one in a segment, in a bronchus of 2 mm or more that forks further on."""
    rng, tree = np.random.default_rng([seed, count]), Tree(branches=tuple(branches))
    children, plugged = children_of(tree), dict[str, Branch]()
    for branch in (branches[number] for number in rng.permutation(len(branches))):
        segment = next((b.name for b in lineage(tree, branch.id) if b.name in SEGMENT_NAMES), None)
        radius = branch.radii_mm[0]
        # It is drawn with round ends.
        room_mm = branch.length_mm - 2 * (_CLEAR_OF_FORKS_MM + radius)
        is_fit = len(branch.points) == 2 and radius >= _LEAST_RADIUS_MM and children[branch.id]
        if segment and is_fit and room_mm > _LENGTHS_MM[0] and len(plugged) < count:
            half = min(rng.uniform(*_LENGTHS_MM), room_mm) / branch.length_mm / 2
            shares = np.array([0, 0.5 - half, 0.5 + half, 1])[:, None]
            points = branch.points[0] + shares * np.diff(branch.points, axis=0)
            plugged.setdefault(
                segment,
                replace(
                    branch, points=points, radii_mm=np.full(4, radius), not_seen_open=((1, 2),)
                ),
            )
    by_id = {branch.id: branch for branch in plugged.values()}
    return [by_id.get(branch.id, branch) for branch in branches]


def with_mucus_in(scan: sitk.Image, tubes: Sequence[tuple[Array, Array]]) -> sitk.Image:
    """`scan` is along the LPS axes, and each tube has its points and its lumen's radii."""
    spacing, hu = np.array(scan.GetSpacing()), sitk.GetArrayFromImage(scan)
    wider = [(points, radii + _INTO_WALL_MM) for points, radii in tubes]
    shares = tube_shares(wider, hu.shape, np.array(scan.GetOrigin()), spacing)
    shares = ndimage.gaussian_filter(shares, _BLUR_MM / spacing[::-1], truncate=2)
    return image_on(scan, (hu + shares * (_MUCUS_HU - np.minimum(hu, _MUCUS_HU))).astype(np.int16))


def with_filled_bronchi(
    scan: sitk.Image, tree: Tree, rng: np.random.Generator
) -> tuple[sitk.Image, Array]:
    """One bronchus in each of some segments is filled from its middle on. And where each starts."""
    children, chosen = children_of(tree), dict[str, Branch]()
    for branch in (tree.branches[number] for number in rng.permutation(len(tree.branches))):
        is_sized = SCORED_RADII_MM[0] < np.median(branch.radii_mm) < SCORED_RADII_MM[1]
        is_fit = is_sized and children[branch.id] and branch.length_mm > _LENGTHS_MM[1]
        if branch.segment and is_fit and not branch.not_seen_open and len(chosen) < _MOST_FILLED:
            chosen.setdefault(branch.segment, branch)
    tubes = [
        (own.points[len(own.points) // 2 :], own.radii_mm[len(own.points) // 2 :])
        for own in chosen.values()
    ]
    starts_mm, tops = np.array([points[0] for points, _ in tubes]), [*chosen.values()]
    tubes += [
        (own.points, own.radii_mm)
        for own in tree.branches
        if any(above in tops for above in lineage(tree, own.id)[:-1])
    ]
    return with_mucus_in(scan, tubes), starts_mm
