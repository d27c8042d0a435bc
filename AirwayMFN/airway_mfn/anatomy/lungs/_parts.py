"""The parts of the lungs. Results store their numbers, so the order is fixed."""

from dataclasses import dataclass

import numpy as np

from airway_mfn.anatomy.naming._atlas import LOBE_OF, LOBES, SEGMENT_NAMES

SIDES = ("right", "left")
# The lobe below each fissure, and those above it.
FISSURES = {
    "right oblique": ("RLL", ("RUL", "RML")),
    "horizontal": ("RML", ("RUL",)),
    "left oblique": ("LLL", ("LUL",)),
}


@dataclass(frozen=True)
class Part:
    """Where no airway was named, it has no segment or no lobe either."""

    side: str = ""
    lobe: str = ""
    segment: str = ""

    @staticmethod
    def of(lobe: str, segment: str = "") -> "Part":
        return Part(SIDES[lobe.startswith("L")], lobe, segment)


def lobes_on(side: int) -> tuple[str, ...]:
    """From the top. Sides count from 1."""
    return tuple(lobe for lobe in LOBES if Part.of(lobe).side == SIDES[side - 1])


PARTS = (
    Part(),
    *(Part.of(LOBE_OF[segment], segment) for segment in SEGMENT_NAMES),
    *map(Part.of, LOBES),
    *map(Part, SIDES),
)
# What each part is in lobes.nii.gz and in segments.nii.gz.
LOBE_LABELS = np.array([("", *LOBES).index(part.lobe) for part in PARTS], np.uint8)
SEGMENT_LABELS = np.array([("", *SEGMENT_NAMES).index(part.segment) for part in PARTS], np.uint8)
