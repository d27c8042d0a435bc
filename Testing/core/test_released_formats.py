"""Files that earlier releases wrote must keep opening. Never regenerate these fixtures."""

import csv
import inspect
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn._settings import DEFAULTS
from airway_mfn.cli._main import main
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.graph._belief import BELIEF_CUES
from airway_mfn.extraction.graph._patterns import PATTERN_CUES
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.io._archive import read_archive, write_archive
from airway_mfn.io._model_file import read_model, write_model
from shapes import dice, middle, named

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("model", sorted(FIXTURES.glob("model-*")), ids=lambda path: path.name)
def test_a_released_model_still_finds_the_tree(model, small_chest):
    assert dice(airway_mfn.extract(small_chest.scan, model=model).mask, small_chest.truth) > 0.85


@pytest.mark.parametrize(
    ("name", "known"),
    [("model-3.npz", np.r_[:12, 18:33, 41:50]), ("model-6.npz", np.r_[:34, 41:50])],
)
def test_a_released_model_gives_its_own_beliefs_whatever_the_cues_that_it_never_knew(name, known):
    with np.load(FIXTURES / name) as stored:
        old = Perceptron(stored["belief.hidden"], stored["belief.output"])
    cues = np.random.default_rng(0).normal(size=(20, len(BELIEF_CUES)))
    patterns = [*map(BELIEF_CUES.index, PATTERN_CUES)]
    dead_end, plain, unwalled = cues.T[patterns] = cues.T[patterns] > 0
    # The releases that wrote these added so much, and trained with it.
    added = np.column_stack([-6 * dead_end, 2 * plain - 4 * unwalled])
    new = read_model(FIXTURES / name).belief(cues)
    np.testing.assert_allclose(new, old(cues[:, known]) + added, atol=1e-5)


def test_a_released_model_keeps_the_straight_edges_that_it_learned_on(small_chest, tmp_path):
    write_model(tmp_path / "model.npz", read_model(FIXTURES / "model-6.npz"))
    old = Pipeline(small_chest.scan, read_model(tmp_path / "model.npz"))
    fixed = {name: getattr(old, name)(DEFAULTS) for name in ("chest", "hu", "probability", "nodes")}
    new = Pipeline(small_chest.scan, replace(old.model, follows_paths=True)).given(**fixed)
    assert [len(own.evidence(DEFAULTS).paths.edges) > 0 for own in (old, new)] == [False, True]


def test_a_model_of_format_3_keeps_its_potentials_and_scores_no_angles():
    network = read_model(FIXTURES / "model-3.npz").extended
    with np.load(FIXTURES / "model-3.npz") as stored:
        for part, known in (("node", np.r_[:12]), ("pair", np.r_[:15, 23:35, 41:53])):
            inputs = network.weights[f"{part}.0.weight"].shape[1]
            cues = np.random.default_rng(0).normal(size=(9, inputs)).astype("f")
            first, first_bias, last, last_bias = (
                stored[f"extended.{part}.{n}.{kind}"] for n in (0, 2) for kind in ("weight", "bias")
            )
            old = np.tanh(cues[:, known] @ first.T + first_bias) @ last.T + last_bias
            new = network.scores(part, cues)
            np.testing.assert_allclose(new[:, : old.shape[1]], old, atol=1e-5)
            assert not new[:, old.shape[1] :].any()


@pytest.mark.parametrize(("version", "cause"), [(5, "no release wrote"), (99, "Upgrade")])
def test_a_model_of_an_unknown_format_is_refused(version, cause, tmp_path):
    header, arrays = read_archive(FIXTURES / "model-6.npz", "model", 6)
    write_archive(tmp_path / "model.npz", "model", 6, header | {"format_version": version}, arrays)
    with pytest.raises(airway_mfn.InputError, match=cause):
        read_model(tmp_path / "model.npz")


def test_stored_corrections_still_hold_and_can_be_undone():
    result = airway_mfn.load(FIXTURES / "result-1-corrected")
    names, before = (
        {b.name for b in each.tree.branches} for each in (result, result.undo().undo())
    )
    assert "To the nodule" in names - before
    assert "RML" in before - names


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("result-*")), ids=lambda path: path.name)
def test_a_result_opens_whole_and_can_be_corrected_and_saved(folder, tmp_path):
    assert_opens_whole(folder, tmp_path)


def test_each_releases_result_of_a_real_scan_opens_whole(releases, tmp_path):
    for release in releases:
        assert_opens_whole(release / "result", tmp_path / release.name)


def test_a_released_results_lobes_open_as_stored_and_follow_a_correction(releases):
    folders = [each / "result" for each in releases if (each / "result" / "lungs.csv").exists()]
    assert folders
    for folder in folders:
        result, stored = airway_mfn.load(folder), sitk.ReadImage(folder / "lobes.nii.gz")
        assert np.array_equal(*map(sitk.GetArrayViewFromImage, (result.lobes, stored)))
        assert set(json.loads((folder / "tree.json").read_bytes())["warnings"]) <= {
            *result.warnings
        }
        cut = result.not_airway(middle(named(result, "RML")))
        assert cut.summary["lungs"]["by_lobe"]["RML"]["volume_ml"] is None
        assert dice(cut.lobes == 4, stored == 4) == dice(cut.lobes > 0, stored > 0) == 1


def test_every_released_name_argument_and_flag_is_still_there(releases, capsys):
    for entry in {e for each in releases for e in json.loads((each / "surface.json").read_bytes())}:
        if " " in entry:
            command, flag = entry.split()
            with pytest.raises(SystemExit):
                main([command, "--help"])
            assert flag in re.findall(r"--[\w-]+", capsys.readouterr().out), entry
            continue
        path, _, argument = entry.rstrip(")").partition("(")
        owner, _, member = path.partition(".")
        found = getattr(airway_mfn, owner)
        if member and member not in getattr(found, "__dataclass_fields__", ()):
            found = getattr(found, member)
        assert not argument or argument in inspect.signature(found).parameters, entry


def test_a_model_states_its_grid_and_features_and_unknown_features_are_refused(tmp_path):
    model, path = read_model(FIXTURES / "model-3.npz"), tmp_path / "model.npz"
    write_model(path, replace(model, classifier=replace(model.classifier, spacing_mm=0.55)))
    assert read_model(path).classifier.spacing_mm == 0.55
    header, arrays = read_archive(path, "model", 7)
    header["features"]["node"].append("from the future")
    write_archive(path, "model", 7, header, arrays)
    with pytest.raises(airway_mfn.InputError, match="features that this release lacks"):
        read_model(path)


def assert_opens_whole(folder, tmp_path):
    result, stored = airway_mfn.load(folder), json.loads((folder / "tree.json").read_bytes())
    assert dice(result.mask, sitk.ReadImage(folder / "mask.nii.gz")) == 1
    for branch, old in zip(result.tree.branches, stored["branches"], strict=True):
        assert (branch.parent, branch.belief) == (
            old["parent"],
            pytest.approx(old["belief"], abs=1e-3),
        )
        assert "name_belief" not in old or branch.name == old["name"]
        np.testing.assert_allclose(branch.points, old["points"], atol=1e-3)
        np.testing.assert_allclose(branch.radii_mm, old["radii_mm"], atol=1e-3)
    result.not_airway(middle(named(result, "LMB"))).save(tmp_path)
    assert airway_mfn.load(tmp_path).tree.length_mm < 0.75 * result.tree.length_mm


def test_a_released_batch_goes_on_without_its_scan_and_keeps_its_figures(tmp_path):
    def row_in(folder):
        (row,) = csv.DictReader((folder / "cohort.csv").read_text("utf-8").splitlines())
        return row

    folder = shutil.copytree(FIXTURES / "batch-1", tmp_path / "out")
    (listed := tmp_path / "list.csv").write_text("name,path\nS1,chest.nii\n")
    assert main(["batch", str(listed), "-o", str(folder), "--sensitivity", "0.9"]) == 2
    assert main(["batch", str(listed), "-o", str(folder)]) == 0
    assert row_in(FIXTURES / "batch-1").items() < row_in(folder).items()


def test_a_newer_or_damaged_result_is_refused(tmp_path):
    for content, cause in (
        ('{"format_version": 99}', "Upgrade"),
        ('{"format', "damaged"),
        ("[]", "damaged"),
    ):
        (tmp_path / "tree.json").write_text(content)
        with pytest.raises(airway_mfn.InputError, match=cause):
            airway_mfn.load(tmp_path)


def test_a_result_without_its_candidates_opens_with_its_corrections_built_in(releases, tmp_path):
    stored = [*(release / "result" for release in releases), *FIXTURES.glob("result-*")]
    for number, source in enumerate(stored):
        (folder := tmp_path / str(number)).mkdir()
        for name in ("tree.json", "mask.nii.gz"):
            shutil.copyfile(source / name, folder / name)
        result, document = airway_mfn.load(folder), json.loads((folder / "tree.json").read_bytes())
        for branch, before in zip(result.tree.branches, document["branches"], strict=True):
            assert branch.name == (before["name"] or branch.name)
            assert np.array_equal(branch.points, before["points"])
        assert "correction-skipped" not in {finding.code for finding in result.findings}
        result.save(folder)
        assert airway_mfn.load(folder).tree.length_mm == result.tree.length_mm
