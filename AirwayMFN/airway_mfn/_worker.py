"""Run some of the pipeline's stages for Slicer, in its child process."""

import os
from pathlib import Path

import SimpleITK as sitk

from airway_mfn._compute import computing_on
from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn.extraction._pipeline import airway_probability, find_chest, trace_airways
from airway_mfn.extraction._smoothing import smooth_branches
from airway_mfn.io._exchange import (
    Data,
    Request,
    Traced,
    append_event,
    read_data,
    read_request,
    write_data,
)
from airway_mfn.io._images import read_volume
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from airway_mfn.io._result_files import result_provenance


def work(folder: Path) -> int:
    """The exit status. If Slicer removes the folder, the next report of progress ends the work."""

    def progress(stage: str, share: float) -> None:
        append_event(folder, stage=stage, share=share)

    append_event(folder, pid=os.getpid())
    try:
        made = _run(read_request(folder), read_data(folder / "given"), progress)
    except InputError as error:
        append_event(folder, error=str(error))
        return 2
    write_data(folder / "made", made)
    return 0


def _run(request: Request, given: Data, progress: Progress) -> Data:
    settings, stages = request.settings, request.stages
    model_path = Path(request.model or SHIPPED_MODEL)
    probability, nodes, traced = given.probability, given.nodes, None
    with computing_on(request.device, request.threads) as device:
        model = read_model(model_path)
        if given.scan is not None:
            chest = find_chest(read_volume(given.scan), settings, progress)
        if "classification" in stages:
            probability = airway_probability(chest, settings, model, device, progress)
        assert probability is not None
        if "smoothing" in stages:
            progress("Smoothing branches", 0.0)
            nodes = smooth_branches(probability, settings)
        if "inference" in stages:
            assert nodes is not None
            found = trace_airways(given.scan, chest, probability, nodes, settings, model, progress)
            traced = Traced(
                found.tree,
                found.warnings,
                result_provenance(model_path, settings),
                sitk.GetArrayFromImage(found.mask),
                found.edges,
                found.edge_probability,
            )
    return Data(
        probability=probability if "classification" in stages else None,
        nodes=nodes if "smoothing" in stages else None,
        traced=traced,
    )
