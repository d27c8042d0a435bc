"""Each walkthrough, followed as a reader would, on a small simulated chest."""

import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn.cli._main import main
from airway_mfn.io._model_file import model_digest
from airway_mfn.simulation._second_scan import after_breath, random_breath, with_narrowed
from shapes import image_like, middle, named, patient_points

PAGES = Path(__file__).parents[2] / "Docs" / "walkthroughs"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(page):
    """Run the page's own commands and code in turn. Returns the variables of its Python.

    Each file that the text between them speaks of must exist by then.
    """
    variables, text = {}, (PAGES / page).read_text("utf-8")
    for prose, language, code in re.findall(r"(?s)(.*?)(?:```(\w+)\n(.*?)```|\Z)", text):
        for path in re.findall(r"`(?:sh )?(\w+/[\w./-]+)`", prose):
            assert Path(path).exists(), f"{page} speaks of {path}"
        if language == "sh":
            for line in code.splitlines():
                run(*shlex.split(line))
        elif language == "python":
            exec(code, variables)
        elif language == "csv":
            Path(re.findall("`(.*?)`", prose)[-1]).write_text(code, "utf-8")
    return variables


def run(program, *arguments):
    if program == "cd":
        os.chdir(*arguments)
        return
    assert program == "airway-mfn"
    status = main(arguments)
    is_unfinished = "--reviewed" in arguments and airway_mfn.load(arguments[1]).doubts
    assert status == (2 if is_unfinished else 0), arguments


def write(image, path, shift_mm=(0, 0, 0)):
    """A shift lays the chest where the page's coordinates point."""
    moved = sitk.Image(image)
    moved.SetOrigin(np.add(image.GetOrigin(), shift_mm).tolist())
    Path(path).parent.mkdir(exist_ok=True)
    sitk.WriteImage(moved, path)
    return moved


def document(path):
    return json.loads(Path(path).read_bytes())


def test_one_scan_is_extracted_reported_and_corrected(small_chest, true_result):
    place = np.array([-42.8, 12.0, -237.4])
    write(small_chest.scan, "chest.nii.gz", place - middle(named(true_result, "LB10")))
    found = follow("first-scan.md")
    result = found["result"]
    assert found["trachea_mm"] == pytest.approx(
        2 * small_chest.tree.branches[0].radii_mm[0], abs=0.5
    )
    assert result.provenance["corrections"][0]["kind"] == "accepted"
    assert named(result, "LB10"), "its removal was taken back"
    assert result.reviewed == (not result.doubts)
    assert Path("result/earlier-1/report.html").exists()


def test_a_cohort_goes_from_a_list_to_corrected_tables(small_chest, true_result):
    place = np.array([69.41, -1.87, -218.23])
    write(small_chest.scan, "scans/first.nii.gz", place - middle(named(true_result, "LB10")))
    write(sitk.BinShrink(small_chest.scan, (1, 1, 3)), "scans/second.nii.gz")
    first, second = follow("cohort.md")["scans"]
    assert (first["name"], first["group"], first["corrections"]) == ("S1", "control", "1")
    assert (second["name"], second["verdict"], second["corrections"]) == ("S2", "check", "0")
    assert "LB10" not in {
        branch.name for branch in airway_mfn.load("study/results/S1").tree.branches
    }
    assert "by hand in 1 of the results" in Path("study/methods.md").read_text("utf-8")


def test_two_scans_show_a_narrowed_bronchus_and_a_shallower_breath(small_chest, true_result):
    narrowed = with_narrowed(small_chest.scan, [named(true_result, "LMB")], 0.35)
    points = patient_points(small_chest.scan)[::8, ::8, ::8].reshape(-1, 3)
    breath = random_breath(points[small_chest.lobes(points) > 0], 0.15, np.random.default_rng(0))
    write(small_chest.scan, "before.nii.gz")
    write(sitk.Cast(after_breath(narrowed, breath), sitk.sitkInt16), "after.nii.gz")
    changed = follow("two-scans.md")["changed"]
    assert changed["LMB"] == "narrower"
    assert not {"Trachea", "RMB"} & set(changed)
    breathed = document("breath/comparison.json")["expiration"]
    assert breathed["volume_change_percent"] == pytest.approx(-15, abs=3)


def test_a_plan_leads_to_a_nodule_from_a_point_in_either_frame(small_chest, true_result):
    nodule_mm = named(true_result, "LB6").points[-1] + (6, 10, 0)
    is_nodule = np.linalg.norm(patient_points(small_chest.scan) - nodule_mm, axis=-1) < 6
    hu = np.where(is_nodule, np.int16(30), sitk.GetArrayFromImage(small_chest.scan))
    shift_mm = (56, 86, -117.5) - nodule_mm
    write(image_like(hu, small_chest.scan), "chest.nii.gz", shift_mm)
    airway_mfn.analyze(write(small_chest.truth, "mask.nrrd", shift_mm)).save("result")
    route = follow("bronchoscopy.md")["route"]
    assert (route.target_lobe, route.target_segment) == ("LLL", "LB6")
    assert route.lesion.diameter_mm == pytest.approx(12, abs=3)
    assert document("result/route.json")["length_mm"] == pytest.approx(route.length_mm, abs=0.01)


def test_airflow_meets_a_valve_and_a_stent_and_ends_in_a_mesh(true_result):
    true_result.save("result")
    resistances = follow("airflow.md")["resistances"]
    plain, valve, stent = (
        document(f"{folder}/airflow.json")["resistance_cmh2o_s_per_l"]
        for folder in ("result", "valve", "stent")
    )
    assert stent < plain < valve == pytest.approx(resistances["LUL"], rel=1e-4)
    assert Path("case/cfd/airways.stl").read_text("ascii").count("endsolid outlet_") >= 16


def test_a_tuned_model_is_trained_and_then_scored(small_chest, monkeypatch, capsys):
    # The upper half of the chest is enough, and takes half the time.
    half = small_chest.scan.GetDepth() // 2
    for name in ("p01", "p02"):
        write(small_chest.scan[:, :, half:], f"scans/{name}.nii.gz")
        write(small_chest.truth[:, :, half:], f"masks/{name}.nii.gz")
    # The page's steps would take minutes, and go through no other code than these few.
    train, few = airway_mfn.train, {"steps": 2, "mfn_steps": 20}
    monkeypatch.setattr(airway_mfn, "train", lambda *paths, **own: train(*paths, **own | few))
    follow("training.md")
    used = document("with-ours/tree.json")["provenance"]["model_sha256"]
    assert used == model_digest(Path("ours.npz"))
    shipped, ours = map(float, re.findall(r"(?m)^td +([\d.]+)", capsys.readouterr().out))
    assert min(shipped, ours) > 80
