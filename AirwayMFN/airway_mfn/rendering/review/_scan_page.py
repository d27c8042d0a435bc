"""One scan's page in a cohort, from its `tree.json` and its stored pictures."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from airway_mfn._findings import Severity
from airway_mfn.anatomy.findings._verdict import Grade
from airway_mfn.anatomy.glossary._of_parts import DENSITY, IS_ESTIMATE
from airway_mfn.anatomy.glossary._of_scan import FACTS
from airway_mfn.anatomy.lungs.figures._valves import VALVE_COLUMNS
from airway_mfn.rendering._html import bullets, page
from airway_mfn.rendering.review import _parts as parts
from airway_mfn.rendering.review._contact_sheet import INDEX, LOBES, SHEET, TREE
from airway_mfn.rendering.review._pictures import Pictures
from airway_mfn.rendering.review._places import Place, branch_words, places_in

_FISSURES = "fissures.jpg"
_UNDRAWN = (
    "need the CT, and have not been drawn for this result as it now stands. Repeat the batch "
    "with the scan in its place."
)


def write_scan_page(
    folder: Path, name: str, result: Path, document: Mapping[str, Any], pictures: Pictures
) -> set[str]:
    """`folder` lies two levels below the contact sheet. Returns the pictures that it gets."""
    for source, own in (("preview.png", TREE), ("fissures.png", _FISSURES)):
        with suppress(OSError, SyntaxError), Image.open(result / source) as picture:
            picture.convert("RGB").save(folder / own, quality=70)
    if pictures.lobes:
        (folder / LOBES).write_bytes(pictures.lobes)
    files = {path.name for path in folder.iterdir()}
    tree = f'<img src="{TREE}" alt="The tree from the front and the side, and three axial slices">'
    facts = [
        f"{figure.title}: {f'{parts.number_text(own)} {figure.unit}' if figure.unit else own}"
        for figure in FACTS.values()
        if (own := figure.value_in(document)) is not None
    ]
    verdict = Grade(document["verdict"]).words
    body = f"""<p><a href="../../{SHEET}">All scans</a></p>
<h2>Verdict: {verdict}{", and reviewed" * document.get("reviewed", False)}</h2>
{_findings(document)}<p>{escape(". ".join(facts))}</p>
{tree if TREE in files else "<p>Its picture is missing or damaged.</p>"}
{_lobes(document["summary"], files)}
<h2>Plugs and places to review</h2>{_places(result.name, document, pictures)}
<h2>Figures</h2>{parts.figures_table(document)}
<h2>By level</h2>{parts.levels_table(document["summary"])}"""
    (folder / INDEX).write_text(page(name, body, parts.STYLE), encoding="utf-8")
    return files


def _findings(document: Mapping[str, Any]) -> str:
    reasons = document["verdict_reasons"]
    # Earlier releases stored no findings.
    others = [
        own["message"] for own in document.get("findings", []) if own["severity"] == Severity.NOTE
    ]
    notes = [own for own in dict.fromkeys([*others, *document["warnings"]]) if own not in reasons]
    return bullets(reasons, "warnings") * bool(reasons) + bullets(notes) * bool(notes)


def _lobes(summary: Mapping[str, Any], files: Collection[str]) -> str:
    if "lungs" not in summary:
        return ""
    lungs = summary["lungs"]
    picture = f'<p>{parts.LOBES_TEXT}.</p><img src="{LOBES}" alt="{parts.LOBES_TEXT}">'
    return (
        f"<h2>Lobes</h2>{picture if LOBES in files else f'<p>The outlines {_UNDRAWN}</p>'}"
        + parts.lobes_table(lungs, (*DENSITY, IS_ESTIMATE.key))
        + f"<h3>Each against its neighbour</h3>{parts.lobes_table(lungs, VALVE_COLUMNS)}"
        * ("neighbour" in lungs["by_lobe"]["RUL"])
        + f'<p><img src="{_FISSURES}" alt="The gaps in the fissures"></p>' * (_FISSURES in files)
    )


def _places(result_name: str, document: Mapping[str, Any], pictures: Pictures) -> str:
    if not (places := places_in(document)):
        return "<p>None.</p>" if "doubts" in document else "<p>Its release listed none.</p>"
    branches = document["branches"]
    points = np.concatenate([branch["points"] for branch in branches])
    owners = np.repeat(np.arange(len(branches)), [len(branch["points"]) for branch in branches])

    titles = [
        branch_words(branches[owners[np.linalg.norm(points - place.point, axis=1).argmin()]])
        for place in places
    ]
    close_ups = [pictures.close_up_of(place) for place in places]
    return (
        f"<p>{parts.CLOSE_UPS_TEXT} To settle a place, run one of its two commands in the batch's "
        "folder. The first accepts the place, and the second removes the branch. Then repeat the "
        "batch, to bring this page and the tables up to date.</p>"
        + f"<p>Some close-ups {_UNDRAWN}</p>" * (not all(close_ups))
        + "".join(
            parts.place_html(title, place, close_up, _commands(result_name, place))
            for title, place, close_up in zip(titles, places, close_ups, strict=True)
        )
    )


def _commands(result_name: str, place: Place) -> Sequence[str]:
    """No shell takes a character of a result's name for anything but itself within quotes."""
    where = "{:.2f} {:.2f} {:.2f}".format(*place.point)
    options = ("--accept", "--not-airway") * place.is_open
    return [f'airway-mfn correct "results/{result_name}" {own} {where}' for own in options]
