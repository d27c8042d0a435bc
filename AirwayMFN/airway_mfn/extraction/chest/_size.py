"""A chest's size: how far to magnify a small one, and when it is too small to be a human's."""

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn.geometry._volume import Array

# The lungs' width, depth and height.
_ADULT_MM = np.array([270.0, 195.0, 285.0])
# Magnifying the scan's pixels beyond this many millimetres would show no more.
_FINEST_PIXELS = 0.75
# No chest is magnified further.
_MOST_ZOOM = 2.5
# A chest smaller by less than the first is an adult's, and by the second is magnified in full.
_ADULT_TO_CHILD = (1.15, 1.35)
# A newborn's chest is wider.
_SMALLEST_SCAN_MM = 70.0


def zoom_for(lungs_mm: Array, pixel_mm: float) -> float:
    """By the least shrunken side, since a scan can lack a lung, or the top or bottom of both."""
    smaller = float((_ADULT_MM / np.maximum(lungs_mm, 1)).min())
    wanted = smaller ** float(np.interp(smaller, _ADULT_TO_CHILD, (0, 1)))
    return max(min(wanted, _FINEST_PIXELS / pixel_mm, _MOST_ZOOM), 1.0)


def check_size(sides_mm: Array) -> None:
    if sides_mm.max() < _SMALLEST_SCAN_MM:
        raise InputError(
            "no lungs of a human's size fit in this scan, which spans {:.0f} x {:.0f} x {:.0f} mm. "
            "Check its spacing. For a small animal, multiply the spacing until the lungs are about "
            "250 mm wide, and divide the results by as much.".format(*sides_mm)
        )
