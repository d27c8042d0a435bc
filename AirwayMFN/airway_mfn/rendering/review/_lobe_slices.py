"""The lobes' outlines on coronal and sagittal slices."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from airway_mfn.anatomy.lungs._division import Division
from airway_mfn.anatomy.lungs._parts import LOBE_LABELS, PARTS, SIDES
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._volume import Array, Sampler, nearest_image_voxels
from airway_mfn.rendering._legend import CENTRAL, LOBE_COLOURS, draw_legend, write_over
from airway_mfn.rendering._sections import in_grey

# In pixels.
_WIDTH = 1400
_LEGEND = 32
# Enough to show lung that was left out, and gas beside the lung that was rightly left out.
_MARGIN_MM = 20.0
# Of the lungs' volume. The slices lie 3 to 5 cm apart, so a stomach's bubble shows in some.
_CORONAL_PERCENT = (12, 37, 62, 87)
# The same for each lung, from its outer side.
_SAGITTAL_PERCENT = (15, 45, 75)
_TINT = 0.16
_COLOURS = np.array([(0, 0, 0), *(LOBE_COLOURS[lobe] for lobe in LOBES), CENTRAL])
# Lung that belongs to no lobe comes last.
_LABELS = np.where(LOBE_LABELS | [not part.side for part in PARTS], LOBE_LABELS, len(LOBES) + 1)


def draw_lobe_slices(lungs: Division, hu: Sampler) -> Image.Image:
    """From front to back, and below them from the patient's right to the left."""
    points = lungs.points_mm(4000)
    low, high = points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM
    sides = np.array([part.side for part in PARTS])[lungs.parts_at(points)]
    sagittal = [
        (x, side[0].upper())
        for side, outward in zip(SIDES, (1, -1), strict=True)
        if (sides == side).any()
        for x in outward * np.percentile(outward * points[sides == side, 0], _SAGITTAL_PERCENT)
    ]
    coronal = [(y, "") for y in np.percentile(points[:, 1], _CORONAL_PERCENT)]
    rows = []
    for axis, levels, count, letters in ((1, coronal, 4, "RL"), (0, sorted(sagittal), 6, "AP")):
        width = _WIDTH // count
        # A tall and narrow chest gets wider pixels, and not a page of endless height.
        pixel_mm = max((high - low)[1 - axis], (high - low)[2] / 2) / width
        across = (low + high)[1 - axis] / 2 + pixel_mm * (np.arange(width) - width / 2)
        down = np.arange(high[2], low[2], -pixel_mm)
        row = Image.new("RGB", (_WIDTH, len(down)))
        for number, (level, side) in enumerate(levels):
            # NumPy is faster where each coordinate lies together.
            plane = np.moveaxis(np.empty((3, len(down), width), np.float32), 0, -1)
            plane[..., axis], plane[..., 1 - axis], plane[..., 2] = level, across, down[:, None]
            row.paste(_outlined(plane, lungs, hu), (number * width, 0))
            words = letters[0], {"R": "right lung", "L": "left lung", "": ""}[side], letters[1]
            for x, text in zip((10, width / 2, width - 10), words, strict=True):
                write_over(ImageDraw.Draw(row), (number * width + x, 10), text, 14)
        rows.append(row)
    picture = Image.new("RGB", (_WIDTH, sum(row.height for row in rows) + _LEGEND))
    picture.paste(rows[0])
    picture.paste(rows[1], (0, rows[0].height))
    keys = {**LOBE_COLOURS, "Lung without a lobe": CENTRAL}
    draw_legend(ImageDraw.Draw(picture), 8, picture.height - _LEGEND + 5, keys)
    return picture


def _outlined(plane_mm: Array, lungs: Division, hu: Sampler) -> Image.Image:
    pixels = np.array(in_grey(hu(plane_mm)))
    pixels[~nearest_image_voxels(lungs.lungs.frame, lungs.lungs.shape, plane_mm)[1]] = 0
    labels = _LABELS[lungs.parts_at(plane_mm)].astype(np.uint8)
    is_lung = labels > 0
    is_edge = ndimage.minimum_filter(labels, 3) != ndimage.maximum_filter(labels, 3)
    share = np.where(is_edge[is_lung], 1, _TINT)[:, None]
    pixels[is_lung] = (1 - share) * pixels[is_lung] + share * _COLOURS[labels[is_lung]]
    return Image.fromarray(pixels)
