"""Run some of the pipeline's stages for Slicer, in its child process."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from airway_mfn._compute import computing_on
from airway_mfn._errors import InputError
from airway_mfn._extraction import extraction_of
from airway_mfn._progress import Progress
from airway_mfn.extraction._pipeline import airway_probability, trace_airways
from airway_mfn.extraction._roi import find_chest
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.io._backdrop import backdrop_of
from airway_mfn.io._candidates_file import Findings
from airway_mfn.io._exchange import Data, Request, append_event, read_data, read_request, write_data
from airway_mfn.io._findings import findings_of_mask
from airway_mfn.io._images import read_volume
from airway_mfn.io._model_file import SHIPPED_MODEL, model_digest, read_model
from airway_mfn.io._result_files import analysis_provenance, result_provenance
from airway_mfn.learning._comparison import compare_masks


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
        made = _run(read_request(folder), read_data(folder / "given"), progress)
        write_data(folder / "made", made)
    except InputError as error:
        append_event(folder, error=str(error))
    append_event(folder, done=True)


def _run(request: Request, given: Data, progress: Progress) -> Data:
    if request.stages == ("analysis",):
        progress("Analysing the segment", 0.0)
        return Data(findings=findings_of_mask(given.mask, given.scan), facts=analysis_provenance())
    if request.stages == ("comparison",):
        progress("Comparing", 0.0)
        found = compare_masks(given.mask, given.reference)
        return Data(edges=found.edges_mm, edge_values=found.kinds, facts=asdict(found.scores))
    if request.stages == ("export",):
        progress("Exporting", 0.0)
        assert given.findings is not None
        result = extraction_of(given.findings, given.facts)
        return Data(facts={"warnings": result.export(**request.options)})
    return _extract(request, given, progress)


def _extract(request: Request, given: Data, progress: Progress) -> Data:
    stages, model_path = request.stages, Path(request.model or SHIPPED_MODEL)
    made, probability, nodes = Data(), given.probability, given.nodes
    with computing_on(request.device, request.threads) as device:
        model = read_model(model_path)
        settings = model.able_settings(request.settings)
        if given.scan is not None:
            chest = find_chest(read_volume(given.scan), settings, progress)
        if "classification" in stages:
            probability = airway_probability(chest, settings, model, device, progress)
            made = replace(made, probability=probability)
        assert probability is not None
        if "smoothing" in stages:
            progress("Smoothing branches", 0.0)
            nodes = smooth_branches(probability, settings)
            made = replace(made, nodes=nodes)
        if "inference" in stages:
            assert nodes is not None
            found = trace_airways(given.scan, chest, probability, nodes, settings, model, progress)
            made = replace(
                made,
                findings=Findings(found.candidates, backdrop_of(found.hu, found.candidates.tree)),
                edges=found.edges,
                edge_values=found.edge_probability,
                facts=result_provenance(model_digest(model_path), settings),
            )
    return made
