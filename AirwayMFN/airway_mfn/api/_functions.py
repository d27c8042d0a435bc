"""The public functions. Only `train` and `crossval` import torch."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._extras import require
from airway_mfn._progress import Progress, silent
from airway_mfn._settings import (
    CLASSIFIER_STEPS,
    CROSSVAL_MFN_STEPS,
    CROSSVAL_STEPS,
    DEFAULTS,
    MFN_STEPS,
    VARIANTS,
    Disease,
    Drawing,
    Method,
    Network,
    Settings,
    TrainingPlan,
    Variant,
    Wall,
)
from airway_mfn.anatomy._saved import SavedAnatomy
from airway_mfn.anatomy.lungs.survey._given_lobes import Numberings
from airway_mfn.anatomy.lungs.survey._survey import with_lungs
from airway_mfn.anatomy.naming._atlas import checked_lobes
from airway_mfn.api._extraction import Extraction, extraction_of, new_extraction
from airway_mfn.api._tissues import Tissues
from airway_mfn.evaluation._metrics import Scores, score_masks
from airway_mfn.extraction._analysis import analyse_mask
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.chest._tissue_classes import label_tissues
from airway_mfn.extraction.classifier._device import checked_device
from airway_mfn.geometry._memory import return_freed_memory
from airway_mfn.geometry._threads import using_threads
from airway_mfn.geometry._volume import image_on
from airway_mfn.io._model_file import SHIPPED_MODEL, model_digest, read_model
from airway_mfn.io._staging import check_writable
from airway_mfn.io.reading._images import ImageSource, read_volume
from airway_mfn.io.reading._lobe_masks import read_lobes
from airway_mfn.io.reading._masks import read_airways, read_mask
from airway_mfn.io.reading._points import PointSource, lps_point
from airway_mfn.io.reading._regular_grid import Reading
from airway_mfn.io.reading._values import read_ct
from airway_mfn.io.results._migration import matched_to
from airway_mfn.io.results._provenance import (
    TARGETS,
    analysis_provenance,
    corrections_in,
    result_provenance,
)
from airway_mfn.io.results._stored_result import (
    OtherScanError,
    is_of_this_scan,
    read_candidates,
    read_document,
)
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._cohort import write_cohort
from airway_mfn.tree._candidates import Candidates

_PathLike = str | os.PathLike[str]


def extract(
    scan: ImageSource | Callable[[], Reading],
    *,
    method: Method | str = "mfn",
    lumen: Drawing | str = "refined",
    sensitivity: float = DEFAULTS.sensitivity,
    network: Network | str = "auto",
    belief_propagation: bool = DEFAULTS.belief_propagation,
    tissue_model: bool = DEFAULTS.tissue_model,
    tissue_components: int = DEFAULTS.tissue_components,
    crf: bool = DEFAULTS.crf,
    crf_iterations: int = DEFAULTS.crf_iterations,
    wall: Wall | str = "auto",
    trachea: PointSource | None = None,
    ras: bool = False,
    series: str | None = None,
    corrections_from: _PathLike | None = None,
    lungs: bool = False,
    lobes: ImageSource | None = None,
    absent: str | Sequence[str] = (),
    model: _PathLike | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Extraction:
    """Extract the airway tree from a chest CT: a volume file, DICOM files or an image.

    `trachea` is a point in it, for when it is not found unaided: in LPS millimetres, or RAS with
    `ras`, or a Slicer point list. `progress` is called with a stage's name and the share of that
    stage done. `corrections_from` is an earlier result's folder. `lungs` adds lobes, densities,
    arteries and plugs, and so do `lobes` from another tool. `absent` are lobes that were removed,
    such as "RUL". Raises `InputError`.
    """
    settings = Settings.of(
        {
            "method": method,
            "lumen": lumen,
            "trachea_mm": None
            if trachea is None
            else lps_point(trachea, "trachea point", ras=ras).tolist(),
            "sensitivity": sensitivity,
            "network": network,
            "belief_propagation": belief_propagation,
            "tissue_model": tissue_model,
            "tissue_components": tissue_components,
            "crf": crf,
            "crf_iterations": crf_iterations,
            "wall": wall,
        }
    )
    declared = checked_lobes(absent)
    earlier = None if corrections_from is None else read_document(Path(corrections_from))
    model_path = SHIPPED_MODEL if model is None else Path(model)
    digest = model_digest(model_path)
    given_lobes = () if lobes is None else read_lobes(lobes)
    device = checked_device(device)
    with using_threads(threads):
        reading = scan() if callable(scan) else read_ct(scan, series)
        pipeline = Pipeline(reading.image, read_model(model_path), device, progress or silent)
        candidates = as_read(pipeline.run(settings), reading)
    provenance = result_provenance(digest, settings, candidates)
    provenance |= _scanner_facts(reading)
    provenance |= {"sform": reading.sform} if reading.sform else {}
    del pipeline
    if earlier is not None and not is_of_this_scan(earlier, candidates):
        raise OtherScanError(
            f"the tree in {private(corrections_from, 'the folder')} lies elsewhere than this "
            "scan's, so it is another patient's or another breath's. Leave out --corrections-from."
        )
    corrections = corrections_in(earlier["provenance"]) if earlier else []
    result = new_extraction(candidates, provenance, corrections)
    result = result.with_absent(declared) if absent else result
    if not (lungs or given_lobes):
        return result
    (progress or silent)("Measuring the lungs", 0.0)
    with using_threads(threads):
        return _with_lungs(result, reading.image, given_lobes)


def _scanner_facts(scan: Reading | None) -> dict[str, object]:
    return {
        "kernel": (scan and scan.kernel) or None,
        "slice_thickness_mm": (scan and scan.thickness_mm) or None,
    }


def _with_lungs(result: Extraction, scan: sitk.Image, lobes: Numberings) -> Extraction:
    return_freed_memory()
    provenance = {**result.provenance, "lobes": "given" if lobes else "found"}
    return extraction_of(with_lungs(result._outcome, scan, lobes), provenance)


def as_read(candidates: Candidates, *readings: Reading) -> Candidates:
    """With what the files themselves have said."""
    findings = dict.fromkeys(finding for each in readings for finding in each.findings)
    quality = candidates.quality
    if candidates.has_ct:
        quality = replace(quality, slice_mm=max(quality.slice_mm, readings[-1].thickness_mm))
    return replace(candidates, findings=(*findings, *candidates.findings), quality=quality)


def analyze(
    mask: ImageSource,
    *,
    ct: ImageSource | None = None,
    series: str | None = None,
    label: int | str | None = None,
    lungs: bool = False,
    lobes: ImageSource | None = None,
    absent: str | Sequence[str] = (),
) -> Extraction:
    """The tree, names and measurements of an existing mask. Walls need the `ct`, on any grid.

    Among several labels, `label` is the airways' value or name, several with commas, or "all".
    `lungs` and `lobes` are as for `extract`, and need the `ct` too. So is `absent`, which does not.
    """
    declared = checked_lobes(absent)
    if ct is None and (lungs or lobes is not None):
        raise InputError("the lungs are measured in the scan: give it with --ct")
    given_lobes = () if lobes is None else read_lobes(lobes)
    airways, scan = read_airways(mask, label), None if ct is None else read_ct(ct, series)
    candidates = analyse_mask(airways.image, scan.image if scan else None)
    candidates = as_read(candidates, airways, *[scan] if scan else [])
    provenance = {**analysis_provenance(), **_scanner_facts(scan)}
    provenance |= {"sform": airways.sform} if airways.sform else {}
    result = new_extraction(candidates, provenance).with_absent(declared)
    return (
        _with_lungs(result, scan.image, given_lobes) if scan and (lungs or given_lobes) else result
    )


def load(folder: _PathLike) -> Extraction:
    """A saved result, ready to correct, route through or export."""
    document, mask = read_document(Path(folder)), read_mask(Path(folder) / "mask.nii.gz")
    candidates = read_candidates(Path(folder), document, mask)
    saved = SavedAnatomy(document.get("branches", []), document.get("cell_parts"))
    result = extraction_of(candidates, document["provenance"], saved)
    if result._corrections and TARGETS not in document["provenance"]:
        result = extraction_of(matched_to(mask, result._outcome), result.provenance, saved)
    if not np.array_equal(*map(sitk.GetArrayViewFromImage, (mask, result.mask))):
        raise InputError(
            f"the mask in {private(folder, 'the folder')} was changed after it was saved. Run "
            "analyze on it."
        )
    return result


def tissues(
    volume: ImageSource, *, components: int = DEFAULTS.tissue_components, series: str | None = None
) -> Tissues:
    """Cluster any scalar volume by local brightness and contrast, into at most `components`.

    For a CT they are grouped into air, lung, wall and vessel, and soft tissue.
    """
    image = read_volume(volume, series)
    labels, names = label_tissues(image, components)
    return Tissues(labels=image_on(image, labels), names=names)


def evaluate(
    prediction: ImageSource,
    reference: ImageSource,
    *,
    tolerance_mm: float = 0.0,
    unsure: ImageSource | None = None,
) -> Scores:
    """Score a mask against a reference. Centerline near `unsure` does not count as false."""
    unsure_mask = None if unsure is None else read_mask(unsure)
    return score_masks(read_mask(prediction), read_mask(reference), unsure_mask, tolerance_mm)


def train(
    scans: _PathLike,
    masks: _PathLike,
    output: _PathLike,
    *,
    unsure: _PathLike | None = None,
    exclude: Collection[str] = (),
    start_from: _PathLike | None = None,
    unlabelled: _PathLike | None = None,
    rounds: int = 1,
    graph_round: bool = False,
    steps: int = CLASSIFIER_STEPS,
    mfn_steps: int = MFN_STEPS,
    seed: int = 0,
    note: str = "",
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Train a model on a folder of scans and a folder of masks with the same names.

    Calling it again with the same arguments resumes an interrupted run. `note` goes into the
    model's provenance: say there where the data and labels came from. `start_from` is a model
    to fine-tune, or "shipped"; that model adds the twigs that the masks lack, and labels the
    scans in the folder `unlabelled`. With more `rounds`, each model does so for the next.
    A `graph_round` follows those, and trains all but the classifier again. Without it, the graph
    stages of a model like the shipped one are kept.
    """
    require("torch", "training")
    from airway_mfn.training._device import training_device, training_threads
    from airway_mfn.training._train import TrainingData, check_model_path, train_rounds
    from airway_mfn.training.labels._augmentation import check_cases
    from airway_mfn.training.labels._cases import load_cases, load_scans

    plan = TrainingPlan(steps, mfn_steps, seed, note, rounds=rounds)
    start = None if start_from is None else Path(start_from)
    if start_from == "shipped":
        start = SHIPPED_MODEL
    if start is None and (not steps or (unlabelled is not None and rounds == 1)):
        raise InputError("0 steps, and unlabelled scans, both need a model to start from (--from)")
    # A few scans would teach the graph stages less than a model that was taught twigs knows.
    keeps_graph = start is not None and read_model(start).classifier.looks_closer
    check_model_path(Path(output))
    report = progress or silent
    with training_threads(threads):
        chosen = training_device(device, report)
        unsure_folder = None if unsure is None else Path(unsure)
        cases = load_cases(Path(scans), Path(masks), unsure_folder, exclude, report)
        others = {} if unlabelled is None else load_scans(Path(unlabelled))
        check_cases(cases, report)
        data = TrainingData(cases, start, others, keeps_graph)
        train_rounds(data, plan, Path(output), chosen, report, graph_round=graph_round)


def crossval(
    scans: _PathLike,
    masks: _PathLike,
    folder: _PathLike,
    *,
    unsure: _PathLike | None = None,
    folds: int = 4,
    variants: Sequence[Variant] = VARIANTS,
    jobs: int = 1,
    steps: int = CROSSVAL_STEPS,
    mfn_steps: int = CROSSVAL_MFN_STEPS,
    seed: int = 0,
    note: str = "",
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Train inside each fold of patients, score every method on the others, and write a report.

    Each scan counts as a patient. Calling it again with the same arguments resumes the run.
    Several `jobs` share the threads, each running a fold in a process of its own. As with any use
    of multiprocessing, a script must then call this under `if __name__ == "__main__"`.
    """
    require("torch", "training")
    from airway_mfn.training._device import training_device, training_threads
    from airway_mfn.training.crossval._experiment import AUGMENTED, Experiment, cross_validate
    from airway_mfn.training.labels._cases import load_cases

    plan = TrainingPlan(steps, mfn_steps, seed, note, AUGMENTED)
    experiment, report = Experiment(plan, folds, tuple(variants), jobs), progress or silent
    check_writable(Path(folder))
    with training_threads(threads):
        chosen = training_device(device, report)
        unsure_folder = None if unsure is None else Path(unsure)
        cases = load_cases(Path(scans), Path(masks), unsure_folder, (), report)
        cross_validate(cases, experiment, Path(folder), chosen, report)


def simulate(
    folder: _PathLike,
    *,
    count: int = 1,
    seed: int = 0,
    diseases: Collection[Disease] | None = None,
    slice_mm: float = 1.0,
    scale: float = 1.0,
    progress: Progress | None = None,
) -> None:
    """Write chests with exact truth into `scans`, `masks` and `trees` under `folder`.

    Unless `diseases` says which they have, each chest has each with a chance of one in four.
    """
    write_cohort(
        Path(folder),
        count=count,
        seed=seed,
        diseases=diseases,
        slice_mm=slice_mm,
        scale=scale,
        progress=progress or silent,
    )


def demo(
    folder: _PathLike, *, seed: int = 0, progress: Progress | None = None
) -> tuple[Extraction, Scores]:
    """Simulate a chest, extract its tree, and score that against the truth at 1 mm tolerance.

    `folder` gets the usual files, with `simulated-ct.nii.gz` and `simulated-truth.nii.gz`.
    """
    check_writable(Path(folder))
    report = progress or silent
    report("Simulating a chest", 0.0)
    chest = simulate_chest(seed)
    result = extract(chest.scan, progress=report)
    report("Scoring and writing", 0.0)
    scores = evaluate(result.mask, chest.truth, tolerance_mm=1.0)
    images = {"simulated-ct.nii.gz": chest.scan, "simulated-truth.nii.gz": chest.truth}
    result = replace(result, warnings=result.warnings + result._save(Path(folder), images))
    return result, scores
