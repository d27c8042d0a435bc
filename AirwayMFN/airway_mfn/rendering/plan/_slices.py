"""The plan's pictures of the CT itself: slices, the last stretch laid flat, and an X-ray."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw
from scipy import ndimage

from airway_mfn.geometry._polylines import along_polyline, arc_lengths, smoothed, unit
from airway_mfn.geometry._volume import AIR_HU, Array, Sampler, bounds_mm, box_corners
from airway_mfn.planning._c_arm import towards_detector
from airway_mfn.planning._routes import LAST_MM, Route, final_stretch
from airway_mfn.planning.target._lesion import BEYOND_EDGE_MM, TISSUE_HU, surface_of
from airway_mfn.rendering._legend import CENTRAL, mark_sides, write_over
from airway_mfn.rendering.plan._marks import KEYS, draw_ring, draw_route

SIDE = 300
# A lung window.
_WINDOW_HU = (-1100.0, 250.0)
# The window of a small airway's section ends no lower than this.
_FAINT_WALL_HU = -450.0
_LEAST_FIELD_MM = 70.0
# Each with the picture's right and down, and the letters at its left and right.
_PLANES = {
    "Axial": ((1, 0, 0), (0, 1, 0), "RL"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "RL"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "AP"),
}
# The side of the X-ray's field.
_X_RAY_MM = 220.0
# Its side in pixels.
_X_RAY_SIDE = 560
# Its rays are this far apart.
_X_RAY_VOXEL_MM = 1.5
# Each ray is sampled at this step.
_RAY_STEP_MM = 3.0
# What is denser than this counts as bone.
_BONE_HU = 120.0
# Bone absorbs more at a C-arm's energies than at a CT's, so it is added so many times more.
_BONE_GAIN = 2.5


@dataclass(frozen=True)
class Plane:
    """A square picture: `axes` are its right and its down."""

    middle_mm: Array
    axes: Array
    field_mm: float
    side: int = SIDE

    def points_mm(self) -> Array:
        across = ((np.arange(self.side) + 0.5) / self.side - 0.5) * self.field_mm
        return self.middle_mm + np.dstack(np.meshgrid(across, across)) @ self.axes

    def place(self, points_mm: Array) -> Array:
        return self.side * ((points_mm - self.middle_mm) @ self.axes.T / self.field_mm + 0.5)


def draw_section(plane: Plane, hu: Sampler) -> Image.Image:
    """A small airway's wall is faint, so the window ends at the brightest that is there."""
    values = hu(plane.points_mm())
    top_hu = np.clip(np.percentile(values, 95), _FAINT_WALL_HU, _WINDOW_HU[1])
    return _with_scale(np.interp(values, (_WINDOW_HU[0], top_hu), (0, 255)), plane.field_mm)


def draw_slices(route: Route, hu: Sampler) -> dict[str, Image.Image]:
    """Through the target, with the end of the route projected onto each."""
    target_mm, pictures = np.array(route.target), {}
    field_mm = _field_mm(route)
    for name, (right, down, sides) in _PLANES.items():
        plane = Plane(target_mm, np.array([right, down], float), field_mm)
        pictures[name] = _with_lesion(plane.points_mm(), route, hu)
        pen = ImageDraw.Draw(pictures[name])
        draw_route(pen, route, plane.place, 2, from_mm=route.length_mm - LAST_MM / 2)
        draw_ring(pen, plane.place(target_mm), 3, "Lesion and target")
        mark_sides(pen, 0, SIDE, 20, sides)
    return pictures


def draw_stretch(route: Route, hu: Sampler) -> Image.Image:
    """The surface that holds the last stretch and the way on to the target, from left to right."""
    stretch, target_mm, field_mm = final_stretch(route), np.array(route.target), _field_mm(route)
    course = np.vstack([stretch, target_mm])
    along = arc_lengths(course)
    even = smoothed(along_polyline(course, along, np.linspace(0, along[-1], 60)), 1.5)
    # The surface is ruled across the plane in which the course bends most, so it never folds.
    across = np.linalg.svd(even - even.mean(axis=0))[2][2]
    first, last = (field_mm * unit(ends) for ends in (even[0] - even[10], even[-1] - even[-11]))
    course = np.vstack([even[0] + first, even, even[-1] + last])
    along = arc_lengths(course)
    start_mm = max(along[1] - 5, along[-2] - 0.7 * field_mm)
    offsets = (np.arange(SIDE) + 0.5) / SIDE * field_mm
    middle = along_polyline(course, along, start_mm + offsets)
    points = middle + (offsets - field_mm / 2)[:, None, None] * across
    picture = _with_lesion(points, route, hu)
    pen = ImageDraw.Draw(picture)
    start_x, target_x = (along[[1, -2]] - start_mm) * SIDE / field_mm
    draw_ring(pen, np.array([target_x, SIDE / 2]), 3, "Lesion and target")
    # Below the airway, so as not to hide it. Each part is drawn over the one that follows it.
    leg = route.last_leg.points if route.last_leg else route.points
    for key, end_mm in (("Needle", target_mm), ("Inferred", leg[-1]), ("Route", route.points[-1])):
        away = np.linalg.norm(middle - end_mm, axis=1)
        if (end_x := int(away.argmin())) > start_x and away.min() < 3:
            pen.line([start_x, SIDE - 44, end_x, SIDE - 44], KEYS[key], 4)
    return picture


def _field_mm(route: Route) -> float:
    return max(_LEAST_FIELD_MM, 1.3 * (route.lesion.diameter_mm if route.lesion else 0) + LAST_MM)


def _with_lesion(points_mm: Array, route: Route, hu: Sampler) -> Image.Image:
    values, field_mm = hu(points_mm), _field_mm(route)
    picture = _with_scale(np.interp(values, _WINDOW_HU, (0, 255)), field_mm)
    if lesion := route.lesion:
        soft = ndimage.gaussian_filter(lesion._mask.values.astype(np.float32), 0.6)
        edge = _edge(lesion._mask.with_values(soft).sample(points_mm) > 0.5)
        if not lesion.is_given:
            darkest = ndimage.minimum_filter(values, round(BEYOND_EDGE_MM * SIDE / field_mm))
            edge &= (darkest < TISSUE_HU) | (np.indices(edge.shape) % 8 < 5).all(axis=0)
        picture.paste(KEYS["Lesion and target"], mask=Image.fromarray(edge))
    return picture


def _with_scale(grey: Array, field_mm: float) -> Image.Image:
    pen = ImageDraw.Draw(picture := Image.fromarray(grey.astype(np.uint8)).convert("RGB"))
    bar = [10, SIDE - 12, 10 + 10 * SIDE / field_mm, SIDE - 8]
    pen.rectangle(bar, CENTRAL, "black")
    write_over(pen, (bar[2] + 32, SIDE - 11), "10 mm", 16)
    return picture


def _edge(inside: Array) -> Array:
    return ndimage.binary_dilation(inside) & ~ndimage.binary_erosion(inside)


def draw_x_ray(route: Route, scan: sitk.Image, hu: Sampler) -> Image.Image:
    """With parallel rays, as seen from the detector. Dense things are dark, as in fluoroscopy."""
    assert route.c_arm
    beam = towards_detector(route.c_arm.lao_deg, route.c_arm.cranial_deg)
    right = unit(np.cross((0, 0, 1), beam))
    axes, middle = np.array([right, np.cross(right, beam)]), final_stretch(route)[-1]
    middle = middle + 0.3 * (route.points.mean(axis=0) - middle)
    coarse = Plane(middle, axes, _X_RAY_MM, round(_X_RAY_MM / _X_RAY_VOXEL_MM)).points_mm()
    low, high = bounds_mm(scan)
    depths = (box_corners(low, high) - middle) @ beam
    total = np.zeros(coarse.shape[:2])
    for depth in np.arange(depths.min(), depths.max(), _RAY_STEP_MM):
        points = coarse + depth * beam
        is_scanned = ((points >= low) & (points <= high)).all(axis=-1)
        values = hu(points[is_scanned])
        total[is_scanned] += values - AIR_HU + _BONE_GAIN * np.maximum(values - _BONE_HU, 0)
    # A C-arm's own processing evens out the body's thickness in much the same way.
    total -= 0.6 * ndimage.gaussian_filter(total, 14)
    central = total[(slice(len(total) // 4, -len(total) // 4),) * 2]
    grey = np.interp(total, np.percentile(central, (1, 99)) + np.array([-1500, 1500]), (235, 25))
    plane = Plane(middle, axes, _X_RAY_MM, _X_RAY_SIDE)
    picture = Image.fromarray(grey.astype(np.uint8)).resize(
        (plane.side,) * 2, Image.Resampling.BICUBIC
    )
    pen = ImageDraw.Draw(picture := picture.convert("RGB"))
    if route.lesion:
        shadow, mask = np.zeros(picture.size, bool), route.lesion._mask
        x, y = plane.place(surface_of(mask).data).astype(int).clip(0, plane.side - 1).T
        shadow[y, x] = True
        steps = round(mask.spacing_mm * plane.side / _X_RAY_MM) + 1
        shadow = ndimage.binary_fill_holes(ndimage.binary_closing(shadow, iterations=steps))
        picture.paste(KEYS["Lesion and target"], mask=Image.fromarray(_edge(shadow)))
    draw_route(pen, route, plane.place, 4)
    draw_ring(pen, plane.place(np.array(route.target)), 4, "Lesion and target")
    mark_sides(pen, 0, plane.side, 24, "RL")
    return picture
