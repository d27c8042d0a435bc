"""Whatever is run on a result folder, what its user made there is still to be had."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn.cli._main import main
from airway_mfn.io._staging import staged_folder
from airway_mfn.io.results._keeping import result_files
from airway_mfn.io.results._result_files import write_image
from airway_mfn.io.results._stored_result import is_of_this_scan
from airway_mfn.simulation._chest import simulate_chest
from shapes import image_like, middle, named


@pytest.fixture(scope="module")
def saved(true_result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    assert true_result.save(folder) == ()
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "result")


def cut(result, name, folder):
    return ["correct", str(folder), "--not-airway", *map(str, middle(named(result, name)))]


def corrections(folder):
    return json.loads((folder / "tree.json").read_bytes())["provenance"]["corrections"]


def test_a_mask_of_the_users_own_is_kept_and_its_place_is_told(true_result, tmp_path):
    (tmp_path / "mask.nii.gz").write_text("mine")
    (note,) = true_result.save(tmp_path)
    assert (tmp_path / "earlier-1" / "mask.nii.gz").read_text() == "mine"
    assert str(tmp_path / "earlier-1") in note
    assert true_result.save(tmp_path) == ()


def test_an_edited_segmentation_outlives_an_export_and_a_correction(true_result, folder, capsys):
    (folder / "airways.seg.nrrd").write_text("edited")
    assert main(["export", str(folder)]) == 0
    assert (folder / "airways.seg.nrrd").read_text() == "edited"
    assert main(cut(true_result, "RML", folder)) == 0
    assert (folder / "earlier-1" / "airways.seg.nrrd").read_text() == "edited"
    assert "earlier-1" in capsys.readouterr().err
    assert {"airways.stl", "report.html"} <= {p.name for p in (folder / "earlier-1").iterdir()}
    assert not (folder / "airways.stl").exists()


@pytest.mark.parametrize("later", [{"cfd/airways.stl": "finer"}, {"tree.json": "another"}])
def test_a_solution_moves_with_its_case_once_that_changes(later, tmp_path):
    def put(folder, files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def write(files):
        with result_files(tmp_path, files.get("tree.json", "tree"), notes := []) as staging:
            put(staging, files)
        return notes

    case = {"cfd/airways.stl": "mesh", "cfd/0/U": "flow"}
    solution = {"cfd/100/U": "solved", "cfd/constant/polyMesh/points": "cells"}
    write({"tree.json": "tree", "cfd/airways.stl": "never solved"})
    assert write(case) == []
    put(tmp_path, solution)
    assert write(case) == write({"report.html": ""}) == []
    assert "solution: cfd." in write(later)[-1]
    for name, text in (case | solution).items():
        assert (tmp_path / "earlier-1" / name).read_text() == text
    assert {path.name for path in (tmp_path / "cfd").iterdir()} <= {"airways.stl"}


def test_a_route_stays_only_while_the_tree_does(true_result, folder):
    assert main(["route", str(folder), "0", "0", "0"]) == 0
    assert true_result.save(folder) == ()
    assert (folder / "route.json").exists()
    assert main(cut(true_result, "RML", folder)) == 0
    assert not list(folder.glob("route*"))


def test_a_new_run_keeps_the_corrected_result_whole_but_an_undo_keeps_nothing(true_result, folder):
    for command in (cut(true_result, "RML", folder), ["correct", str(folder), "--undo"]) * 2:
        assert main(command) == 0
    assert main(cut(true_result, "RUL", folder)) == 0
    assert not list(folder.glob("earlier-*"))
    assert "corrections" in true_result.save(folder)[0]
    assert corrections(folder) == []
    assert "RUL" not in {b.name for b in airway_mfn.load(folder / "earlier-1").tree.branches}


def test_two_corrections_at_once_both_hold(true_result, folder):
    commands = [cut(true_result, name, folder) for name in ("RML", "LUL")]
    running = [subprocess.Popen([sys.executable, "-m", "airway_mfn", *each]) for each in commands]
    assert [process.wait() for process in running] == [0, 0]
    assert len(corrections(folder)) == 2


@pytest.mark.parametrize("name", ["mask.nii.gz", "airways.seg.nrrd"])
def test_an_image_that_the_disk_cuts_short_is_an_error(name, true_result, tmp_path):
    resource = pytest.importorskip("resource", reason="Windows cannot limit a file's size")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="could not be written"):
            write_image(tmp_path / name, true_result.mask)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == []


def test_only_this_patients_corrections_are_replayed(small_chest, small_result, saved):
    document = json.loads((saved / "tree.json").read_bytes())
    assert is_of_this_scan(document, small_result._candidates)
    other = sitk.Image(small_chest.scan)
    other.SetSpacing([1.1 * mm for mm in other.GetSpacing()])
    with pytest.raises(airway_mfn.InputError, match="another patient"):
        airway_mfn.extract(other, corrections_from=saved)


def test_undo_takes_back_the_last_step_whatever_it_was(small_result, tmp_path, capsys):
    def after(*options):
        assert main(["correct", str(tmp_path), *options]) == 0
        provenance = json.loads((tmp_path / "tree.json").read_bytes())["provenance"]
        said = capsys.readouterr().out.splitlines()[-1]
        return provenance["settings"]["sensitivity"], len(provenance["corrections"]), said

    small_result.with_sensitivity(0.3).save(tmp_path)
    after(*cut(small_result, "RML", tmp_path)[2:])
    after("--sensitivity", "0,9")
    assert after("--undo") == (0.3, 1, "Took back the change of sensitivity from 0.3 to 0.9.")
    assert after("--undo") == (0.3, 0, "Took back the removal of a branch.")
    assert after("--undo")[:2] == (0.5, 0)
    assert main(["correct", str(tmp_path), "--undo"]) == 2


def test_an_edit_of_an_earlier_copy_changes_only_what_was_edited(true_result):
    earlier = true_result.not_airway(middle(named(true_result, "RUL")))
    now = earlier.not_airway(middle(named(true_result, "LLL")))
    edited, expected = (sitk.GetArrayFromImage(own.mask) for own in (true_result, now))
    level = edited.any(axis=(1, 2)).nonzero()[0][-8]
    edited[level] = expected[level] = edited[level] | np.roll(edited[level], 2, axis=1)
    taken = now.with_edit(image_like(edited, now.mask))
    assert np.array_equal(sitk.GetArrayFromImage(taken.mask), expected)
    with pytest.raises(airway_mfn.InputError, match="at an earlier step"):
        now.with_edit(earlier.mask)


def test_a_copy_from_before_a_change_of_sensitivity_cuts_nothing(small_result):
    strict = small_result.with_sensitivity(0)
    edited, bold = sitk.GetArrayFromImage(strict.mask), strict.with_sensitivity(1)
    assert len(bold.tree.branches) > len(strict.tree.branches)
    level = edited.any(axis=(1, 2)).nonzero()[0][-8]
    edited[level] |= np.roll(edited[level], 2, axis=1)
    taken = bold.with_edit(image_like(edited, bold.mask))
    assert len(taken.tree.branches) == len(bold.tree.branches)


def test_another_patients_result_is_kept_and_gets_no_exports(folder, tmp_path, capsys):
    other = airway_mfn.analyze(simulate_chest(2, scale=0.8).truth)
    other.save(tmp_path / "other")
    before = (folder / "tree.json").read_bytes()
    assert main(["route", str(tmp_path / "other"), "0", "0", "0", "-o", str(folder)]) == 2
    assert main([*cut(other, "RML", tmp_path / "other"), "-o", str(folder)]) == 0
    assert (folder / "earlier-1" / "tree.json").read_bytes() == before
    assert "was another scan's" in capsys.readouterr().err


KILLED_AT_A_MOVE = """
import os, sys
from pathlib import Path
from airway_mfn.cli._main import main
left, replace = iter(range(int(sys.argv[1]), -1, -1)), Path.replace
Path.replace = lambda *paths: replace(*paths) if next(left) else os._exit(9)
main(sys.argv[2:])
"""


# The first move is that of the journal, with which a save begins.
@pytest.mark.parametrize("moves", [1, 7])
def test_a_save_that_was_killed_is_finished_by_the_next_command(moves, true_result, folder):
    (folder / "branches.csv").write_text("mine")
    command = [sys.executable, "-c", KILLED_AT_A_MOVE, str(moves), *cut(true_result, "RML", folder)]
    assert subprocess.run(command, check=False).returncode == 9
    assert "RML" not in {branch.name for branch in airway_mfn.load(folder).tree.branches}
    assert (folder / "earlier-1" / "branches.csv").read_text() == "mine"
    assert [path.name for path in folder.glob(".airway-mfn-*")] == [".airway-mfn-lock"]


def test_files_are_made_in_a_folder_with_the_usual_rights(tmp_path):
    (tmp_path / "usual").mkdir()
    with staged_folder(tmp_path / "out") as staging:
        assert staging.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode
