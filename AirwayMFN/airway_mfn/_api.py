"""The public functions. Each imports torch only when called, since that takes seconds."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from airway_mfn._extraction import Extraction, write_result
from airway_mfn._progress import Progress, silent
from airway_mfn._settings import CLASSIFIER_STEPS, MFN_STEPS, Lumen, Method, Settings, TrainingPlan
from airway_mfn.io._images import ImageSource, read_mask, read_volume
from airway_mfn.io._result_files import result_provenance, write_image
from airway_mfn.io._staging import check_writable, staged_folder
from airway_mfn.learning._metrics import Scores, score_masks
from airway_mfn.learning._simulate import simulate_chest

_PathLike = str | os.PathLike[str]


def extract(
    scan: ImageSource,
    *,
    method: Method = "mfn",
    lumen: Lumen = "refined",
    trachea: Sequence[float] | None = None,
    model: _PathLike | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Extraction:
    """Extract the airway tree from a chest CT: a volume file, a DICOM folder or an image.

    `trachea` is a point in it, in LPS millimetres, for when it is not found unaided. `progress`
    is called with a stage's name and the share of that stage done. Raises `InputError`.
    """
    from airway_mfn._compute import computing_on
    from airway_mfn.extraction._pipeline import extract_airways
    from airway_mfn.io._model_file import SHIPPED_MODEL, read_model

    settings = Settings(method, lumen, None if trachea is None else tuple(map(float, trachea)))
    model_path = SHIPPED_MODEL if model is None else Path(model)
    with computing_on(device, threads) as chosen:
        loaded = read_model(model_path)
        airways = extract_airways(read_volume(scan), settings, loaded, chosen, progress or silent)
    return Extraction(
        tree=airways.tree,
        mask=airways.mask,
        warnings=airways.warnings,
        provenance=result_provenance(model_path, settings),
        _hu=airways.hu,
    )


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
    model's provenance: say there where the data and labels came from.
    """
    from airway_mfn._compute import computing_on
    from airway_mfn.learning._cases import load_cases
    from airway_mfn.learning._train import check_model_path, train_model

    plan = TrainingPlan(steps, mfn_steps, seed, note)
    check_model_path(Path(output))
    report = progress or silent
    with computing_on(device, threads) as chosen:
        unsure_folder = None if unsure is None else Path(unsure)
        cases = load_cases(Path(scans), Path(masks), unsure_folder, exclude, report)
        train_model(cases, plan, Path(output), chosen, report)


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
    with staged_folder(Path(folder)) as staging:
        write_result(result, staging)
        write_image(staging / "simulated-ct.nii.gz", chest.scan)
        write_image(staging / "simulated-truth.nii.gz", chest.truth)
    return result, scores
