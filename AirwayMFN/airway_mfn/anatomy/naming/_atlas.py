"""What anatomy says of the named bronchi: which parts each region has, and where they head."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from airway_mfn._errors import InputError

LOBE_WORDS = {
    "RUL": "right upper lobe",
    "RML": "right middle lobe",
    "RLL": "right lower lobe",
    "LUL": "left upper lobe",
    "LLL": "left lower lobe",
}
LOBES = tuple(LOBE_WORDS)
# A set of lobes is a number, with a bit for each in that order.
BIT_OF = {lobe: 1 << number for number, lobe in enumerate(LOBES)}
RIGHT_LOBES, LEFT_LOBES = 0b00111, 0b11000


@dataclass(frozen=True)
class Part:
    """Directions to the middle of its subtree, in LPS: from its own origin, and from the region's.

    `share` is its usual part of the region's length, and `absence` the log odds against lacking it.
    """

    name: str
    heading: tuple[float, float, float]
    bearing: tuple[float, float, float]
    share: float
    absence: float = 6.0


@dataclass(frozen=True)
class Region:
    """`trunks` are the groups of parts that usually share a bronchus."""

    parts: tuple[Part, ...]
    trunks: tuple[tuple[str, ...], ...] = ()
    rare_trunks: tuple[tuple[str, ...], ...] = ()

    def bits(self, names: Collection[str]) -> int:
        return sum(1 << number for number, part in enumerate(self.parts) if part.name in names)

    @property
    def whole(self) -> int:
        return (1 << len(self.parts)) - 1


RIGHT, LEFT = "RMB", "LMB"
RIGHT_BASE, LEFT_BASE = "right basal trunk", "left basal trunk"
# Directions and shares are rounded medians of ten or eleven patients' model-labelled trees.
REGIONS = {
    "RLL": Region(
        (
            # Where RB7 leaves first, the whole lobe would else pass for its basal trunk.
            Part("RB6", (-0.45, 0.85, 0.0), (-0.4, 0.85, -0.1), 0.2, 8.0),
            Part(RIGHT_BASE, (-0.4, 0.25, -0.9), (-0.45, 0.3, -0.85), 0.75),
        )
    ),
    "LUL": Region(
        (
            Part("LB1+2", (0.15, 0.1, 0.95), (0.4, -0.05, 0.9), 0.37),
            Part("LB3", (0.35, -0.8, 0.25), (0.65, -0.7, 0.2), 0.3),
            Part("Lingula", (0.7, -0.5, -0.4), (0.7, -0.5, -0.45), 0.25),
        ),
        (("LB1+2", "LB3"),),
        rare_trunks=(("LB3", "Lingula"),),
    ),
    "LLL": Region(
        (
            Part("LB6", (0.35, 0.95, 0.0), (0.4, 0.85, -0.15), 0.2),
            Part(LEFT_BASE, (0.4, 0.25, -0.9), (0.5, 0.25, -0.8), 0.75),
        )
    ),
    "RUL": Region(
        (
            Part("RB1", (-0.2, -0.2, 0.95), (-0.5, -0.15, 0.8), 0.35),
            Part("RB2", (-0.6, 0.5, 0.6), (-0.85, 0.3, 0.45), 0.3),
            Part("RB3", (-0.45, -0.85, -0.05), (-0.75, -0.6, 0.1), 0.33),
        ),
        (("RB1", "RB2"), ("RB1", "RB3"), ("RB2", "RB3")),
    ),
    "RML": Region(
        (
            Part("RB4", (-0.8, -0.55, -0.2), (-0.7, -0.6, -0.35), 0.42),
            Part("RB5", (-0.15, -0.9, -0.3), (-0.35, -0.85, -0.4), 0.55),
        )
    ),
    RIGHT_BASE: Region(
        (
            Part("RB7", (0.0, -0.15, -0.95), (-0.1, -0.15, -0.95), 0.17, 4.0),
            Part("RB8", (-0.75, -0.15, -0.6), (-0.7, -0.05, -0.7), 0.24),
            Part("RB9", (-0.65, 0.35, -0.65), (-0.6, 0.35, -0.75), 0.21),
            Part("RB10", (-0.15, 0.5, -0.85), (-0.25, 0.45, -0.85), 0.35),
        ),
        (("RB8", "RB9", "RB10"), ("RB9", "RB10"), ("RB8", "RB9")),
    ),
    "Lingula": Region(
        (
            Part("LB4", (0.85, -0.5, -0.1), (0.8, -0.45, -0.3), 0.52),
            Part("LB5", (0.55, -0.4, -0.7), (0.6, -0.4, -0.65), 0.43),
        )
    ),
    LEFT_BASE: Region(
        (
            Part("LB7+8", (0.7, -0.2, -0.65), (0.65, -0.05, -0.75), 0.28),
            Part("LB9", (0.65, 0.25, -0.7), (0.55, 0.25, -0.75), 0.26),
            Part("LB10", (0.1, 0.45, -0.9), (0.2, 0.35, -0.9), 0.41),
        ),
        (("LB9", "LB10"), ("LB7+8", "LB9")),
    ),
}

HEADINGS = {
    "RUL": (-0.8, -0.2, 0.55),
    "RML": (-0.5, -0.75, -0.4),
    "RLL": (-0.45, 0.4, -0.8),
    "LUL": (0.75, -0.5, 0.45),
    "LLL": (0.5, 0.35, -0.8),
    **{part.name: part.heading for region in REGIONS.values() for part in region.parts},
}
LOBE_OF = {
    **dict.fromkeys(("RUL", "RB1", "RB2", "RB3"), "RUL"),
    **dict.fromkeys(("RML", "RB4", "RB5"), "RML"),
    **dict.fromkeys(("RLL", "RB6", RIGHT_BASE, "RB7", "RB8", "RB9", "RB10"), "RLL"),
    **dict.fromkeys(("LUL", "LB1+2", "LB3", "Lingula", "LB4", "LB5"), "LUL"),
    **dict.fromkeys(("LLL", "LB6", LEFT_BASE, "LB7+8", "LB9", "LB10"), "LLL"),
}
SEGMENT_NAMES = tuple(name for name in LOBE_OF if name[1:2] == "B")
NAMES = ("Trachea", RIGHT, LEFT, "BronInt", *LOBES, "Lingula", *SEGMENT_NAMES)


def names_within(part: str) -> set[str]:
    """The part's own name, and every name below it."""
    parts = REGIONS.get(part, Region(())).parts
    return {part}.union(*(names_within(inner.name) for inner in parts))


def checked_lobes(names: str | Iterable[str]) -> tuple[str, ...]:
    """Short names in any letter case, apart or in one text, in the usual order. "none" is none."""
    words = set(
        re.findall(r"[^\s,;+&/]+", (names if isinstance(names, str) else " ".join(names)).upper())
    )
    if unknown := sorted(words - {*LOBES, "NONE"}):
        raise InputError(f"there is no lobe {unknown[0]!r}. Choose from {', '.join(LOBES)}.")
    if words >= set(LOBES):
        raise InputError("all five lobes cannot be absent")
    return tuple(lobe for lobe in LOBES if lobe in words)


def longest_stump_mm(tree_mm: float) -> float:
    """With less tree than this, a lobar bronchus supplies no lobe.

    The middle lobe usually has a twelfth of it, which on thick slices is as short as a stump.
    """
    return max(0.015 * tree_mm, min(45.0, 0.03 * tree_mm))
