"""Bring a model of an earlier format to today's. It gives no weight to what it never knew."""

from collections.abc import Collection
from typing import Any

import numpy as np

from airway_mfn.extraction.graph._belief import BELIEF_CUES
from airway_mfn.extraction.graph._context import EDGE_CONTEXT, NODE_CONTEXT
from airway_mfn.extraction.graph._cues import EDGE_CUES, NODE_CUES
from airway_mfn.extraction.graph._path_cues import PATH_CUES
from airway_mfn.extraction.graph._patterns import PATTERN_CUES
from airway_mfn.extraction.lumen._wall import BAND_CUES
from airway_mfn.geometry._volume import Array

MODEL_CUES = {"node": NODE_CUES, "edge": EDGE_CUES, "belief": BELIEF_CUES, "band": BAND_CUES}
_UNKNOWN_TO_6 = (*PATH_CUES, *PATTERN_CUES, "dimness")
_UNKNOWN_TO_3 = (*NODE_CONTEXT, *EDGE_CONTEXT, *_UNKNOWN_TO_6)
# What format 3 took for granted.
_UNSTATED_IN_3 = {
    "grid": {"spacing_mm": 0.7, "looks_closer": False},
    "normalisation": {"windows_hu": [[-1024.0, -600.0], [-1024.0, 400.0]]},
}
# Formats 3 and 6 were trained with these log odds added, for each pattern's link and node.
_PATTERN_LOG_ODDS = np.array([(-6, 0), (0, 2), (0, -4)], np.float32)


def migrated(
    header: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    if (version := int(header["format_version"])) > 6:
        return header, arrays
    if version == 3:
        header, arrays = _UNSTATED_IN_3 | header, arrays | _without_angles(arrays)
    arrays = arrays | _widened(arrays, _UNKNOWN_TO_3 if version == 3 else _UNKNOWN_TO_6)
    header = header | {"features": MODEL_CUES, "follows_paths": False, "is_calibrated": False}
    return header, arrays | _with_a_unit_for_each_pattern(arrays)


def _widened(arrays: dict[str, Array], unknown: Collection[str]) -> dict[str, Array]:
    inputs = {
        "extended.node.0.weight": (NODE_CUES, 1),
        "extended.pair.0.weight": (EDGE_CUES + 2 * NODE_CUES, 1),
        "belief.hidden": (BELIEF_CUES, 0),
    }
    widened = {}
    for name, (cues, axis) in inputs.items():
        new = np.flatnonzero([cue in unknown for cue in cues])
        widened[name] = np.insert(arrays[name], new - np.arange(len(new)), 0, axis)
    return widened


def _without_angles(arrays: dict[str, Array]) -> dict[str, Array]:
    names = "extended.node.2.weight", "extended.node.2.bias"
    return {name: np.concatenate([arrays[name], 0 * arrays[name][:2]]) for name in names}


def _with_a_unit_for_each_pattern(arrays: dict[str, Array]) -> dict[str, Array]:
    hidden, output = arrays["belief.hidden"], arrays["belief.output"]
    units = np.eye(len(hidden), dtype=np.float32)[:, [*map(BELIEF_CUES.index, PATTERN_CUES)]]
    return {
        "belief.hidden": np.hstack([units, hidden]),
        "belief.output": np.vstack([_PATTERN_LOG_ODDS / np.tanh(np.float32(1)), output]),
    }
