"""A route in sentences."""

from collections.abc import Iterator

from airway_mfn.anatomy.naming._atlas import LOBE_WORDS
from airway_mfn.planning._c_arm import CArm
from airway_mfn.planning._routes import LAST_MM, Route, rival_of
from airway_mfn.planning.target._lesion import TOUCHING_MM, BronchusSign, is_at
from airway_mfn.planning.target._needle import CLEAR_MM, LEAST_VESSEL_MM, Needle

# Below this much, an outline's estimated part is the vessels that enter it.
_NOTABLY_ESTIMATED_PERCENT = 15.0


def end_of(route: Route) -> str:
    return route.forks[-1].name if route.forks else "Trachea"


def describe_route(route: Route) -> str:
    said = [describe_bridges(route), *(text for _, text in topics_of(route))]
    return " ".join(filter(None, said))


def describe_bridges(route: Route) -> str:
    if not route.bridges_mm:
        return ""
    places = " and ".join(f"{mm:.0f}" for mm in route.bridges_mm)
    return (
        f"This route crosses an unconfirmed bridge, {places} mm from its start: no open airway "
        "was seen there, so it may be blocked or may not exist."
    )


def topics_of(route: Route) -> list[tuple[str, str]]:
    """What there is to say of it, each under its heading."""
    topics = {
        "Target": [_whereabouts(route), *_on_lesion(route)],
        "Route": _on_course(route),
        "Bronchus sign": [_on_bronchus(route)],
        "Last leg": _on_last_leg(route),
        "Needle": _on_needle(route.needle, has_ct=route._scan is not None) if route.needle else [],
        "C-arm": [_on_c_arm(route.c_arm)] if route.c_arm else [],
    }
    return [(topic, text) for topic, said in topics.items() if (text := " ".join(said))]


def _whereabouts(route: Route) -> str:
    """First, since a point in the wrong frame lies on the wrong side."""
    said = f"The target is on the patient's {route.target_side}"
    if route.target_lobe:
        said += f", in the {LOBE_WORDS[route.target_lobe]} ({route.target_lobe})"
    return said + (f", segment {route.target_segment}." if route.target_segment else ".")


def _on_lesion(route: Route) -> Iterator[str]:
    if lesion := route.lesion:
        yield (
            f"The lesion{', as given,' * lesion.is_given} is {lesion.diameter_mm:.0f} mm across "
            f"and {lesion.volume_ml:.{1 if lesion.volume_ml >= 1 else 2}f} mL."
        )
        if (share := lesion.estimated_percent or 0) >= _NOTABLY_ESTIMATED_PERCENT:
            yield (
                f"Against solid tissue, {share:.0f}% of its outline is estimated, and may take in "
                "mediastinum or chest wall."
            )
    elif route._scan is not None:
        yield "No lesion could be outlined there."
    if route.pleura_mm is not None:
        said = f"The pleura is {route.pleura_mm:.0f} mm from the target"
        if lesion and (gap_mm := lesion.pleura_mm) is not None:
            is_apart = gap_mm > TOUCHING_MM
            said += (
                f" and {gap_mm:.0f} mm from the lesion" if is_apart else ", and touches the lesion"
            )
        yield f"{said}."


def _on_course(route: Route) -> Iterator[str]:
    way = " > ".join(["Trachea", *(fork.name for fork in route.forks)])
    left = f"ending {route.distance_left_mm:.0f} mm from the target"
    yield f"{way}: {route.length_mm:.0f} mm, {left}."
    if route.scope_reach_mm is not None:
        rest_mm = route.length_mm - route.scope_reach_mm
        yield f"A {route.scope_mm:g} mm bronchoscope reaches " + (
            f"{route.scope_reach_mm:.0f} mm. Only a tool can go the other {rest_mm:.0f} mm."
            if rest_mm >= 1
            else "the end."
        )
    if route.narrowest_within_mm is not None:
        is_whole = route.length_mm - route.narrowest_within_mm < 1
        part = "It is" if is_whole else f"The first {route.narrowest_within_mm:.0f} mm are"
        yield f"{part} {route.narrowest_diameter_mm:.1f} mm wide at the narrowest."


def _on_bronchus(route: Route) -> str:
    if not (lesion := route.lesion):
        return f"{'A' if route.leads_into_target else 'No'} visible bronchus leads into the target."
    if lesion.bronchus_sign == BronchusSign.MISSES:
        return (
            f"The nearest visible bronchus, {lesion.bronchus}, misses the lesion by "
            f"{lesion.bronchus_gap_mm:.0f} mm."
        )
    return f"A visible bronchus, {lesion.bronchus}, {lesion.bronchus_sign} the lesion."


def _on_last_leg(route: Route) -> Iterator[str]:
    if leg := route.last_leg:
        kinds = {"candidate branches": leg.along_doubted_mm, "a vessel": leg.along_vessel_mm}
        ways = [f"{mm:.0f} mm along {kind}" for kind, mm in kinds.items() if mm >= 0.5]
        end = f"ends {leg.distance_left_mm:.0f} mm from the target"
        if route.lesion and is_at(route.lesion._mask, leg.points[-1]):
            end = "reaches the lesion"
        yield f"An inferred last leg, {' and '.join(ways)}, {end}."
        if rival := rival_of(route):
            yield (
                f"A start from {end_of(rival)} is about as likely: {rival.likelihood:.0%} against "
                f"{route.likelihood:.0%}."
            )


def _on_needle(needle: Needle, *, has_ct: bool) -> Iterator[str]:
    said = f"A needle from the end of the visible airway goes {needle.length_mm:.0f} mm"
    if needle.to_lesion_mm is not None:
        after = f"after {needle.to_lesion_mm:.0f} mm" if needle.to_lesion_mm >= 1 else "at once"
        said += f", and is in the lesion {after}"
    yield f"{said}."
    vessel = f"a vessel {needle.vessel_diameter_mm or 0:.0f} mm wide"
    gaps = {
        vessel: needle.vessel_mm,
        "a fissure": needle.fissure_mm,
        "the pleura": needle.pleura_mm,
    }
    passes = [
        f"{'meets' if gap_mm < 0.5 else f'passes {gap_mm:.0f} mm from'} {what}"
        for what, gap_mm in gaps.items()
        if gap_mm is not None
    ]
    if passes:
        yield f"It {', and '.join(filter(None, [', '.join(passes[:-1]), passes[-1]]))}."
    if has_ct and needle.vessel_mm is None:
        yield (
            f"No vessel of {LEAST_VESSEL_MM:g} mm or more shows in the lung within "
            f"{CLEAR_MM:g} mm of it."
        )


def _on_c_arm(c_arm: CArm) -> str:
    said = (
        f"The best C-arm view is {c_arm}: the last {LAST_MM:g} mm look "
        f"{c_arm.foreshortening_percent:.0f}% shorter than they are"
    )
    frontal = f", against {c_arm.frontal_foreshortening_percent:.0f}% from the front"
    return said + frontal * bool(c_arm.lao_deg or c_arm.cranial_deg) + "."
