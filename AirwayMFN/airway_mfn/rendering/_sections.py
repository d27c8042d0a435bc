"""Pictures of cross-sections and straightened paths, with the fitted inner and outer wall."""

import numpy as np
from PIL import Image, ImageDraw

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.measuring._straightened import Straightened, straightened
from airway_mfn.anatomy.measuring._summary import PATHS
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.tree._branches import lineage

_WINDOW_HU = (-1100.0, 200.0)
# The colours of the fitted walls.
_INNER = (0, 220, 255)
_OUTER = (255, 190, 0)
# A cross-section's side, in pixels.
_SIDE = 96
# So many are shown for each branch.
_SECTIONS = 3
# A straightened branch is shrunk to at most so many pixels.
_LONGEST = 420
# The pixel of a straightened path.
_PATH_PIXEL_MM = 0.25
# It shows this much on each side of the centerline, enough for a trachea.
_PATH_HALF_MM = 14.0
_AROUND = np.linspace(-np.pi, np.pi, 49)


def draw_sections(
    outcome: Outcome, hu: Sampler
) -> tuple[dict[int, Image.Image], dict[str, Image.Image]]:
    """For each branch that has a diameter, by id, and for each of the five paths to its far end."""
    tree = outcome.tree
    branches = [b for b in tree.branches if outcome.measured[b.id].values["diameter_mm"]]
    ends = {
        b.segment: b for b in sorted(branches, key=lambda b: b.generation) if b.segment in PATHS
    }
    if not branches:
        return {}, {}
    paths = {name: lineage(tree, ends[name].id) for name in PATHS if name in ends}
    views = straightened([*([b] for b in branches), *paths.values()], outcome.lumen_sampler(), hu)
    return (
        {b.id: _of_branch(view, hu, b.radii_mm) for b, view in zip(branches, views, strict=False)},
        {
            name: _lengthwise(view, hu, _PATH_PIXEL_MM, round(2 * _PATH_HALF_MM / _PATH_PIXEL_MM))
            for name, view in zip(paths, views[len(branches) :], strict=True)
        },
    )


def _of_branch(view: Straightened, hu: Sampler, radii_mm: Array) -> Image.Image:
    pixel_mm = (3 * float(np.median(radii_mm)) + 7) / _SIDE
    measured = np.flatnonzero(np.isfinite(view.inner_mm[:, 0]))
    chosen = [part[len(part) // 2] for part in np.array_split(measured, _SECTIONS) if len(part)]
    along = _lengthwise(view, hu, pixel_mm, _SIDE)
    along.thumbnail((_LONGEST, _SIDE))
    picture = Image.new("RGB", (_SECTIONS * (_SIDE + 4) + along.width, _SIDE), "white")
    for number, plane in enumerate(chosen):
        picture.paste(_across(view, hu, plane, pixel_mm), (number * (_SIDE + 4), 0))
    picture.paste(along, (_SECTIONS * (_SIDE + 4), (_SIDE - along.height) // 2))
    return picture


def _across(view: Straightened, hu: Sampler, plane: int, pixel_mm: float) -> Image.Image:
    middle = (_SIDE - 1) / 2
    offsets = pixel_mm * (np.indices((_SIDE, _SIDE))[::-1].reshape(2, -1).T - middle)
    picture = in_grey(view.sampled(hu, offsets, np.array([plane])).reshape(_SIDE, _SIDE))
    inner = view.reach_mm(plane, _AROUND)
    for reach, colour in ((inner, _INNER), (inner + view.wall_mm[plane], _OUTER)):
        if np.isfinite(reach).all():
            outline = middle + reach / pixel_mm * np.array([np.cos(_AROUND), np.sin(_AROUND)])
            ImageDraw.Draw(picture).line(np.rint(outline.T).ravel().tolist(), colour)
    return picture


def _lengthwise(view: Straightened, hu: Sampler, pixel_mm: float, height: int) -> Image.Image:
    middle, along = (height - 1) / 2, arc_lengths(view.points_mm) / pixel_mm
    planes = view.sampled(hu, np.outer(np.arange(height) - middle, (pixel_mm, 0)))
    columns = np.arange(int(along[-1]) + 1)
    picture = in_grey(np.array([np.interp(columns, along, row) for row in planes.T]))
    draw = ImageDraw.Draw(picture)
    for plane in np.flatnonzero(np.isfinite(view.inner_mm[:, 0])).tolist():
        inner = view.reach_mm(plane, np.array([0, np.pi]))
        for reach, colour in ((inner, _INNER), (inner + view.wall_mm[plane], _OUTER)):
            for y in np.rint(middle + (reach * (1, -1))[np.isfinite(reach)] / pixel_mm):
                draw.line([along[plane] - 1, y, along[plane] + 1, y], colour)
    return picture


def in_grey(hu: Array) -> Image.Image:
    return Image.fromarray(np.interp(hu, _WINDOW_HU, (0, 255)).astype(np.uint8)).convert("RGB")
