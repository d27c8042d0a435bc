"""The view through a bronchoscope at each fork, by casting rays, which needs no display."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._threads import side_by_side
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.meshing._depth import Depth, depth_in, voxel_mm_of
from airway_mfn.meshing._tubes import tubes_of
from airway_mfn.planning._forks import Fork, mouth_of
from airway_mfn.rendering.plan._marks import draw_ring
from airway_mfn.rendering.plan._slices import SIDE, Plane, draw_section
from airway_mfn.tree._branches import Branch, children_of

# A view is cast with so many rays along each side, and then enlarged.
_RAYS = 84
# Each ray takes at most so many steps towards the wall.
_STEPS = 26
_HALF_VIEW = np.tan(np.radians(52))
_MUCOSA = np.array([255, 170, 150])
# In pixels: the radius of the ring around the opening to take.
_RING = 24
# In pixels: openings are marked at least this far from the picture's edge.
_MARGIN = 45
# The surface takes most of its shape from the mask only from this width up.
_OWN_SHAPE_MM = 6.0
# On thick slices, that width is this much above two slices.
_ABOVE_SLICES_MM = 1.6


@dataclass(frozen=True)
class View:
    """`openings` has the pixel of each branch that leaves the fork, by id."""

    picture: Image.Image
    openings: dict[int, Array]


def has_own_shape(outcome: Outcome, fork: Fork) -> bool:
    """Whether its view shows the segmented wall, and not round tubes of the measured widths."""
    least_mm = max(_OWN_SHAPE_MM, 2 * max(outcome.frame.GetSpacing()) + _ABOVE_SLICES_MM)
    return bool(2 * np.median(outcome.tree.branches[fork.branch].radii_mm) >= least_mm)


def draw_forks(outcome: Outcome, forks: Sequence[Fork]) -> list[View]:
    if not forks:
        return []
    branches, children = outcome.tree.branches, children_of(outcome.tree)
    cameras, voxel_mm = KDTree([fork.camera for fork in forks]), 1.3 * voxel_mm_of(outcome)
    parents = {branches[fork.branch].parent or 0 for fork in forks}
    for _ in range(2):
        parents |= {child for parent in parents for child in children[parent]}
    seen = [b for b in branches if b.id in parents and cameras.query(b.points)[0].min() < 35]
    depth = depth_in(outcome, tubes_of(seen, voxel_mm), voxel_mm)
    pictures = side_by_side(*(partial(_view, depth, fork) for fork in forks))
    views = []
    for fork, picture in zip(forks, pictures, strict=True):
        openings = {}
        for number, mouth in _mouths(outcome, fork)[1].items():
            *aside, ahead = _axes(fork) @ (mouth - fork.camera)
            pixel = SIDE / 2 * (1 + np.array(aside) / _HALF_VIEW / max(ahead, 0.5))
            openings[number] = pixel.clip(_MARGIN, SIDE - _MARGIN)
        draw_ring(ImageDraw.Draw(picture), openings[fork.branch], _RING, "Route")
        views.append(View(picture, openings))
    return views


def draw_cross_section(outcome: Outcome, fork: Fork, hu: Sampler) -> View:
    """The CT through the fork's openings, turned as the view is."""
    parent, mouths = _mouths(outcome, fork)
    middle = np.mean([*mouths.values()], axis=0)
    spread = np.array([*mouths.values()]) - middle
    # Of the planes through the opening to take and its neighbour, the one that faces the camera.
    apart = unit(mouths[fork.branch] - middle)
    normal = unit(fork.forward - (fork.forward @ apart) * apart)
    up = unit(fork.up - (fork.up @ normal) * normal)
    field_mm = 2 * np.linalg.norm(spread, axis=1).max() + 3 * np.median(parent.radii_mm) + 12
    plane = Plane(middle, np.array([np.cross(normal, up), -up]), field_mm)
    picture, openings = draw_section(plane, hu), {n: plane.place(at) for n, at in mouths.items()}
    radius_mm = np.median(outcome.tree.branches[fork.branch].radii_mm) + 1.5
    draw_ring(ImageDraw.Draw(picture), openings[fork.branch], radius_mm * SIDE / field_mm, "Route")
    return View(picture, openings)


def _mouths(outcome: Outcome, fork: Fork) -> tuple[Branch, dict[int, Array]]:
    branches = outcome.tree.branches
    parent, own = branches[branches[fork.branch].parent or 0], branches[fork.branch]
    siblings = [b for b in branches if b.parent == parent.id and b._fork == own._fork]
    return parent, {branch.id: mouth_of(branch, parent) for branch in siblings}


def _axes(fork: Fork) -> Array:
    """The picture's right and down, and the line of sight."""
    return np.array([np.cross(fork.forward, fork.up), -fork.up, fork.forward])


def _view(depth: Depth, fork: Fork) -> Image.Image:
    across = np.linspace(-_HALF_VIEW, _HALF_VIEW, _RAYS)
    rays = unit(np.dstack([*np.meshgrid(across, across), np.ones((_RAYS, _RAYS))]) @ _axes(fork))
    rays, reach, live = rays.reshape(-1, 3), np.zeros(_RAYS**2), np.arange(_RAYS**2)
    for _ in range(_STEPS):
        room = depth.sample(fork.camera + reach[live, None] * rays[live])
        reach[live] += 1.3 * room
        live = live[np.abs(room) > 0.04]
    hits = fork.camera + reach[:, None] * rays
    steps = 0.6 * np.stack([np.eye(3), -np.eye(3)])
    inward = unit(-np.diff(depth.sample(hits[:, None, None] + steps), axis=1)[:, 0])
    facing = np.abs((inward * rays).sum(axis=1))
    light = (0.45 + 0.55 * facing) * 1.7 / (1 + (reach / np.median(reach).clip(0.1)) ** 2.5 * 0.6)
    pixels = (light[:, None] * _MUCOSA).clip(0, 255).astype(np.uint8).reshape(_RAYS, _RAYS, 3)
    return Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
