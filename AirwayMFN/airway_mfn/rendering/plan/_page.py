"""plan.html: the routes to a target, the lesion, the X-ray and the view at each fork, to print."""

from collections.abc import Sequence
from html import escape
from typing import Any

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.extraction._analysis import hounsfield_of
from airway_mfn.geometry._volume import Sampler
from airway_mfn.planning._fork_names import fork_names
from airway_mfn.planning._forks import Fork
from airway_mfn.planning._routes import LAST_MM, Route, rival_of
from airway_mfn.planning._wording import describe_bridges, end_of, topics_of
from airway_mfn.rendering._html import bullets, figure, image, page, table
from airway_mfn.rendering.plan._inside import View, draw_cross_section, draw_forks, has_own_shape
from airway_mfn.rendering.plan._map import draw_map
from airway_mfn.rendering.plan._marks import KEYS
from airway_mfn.rendering.plan._slices import SIDE, draw_slices, draw_stretch, draw_x_ray

_STYLE = """
* { print-color-adjust: exact } h1 { overflow-wrap: anywhere } figure img { display: block }
.bridge { background: #fde0dc; border-left: 4px solid #c00; padding: .8em 2em; font-weight: bold }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .25em 1em }
dt { font-weight: bold } dd { margin: 0 }
.row { display: flex; gap: .4em; margin: .5em 0 } .row figure { margin: 0; min-width: 0 }
.row img { width: 100% } .slices figure { flex: 1 }
.chest div { flex: var(--shape) 1 0; max-width: calc(var(--shape) * 28em) }
.keys span { white-space: nowrap; margin-right: 1em }
.keys i { display: inline-block; width: .9em; height: .9em; margin-right: .3em; border: 1px solid }
.forks { display: grid; grid-template-columns: repeat(3, 1fr); gap: .8em }
.forks.alone { grid-template-columns: repeat(5, 1fr) } .forks figure { margin: 0 }
.forks .row { gap: 2px; margin: 0 } .view { position: relative; flex: 1; overflow: hidden }
.view span, .view small { position: absolute; color: #fff; white-space: nowrap; font-size: .85em }
.view span { transform: translate(-50%, -50%); background: #0009; padding: 0 .2em }
.view .ours { color: #3cff78; font-weight: bold }
.view small { top: 0; left: 0; background: #000; padding: 0 .4em }
"""
# In the picture's pixels, from an opening to its name, which would otherwise hide it.
_LABEL_OFFSET = 52


def plan_page(outcome: Outcome, route: Route, case: str) -> str:
    routes, scan = [route, *route.alternatives], route._scan
    hu = None if scan is None else hounsfield_of(scan, outcome)
    warnings, bridges = [*route.warnings, *outcome.verdict.reasons], describe_bridges(route)
    topics = "".join(f"<dt>{topic}</dt><dd>{escape(text)}</dd>" for topic, text in topics_of(route))
    keys = " ".join(
        f'<span><i style="background: rgb{colour}"></i>{name}</span>'
        for name, colour in KEYS.items()
    )
    body = f"""{f'<p class="bridge">{escape(bridges)}</p>' if bridges else ""}
<dl>{topics}<dt>Point</dt><dd>LPS {" ".join(f"{mm:.1f}" for mm in route.target)}.
The tree's verdict: {outcome.verdict.grade.words}.</dd></dl>
{bullets(warnings, "warnings") if warnings else ""}
{_slices(route, hu) if hu else "<p>Plan with the CT to see its slices and an X-ray.</p>"}
{_overview(outcome, routes, hu)}<p class="keys">{keys}</p>
{_table(routes)}
{_forks(outcome, route, hu)}
<p>A view marked <em>Segmented wall</em> has the shape of the lumen as it was found in the CT. One
marked <em>Drawn tubes</em> shows only round tubes of the measured widths. Anterior is up in the
trachea, and the scope is never rotated. No airway was seen along an inferred leg. Where the
lesion's outline is dotted, it lies against solid tissue and is estimated.</p>"""
    return page(f"Bronchoscopy plan: {case}" if case else "Bronchoscopy plan", body, _STYLE)


def _slices(route: Route, hu: Sampler) -> str:
    slices = draw_slices(route, hu)
    figures = [figure(picture, f"{name}, route projected") for name, picture in slices.items()]
    figures.append(figure(draw_stretch(route, hu), f"Along the last {LAST_MM:g} mm"))
    return f'<div class="row slices">{"".join(figures)}</div>'


def _overview(outcome: Outcome, routes: Sequence[Route], hu: Sampler | None) -> str:
    route, pictures = routes[0], {"From the front and from the left": draw_map(outcome, routes)}
    if hu and route._scan is not None:
        pictures[f"Simulated X-ray: {route.c_arm}"] = draw_x_ray(route, route._scan, hu)
    figures = (
        f'<div style="--shape: {own.width / own.height:.3f}">{figure(own, caption)}</div>'
        for caption, own in pictures.items()
    )
    return f'<div class="row chest">{"".join(figures)}</div>'


def _forks(outcome: Outcome, route: Route, hu: Sampler | None) -> str:
    """The route's, and those of a start that is about as likely from where it turns off."""
    groups = [("The forks", route, list(enumerate(route.forks, 1)))]
    if rival := rival_of(route):
        shared = {fork.branch for fork in route.forks}
        own = [(n, fork) for n, fork in enumerate(rival.forks, 1) if fork.branch not in shared]
        groups.append((f"The other likely start, {end_of(rival)}", rival, own))
    forks, names = [fork for *_, own in groups for _, fork in own], fork_names(outcome)
    views, parts = dict(zip(forks, draw_forks(outcome, forks), strict=True)), []
    for title, owner, numbered in (group for group in groups if group[2]):
        parts.append(f'<h2>{escape(title)}</h2><div class="forks{" alone" * (not hu)}">')
        for number, fork in numbered:
            kind = "Segmented wall" if has_own_shape(outcome, fork) else "Drawn tubes"
            pictures = _labelled(views[fork], kind, fork, names)
            if hu:
                pictures += _labelled(draw_cross_section(outcome, fork, hu), "CT", fork, names)
            parts.append(
                f'<figure><div class="row">{pictures}</div>'
                f"<figcaption>{number}. {_direction(owner, fork)}</figcaption></figure>"
            )
        parts.append("</div>")
    return "".join(parts)


def _labelled(view: View, kind: str, fork: Fork, names: Sequence[str]) -> str:
    """The names are text, since the pictures' font has no Greek."""
    heights, labels = sorted(view.openings, key=lambda n: view.openings[n][1]), []
    for number, (x, y) in view.openings.items():
        y += _LABEL_OFFSET * (-1 if number == heights[0] else 1)
        left, top = min(max(100 * x / SIDE, 25), 75), min(max(100 * y / SIDE, 17), 88)
        labels.append(
            f'<span class="{"ours" * (number == fork.branch)}" '
            f'style="left: {left:.0f}%; top: {top:.0f}%">{escape(names[number])}</span>'
        )
    picture = image(view.picture, f"{kind} at {fork.name}")
    return f'<div class="view">{picture}<small>{kind}</small>{"".join(labels)}</div>'


def _direction(route: Route, fork: Fork) -> str:
    width = f", {fork.diameter_mm:.1f} mm wide" if fork.diameter_mm else ""
    is_beyond = route.scope_reach_mm is not None and fork.at_mm > route.scope_reach_mm
    return (
        f"At {fork.at_mm:.0f} mm, take <b>{escape(fork.name)}</b>: "
        f"{fork.clock} o'clock, {fork.angle_deg:.0f}°{width}.{' Tool only.' * is_beyond}"
    )


def _table(routes: Sequence[Route]) -> str:
    rows = [_row(number, route) for number, route in enumerate(routes, 1)]
    used = [title for title in rows[0] if any(row[title] is not None for row in rows)]
    return table([{title: row[title] for title in used} for row in rows], {})


def _row(number: int, route: Route) -> dict[str, Any]:
    leg, narrowest = route.last_leg, route.narrowest_diameter_mm
    return {
        "Route": number,
        "Ends in": end_of(route) + ", over a bridge" * bool(route.bridges_mm),
        "Likelihood": None if route.likelihood is None else f"{route.likelihood:.0%}",
        "Length, mm": round(route.length_mm),
        "Scope reaches, mm": route.scope_mm and round(route.scope_reach_mm or 0),
        "Narrowest, mm": narrowest and f"{narrowest:.1f}",
        "Short of the target, mm": round(route.distance_left_mm),
        "After the inferred leg, mm": leg and round(leg.distance_left_mm),
        "Approach, °": round(route.approach_angle_deg),
        "Tightest bend, °": round(route.tightest_bend_deg),
    }
