"""The figures of a branch, of a named bronchus, of a part of the lungs and of a span."""

from dataclasses import replace

from airway_mfn.anatomy.glossary._figure import COUNT, RATIO, Figure, absolute, by_key, percent

_ID = "The `id` of the branch"

BRANCH = by_key(
    Figure("id", "Branch", "", "The branch's number within its scan. Corrections change it."),
    Figure("parent", "Parent", "", f"{_ID} that it leaves. The trachea has none."),
    Figure("name", "Name", "", "Its anatomical name, or the one that you gave it"),
    Figure("lobe", "Lobe", "", "The lobe that it is or supplies: RUL, RML, RLL, LUL or LLL"),
    Figure("segment", "Segment", "", "The segment that it supplies, such as RB1"),
    Figure("subsegment", "Subsegment", "", "The subsegment that it supplies, such as RB1a"),
    Figure("generation", "Generation", COUNT, "The number of forks between the trachea and it"),
    Figure(
        "segment_generation",
        "Generation in the segment",
        COUNT,
        "The number of forks between its segmental bronchus and it",
    ),
    Figure("belief", "Belief", RATIO, "The belief that it is an airway, from 0 to 1"),
    Figure(
        "name_belief",
        "Belief in the name",
        RATIO,
        "How sure its name is, from 0 to 1. It is not calibrated.",
    ),
    Figure("length_mm", "Length", "mm", "The length along the centerline, from fork to fork"),
    Figure("mean_radius_mm", "Mean radius", "mm", "The lumen's mean radius, where it is seen open"),
    Figure("lumen_area_mm2", "Lumen area", "mm²", "The lumen's median area over its sections"),
    Figure("diameter_mm", "Lumen diameter", "mm", "The diameter of a circle with the lumen's area"),
    Figure("min_diameter_mm", "Least diameter", "mm", "The median of the sections' least chords"),
    Figure(
        "max_diameter_mm", "Greatest diameter", "mm", "The median of the sections' longest chords"
    ),
    Figure("wall_thickness_mm", "Wall", "mm", "The wall's thickness, where lung lies behind it"),
    Figure("wall_area_percent", "Wall area", "%", "The wall's share of the area of lumen and wall"),
    Figure("taper_percent_per_mm", "Taper", "%/mm", "The fall in diameter along it, over its mean"),
    Figure("tortuosity", "Tortuosity", RATIO, "Its length over the distance between its ends"),
    Figure("branching_angle_deg", "Angle", "°", "The angle between its parent's end and its start"),
    Figure("narrowest_diameter_mm", "Narrowest", "mm", "The lumen's diameter where that is least"),
    Figure("narrowest_at_mm", "Narrowest at", "mm", "How far that place is from its start"),
    Figure(
        "stenosis_percent",
        "Stenosis",
        "%",
        "The greatest loss of area against the lumen on both sides. Taper alone gives 0.",
    ),
    Figure("artery_diameter_mm", "Artery", "mm", "The diameter of the artery alongside"),
    Figure("lumen_to_artery", "Lumen / artery", RATIO, "The lumen's diameter over the artery's"),
    Figure("outer_to_artery", "Outer / artery", RATIO, "The outer diameter over the artery's"),
    Figure("wall_to_artery", "Wall / artery", RATIO, "The wall over the artery's diameter"),
    Figure("bronchiectasis_by_ratio", "Dilated", "", "1 if it is as wide as its artery, or else 0"),
    Figure(
        "bronchiectasis_by_taper",
        "Without taper",
        "",
        "1 if it is as wide as the bronchus 2 cm further up in its segment, or else 0",
    ),
)

_OF_PIECES = {
    "diameter_mm": percent(18),
    "lumen_area_mm2": percent(35),
    "wall_thickness_mm": percent(34),
    "wall_area_percent": absolute(10),
    "min_diameter_mm": percent(17),
    "max_diameter_mm": percent(22),
    "artery_diameter_mm": percent(33),
    "lumen_to_artery": percent(35),
}
BRONCHUS = by_key(
    Figure("bronchus", "Bronchus", "", "Its anatomical name, such as RMB, RUL, RB1 or RB1a"),
    Figure(
        "level",
        "Level",
        "",
        "trachea, main, intermediate (BronInt and Lingula), lobar, segmental or subsegmental",
    ),
    Figure("parent_bronchus", "Parent", "", "The nearest named bronchus above it"),
    BRANCH["lobe"],
    BRANCH["segment"],
    Figure("branch", "Branch", "", f"{_ID} with which it begins"),
    Figure("pieces", "Pieces", COUNT, "The number of pieces into which side branches cut it"),
    Figure("length_mm", "Length", "mm", "The length of all its pieces", absolute(11)),
    *(
        replace(own, meaning=f"{own.meaning}, as a mean by length over its pieces", limit=limit)
        for own, limit in ((BRANCH[key], limit) for key, limit in _OF_PIECES.items())
    ),
    replace(BRANCH["narrowest_diameter_mm"], limit=percent(17)),
    replace(BRANCH["stenosis_percent"], limit=absolute(23)),
    Figure(
        "narrowing_percent",
        "Narrowing",
        "%",
        "The tapering between generations: how much less its diameter is than that of its "
        "bronchus one level up",
        absolute(16),
    ),
)

# Each row ends with two repeatability limits: that of one lung or both, and that of any lobe.
_DENSITIES = (
    ("volume_ml", "Volume", "mL", "The volume, with the vessels inside", percent(1), percent(8)),
    ("mean_hu", "Mean density", "HU", "The mean attenuation", absolute(4), absolute(6)),
    ("laa950_percent", "LAA-950", "%", "The share below -950 HU", absolute(11), absolute(12)),
    ("perc15_hu", "Perc15", "HU", "The 15th percentile of attenuation", absolute(51), absolute(54)),
    ("laa910_percent", "LAA-910", "%", "The share below -910 HU", absolute(11), absolute(12)),
    ("laa856_percent", "LAA-856", "%", "The share at or below -856 HU", absolute(7), absolute(8)),
    ("haa600_percent", "HAA-600", "%", "The share above -600 HU", absolute(2), absolute(2)),
    ("mass_g", "Mass", "g", "The volume times (1 + mean HU / 1000)", percent(3), percent(12)),
)
DENSITY = by_key(*(Figure(*row[:4], limit=row[4]) for row in _DENSITIES))
LOBE_DENSITY = by_key(*(Figure(*row[:4], limit=row[5]) for row in _DENSITIES))
COMPLETENESS = Figure(
    "fissure_completeness_percent",
    "Fissure completeness",
    "%",
    "The share of the border that has a fissure",
    absolute(7),
)
IS_ESTIMATE = Figure(
    "is_estimate", "Estimated", "", "Whether it is a blocked or airless lobe, with a rough outline"
)
LOBE = by_key(
    Figure("lobe", "Lobe", "", "RUL, RML, RLL, LUL or LLL"),
    *LOBE_DENSITY.values(),
    IS_ESTIMATE,
    Figure("neighbour", "Neighbour", "", "The lobe of the same lung that it is compared with"),
    *(
        Figure(
            f"laa{hu}_difference_points",
            f"LAA-{hu} less the neighbour's",
            "points",
            f"Its share below -{hu} HU less that of its neighbour",
            absolute(amount),
        )
        for hu, amount in ((950, 3), (910, 4))
    ),
    replace(COMPLETENESS, meaning="The share of its border with other lobes that has a fissure"),
)

SPAN = by_key(
    Figure("branch", "Branch", "", f"{_ID} in which the span starts"),
    *(
        Figure(f"{axis}_mm", side, "mm", f"The place of its middle, toward the patient's {words}")
        for axis, side, words in zip("xyz", "LPS", ("left", "back", "head"), strict=True)
    ),
    Figure("length_mm", "Length", "mm", "The length over which no open lumen is seen"),
    *(BRANCH[key] for key in ("lobe", "segment", "generation", "segment_generation")),
    Figure("is_scored", "In the score", "", "Whether it counts in `mucus_score`"),
    Figure("is_plug", "A plug", "", "Whether it looks like a plug, or you accepted it as one"),
)
SITE = by_key(
    Figure("site", "Site", "", "A site of the airway-to-lung ratio. sRB1 is RB1's subsegments."),
    BRANCH["diameter_mm"],
    Figure("is_measured", "Measured", "", "Whether that is from sections, and not an estimate"),
)
