"""The places in a tree that get a close-up: those to review, its plugs and its narrowings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from airway_mfn._findings import Code
from airway_mfn.anatomy._outcome import Outcome

Point = tuple[float, ...]

# A span and its place to review can lie one point of the centerline apart.
SAME_PLACE_MM = 1.0


@dataclass(frozen=True)
class Place:
    """`is_open` says that it waits to be accepted or rejected."""

    point: Point
    remarks: tuple[str, ...]
    is_open: bool = False


def places_in(document: Mapping[str, Any]) -> list[Place]:
    """From `tree.json`. The places to review come first, worst first."""
    found = [
        Place(tuple(doubt["point"]), (f"{doubt['reason']}.",), is_open=True)
        for doubt in document.get("doubts", [])
    ]
    for span in document.get("summary", {}).get("mucus_plugs", []):
        length = f"{span['length_mm']:.0f} mm"
        remark = f"A plug of {length}{', which counts in the mucus score' * span['is_scored']}."
        if not span.get("is_plug", True):
            remark = f"It is {length} long, and not taken for a plug."
        found.append(Place((span["x_mm"], span["y_mm"], span["z_mm"]), (remark,)))
    found += [
        Place(tuple(finding["point"]), (finding["message"],))
        for finding in document.get("findings", [])
        if finding["code"] == Code.NARROWED and finding["point"]
    ]
    places: list[Place] = []
    for new in found:
        near = (
            n for n, old in enumerate(places) if math.dist(old.point, new.point) < SAME_PLACE_MM
        )
        if (number := next(near, None)) is None:
            places.append(new)
        else:
            remarks = dict.fromkeys(places[number].remarks + new.remarks)
            places[number] = replace(places[number], remarks=tuple(remarks))
    return places


def places_of(outcome: Outcome) -> list[Place]:
    lists = {"doubts": outcome.doubts, "findings": outcome.findings}
    plain = {key: [vars(each) for each in own] for key, own in lists.items()}
    return places_in({**plain, "summary": outcome.summary})


def branch_words(branch: Mapping[str, Any]) -> str:
    """Its name, or else where it lies."""
    within = branch.get("subsegment") or branch.get("segment") or branch.get("lobe")
    return branch.get("name") or f"Branch {branch['id']}{f' in {within}' * bool(within)}"
