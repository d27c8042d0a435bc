"""Candidates from before findings had codes, and before the lungs were kept as cells."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from airway_mfn._findings import Code
from airway_mfn.anatomy.lungs._lungs import Basis
from airway_mfn.anatomy.lungs._parts import LOBE_LABELS, PARTS, SIDES
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._volume import Array, unravel
from airway_mfn.tree._points import PointTable

# Those releases told their sentences apart by their words, so these words never change.
_HARMLESS = ("so the processor was used.", "They were shifted to match.")
_SAID_AFRESH = (
    *("so many small airways are missed.", "fissure is seen along only", "includes solid tissue"),
    *("No lung is counted as", "has no named airways"),
)
# For each lobe, its side of the fissure.
_ABOVE = {
    "right oblique": (0, 1, 1, -1, 0, 0),
    "horizontal": (0, 1, -1, 0, 0, 0),
    "left oblique": (0, 0, 0, 0, 1, -1),
}


def coded(sentences: Iterable[str], code: Code = Code.STORED_WARNING) -> list[tuple[Code, str]]:
    return [
        (Code.STORED_NOTE if sentence.endswith(_HARMLESS) else code, sentence)
        for sentence in sentences
        if not any(words in sentence for words in _SAID_AFRESH)
    ]


def with_every_span_a_plug(table: PointTable) -> PointTable:
    """As those releases scored them."""
    return replace(table, is_plug=~table.is_open)


def in_format_3(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """In place. Each part of the lungs becomes a cell, and each lobe a compartment."""
    arrays["points.is_plug"] = np.zeros(0, bool)
    header["caution"] = 0.0
    header["findings"] = coded(header["scan_warnings"])
    slice_mm = max(header["spacing"]) * header["has_ct"]
    header["quality"] = {"noise_hu": header.get("noise_hu", 0), "slice_mm": slice_mm}
    if not (lungs := header.get("lungs")):
        return
    lungs["findings"] = coded(lungs["warnings"], Code.STORED_NOTE)
    parts = arrays["lungs.run_cells"] = arrays.pop("lungs.run_parts")
    lengths, seen = arrays["lungs.run_lengths"], lungs["fissures_seen"]
    middles = unravel(np.cumsum(lengths) - (lengths + 1) // 2, lungs["shape"])[:, ::-1]
    matrix = np.reshape(lungs["direction"], (3, 3)) * lungs["spacing"]
    sums = np.array([np.bincount(parts, lengths * own, len(PARTS)) for own in (1, *middles.T)])
    said = " ".join(lungs["warnings"])
    is_solid = np.array([f"({lobe}) includes solid tissue" in said for lobe in ("", *LOBES)])
    sides = np.array([("", *SIDES).index(part.side) for part in PARTS])
    above = np.reshape([_ABOVE[name] for name in seen], (-1, len(LOBES) + 1))
    arrays |= {
        "lungs.seen": np.array(list(seen.values())),
        "cells.side": sides,
        "cells.compartment": np.where(
            LOBE_LABELS > 0, LOBE_LABELS, (len(LOBES) + sides) * (sides > 0)
        ),
        "cells.anchor_mm": (sums[1:] / sums[0].clip(1)).T @ matrix.T + lungs["origin"],
        "cells.basis": Basis.AIRLESS * is_solid[LOBE_LABELS],
        "cells.lobe": LOBE_LABELS * is_solid[LOBE_LABELS],
        "cells.above": above.T[LOBE_LABELS],
    }
