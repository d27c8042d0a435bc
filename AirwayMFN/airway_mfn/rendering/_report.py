"""report.html: one page that needs no other file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.glossary._figure import by_key
from airway_mfn.anatomy.glossary._of_parts import BRANCH, DENSITY, IS_ESTIMATE, SITE, SPAN
from airway_mfn.anatomy.glossary._of_scan import OF_TREE, WITH_LUNGS
from airway_mfn.anatomy.lungs._parts import FISSURES
from airway_mfn.anatomy.lungs.figures._densities import density_rows
from airway_mfn.anatomy.lungs.figures._summary import LUNG_FIGURES
from airway_mfn.anatomy.lungs.figures._valves import VALVE_COLUMNS
from airway_mfn.anatomy.measuring._summary import COUNTS, path_rows, summary_rows
from airway_mfn.geometry._volume import Sampler, index_to_patient
from airway_mfn.rendering._fissure_map import draw_fissure_map
from airway_mfn.rendering._html import bullets, figure, image, inline, page, table
from airway_mfn.rendering._sections import draw_sections
from airway_mfn.rendering.review import _parts as parts
from airway_mfn.rendering.review._pictures import draw_pictures
from airway_mfn.rendering.review._places import places_of

_BRANCH_FIGURES = (
    *("lumen_area_mm2", "diameter_mm", "wall_thickness_mm", "wall_area_percent"),
    *("taper_percent_per_mm", "tortuosity", "branching_angle_deg", "narrowest_diameter_mm"),
    *("stenosis_percent", "artery_diameter_mm", "lumen_to_artery"),
)
_HEADINGS = {
    **{
        key: figure.heading
        for known in (OF_TREE, WITH_LUNGS, BRANCH, SPAN, SITE, DENSITY, by_key(IS_ESTIMATE))
        for key, figure in known.items()
    },
    **dict.fromkeys(COUNTS, "n"),
    "group": "",
    "path": "Path",
}


def write_report(
    path: Path,
    outcome: Outcome,
    picture: Image.Image,
    provenance: Mapping[str, Any],
    warnings: Sequence[str],
    hu: Sampler | None,
    routes: Sequence[str],
) -> None:
    """`routes` are descriptions."""
    branches = [
        {
            "Branch": branch.id,
            "Name": branch.name,
            "Lobe": branch.lobe,
            "Subsegment": branch.subsegment,
            "Generation": branch.generation,
            "Belief": branch.belief,
            "length_mm": branch.length_mm,
            **{name: value for name, value in measured.values.items() if name in _BRANCH_FIGURES},
            "Why empty": "; ".join(dict.fromkeys(measured.empty.values())),
        }
        for branch, measured in zip(outcome.tree.branches, outcome.measured, strict=True)
    ]
    named = [row for row in branches if row["Name"]]
    corrections = [
        "{kind} {name} at ({:.0f}, {:.0f}, {:.0f})".format(*each["point_mm"], **each)
        for each in provenance.get("corrections", [])
    ]
    made = [f"{name}: {value}" for name, value in provenance["settings"].items()]
    made += [f"model SHA-256: {provenance.get('model_sha256') or 'none, as a mask was analysed'}"]
    pi10 = outcome.summary["empty"].get("pi10_mm")
    limits = [reason for reason in outcome.verdict.reasons if reason not in warnings]
    verdict = outcome.verdict.grade.words + ", and reviewed" * outcome.is_reviewed
    body = f"""<h2>Verdict: {verdict}</h2>
{bullets(limits) if limits else ""}
<h2>Warnings</h2>{bullets(warnings, "warnings") if warnings else "<p>None.</p>"}
{image(picture, "The airway tree from the front and the side, and three axial slices", "png")}
<h2>Scan</h2>{bullets(_scan_facts(outcome, provenance))}
<h2>Summary</h2><p>Diameters and walls are means over the n branches that have one.
{f"There is no Pi10: {pi10}." if pi10 else ""}</p>{_table(summary_rows(outcome.summary))}
{_lungs(outcome)}
<h2>By level</h2>{parts.levels_table(outcome.summary)}
<h2>Repeatability and normal ranges</h2>{parts.figures_table({"summary": outcome.summary})}
{_checks(outcome, hu) if hu else ""}
<h2>Five paths</h2>{_table(path_rows(outcome.summary))}
<h2>Named bronchi</h2>{_table(named)}
<details><summary>All {len(branches)} branches</summary>{_table(branches)}</details>
{_sections(outcome, hu) if hu else ""}
{f"<h2>Routes</h2>{bullets(routes)}" if routes else ""}
<h2>Corrections</h2>{bullets(corrections) if corrections else "<p>None.</p>"}
<details><summary>Settings</summary>{bullets(made)}</details>"""
    path.write_text(page("Airway report", body, parts.STYLE), encoding="utf-8")


def _scan_facts(outcome: Outcome, provenance: Mapping[str, Any]) -> list[str]:
    candidates, spacing = outcome.candidates, np.array(outcome.frame.GetSpacing())
    sizes = candidates.lumen.shape[::-1]
    across, back, down = np.abs(index_to_patient(outcome.frame)) @ sizes
    return [
        f"{' by '.join(map(str, sizes))} voxels of {' by '.join(f'{mm:.2f}' for mm in spacing)} mm",
        f"It covers {down:.0f} mm from head to foot, and {across:.0f} by {back:.0f} mm across",
        f"Kernel: {provenance.get('kernel') or 'not known'}",
        *[f"Noise in the trachea: {candidates.quality.noise_hu:.0f} HU"]
        * bool(candidates.quality.noise_hu),
    ]


def _lungs(outcome: Outcome) -> str:
    if "lungs" not in (summary := outcome.summary):
        return ""
    figures = [
        f"{_HEADINGS[name]}: "
        + (
            f"none, since {summary['empty'][name]}"
            if summary[name] is None
            else f"{summary[name]:.3g}"
        )
        + (f" (n = {summary[f'n_{name}']})" if f"n_{name}" in summary else "")
        for name in LUNG_FIGURES
        if not name.startswith("n_")
    ]
    figures += [
        f"Completeness of the {name} fissure: none, since {why}"
        for name, why in summary["lungs"]["fissure_completeness_empty"].items()
    ]
    valves = parts.lobes_table(summary["lungs"], VALVE_COLUMNS)
    if len(summary["lungs"]["fissure_completeness_empty"]) < len(FISSURES):
        valves += image(draw_fissure_map(outcome), "The gaps in the fissures", "png")
    found = summary["mucus_plugs"]
    plugs = _table(found) if found else "<p>None.</p>"
    densities = _table(density_rows(summary["lungs"]))
    sites = _table([{"site": name, **own} for name, own in summary["airway_to_lung_sites"].items()])
    sites = f"<details><summary>The sites of the airway-to-lung ratio</summary>{sites}</details>"
    spans = f"<h2>Plugs and other spans not seen open</h2>{plugs}"
    lobes = f"<h3>Each lobe against its neighbour</h3>{valves}"
    return f"<h2>Lungs</h2>{bullets(figures)}{densities}{lobes}{sites}{spans}"


def _checks(outcome: Outcome, hu: Sampler) -> str:
    pictures = draw_pictures(outcome, hu)
    lobes = f"<h2>Lobes</h2><p>{parts.LOBES_TEXT}.</p>{inline(pictures.lobes, parts.LOBES_TEXT)}"
    places = "".join(
        parts.place_html(f"Place {number}", place, pictures.close_up_of(place))
        for number, place in enumerate(places_of(outcome), 1)
    )
    close_ups = f"<h2>Close-ups</h2><p>{parts.CLOSE_UPS_TEXT}</p>{places}"
    return lobes * bool(pictures.lobes) + close_ups * bool(places)


def _sections(outcome: Outcome, hu: Sampler) -> str:
    by_id, by_path = draw_sections(outcome, hu)
    named, others = "", ""
    for branch in (outcome.tree.branches[number] for number in by_id):
        values = outcome.measured[branch.id].values
        caption = f"{branch.id} {branch.name or branch.subsegment or ''}"
        caption += f": lumen {values['diameter_mm']:.1f} mm"
        caption += f", wall {wall:.2f} mm" if (wall := values["wall_thickness_mm"]) else ""
        if branch.name:
            named += figure(by_id[branch.id], caption)
        else:
            others += figure(by_id[branch.id], caption)
    return (
        "<h2>Cross-sections</h2><p>The fitted inner wall is blue, and the outer one yellow. Each "
        "branch has up to three cross-sections, then a straightened view.</p>"
        + "".join(
            figure(picture, f"From the trachea into {name}") for name, picture in by_path.items()
        )
        + f"{named}<details><summary>The other measured branches</summary>{others}</details>"
    )


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    return table(rows, _HEADINGS)
