"""Bring a model of an earlier format to today's. It gives no weight to what it never knew."""

from typing import Any

import numpy as np

from airway_mfn.extraction.graph._belief import BELIEF_CUES
from airway_mfn.extraction.graph._context import EDGE_CONTEXT, NODE_CONTEXT
from airway_mfn.extraction.graph._cues import EDGE_CUES, NODE_CUES
from airway_mfn.extraction.lumen._wall import BAND_CUES
from airway_mfn.geometry._volume import Array

MODEL_CUES = {"node": NODE_CUES, "edge": EDGE_CUES, "belief": BELIEF_CUES, "band": BAND_CUES}
_SINCE_6 = (*NODE_CONTEXT, *EDGE_CONTEXT)
# What format 3 took for granted.
_UNSTATED_IN_3 = {
    "grid": {"spacing_mm": 0.7, "looks_closer": False},
    "normalisation": {"windows_hu": [[-1024.0, -600.0], [-1024.0, 400.0]]},
    "features": MODEL_CUES,
}


def migrated(
    header: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    if int(header["format_version"]) == 3:
        return _UNSTATED_IN_3 | header, arrays | _without_context_or_angles(arrays)
    return header, arrays


def _without_context_or_angles(arrays: dict[str, Array]) -> dict[str, Array]:
    inputs = {
        "extended.node.0.weight": (NODE_CUES, 1),
        "extended.pair.0.weight": (EDGE_CUES + 2 * NODE_CUES, 1),
        "belief.hidden": (BELIEF_CUES, 0),
    }
    widened = {}
    for name, (cues, axis) in inputs.items():
        new = np.flatnonzero(np.isin(cues, _SINCE_6))
        widened[name] = np.insert(arrays[name], new - np.arange(len(new)), 0, axis)
    for name in ("extended.node.2.weight", "extended.node.2.bias"):
        widened[name] = np.concatenate([arrays[name], 0 * arrays[name][:2]])
    return widened
