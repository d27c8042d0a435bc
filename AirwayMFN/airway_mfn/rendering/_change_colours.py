"""A colour for each branch of two compared trees, for the page and for Slicer."""

import numpy as np

from airway_mfn.comparing._changes import SCANS, Changes
from airway_mfn.comparing._pairs import NARROWER, WIDER, Pair
from airway_mfn.rendering._legend import Colour

_NARROWER = (205, 25, 35)
_WIDER = (20, 90, 220)
_OTHER = (170, 40, 200)
_SAME = (135, 135, 135)
_UNMEASURED = (205, 205, 205)
_ALONE = (240, 185, 60)
CHANGE_COLOURS = {
    "Narrower": _NARROWER,
    "Wider": _WIDER,
    "Another change": _OTHER,
    "Within the limit": _SAME,
    "Not measured in both": _UNMEASURED,
    "Only in this scan": _ALONE,
}
# A change within its limit is only a tint, so that it cannot pass for a flagged one.
_MOST_TINT = 0.35
# A change of this size gets the whole tint.
_FULL_TINT_PERCENT = 30.0


def change_colours(changes: Changes, scan: int) -> list[Colour]:
    """By id, for the first tree (0) or the second (1)."""
    colours = [_UNMEASURED] * len(changes.outcomes[scan].tree.branches)
    for number in changes.only_in[scan]:
        colours[number] = _ALONE
    for pair in changes.pairs:
        colours[pair[SCANS[scan]]] = _colour_of(pair)
    return colours


def _colour_of(pair: Pair) -> Colour:
    if words := pair["change"]:
        return _NARROWER if NARROWER in words else _WIDER if WIDER in words else _OTHER
    if (percent := pair["diameter_change_percent"]) is None:
        return _UNMEASURED
    tint = _MOST_TINT * min(abs(percent) / _FULL_TINT_PERCENT, 1)
    red, green, blue = _SAME + tint * np.subtract(_WIDER if percent > 0 else _NARROWER, _SAME)
    return round(red), round(green), round(blue)
