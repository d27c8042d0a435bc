"""A map of each border between lobes: where it has a fissure, and where a gap."""

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from airway_mfn._notice import NOTICE
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.lungs._lungs import Patch
from airway_mfn.anatomy.lungs._parts import FISSURES
from airway_mfn.anatomy.lungs.figures._valves import measured_borders
from airway_mfn.geometry._volume import Array
from airway_mfn.rendering._legend import draw_legend, mark_sides

# In the order of `Patch`. Blue and orange stay apart for colour-blind readers.
PATCH_COLOURS = {"Gap": (255, 150, 40), "Fissure": (90, 160, 230), "Hidden": (110, 110, 110)}
# In pixels, for each fissure's panel.
_WIDTH = 400
_HEIGHT = 520
_HEAD = 64
_FOOT = 40
# One scale for all scans, at which a whole fissure fits its panel.
_PIXELS_PER_MM = 2.2
# The radius of a patch's dot, large enough for neighbours to merge.
_DOT_MM = 1.7
# The length of the scale bar.
_BAR_MM = 50
# What the viewer has to the right and downwards, in LPS.
_VIEWS = {
    "from the front": np.array([(1, 0, 0), (0, 0, -1)]),
    "from below, front up": np.array([(1, 0, 0), (0, 1, 0)]),
}


def draw_fissure_map(outcome: Outcome) -> Image.Image:
    assert outcome.lungs is not None
    lungs, font = outcome.summary["lungs"], ImageFont.load_default(18)
    picture = Image.new("RGB", (len(FISSURES) * _WIDTH, _HEAD + _HEIGHT + _FOOT))
    pen, borders = ImageDraw.Draw(picture), measured_borders(outcome.lungs, lungs)
    for number, name in enumerate(FISSURES):
        left, title = number * _WIDTH, name.capitalize()
        middle = left + _WIDTH / 2
        if name not in borders:
            why = textwrap.fill(
                f"Not measured, since {lungs['fissure_completeness_empty'][name]}.", 36
            )
            pen.text((middle, 10), f"{title}\n\n{why}", font=font, anchor="ma", align="center")
            continue
        view = list(_VIEWS)[name == "horizontal"]
        title += f": {lungs['fissure_completeness_percent'][name]:.0f}% complete\nSeen {view}"
        pen.text((middle, 10), title, font=font, anchor="ma", align="center")
        places_mm, shows = borders[name].place_mm, borders[name].shows
        picture.paste(_panel(places_mm @ _VIEWS[view].T, shows), (left, _HEAD))
        mark_sides(pen, left, left + _WIDTH, _HEAD + 16, "RL")
    foot = _HEAD + _HEIGHT + 10
    draw_legend(pen, 20, foot, PATCH_COLOURS)
    pen.line([_WIDTH, foot + 10, end := _WIDTH + _BAR_MM * _PIXELS_PER_MM, foot + 10], width=3)
    pen.text((end + 8, foot), f"{_BAR_MM} mm", font=font)
    pen.text((picture.width - 20, foot), NOTICE, font=font, anchor="ra")
    return picture


def _panel(places_mm: Array, shows: Array) -> Image.Image:
    middle_mm = (places_mm.min(axis=0) + places_mm.max(axis=0)) / 2
    pixels = _PIXELS_PER_MM * (places_mm - middle_mm) + (_WIDTH / 2, _HEIGHT / 2)
    pen = ImageDraw.Draw(panel := Image.new("RGB", (_WIDTH, _HEIGHT)))
    reach, colours = _DOT_MM * _PIXELS_PER_MM, list(PATCH_COLOURS.values())
    # Where the border is seen edge on, a gap stays on top.
    for kind in (Patch.HIDDEN, Patch.FISSURE, Patch.GAP):
        for x, y in pixels[shows == kind].tolist():
            pen.ellipse([x - reach, y - reach, x + reach, y + reach], colours[kind])
    return panel
