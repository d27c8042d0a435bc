"""airflow.png: the tree coloured by the pressure that the air has lost, and each lobe's share."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from airway_mfn._notice import NOTICE
from airway_mfn.airflow._airflow import Airflow, states_of
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._volume import Array
from airway_mfn.rendering._legend import CENTRAL, LOBE_COLOURS, Colour, mark_sides
from airway_mfn.tree._branches import all_points, first_points

# In pixels.
_HEIGHT = 760
_MARGIN = 40
_LEGEND_WIDTH = 370
# Drawn so many times as large, for smooth edges.
_FINER = 2
# From no loss to the most.
_RAMP = np.array([(70, 110, 255), (40, 200, 220), (130, 225, 90), (255, 215, 50), (255, 70, 50)])
_NO_AIR = (110, 110, 110)
# A few twigs behind a narrow one should not take the whole scale.
_TOP_PERCENTILE = 98


def top_of_scale_pa(airflow: Airflow) -> float:
    """The same before and after a change."""
    states = states_of(airflow)
    drops = [[row["drop_from_inlet_pa"] for row in own.branches] for own in states]
    return float(np.nanpercentile(np.array(drops, float), _TOP_PERCENTILE, axis=1).max())


def airflow_colours(airflow: Airflow, top_pa: float) -> list[Colour]:
    """By the pressure lost at each branch's end: blue for none, red from `top_pa`, grey if shut."""
    drops = np.array([row["drop_from_inlet_pa"] for row in airflow.branches], float)
    return _coloured(drops / top_pa)


def draw_airflow(outcome: Outcome, airflow: Airflow) -> Image.Image:
    top_pa, font = top_of_scale_pa(airflow), ImageFont.load_default(18)
    if airflow.before:
        after = f"After: {', '.join(map(str, airflow.changes))}"
        views = [("Before", airflow.before, 0), (after, airflow, 0)]
    else:
        views = [("Front", airflow, 0), ("Side", airflow, 1)]
    panels = [_view(outcome, own, top_pa, across) for _, own, across in views]
    width = sum(panel.width for panel in panels)
    page, left = Image.new("RGB", (width + _LEGEND_WIDTH, _HEIGHT + 2 * _MARGIN)), 0
    pen = ImageDraw.Draw(page)
    for (title, _, across), panel in zip(views, panels, strict=True):
        page.paste(panel, (left, _MARGIN))
        pen.text((left + 8, 10), title, font=font)
        mark_sides(pen, left, left + panel.width, _MARGIN + 24, ("RL", "AP")[across])
        left += panel.width
    _draw_legend(pen, width + 20, airflow, top_pa)
    pen.text((8, _HEIGHT + _MARGIN + 10), NOTICE, font=font)
    return page


def _coloured(shares: Array) -> list[Colour]:
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.column_stack([np.interp(shares, stops, channel) for channel in _RAMP.T])
    colours[np.isnan(shares)] = _NO_AIR
    return [(red, green, blue) for red, green, blue in colours.astype(int).tolist()]


def _view(outcome: Outcome, airflow: Airflow, top_pa: float, across: int) -> Image.Image:
    """Over the mean CT, with the LPS axis `across` running to the right."""
    backdrop, tree = outcome.candidates.backdrop, outcome.tree
    grey = (backdrop.front, backdrop.side)[across]
    zoom = _FINER * _HEIGHT / len(grey)
    size = max(round(zoom * grey.shape[1] / _FINER), 1), _HEIGHT
    picture = Image.fromarray(grey[::-1] // 3).resize((_FINER * size[0], _FINER * size[1]))
    pen = ImageDraw.Draw(picture := picture.convert("RGB"))
    points, radii = all_points(tree)
    # Along a branch, the colour runs from that of its start to that of its end.
    drops = np.concatenate(
        [
            np.array(row["drop_from_inlet_pa"], float) - np.linspace(row["pressure_drop_pa"], 0, n)
            for row, n in zip(airflow.branches, np.diff(first_points(tree)), strict=True)
        ]
    )
    colours = _coloured(drops / top_pa)
    voxels = (points - backdrop.origin_mm) / outcome.candidates.spacing_mm + 0.5
    middles = np.column_stack([zoom * voxels[:, across], picture.height - zoom * voxels[:, 2]])
    reach = zoom * radii[:, None] / outcome.candidates.spacing_mm
    boxes = np.hstack([middles - reach, middles + reach]).tolist()
    furthest_first = np.argsort(points[:, 0] if across else -points[:, 1])
    for number in furthest_first.tolist():
        pen.ellipse(boxes[number], colours[number])
    return picture.reduce(_FINER)


def _draw_legend(pen: ImageDraw.ImageDraw, x: int, airflow: Airflow, top_pa: float) -> None:
    states = states_of(airflow)
    font, width = ImageFont.load_default(18), _LEGEND_WIDTH - 50
    resistances = " to ".join(f"{own.resistance_cmh2o_s_per_l:.2f}" for own in states)
    pen.text((x, 50), f"Resistance at {airflow.flow_l_per_s:g} L/s", font=font)
    pen.text((x, 78), f"{resistances} cmH2O s/L", font=ImageFont.load_default(26))
    pen.text((x, 150), "Pressure lost since the inlet", font=font)
    for step, colour in enumerate(_coloured(np.linspace(0, 1, width))):
        pen.line([x + step, 180, x + step, 204], colour)
    pen.text((x, 210), "0", font=font)
    pen.text((x + width, 210), f"{top_pa:.3g} Pa", font=font, anchor="ra")
    pen.rectangle([x, 248, x + 15, 263], _NO_AIR)
    pen.text((x + 22, 245), "No air", font=font)
    if airflow.by_lobe:
        pen.text((x, 310), "Bar: share of the air. Line: of the lung.", font=font)
    most = max(
        (row["flow_share"] or 0 for own in states for row in own.by_lobe.values()), default=0
    )
    most = max([most, 1e-6, *(row["lung_share"] or 0 for row in airflow.by_lobe.values())])
    for number, (lobe, row) in enumerate(airflow.by_lobe.items()):
        y, shares = 350 + 84 * number, [own.by_lobe[lobe]["flow_share"] or 0 for own in states]
        pen.text((x, y), f"{lobe}  {' to '.join(f'{share:.1%}' for share in shares)}", font=font)
        for line, share in enumerate(shares):
            colour = LOBE_COLOURS[lobe] if line == len(shares) - 1 else _NO_AIR
            pen.rectangle(
                [x, y + 28 + 18 * line, x + width * share / most, y + 42 + 18 * line], colour
            )
        lung = x + width * (row["lung_share"] or 0) / most
        pen.line([lung, y + 24, lung, y + 28 + 18 * len(shares)], CENTRAL, 2)
