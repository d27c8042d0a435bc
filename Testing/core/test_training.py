from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

import airway_mfn
from airway_mfn._progress import silent
from airway_mfn._settings import TrainingPlan
from airway_mfn.evaluation._reference import prepare_reference
from airway_mfn.extraction.chest._chest import locate_chest, on_working_grid
from airway_mfn.extraction.classifier._classify import classify_voxels
from airway_mfn.extraction.graph._refine import refine_graph
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model, write_model
from airway_mfn.simulation._degrade import Degradation, degrade
from airway_mfn.training import _train
from airway_mfn.training._checkpoint import open_checkpoint
from airway_mfn.training.fits import _classifier, _thresholds
from airway_mfn.training.fits._mfn import fit_mfn, label_graph, untrained_networks
from airway_mfn.training.fits._thresholds import _CHOICES, descend
from airway_mfn.training.fits._trainable import trainable
from airway_mfn.training.labels import _augmentation
from airway_mfn.training.labels._cases import load_cases
from airway_mfn.training.labels._patches import patch_source, random_batch
from shapes import dice, evidence_of, mask_image, tubes

FIXTURES = Path(__file__).parents[1] / "fixtures"


class InterruptionError(Exception):
    pass


def stop_at(stage_start, share):
    def progress(stage, done):
        if stage.startswith(stage_start) and done >= share:
            raise InterruptionError

    return progress


@pytest.fixture(scope="module")
def folders(small_chest, tmp_path_factory):
    scans, masks = tmp_path_factory.mktemp("scans"), tmp_path_factory.mktemp("masks")
    sitk.WriteImage(small_chest.scan, scans / "Case 1.nii")
    sitk.WriteImage(sitk.DICOMOrient(small_chest.truth, "RAI") * 255, masks / "case 1.seg.nrrd")
    (scans / "notes.txt").write_text("not a scan")
    return scans, masks


@pytest.fixture(scope="module")
def cases(folders):
    return load_cases(*folders, None, (), silent)


def test_fine_tuning_a_released_model_resumes_and_gives_every_stage(
    folders, small_chest, tmp_path, monkeypatch
):
    # One degraded copy and two thresholds go through all the code that more would.
    noisy = _augmentation._Copy(Degradation(noise_hu=30.0))
    monkeypatch.setattr(_augmentation, "_COPIES", {"noisy": noisy})
    monkeypatch.setattr(_thresholds, "_CHOICES", {m: c[3:5] for m, c in _CHOICES.items()})
    path, options = tmp_path / "model.npz", {"steps": 4, "mfn_steps": 100, "note": "simulated"}
    start = {"start_from": FIXTURES / "model-3.npz", "unlabelled": folders[0]}
    stop = stop_at("Training the mean field", 0)
    with pytest.raises(InterruptionError):
        airway_mfn.train(*folders, path, progress=stop, **start, **options)
    assert not path.exists()
    with pytest.raises(airway_mfn.InputError, match="other scans or settings"):
        airway_mfn.train(*folders, path, **options)

    airway_mfn.train(*folders, path, progress=stop_at("Training the voxel", 0), **start, **options)
    assert list(tmp_path.iterdir()) == [path]
    provenance = read_model(path).provenance
    assert options.items() <= provenance.items()
    assert [[*case] for case in provenance["model_labelled_cases"]] == [["sha256"]]
    assert "Case" not in str(provenance)
    assert len(set(provenance["crf_loss_by_widths"].values())) > 1
    result = airway_mfn.extract(small_chest.scan, model=path)
    assert result.provenance["settings"]["belief_propagation"]
    assert dice(result.mask, small_chest.truth) > 0.85


def test_fine_tuning_the_shipped_model_keeps_its_graph_stages(folders, tmp_path, monkeypatch):
    monkeypatch.setattr(_train, "taught_cases", lambda cases, *_, **__: cases)
    monkeypatch.setattr(_train, "copies_with_twigs", lambda *_: [])
    monkeypatch.setattr(_train, "fit_wall", lambda *_, **__: (read_model(SHIPPED_MODEL).wall, {}))
    airway_mfn.train(*folders, path := tmp_path / "model.npz", start_from="shipped", steps=2)
    # In one format, whichever the shipped file has.
    write_model(tmp_path / "shipped.npz", read_model(SHIPPED_MODEL))
    tuned, shipped = np.load(path), np.load(tmp_path / "shipped.npz")
    changed = {
        name.split(".")[0] for name in shipped if not np.array_equal(tuned[name], shipped[name])
    }
    assert changed == {"classifier", "header"}


def test_a_graph_round_starts_from_the_last_rounds_model_and_takes_no_classifier_steps(
    folders, tmp_path, monkeypatch
):
    runs = []

    def train_model(data, plan, path, *_, **__):
        runs.append((data.start, plan.steps, path))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes((FIXTURES / "model-6.npz").read_bytes())

    monkeypatch.setattr(_train, "train_model", train_model)
    path = tmp_path / "model.npz"
    airway_mfn.train(*folders, path, steps=7, rounds=2, graph_round=True)
    starts, steps, made = zip(*runs, strict=True)
    assert steps == (7, 7, 0)
    assert (*starts, path) == (None, *made)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("steps", "taught"), [(0, (12, 0)), (1, (13, 1))])
def test_without_classifier_steps_the_teacher_labels_only_what_the_graph_learns_from(
    cases, tmp_path, monkeypatch, steps, taught
):
    def taught_cases(labelled, unlabelled, *_, **__):
        raise InterruptionError(len(labelled), len(unlabelled))

    monkeypatch.setattr(_train, "taught_cases", taught_cases)
    data = _train.TrainingData(cases * 13, FIXTURES / "model-6.npz", {"other": cases[0].scan})
    plan = TrainingPlan(steps, mfn_steps=1, seed=0, note="")
    with pytest.raises(InterruptionError) as stopped:
        _train.train_model(data, plan, tmp_path / "model.npz", "cpu", silent)
    assert stopped.value.args == taught


def test_a_classifier_learns_from_nothing(cases, tmp_path):
    device, checkpoint = "cpu", open_checkpoint(tmp_path / "model", cases, 80, 0)
    network = _classifier.fit_classifier(
        cases, steps=80, seed=0, device=device, checkpoint=checkpoint, progress=silent
    )
    chest = locate_chest(cases[0].scan)
    hu = on_working_grid(cases[0].scan, chest, network.spacing_mm)
    found = mask_image(classify_voxels(chest, hu, network, device, silent).dense())
    assert dice(found, cases[0].reference.lumen.to_image()) > 0.5


def test_what_needs_a_starting_model_says_so(folders, tmp_path):
    for options in ({"steps": 0}, {"unlabelled": folders[0]}):
        with pytest.raises(airway_mfn.InputError, match="--from"):
            airway_mfn.train(*folders, tmp_path / "model.npz", **options)


def test_a_resumed_classifier_equals_an_unbroken_one(cases, tmp_path, monkeypatch):
    monkeypatch.setattr(_classifier, "_STEPS_PER_CHECKPOINT", 2)

    def fit(name, seed=0, progress=silent):
        checkpoint = open_checkpoint(tmp_path / name, cases, 4, seed)
        network = _classifier.fit_classifier(
            cases,
            steps=4,
            seed=seed,
            device="cpu",
            checkpoint=checkpoint,
            progress=progress,
        )
        return np.concatenate([weight.ravel() for weight in network.weights.values()])

    with pytest.raises(InterruptionError):
        fit("broken", progress=stop_at("Training", 0.75))
    unbroken = fit("unbroken")
    assert np.array_equal(fit("broken"), unbroken)
    assert not np.array_equal(fit("other", seed=1), unbroken)


def test_labels_stay_on_the_air_through_augmentation(cases):
    batch = random_batch([patch_source(cases[0])], 96, 32, np.random.default_rng(0))
    assert (batch.target > 0.9).sum() > 5000
    lumen = batch.target > 0.9
    shifted = [batch.hu[lumen.roll(step, axis)].mean() for axis in (1, 2, 3) for step in (-1, 1)]
    assert batch.hu[lumen].mean() < min(shifted) - 5


def test_a_taught_classifier_is_not_asked_for_an_airway_that_a_patch_hides(cases):
    batch = random_batch([patch_source(cases[0])], 48, 32, np.random.default_rng(0))
    shipped = read_model(SHIPPED_MODEL).classifier
    earlier, is_lumen = replace(shipped, weights=trainable(shipped.weights)), batch.target > 0.9
    is_doubted = batch.may_not_show[is_lumen]
    assert 0 < is_doubted.float().mean() < 1

    def asked(hu):
        return _classifier.without_guesses(replace(batch, hu=hu), earlier, "cpu").target[is_lumen]

    shown, hidden = asked(batch.hu), asked(torch.full_like(batch.hu, -850))
    assert shown[is_doubted].mean() > 0.6
    assert hidden[is_doubted].max() < 0.1
    assert hidden[~is_doubted].min() > 0.9


@pytest.mark.parametrize("patients", [1, 3, 6, 12])
def test_thresholds_are_tuned_on_every_degradation_and_on_many_patients(patients):
    kinds = [*_augmentation._COPIES]
    scans = [
        SimpleNamespace(patient=patient, kind=kind, is_ill=is_ill)
        for patient, kind, is_ill in product(range(patients), kinds, (False, True))
    ]
    chosen = _augmentation.one_of_each_copy(scans)
    assert [(scan.kind, scan.is_ill) for scan in chosen] == [(kind, False) for kind in kinds]
    assert len({scan.patient for scan in chosen}) == min(patients, len(kinds))


def test_thick_slices_blur_along_z_only_and_noise_has_its_stated_size():
    rng, plane = np.random.default_rng(0), np.zeros((40, 40, 40), np.float32)
    plane[20] = 100
    thick = degrade(plane, 0.7, Degradation(slice_mm=2.8), rng)
    assert thick.max() <= 25.001
    assert thick.sum() == pytest.approx(plane.sum(), rel=1e-3)
    assert np.allclose(degrade(plane.T, 0.7, Degradation(slice_mm=2.8), rng), plane.T, atol=1e-3)
    noisy = degrade(plane, 0.7, Degradation(noise_hu=30), rng)
    assert (noisy - plane).std() == pytest.approx(30, rel=0.01)


def test_streaky_noise_has_its_stated_size_and_unlike_a_grain_no_broad_blotches():
    flat, rng = np.zeros((24, 48, 48), np.float32), np.random.default_rng(0)
    grain, streaks = (
        degrade(flat, 0.7, Degradation(noise_hu=30, is_streaky=kind), rng) for kind in (False, True)
    )
    assert streaks.std() == pytest.approx(30, rel=0.01)
    blotches = [noise.reshape(24, 4, 12, 4, 12).mean((2, 4)).std() for noise in (grain, streaks)]
    assert blotches[1] < 0.7 * blotches[0]


@pytest.mark.parametrize("which", [0, 1], ids=["paper", "extended"])
def test_the_mfn_learns_to_keep_a_trees_edges_and_drop_the_rest(which):
    true = [((0, 0, 30), (0, 0, 0), 2.0), *(((0, 0, 0), (x, 0, -22), 1.2) for x in (-20, 20))]
    faint = [((x, 6, 25), (x + 5, 6, 5), 1.0, 0.3) for x in (-20, 10)]
    box = np.array([-28.0, -6, -28]), np.array([28.0, 12, 35])
    evidence = evidence_of(tubes(true + faint, *box), (0, 0, 20))
    labelled = label_graph(evidence, prepare_reference(mask_image(tubes(true, *box)), None))
    on_tree = evidence.graph.nodes.position_mm[:, 1] < 3
    assert labelled.target.sum() == on_tree.sum() - 1

    network = untrained_networks(0)[which]
    network = fit_mfn(network, [labelled], steps=100, seed=0, progress=silent)
    probability = refine_graph(evidence, network, 10)
    assert (probability[labelled.target] > 0.5).mean() > 0.85
    assert (probability[~labelled.target] > 0.5).mean() < 0.02


@pytest.mark.parametrize("best", range(7))
def test_the_threshold_search_reaches_a_minimum_anywhere(best):
    assert descend(range(7), lambda choice: abs(choice - best)) == best


def test_the_threshold_search_crosses_level_ground():
    assert descend(range(7), [5, 5, 5, 5, 5, 4, 6].__getitem__) == 5


def test_unmatched_names_are_reported(folders, tmp_path):
    scans, masks = folders
    with pytest.raises(airway_mfn.InputError, match="no mask for Case 1"):
        airway_mfn.train(scans, tmp_path, tmp_path / "model.npz")
    with pytest.raises(airway_mfn.InputError, match="cannot exclude case 2"):
        airway_mfn.train(scans, masks, tmp_path / "model.npz", exclude=["case 2"])
