"""methods.md: a paragraph for a paper, from what each result says of how it was made."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airway_mfn._notice import NOTICE, RESULT_FORMAT, VERSION
from airway_mfn._settings import DEFAULTS, Drawing, Method, Network, Wall
from airway_mfn.anatomy.findings._verdict import Grade

_REFERENCES = {
    "software": "The AirwayMFN developers. AirwayMFN [computer program]. BSD 3-Clause licence.",
    "mfn": "Selvan et al. Mean Field Network based Graph Refinement with application to Airway "
    "Tree Extraction.",
    "smoothing": "Selvan et al. Extraction of Airways with Probabilistic State-space Models and "
    "Bayesian Smoothing. 2017.",
    "crf": "Krähenbühl and Koltun. Efficient Inference in Fully Connected CRFs with Gaussian Edge "
    "Potentials.",
    "ratio": "Smith et al. JAMA 2020;323:2268.",
    "mucus": "Dunican et al. J Clin Invest 2018;128:997.",
}
_SCANS = (
    "Airway trees were extracted from {count} chest CT {scans} with AirwayMFN {releases} "
    "[software]."
)
_MEASURES = (
    "Bronchi were named automatically, down to the subsegments. Lumen and wall were measured by "
    "fitting a blurred ring to cross-sections clear of forks. Values were averaged over the named "
    "bronchi of each level. Pi10 was regressed on bronchi with inner perimeters of 6 to 30 mm."
)
_LUNGS = (
    "Attenuation was counted on the unfiltered voxels. The airway-to-lung ratio was taken over 19 "
    "sites, after Smith et al. [ratio], and mucus plugs were scored over 18 segments, after "
    "Dunican et al. [mucus]."
)


def steps_of(provenance: Mapping[str, Any]) -> Iterator[str]:
    """The sentences that are true of one result."""
    settings = provenance["settings"]
    if (method := settings.get("method")) == "analyze":
        yield "The tree was traced in a given mask."
    else:
        yield from _extraction_steps(method, settings, provenance.get("model_sha256") or "")
    yield _MEASURES
    if lobes := provenance.get("lobes"):
        yield (
            "Lobes were taken from given masks."
            if lobes == "given"
            else "Lungs and lobes were segmented from the airways and the fissures."
        )
        yield _LUNGS


def _extraction_steps(method: str, settings: Mapping[str, Any], model: str) -> Iterator[str]:
    if settings.get("tissue_model"):
        yield (
            "Tissue thresholds came from an inverted Dirichlet mixture of at most "
            f"{settings['tissue_components']} components, fitted to each scan."
        )
    yield f"A convolutional network (model {model[:12]}) gave each voxel's airway probability."
    if method == Method.REGION_GROWING:
        yield "The tree was grown from the trachea through that probability."
    elif method == Method.SMOOTHING:
        yield "Branches were tracked by Bayesian smoothing [smoothing]."
    else:
        kind = "the published" if settings.get("network") == Network.PAPER else "an extended"
        kind = kind if "network" in settings else "a"
        how = "belief propagation" if settings.get("belief_propagation") else "its probabilities"
        sensitivity = settings["sensitivity"]
        usual = " (the default)" * (sensitivity == DEFAULTS.sensitivity)
        yield (
            "Branches were tracked by Bayesian smoothing [smoothing] and connected by "
            f"{kind} mean field network [mfn]."
        )
        yield f"The tree was pruned by {how}, at a sensitivity of {sensitivity:g}{usual}."
    if settings.get("lumen") == Drawing.SPHERES:
        yield "The lumen was drawn as spheres along the centerlines."
    elif settings.get("crf"):
        labelled = settings.get("wall") == Wall.LABELLED
        wall = "the outline of the training masks" if labelled else "the physical wall"
        yield (
            f"The lumen was refined to {wall} by {settings['crf_iterations']} iterations of a "
            "dense conditional random field [crf]."
        )


def methods_text(rows: Sequence[Mapping[str, Any]], steps: Sequence[Sequence[str]]) -> str:
    """`rows` are those of cohort.csv, and `steps` each result's sentences."""
    done = [row for row in rows if not row["error"]]
    counts = Counter(step for own in steps for step in own)
    # Where scans differ, the alternatives stand side by side.
    order = {step: number for own in steps for number, step in enumerate(own)}
    sentences = [
        _SCANS.format(
            count=len(done),
            scans="scan" if len(done) == 1 else "scans",
            releases=" and ".join(sorted({row["release"] for row in done})) or VERSION,
        ),
        *_scanning(done),
        *(
            step if counts[step] == len(done) else f"{step[:-1]} ({counts[step]} of the scans)."
            for step in sorted(counts, key=order.__getitem__)
        ),
        *_checking(rows, done),
    ]
    text = " ".join(sentences)
    cited = [*dict.fromkeys(re.findall(rf"\[({'|'.join(_REFERENCES)})\]", text))]
    for number, key in enumerate(cited, 1):
        text = text.replace(f"[{key}]", f"[{number}]")
    references = "\n".join(f"{n}. {_REFERENCES[key]}" for n, key in enumerate(cited, 1))
    return (
        f"<!-- AirwayMFN {VERSION}, format {RESULT_FORMAT} -->\n# Methods\n\n{text}\n\n"
        f"## References\n\n{references}\n\n{NOTICE}\n"
    )


def _scanning(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if known := [row for row in rows if row["slice_spacing_mm"]]:
        thickness, spacing = (
            " to ".join(
                dict.fromkeys(f"{end(row[key] for row in known):.3g}" for end in (min, max))
            )
            for key in ("slice_thickness_mm", "slice_spacing_mm")
        )
        yield f"Slices were {thickness} mm thick and {spacing} mm apart."
    # A file can put anything there, and it must not become markup.
    if kernels := Counter(
        re.sub(r"[^\w +.-]", " ", own["kernel"]) for own in rows if own["kernel"]
    ):
        named = ", ".join(f"{kernel} (n = {count})" for kernel, count in kernels.most_common())
        yield f"The scans that named their kernel had {named}."


def _checking(
    rows: Sequence[Mapping[str, Any]], done: Sequence[Mapping[str, Any]]
) -> Iterator[str]:
    grades = Counter(row["verdict"] for row in done)
    yield (
        f"The automatic quality check graded {grades[Grade.GOOD]} as good, {grades[Grade.CHECK]} "
        f"as needing checking and {grades[Grade.FAILED]} as failed."
    )
    if lost := len(rows) - len(done):
        yield f"A further {lost} could not be processed."
    corrected, reviewed = (
        sum(bool(row[key]) for row in done) for key in ("corrections", "reviewed")
    )
    yield (
        f"Corrections were made by hand in {corrected or 'none'} of the results. The places that "
        f"the program listed for review were all settled in {reviewed or 'none'}."
    )
