"""The figures of a whole scan."""

from collections.abc import Iterator
from dataclasses import replace

from airway_mfn.anatomy.glossary import _normal_ranges as normal
from airway_mfn.anatomy.glossary._figure import (
    COUNT,
    RATIO,
    Figure,
    Limit,
    absolute,
    by_key,
    percent,
)
from airway_mfn.anatomy.glossary._of_parts import (
    BRANCH,
    BRONCHUS,
    COMPLETENESS,
    DENSITY,
    LOBE_DENSITY,
)
from airway_mfn.anatomy.lungs._parts import FISSURES, SIDES
from airway_mfn.anatomy.measuring._bronchi import LEVEL_FIGURES
from airway_mfn.anatomy.naming._atlas import LOBE_WORDS

# Repeatability limits of each level: diameter, lumen area, then wall thickness and wall area where
# it has them, and narrowing. Those of percentages are in points, and the others in percent.
_LEVEL_LIMITS = {
    "trachea": (1, 2),
    "main": (3, 7, 3),
    "lobar": (7, 14, 15, 5, 6),
    "segmental": (5, 9, 11, 4, 6),
    "subsegmental": (4, 7, 19, 4, 3),
}
_NORMAL = {
    "trachea_diameter_mm": normal.TRACHEA,
    "subsegmental_wall_area_percent": normal.SUBSEGMENTAL_WALL,
    "pi10_mm": normal.PI10,
    "lungs_volume_ml": normal.LUNG_VOLUME,
    "lungs_laa950_percent": normal.LAA950,
    "airway_to_lung_ratio": normal.AIRWAY_TO_LUNG,
    "median_lumen_to_artery": normal.LUMEN_TO_ARTERY,
}


def _at(where: tuple[str, ...], *figures: Figure, prefix: str = "") -> Iterator[Figure]:
    """Each has its own key there, and gets the prefix here."""
    for own in figures:
        key = f"n_{prefix}{own.key[2:]}" if own.key.startswith("n_") else prefix + own.key
        yield replace(own, key=key, normal=_NORMAL.get(key), path=(*where, own.key))


def counted(figure: Figure, things: str = "branches") -> tuple[Figure, Figure]:
    """With the column that says how many it is over."""
    meaning = f"The number of {things} behind the figure that it is named after"
    return figure, Figure(f"n_{figure.key}", "n", COUNT, meaning)


def _of_level(level: str) -> Iterator[Figure]:
    words = "the trachea" if level == "trachea" else f"the {level} bronchi"
    for key, amount in zip(LEVEL_FIGURES[level], _LEVEL_LIMITS[level], strict=True):
        own = BRANCH.get(key) or BRONCHUS[key]
        title, meaning = f"{own.title} of {words}", f"{own.meaning}: the mean over {words}"
        figure = replace(own, title=title, meaning=meaning, limit=Limit(amount, own.unit != "%"))
        where = ("summary", "by_level", level)
        yield from _at(where, *counted(figure, "named bronchi"), prefix=f"{level}_")


def _of_part(
    figures: dict[str, Figure], where: tuple[str, ...], prefix: str, words: str
) -> Iterator[Figure]:
    for own in figures.values():
        figure = replace(own, title=f"{own.title} of {words}", meaning=f"{own.meaning}, in {words}")
        yield from _at(("summary", "lungs", *where), figure, prefix=prefix)


OF_TREE = by_key(
    *_at(
        ("summary",),
        Figure("airway_count", "Airways", COUNT, "The number of branches", percent(18)),
        Figure(
            "resolved_airway_count",
            "Airways that the scan resolves",
            COUNT,
            "The number of branches, in which short, narrow or doubtful twigs count for less",
            percent(14),
        ),
        Figure(
            "length_mm", "Length of the tree", "mm", "The length of all centerlines", percent(13)
        ),
        Figure(
            "volume_ml", "Volume of the airways", "mL", "The volume of the open lumen", percent(7)
        ),
        *counted(
            Figure(
                "pi10_mm",
                "Pi10",
                "mm",
                "The square root of the wall area of a bronchus with an inner perimeter of 10 mm, "
                "by regression",
                percent(4),
            )
        ),
    ),
)
OF_LEVELS = by_key(*(figure for level in LEVEL_FIGURES for figure in _of_level(level)))
LOBE_LENGTHS = by_key(
    *(
        figure
        for lobe, words in LOBE_WORDS.items()
        for figure in _at(
            ("summary", "by_lobe", lobe),
            Figure(
                "length_mm",
                f"Length in the {lobe}",
                "mm",
                f"The length of the centerlines in the {words}",
                percent(17),
            ),
            prefix=f"{lobe}_",
        )
    )
)
WITH_LUNGS = by_key(
    *_at(
        ("summary",),
        *counted(
            Figure(
                "airway_to_lung_ratio",
                "Airway-to-lung ratio",
                RATIO,
                "The geometric mean of 19 lumen diameters, over the cube root of the lungs' volume",
                percent(4),
            ),
            "measured sites",
        ),
        Figure(
            "mucus_score",
            "Mucus score, of 18",
            COUNT,
            "The number of segments with a scored plug",
            absolute(1),
        ),
        *counted(
            Figure(
                "median_lumen_to_artery",
                "Median of lumen / artery",
                RATIO,
                "The median of the lumen's diameter over that of the artery alongside",
                percent(10),
            )
        ),
        *counted(
            Figure(
                "bronchiectasis_by_ratio_percent",
                "Bronchi as wide as their artery or wider",
                "%",
                "The share of branches whose lumen is at least as wide as their artery",
                absolute(11),
            )
        ),
        *counted(
            Figure(
                "bronchiectasis_by_taper_percent",
                "Bronchi without taper",
                "%",
                "The share of branches that are as wide as the bronchus 2 cm further up",
                absolute(5),
            )
        ),
    )
)
OF_BOTH_LUNGS = by_key(*_of_part(DENSITY, (), "lungs_", "both lungs"))
DENSITIES = OF_BOTH_LUNGS | by_key(
    *(f for s in SIDES for f in _of_part(DENSITY, ("by_lung", s), f"{s}_lung_", f"the {s} lung")),
    *(f for n in LOBE_WORDS for f in _of_part(LOBE_DENSITY, ("by_lobe", n), f"{n}_", f"the {n}")),
)
OF_FISSURES = by_key(
    *(
        replace(
            COMPLETENESS,
            key=f"{name.replace(' ', '_')}_{COMPLETENESS.key}",
            title=f"Completeness of the {name} fissure",
            path=("summary", "lungs", COMPLETENESS.key, name),
        )
        for name in FISSURES
    )
)
FACTS = by_key(
    *_at(
        ("scan",),
        Figure("slice_spacing_mm", "Slice spacing", "mm", "The distance between slices"),
        Figure(
            "slice_thickness_mm",
            "Slice thickness",
            "mm",
            "As DICOM states it. A volume file does not, so there it is the spacing, unless the "
            "image shows its slices to be thicker.",
        ),
        Figure("pixel_mm", "Pixel", "mm", "The larger side of a pixel within a slice"),
        Figure("noise_hu", "Noise", "HU", "The standard deviation of the air in the trachea"),
    ),
    *_at(
        ("provenance",),
        Figure("kernel", "Kernel", "", "The reconstruction kernel. Only DICOM files name it."),
    ),
)
SCAN_FIGURES = OF_TREE | OF_LEVELS | LOBE_LENGTHS | WITH_LUNGS | DENSITIES | OF_FISSURES | FACTS
