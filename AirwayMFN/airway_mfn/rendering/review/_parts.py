"""The parts that a scan's page and the report share."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from airway_mfn.anatomy.glossary import _of_scan as of_scan
from airway_mfn.anatomy.glossary._figure import Figure
from airway_mfn.anatomy.glossary._of_parts import BRONCHUS, LOBE
from airway_mfn.anatomy.measuring._bronchi import LEVEL_FIGURES
from airway_mfn.rendering._html import inline, table
from airway_mfn.rendering.review._places import Place

STYLE = """
.figures td { white-space: normal; vertical-align: top } .figures small { color: #555 }
.figures :is(td, th):is(:first-child, :last-child) { text-align: left }
.figures td:nth-child(3) { white-space: nowrap }
.outside { background: #fff3cd; font-weight: bold } .place { margin: 1.2em 0; break-inside: avoid }
.place p { margin: .2em 0 } code { font-size: 90%; overflow-wrap: anywhere; user-select: all }
"""
LOBES_TEXT = (
    "The lobes on coronal slices from front to back, and on sagittal ones from right to left"
)
CLOSE_UPS_TEXT = (
    "Each close-up is straightened along its bronchus, which runs from left to right. Red marks "
    "where no open lumen is seen. Blue marks where the three cross-sections lie. Coordinates are "
    "LPS, in millimetres."
)
# What a reader looks at first.
MAIN_FIGURES = [
    figure
    for figure in (
        *of_scan.OF_TREE.values(),
        *(
            of_scan.OF_LEVELS[key]
            for key in (
                *("trachea_diameter_mm", "segmental_diameter_mm"),
                *("segmental_wall_area_percent", "subsegmental_wall_area_percent"),
            )
        ),
        *of_scan.WITH_LUNGS.values(),
        *of_scan.OF_BOTH_LUNGS.values(),
        *of_scan.OF_FISSURES.values(),
    )
    if figure.limit
]


def number_text(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def figures_table(document: Mapping[str, Any]) -> str:
    """Each main figure beside its repeatability limit and its published normal range."""
    rows = "".join(_figure_row(figure, document) for figure in MAIN_FIGURES)
    return (
        "<p>A figure can change by up to its limit when only the patient's position, the noise or "
        "the kernel has changed. Thick slices and motion change it more. A value is marked if it "
        "lies outside the published range, or over two standard deviations from the published "
        "mean. A mark is not a diagnosis.</p>"
        '<table class="figures"><thead><tr><th>Figure</th><th>Value</th>'
        "<th>Repeatability limit</th><th>Published for healthy adults</th></tr></thead>"
        f"{rows}</table>"
    )


def _figure_row(figure: Figure, document: Mapping[str, Any]) -> str:
    value, why, normal = figure.value_in(document), figure.why_empty_in(document), figure.normal
    if value is None and not why:
        return ""
    low, high = (normal and normal.bounds) or (value, value)
    style = ' class="outside"' * (value is not None and not low <= value <= high)
    shown = f"<small>none: {escape(why)}</small>" if value is None else number_text(value)
    published = normal and (
        f"{escape(normal.words)}<br>"
        f"<small>{escape(normal.source)}. {escape(normal.difference)}</small>"
    )
    return (
        f'<tr><td title="{escape(figure.meaning)}">{escape(figure.heading)}</td><td{style}>{shown}'
        f"</td><td>{figure.limit_words}</td><td>{published or ''}</td></tr>"
    )


def levels_table(summary: Mapping[str, Any]) -> str:
    keys = LEVEL_FIGURES["segmental"]
    rows = [
        {"level": level, "Bronchi measured": own["n_diameter_mm"], **{k: own.get(k) for k in keys}}
        for level, own in summary["by_level"].items()
    ]
    return table(rows, {key: figure.heading for key, figure in BRONCHUS.items()})


def lobes_table(lungs: Mapping[str, Any], keys: Iterable[str]) -> str:
    """Of those figures, the ones that some lobe has."""
    lobes = lungs["by_lobe"]
    shown = [key for key in keys if any(own.get(key) is not None for own in lobes.values())]
    rows = [{"lobe": lobe, **{key: own[key] for key in shown}} for lobe, own in lobes.items()]
    return table(rows, {key: figure.heading for key, figure in LOBE.items()})


def place_html(title: str, place: Place, close_up: bytes, commands: Iterable[str] = ()) -> str:
    where = "({:.1f}, {:.1f}, {:.1f})".format(*place.point)
    return (
        f'<div class="place"><p><strong>{escape(title)}</strong> at {where}. '
        f"{escape(' '.join(place.remarks))}</p>"
        + (inline(close_up, f"A close-up at {where}") if close_up else "")
        + "".join(f"<p><code>{escape(command)}</code></p>" for command in commands)
        + "</div>"
    )
