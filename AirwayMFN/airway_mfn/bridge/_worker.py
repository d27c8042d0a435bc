"""Run some of the pipeline's stages for Slicer, in its child process."""

import functools
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn.anatomy._saved import SavedAnatomy
from airway_mfn.anatomy.lungs._lungs import lungs_of, surveyed
from airway_mfn.anatomy.lungs.survey._given_lobes import Numberings
from airway_mfn.anatomy.lungs.survey._survey import with_lungs
from airway_mfn.api._extraction import extraction_of, new_extraction
from airway_mfn.api._functions import as_read
from airway_mfn.bridge._exchange import (
    Data,
    Request,
    Task,
    append_event,
    read_data,
    read_request,
    write_data,
)
from airway_mfn.evaluation._comparison import compare_masks
from airway_mfn.extraction._analysis import analyse_mask
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.classifier._classify import NEGLIGIBLE
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._threads import using_threads
from airway_mfn.geometry._volume import bounds_mm, resample
from airway_mfn.io._model_file import SHIPPED_MODEL, model_digest, read_model
from airway_mfn.io.reading._lobe_masks import read_lobes
from airway_mfn.io.reading._values import read_ct
from airway_mfn.io.results._provenance import analysis_provenance, corrections_in, result_provenance


def serve(lines: Iterable[str]) -> None:
    """Each line is the JSON of a job's folder. They end when Slicer does."""
    for line in lines:
        _work(Path(json.loads(line)))


def _work(folder: Path) -> None:
    """If Slicer removes the folder, the next report of progress ends the process."""

    def progress(stage: str, share: float) -> None:
        append_event(folder, stage=stage, share=share)

    append_event(folder, pid=os.getpid())
    try:
        request, given = read_request(folder), read_data(folder / "given")
        reading = None if given.scan is None else read_ct(given.scan)
        made = _run(request, replace(given, scan=reading.image) if reading else given, progress)
        if reading and made.candidates:
            made = replace(made, candidates=as_read(made.candidates, reading))
        write_data(folder / "made", made)
    except InputError as error:
        append_event(folder, error=str(error))
    append_event(folder, done=True)


def _run(request: Request, given: Data, progress: Progress) -> Data:
    if request.task is Task.ANALYSIS:
        progress("Analysing the segment", 0.0)
        made = Data(candidates=analyse_mask(given.mask, given.scan), facts=analysis_provenance())
        return (
            _with_lungs(made, given, progress)
            if request.with_lungs and given.scan is not None
            else made
        )
    if request.task is Task.COMPARISON:
        progress("Comparing", 0.0)
        found = compare_masks(given.mask, given.reference)
        return Data(lines_mm=found.edges_mm, line_values=found.kinds, facts=asdict(found.scores))
    if request.task in (Task.EXPORT, Task.PLAN):
        progress("Exporting", 0.0)
        assert given.candidates is not None
        saved = SavedAnatomy(**given.facts["anatomy"])
        result = extraction_of(given.candidates, given.facts["provenance"], saved)
        folder = given.facts["folder"]
        if request.task is Task.EXPORT:
            # The exports first, since they are what can be refused.
            warnings = result.export(folder, ct=given.scan, **given.facts["options"])
            warnings += result.save(folder)
        else:
            assert given.route is not None
            route = replace(given.route, _tree=result.tree)
            warnings = result.save_plan(route, folder, case=given.facts["case"])
        return Data(facts={"warnings": warnings})
    with using_threads(request.threads):
        return _extract(request, given, progress)


def _extract(request: Request, given: Data, progress: Progress) -> Data:
    digest = model_digest(model_path := Path(request.model or SHIPPED_MODEL))
    pipeline = Pipeline(
        given.probability if given.scan is None else given.scan,
        read_model(model_path),
        request.device,
        progress,
    )
    if given.probability is not None:
        spacing_mm = pipeline.model.classifier.spacing_mm
        # Nodes pass through the scene between stages, and so stay in patient space.
        probability = _on_working_grid(given.probability, spacing_mm)
        pipeline = pipeline.given(probability=probability, zoom=1.0)
    if given.nodes is not None:
        pipeline = pipeline.given(nodes=given.nodes)
    if not pipeline.fixed:
        pipeline.outputs = _outputs_for(request.scan_key, digest, request.device)
    settings, made = request.settings, Data()
    if request.task is Task.NODES:
        return Data(nodes=pipeline.nodes(settings))
    if request.task is Task.CANDIDATES:
        candidates = pipeline.run(settings)
        made = Data(candidates=candidates, facts=result_provenance(digest, settings, candidates))
        if request.with_lungs:
            made = _with_lungs(made, given, progress)
    if request.with_probability:
        made = replace(made, probability=pipeline.probability(settings).dense().to_image())
    if request.with_graph:
        graph, values = pipeline.evidence(settings).graph, pipeline.edge_probability(settings)
        judged = np.isfinite(values)
        lines_mm = graph.nodes.position_mm[graph.edges[judged]] / pipeline.zoom(settings)
        made = replace(made, lines_mm=lines_mm, line_values=values[judged])
    return made


def _with_lungs(made: Data, given: Data, progress: Progress) -> Data:
    """Slicer replays the corrections itself, and so gets the candidates without them."""
    progress("Measuring the lungs", 0.0)
    assert made.candidates is not None
    corrected = new_extraction(made.candidates, made.facts, corrections_in(given.facts))
    found = with_lungs(corrected._outcome, given.scan, _given_lobes(given))
    candidates = surveyed(replace(made.candidates, findings=found.findings), lungs_of(found))
    facts = {**made.facts, "lobes": "found" if given.lobes is None else "given"}
    return replace(made, candidates=candidates, facts=facts)


def _given_lobes(given: Data) -> Numberings:
    """As if read from a Slicer segmentation's file, whose fields are among the facts."""
    if given.lobes is None:
        return ()
    for key, value in given.facts["lobe_fields"].items():
        given.lobes.SetMetaData(key, value)
    return read_lobes(given.lobes)


@functools.lru_cache(1)
def _outputs_for(*_inputs: str) -> dict[str, Any]:
    """Filled by the pipeline, and kept for as long as the scan, the model and the device stay."""
    return {}


def _on_working_grid(image: sitk.Image, spacing_mm: float) -> SparseVolume:
    """It may have come from another classifier."""
    probability = resample(image, *bounds_mm(image), spacing_mm, outside=0)
    if not (probability.values.min() > -0.01 and probability.values.max() < 1.01):
        raise InputError("A probability volume must have values from 0 to 1.")
    return SparseVolume.of(probability.with_values(probability.values.clip(0, 1)), NEGLIGIBLE)
