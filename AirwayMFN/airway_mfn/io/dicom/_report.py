"""sr.dcm: the main figures as a measurement report (DICOM PS3.16, TID 1500)."""

from collections.abc import Mapping
from typing import Any

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from airway_mfn._notice import NOTICE, VERSION
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.measuring._bronchi import named_bronchi
from airway_mfn.io.dicom._segmentation import concept
from airway_mfn.io.dicom._source import MAKER, Source, new_series
from airway_mfn.io.results._result_files import measurements_of, rounded
from airway_mfn.io.results._slicer_files import AIRWAY_SEGMENTS, LOBE_SEGMENTS, Segment

_SERIES_NUMBER = 9002
# DICOM keeps the prefix 99 for local codes. Ours stand for the figures that it has no code for.
_SCHEME = "99AIRWAYMFN"
_MILLILITRE = Code("ml", "UCUM", "milliliter")
_MM = codes.UCUM.Millimeter
_HU = codes.UCUM.HounsfieldUnit
_PERCENT = codes.UCUM.Percent
_NONE = codes.UCUM.NoUnits
# By their keys in a summary.
_FIGURES = {
    "volume_ml": (codes.SCT.Volume, _MILLILITRE),
    "length_mm": (codes.SCT.Length, _MM),
    "airway_count": (Code("AIRWAY_COUNT", _SCHEME, "Airway count"), _NONE),
    "pi10_mm": (Code("PI10", _SCHEME, "Pi10"), _MM),
    "airway_to_lung_ratio": (Code("AIRWAY_TO_LUNG", _SCHEME, "Airway-to-lung ratio"), _NONE),
    "mucus_score": (Code("MUCUS_SCORE", _SCHEME, "Mucus score"), _NONE),
    "mean_hu": (codes.DCM.MeanAttenuationCoefficient, _HU),
    "laa950_percent": (Code("LAA950", _SCHEME, "Share of lung below -950 HU"), _PERCENT),
    "perc15_hu": (Code("PERC15", _SCHEME, "15th percentile of attenuation"), _HU),
}
_BRONCHI = {
    "Trachea": codes.SCT.Trachea,
    "RMB": codes.SCT.RightMainBronchus,
    "LMB": codes.SCT.LeftMainBronchus,
}


def report_of(
    outcome: Outcome, source: Source, segmentation: hd.seg.Segmentation
) -> hd.sr.EnhancedSR:
    summary, airways = outcome.summary, AIRWAY_SEGMENTS[0]
    said = [NOTICE, f"Verdict: {outcome.verdict.grade.words}.", *outcome.verdict.reasons]
    figures = _measurements(summary) + _diameters(outcome)
    groups: list[Any] = [_group(airways, segmentation, figures, [*said, *outcome.warnings])]
    if lungs := summary.get("lungs"):
        drawn = {own.SegmentLabel for own in segmentation.SegmentSequence}
        for lobe in (own for own in LOBE_SEGMENTS if own.name in drawn):
            row = lungs["by_lobe"][lobe.name]
            notes = ["The extent of this lobe is an estimate."] * row["is_estimate"]
            groups.append(_group(lobe, segmentation, _measurements(row), notes))
        groups.append(
            hd.sr.MeasurementsAndQualitativeEvaluations(
                hd.sr.TrackingIdentifier(hd.UID(), "Both lungs"),
                finding_sites=[hd.sr.FindingSite(codes.SCT.Lung, codes.SCT.Bilateral)],
                measurements=_measurements(lungs),
            )
        )
    device = hd.sr.DeviceObserverIdentifyingAttributes(hd.UID(), MAKER)
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        codes.LN.CTUnspecifiedBodyRegion,
        groups,
    )
    return hd.sr.EnhancedSR(
        evidence=[*source.headers.values(), segmentation],
        content=content,
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_SCHEME, MAKER)],
        **new_series(_SERIES_NUMBER, f"Airway figures. {NOTICE}"),
    )


def _measurements(figures: Mapping[str, Any]) -> list[hd.sr.Measurement]:
    return [
        hd.sr.Measurement(name, rounded(figures[key], key), unit)
        for key, (name, unit) in _FIGURES.items()
        if figures.get(key) is not None
    ]


def _diameters(outcome: Outcome) -> list[hd.sr.Measurement]:
    branches = [
        {**vars(branch), "length_mm": branch.length_mm, "measurements": measurements_of(own)}
        for branch, own in zip(outcome.tree.branches, outcome.measured, strict=True)
    ]
    diameters = {row["bronchus"]: row["diameter_mm"] for row in named_bronchi(branches)}
    return [
        hd.sr.Measurement(
            codes.SCT.Diameter,
            rounded(diameters[name]),
            _MM,
            finding_sites=[hd.sr.FindingSite(site)],
        )
        for name, site in _BRONCHI.items()
        if diameters.get(name) is not None
    ]


def _group(
    segment: Segment,
    segmentation: hd.seg.Segmentation,
    measurements: list[hd.sr.Measurement],
    comments: list[str],
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    assert segment.structure is not None
    (number,) = segmentation.get_segment_numbers(segment_label=segment.name)
    side = concept(segment.side) if segment.side else None
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(
            segmentation.SegmentSequence[number - 1].TrackingUID, segment.name
        ),
        referenced_segment=hd.sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_series=hd.sr.SourceSeriesForSegmentation(
                segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID
            ),
        ),
        algorithm_id=hd.sr.AlgorithmIdentification(MAKER, VERSION),
        finding_sites=[hd.sr.FindingSite(concept(segment.structure), side)],
        measurements=measurements,
    )
    for comment in dict.fromkeys(comments):
        # The file has the series' character set, which may hold no more than ASCII.
        text = comment.encode("ascii", "replace").decode()
        group[0].ContentSequence.append(hd.sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS"))
    return group
