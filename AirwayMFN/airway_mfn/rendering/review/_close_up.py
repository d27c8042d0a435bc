"""The CT around one place in the tree, along its bronchus and across it."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from airway_mfn.geometry._polylines import along_polyline, arc_lengths, cross_axes, runs, unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.rendering._legend import write_over
from airway_mfn.rendering._sections import in_grey
from airway_mfn.rendering.review._places import Point
from airway_mfn.tree._branches import Tree, all_points, first_points, lineage, seen_open

# In samples: the length of a straightened view.
_LENGTH = 128
# In samples: its height, and the side of a section.
_SIDE = 72
# Each sample becomes so many pixels.
_ZOOM = 2
# The pixels between two views.
_GAP = 4
_FINEST_MM = 0.3
# How far from the place, or from the ends of its closed span, the outer sections lie.
_BESIDE_MM = 3.0
# Over this length the direction is averaged, or the view would jump at each fork.
_SMOOTHING_MM = 2.0
# The colours of the marks.
_PLACE = (0, 220, 255)
_CLOSED = (255, 70, 60)


def draw_close_up(tree: Tree, point: Point, hu: Sampler) -> Image.Image:
    """Two straightened views at right angles, then sections before, at and beyond the place."""
    points, radii, is_open, at = _course_through(tree, point)
    along = arc_lengths(points)
    along -= along[at]
    first, last = next(((a, b) for a, b in runs(~is_open) if a <= at <= b), (at, at))
    sections_mm = np.array([along[first] - _BESIDE_MM, 0, along[last] + _BESIDE_MM])
    # There is room for the whole span, and for the widest lumen nearby.
    widest_mm = 2 * radii[np.abs(along) < 10].max()
    step_mm = max(_FINEST_MM, 2.4 * np.abs(sections_mm).max() / _LENGTH, 2.5 * widest_mm / _SIDE)
    steps = step_mm * (np.arange(_LENGTH) - _LENGTH // 2)
    centres, axes = _frames(points, along, steps)
    offsets = step_mm * (np.arange(_SIDE) - _SIDE // 2)
    columns = np.searchsorted(steps, sections_mm)
    views = [
        *(centres + offsets[:, None, None] * axis for axis in axes),
        *(
            centres[n] + offsets[:, None, None] * axes[0][n] + offsets[:, None] * axes[1][n]
            for n in columns
        ),
    ]
    lefts = np.cumsum([0, *(_ZOOM * view.shape[1] + _GAP for view in views)]).tolist()
    picture = Image.new("RGB", (lefts[-1] - _GAP, height := _ZOOM * _SIDE), "white")
    pen = ImageDraw.Draw(picture)
    titles = "along", "along, turned", "before", "at the place", "beyond"
    for view, left, title in zip(views, lefts, titles, strict=False):
        size = _ZOOM * view.shape[1], height
        picture.paste(in_grey(hu(view)).resize(size, Image.Resampling.BICUBIC), (left, 0))
        write_over(pen, (left + size[0] / 2, 9), title, 12)
    for left in lefts[:2]:
        for a, b in runs(np.interp(steps, along, is_open, 1, 1) < 0.5):
            pen.line([left + _ZOOM * a, height - 3, left + _ZOOM * b + 1, height - 3], _CLOSED, 4)
        for x in (left + _ZOOM * columns).tolist():
            pen.line([x, height - 16, x, height - 7], _PLACE, 2)
    for left in lefts[2:-1]:
        for near, far in ((4, 12), (height - 12, height - 4)):
            pen.line([left + near, height / 2, left + far, height / 2], _PLACE, 2)
    pen.line([6, height - 8, 6, height - 8 - _ZOOM * 5 / step_mm], "white", 2)
    write_over(pen, (28, height - 22), "5 mm", 12)
    return picture


def _course_through(tree: Tree, point: Point) -> tuple[Array, Array, Array, int]:
    """Points, radii and flags, from the trachea on through the straightest children."""
    nearest = np.linalg.norm(all_points(tree)[0] - point, axis=1).argmin()
    line = lineage(tree, int(np.searchsorted(first_points(tree), nearest, "right")) - 1)
    while children := [b for b in tree.branches if b.parent == line[-1].id and b._fork < 0]:
        heading = line[-1].points[-1] - line[-1].points[-8:][0]
        line.append(max(children, key=lambda b: unit(b.points[:8][-1] - b.points[0]) @ heading))
    # Each ends just before the point that the next begins with.
    parts = [slice(later._fork) for later in line[1:]] + [slice(None)]
    points, radii, is_open = (
        np.concatenate([of(branch)[part] for branch, part in zip(line, parts, strict=True)])
        for of in (lambda b: b.points, lambda b: b.radii_mm, seen_open)
    )
    return points, radii, is_open, int(np.linalg.norm(points - point, axis=1).argmin())


def _frames(points: Array, along: Array, steps: Array) -> tuple[Array, tuple[Array, Array]]:
    """Centres at these distances, which run straight on past either end, and two axes across."""
    centres = along_polyline(points, along, steps)
    for end, inward in ((0, _BESIDE_MM), (-1, -_BESIDE_MM)):
        heading = unit(along_polyline(points, along, along[[end]] + inward)[0] - points[end])
        centres -= np.maximum((along[end] - steps) * np.sign(inward), 0)[:, None] * heading
    sigma = _SMOOTHING_MM / (steps[1] - steps[0])
    tangents = unit(ndimage.gaussian_filter1d(np.gradient(centres, axis=0), sigma, axis=0))
    # One direction for the whole view, so that it does not twist.
    across = unit(np.cross(tangents, cross_axes(tangents[[len(steps) // 2]])[0]))
    return centres, (across, np.cross(tangents, across))
