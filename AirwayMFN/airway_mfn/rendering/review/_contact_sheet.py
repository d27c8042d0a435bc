"""The contact sheet: a card for each scan, and the cohort's distributions. It fetches nothing."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from airway_mfn.anatomy.findings._verdict import Grade
from airway_mfn.anatomy.glossary._figure import Figure
from airway_mfn.rendering._html import page
from airway_mfn.rendering.review._parts import MAIN_FIGURES
from airway_mfn.rendering.review._sheet_script import SCRIPT, STYLE

SHEET = "contact-sheet.html"
# The files of each scan's page.
INDEX = "index.html"
TREE = "tree.jpg"
LOBES = "lobes.jpg"
_PLOTTED = (*(figure.key for figure in MAIN_FIGURES), "slice_thickness_mm", "noise_hu")
# A scan's page has them all.
_MOST_REASON_CHARACTERS = 280


@dataclass(frozen=True)
class Card:
    """`row` is the scan's in cohort.csv. `link` leads to its page's folder, with those `files`."""

    row: dict[str, Any]
    link: str = ""
    files: Collection[str] = ()


def contact_sheet(
    cards: Sequence[Card], ours: Mapping[str, Figure], listed: Mapping[str, Figure]
) -> str:
    """`listed` are the user's own columns. The worst verdicts come first, then short trees."""
    cards = sorted(
        cards, key=lambda own: ([*Grade].index(own.row["verdict"]), own.row.get("length_mm") or 0)
    )
    numbers = {
        key: [_number(card.row.get(key)) for card in cards]
        for key in [*(key for key in ours if ours[key].unit and key[:2] != "n_"), *listed]
    }
    figures = [
        {
            "key": key,
            "heading": figure.heading,
            "normal": figure.normal and figure.normal.bounds,
            "isPlotted": key in _PLOTTED,
            "values": numbers[key],
        }
        for key, figure in {**ours, **listed}.items()
        if any(own is not None for own in numbers.get(key, ()))
    ]
    choices = "".join(
        f'<option value="{escape(str(own["key"]))}">{escape(str(own["heading"]))}</option>'
        for own in figures
    )
    verdicts = "".join(
        f'<label><input type="checkbox" id="{grade}" checked> {grade.words} '
        f"({sum(card.row['verdict'] == grade for card in cards)})</label>"
        for grade in Grade
    )
    views = f'<option value="{TREE}">trees</option>'
    views += f'<option value="{LOBES}">lobes</option>' * any(LOBES in own.files for own in cards)
    # No text of a user's can then end the script.
    data = json.dumps(figures, allow_nan=False).replace("<", "\\u003c")
    body = f"""<form><p>{verdicts}
<label>Name or reason has <input type="search" id="search"></label>
<label>Show <select id="view">{views}</select></label></p>
<p><label>Sort by <select id="sort"><option value="">verdict, the worst first</option>
<option value=" name">name</option>{choices}</select></label>
<label><input type="checkbox" id="reverse"> reversed</label></p>
<p><label>Keep <select id="filter"><option value="">any figure</option>{choices}</select></label>
<label>from <input type="number" step="any" id="least"></label>
<label>to <input type="number" step="any" id="most"></label>
<button type="reset">Reset</button></p></form><p id="shown" role="status"></p>
<div class="beside"><main>{"".join(map(_card, cards))}</main>
<details open><summary>Distributions</summary><p>Each dot is a scan, and leads to its page. The
published normal range is green. Outliers are named: they lie more than 1.5 times the
interquartile range beyond a quartile. A figure that you sort or filter by is plotted first.</p>
<div id="plots"></div></details></div>
<script type="application/json" id="figures">{data}</script><script>{SCRIPT}</script>"""
    return page(f"{len(cards)} {'scan' if len(cards) == 1 else 'scans'}", body, STYLE)


def _number(cell: Any) -> float | None:
    """A user's own cell is text, perhaps with a decimal comma."""
    try:
        value = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _card(card: Card) -> str:
    row = card.row
    name, why = f"<strong>{escape(row['name'])}</strong>", row["verdict_reasons"]
    if card.link:
        pictures = "".join(
            f'<img alt="" loading="lazy" data-view="{own}" src="{card.link}/{own}">'
            if own in card.files
            else f'<span data-view="{own}">This picture is missing or damaged.</span>'
            for own in (TREE, LOBES)
        )
        name = f'<a href="{card.link}/{INDEX}">{pictures}{name}</a>'
    if card.link and len(why) > _MOST_REASON_CHARACTERS:
        why = why[:_MOST_REASON_CHARACTERS].rpartition(" ")[0] + " …"
    return (
        f'<figure class="{row["verdict"]}" data-reasons="{escape(row["verdict_reasons"])}">{name}: '
        f"{Grade(row['verdict']).words}{', and reviewed' * row['reviewed']}. {escape(why)}"
        "<figcaption></figcaption></figure>\n"
    )
