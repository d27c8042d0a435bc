"""The columns of each table. Those that came later go last, for programs that count them."""

from collections.abc import Iterable
from dataclasses import replace

from airway_mfn.anatomy.glossary import _of_scan as of_scan
from airway_mfn.anatomy.glossary._figure import COUNT, Figure, absolute, by_key
from airway_mfn.anatomy.glossary._of_parts import (
    BRANCH,
    BRONCHUS,
    DENSITY,
    IS_ESTIMATE,
    LOBE,
    SITE,
    SPAN,
)
from airway_mfn.anatomy.lungs.figures._artery_ratios import ARTERY_MEASURES
from airway_mfn.anatomy.measuring._measurements import BRANCH_MEASURES
from airway_mfn.anatomy.measuring._summary import GROUP_MEANS

Columns = dict[str, Figure]

SCANS = "cohort.csv"
BRANCHES = "cohort-branches.csv"
BRONCHI = "cohort-bronchi.csv"
LOBES = "cohort-lobes.csv"
_FIRST_DENSITIES = ("volume_ml", "mean_hu", "laa950_percent", "perc15_hu")

_OTHERS = by_key(
    Figure("name", "Scan", "", "The scan's name"),
    Figure("scan", "Scan", "", "The scan's `name` in cohort.csv"),
    Figure(
        "status",
        "Status",
        "",
        "ok, doubtful (it has warnings) or failed (it has no result). Filter by `verdict` instead.",
    ),
    Figure(
        "named_segments",
        "Named segments",
        COUNT,
        "The number of segments with airways, of 18",
        absolute(1),
    ),
    Figure("warnings", "Warnings", "", "The messages of the findings that are not routine"),
    Figure("error", "Error", "", "Why it has no result"),
    Figure("format_version", "Format", "", "The version of this file's format"),
    Figure(
        "verdict",
        "Verdict",
        "",
        "good, check (it needs checking) or failed (it has no usable tree)",
    ),
    Figure("verdict_reasons", "Reasons", "", "The messages of the findings that made the verdict"),
    Figure("reviewed", "Reviewed", "", "Whether someone has settled all its places to review"),
    Figure("mucus_plugs", "Plugs", COUNT, "The number of plugs, scored or not", absolute(1)),
    Figure("why_empty", "Why empty", "", "For the figures that are empty, the reason"),
    Figure("mucus_band", "Mucus band", "", "The band of `mucus_score`: 0, 1 to 2, or 3 or more"),
    Figure("estimated_lobes", "Estimated lobes", "", "The blocked and the airless lobes"),
    Figure("findings", "Findings", "", "The codes of its findings, with spaces between them"),
    Figure("release", "Release", "", "The version of AirwayMFN that extracted it"),
    Figure("model_sha256", "Model", "", "The checksum of the model that extracted it"),
    Figure("doubtful_places", "Places to review", COUNT, "The number of places left to review"),
    Figure("corrections", "Corrections", COUNT, "The changes made by hand to its tree or names"),
)


def _chosen(known: Columns, keys: Iterable[str]) -> Columns:
    return {key: known.get(key) or _OTHERS[key] for key in keys}


def scan_columns(*, has_lungs: bool) -> Columns:
    first_of_lungs = (
        *of_scan.WITH_LUNGS,
        "mucus_plugs",
        *(key for key, own in of_scan.DENSITIES.items() if own.path[-1] in _FIRST_DENSITIES),
        *("why_empty", "mucus_band", "estimated_lobes"),
    )
    keys = (
        *("name", "status", "airway_count", "length_mm", "volume_ml", "pi10_mm", "named_segments"),
        *of_scan.LOBE_LENGTHS,
        *("warnings", "error", "format_version", "verdict", "verdict_reasons", "reviewed"),
        "n_pi10_mm",
        *first_of_lungs * has_lungs,
        *("findings", "resolved_airway_count", "release", "model_sha256"),
        *of_scan.FACTS,
        *of_scan.OF_LEVELS,
        *[*of_scan.DENSITIES, *of_scan.OF_FISSURES] * has_lungs,
        *("doubtful_places", "corrections", "why_empty"),
    )
    return _chosen(of_scan.SCAN_FIGURES, keys)


def _long(known: Columns, keys: Iterable[str]) -> Columns:
    return _chosen(known, ("scan", "verdict", *keys, "why_empty", "format_version"))


LONG_TABLES = {
    BRANCHES: _long(
        BRANCH,
        (
            *("id", "parent", "generation", "segment_generation", "name", "lobe", "segment"),
            *("subsegment", "belief", "length_mm", *BRANCH_MEASURES, *ARTERY_MEASURES),
        ),
    ),
    BRONCHI: _long(BRONCHUS, BRONCHUS),
    LOBES: _long(LOBE, LOBE),
}
_GROUP = by_key(
    *of_scan.OF_TREE.values(),
    *(
        own
        for key in GROUP_MEANS
        for own in of_scan.counted(
            replace(BRANCH[key], meaning=f"{BRANCH[key].meaning}: the mean over the branches")
        )
    ),
    Figure("group", "", "", "The whole tree, a generation or a lobe"),
    Figure("path", "Path", "", "The segment along which the path runs"),
    BRANCH["segment_generation"],
)
# What the tables in each result's own folder can hold. A group's figures have no limits.
RESULT_TABLES = {
    name: {key: replace(own, limit=None, normal=None) for key, own in (_OTHERS | known).items()}
    for name, known in {
        "branches.csv": BRANCH,
        "summary.csv": _GROUP,
        "paths.csv": _GROUP,
        "lungs.csv": DENSITY
        | by_key(IS_ESTIMATE, Figure("group", "", "", "Both lungs, a lung, a lobe or a segment")),
        "lobes.csv": LOBE,
        "plugs.csv": SPAN,
        "sites.csv": SITE,
    }.items()
}
