"""Folds, resuming and the report. Training itself is test_training's, so a recorder stands in."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import stats

import airway_mfn
from airway_mfn._progress import silent
from airway_mfn.io._model_file import SHIPPED_MODEL
from airway_mfn.training.crossval import _fold
from airway_mfn.training.crossval._report import table
from airway_mfn.training.crossval._trial import CONTENDERS, MFN, REGION_GROWING, Trial
from airway_mfn.training.crossval._variants import variant_of
from airway_mfn.training.labels._cases import load_cases


@pytest.fixture(scope="module")
def folders(small_chest, tmp_path_factory):
    scans, masks = tmp_path_factory.mktemp("scans"), tmp_path_factory.mktemp("masks")
    for name, shift in (("a", 0), ("b", 9)):
        sitk.WriteImage(small_chest.scan + shift, scans / f"{name}.nii")
        sitk.WriteImage(small_chest.truth, masks / f"{name}.nii")
    return scans, masks


def test_no_patient_is_scored_by_a_model_that_saw_it_and_nothing_is_redone(
    folders, tmp_path, monkeypatch
):
    trained = []

    def record(data, _plan, path, *_, **__):
        trained.append([case.name for case in data.cases])
        shutil.copy(SHIPPED_MODEL, path)

    monkeypatch.setattr(_fold, "train_model", record)
    options = {"folds": 2, "variants": ["thick"], "note": "<b>[x](y)"}
    airway_mfn.crossval(*folders, tmp_path, **options)
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert [sorted(a + b) for a, b in zip(trained, results["folds"], strict=True)] == [
        ["a", "b"]
    ] * 2
    for scores in map(results["scores"]["thick"]["a"].get, CONTENDERS):
        assert scores["td"] > 60
        assert 0 <= scores["other_way"] < 25
    assert "<b>" not in (tmp_path / "report.md").read_text("utf-8")
    assert all(np.ptp(Image.open(tmp_path / f"figure-{n}.png")) > 200 for n in (1, 2))

    monkeypatch.setattr(_fold, "run_trial", None)
    airway_mfn.crossval(*folders, tmp_path, **options)
    assert len(trained) == 2

    # Only other processes can still score, since they have their own `run_trial`.
    shutil.rmtree(tmp_path / "trials")
    stages = set()
    airway_mfn.crossval(
        *folders, tmp_path, jobs=2, threads=2, progress=lambda s, _: stages.add(s[:6]), **options
    )
    again = json.loads((tmp_path / "results.json").read_bytes())["scores"]["thick"]
    for name, scores in results["scores"]["thick"].items():
        assert again[name][MFN] == pytest.approx(scores[MFN], rel=0.02, abs=0.1)
    assert {"Fold 1", "Fold 2"} <= stages
    with pytest.raises(airway_mfn.InputError, match="jobs must be"):
        airway_mfn.crossval(*folders, tmp_path, jobs=0, **options)
    with pytest.raises(airway_mfn.InputError, match="other scans or settings"):
        airway_mfn.crossval(*folders, tmp_path, seed=1, **options)
    with pytest.raises(airway_mfn.InputError, match="4 folds need"):
        airway_mfn.crossval(*folders, tmp_path)


def test_the_table_has_means_deviations_and_the_paired_test():
    ours, theirs = np.array([0.5, 0.7, 0.9]), np.array([0.8, 0.9, 1.4])
    keys = ("d_fp", "d_fn", "d_err", "td", "bd", "dice", "extra")
    trials = {
        str(n): Trial(
            {
                name: dict.fromkeys(keys, a if name == MFN else b) | {"other_way": 4.0 * n}
                for name in CONTENDERS
            },
            {},
        )
        for n, (a, b) in enumerate(zip(ours, theirs, strict=True))
    }
    row = next(line for line in table(trials).splitlines() if REGION_GROWING in line)
    gain = theirs - ours
    p = 2 * stats.t.sf(gain.mean() / (gain.std(ddof=1) / 3**0.5), 2)
    assert "1.033 ± 0.321" in row
    assert row.endswith(f"| 4.0 | 0.68 | {p:.2g} |")
    assert "| wrong joins | ratio |" in table(trials)
    del trials["0"].scores[REGION_GROWING]["other_way"]
    assert "|  | 0.68 |" in table(trials), "an earlier release's trials have no such score"


def test_a_quarter_of_the_dose_doubles_the_noise(folders):
    case = load_cases(*folders, None, ["b"], silent)[0]
    room_air = sitk.GetArrayFromImage(variant_of(case, "low-dose", 0))[:, :8, :8]
    assert room_air.std() == pytest.approx(40, rel=0.15)
