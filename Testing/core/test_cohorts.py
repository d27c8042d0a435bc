"""What a batch lists, reuses and tells. A stand-in for `extract` copies a stored result."""

import contextlib
import csv
import hashlib
import json
import os
import shutil
import threading
from pathlib import Path

import pytest
import SimpleITK as sitk
from PIL import Image

import airway_mfn
from airway_mfn import InputError
from airway_mfn._notice import VERSION
from airway_mfn.cli._main import main
from airway_mfn.cli.commands import _extract
from airway_mfn.cohort import _running
from airway_mfn.cohort._batch import run_batch
from airway_mfn.cohort._listing import list_scans, with_lobes
from airway_mfn.cohort._names import name_from
from airway_mfn.io._model_file import SHIPPED_MODEL
from airway_mfn.io.results._keeping import checksum
from airway_mfn.io.results._stored_result import OtherScanError
from dicom_files import ct_slice, enhanced_ct, save_dicom, write_slices

RESULT = Path(__file__).parents[1] / "fixtures" / "result-1-corrected"


@pytest.fixture
def batch(tmp_path, monkeypatch):
    """Returns the names of the scans that were run."""
    ran = []

    def extract(arguments, *_):
        ran.append(shutil.copytree(RESULT, Path(arguments[3])).name)
        return ""

    def run(source):
        ran.clear()
        run_batch(source, tmp_path / "out", [], {}, jobs=1, scheduler=None, tell=print)
        return ran

    monkeypatch.setattr(_running, "run_command", extract)
    return run


def cohort(folder, **contents):
    folder.mkdir()
    for name, text in contents.items():
        (folder / f"{name}.nii").write_text(text)
    return folder


def test_a_changed_scan_and_a_damaged_result_are_run_again(batch, tmp_path):
    scans = cohort(tmp_path / "scans", a="1", b="2", c="3")
    assert batch(scans) == ["a", "b", "c"]
    (scans / "a.nii").write_text("changed")
    os.utime(scans / "b.nii", (1, 1))
    (tmp_path / "out" / "results" / "c" / "tree.json").write_text("{")
    assert batch(scans) == ["a", "c"]
    assert (tmp_path / "out" / "earlier-results" / "a-1" / "tree.json").exists()
    assert batch(scans.rename(tmp_path / "moved")) == []


@pytest.mark.parametrize("name", ["a", "z"])
def test_a_second_cohort_is_kept_out_of_the_firsts_folder(name, batch, tmp_path):
    batch(cohort(tmp_path / "first", a="1"))
    with pytest.raises(InputError, match="another"):
        batch(cohort(tmp_path / "second", **{name: "2"}))


def test_cases_are_named_by_their_folders_and_nothing_is_skipped_silently(tmp_path):
    for case in ("case01", "case02"):
        cohort(tmp_path / case, ct="")
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16), tmp_path / "pair.img")
    save_dicom(enhanced_ct(range(9), [0] * 9), tmp_path / "frames.dcm")
    (tmp_path / "list.csv").write_text("case01/ct.nii\ncase02/ct.nii")
    told = []
    for source, names in (
        (tmp_path, ["case01", "case02", "frames", "pair"]),
        (tmp_path / "list.csv", ["case01", "case02"]),
    ):
        assert [entry.name for entry in list_scans(source, Path("out"), told.append)] == names
    assert told == ["warning: skipped: list.csv"]


def test_the_table_holds_no_path_or_uid_and_no_file_nearby_is_imported(tmp_path, monkeypatch):
    scans = tmp_path / "Jane Doe"
    for number in (1, 2):
        tags = {"SeriesInstanceUID": f"1.2.840.77.{number}", "SeriesNumber": number}
        write_slices(scans / "a" / str(number), [ct_slice(number * z, **tags) for z in range(9)])
    (scans / "b.nii").write_text("damaged")
    (tmp_path / "select.py").write_text("open('imported', 'w')")
    monkeypatch.chdir(tmp_path)
    run_batch(scans, Path("out"), [], {}, jobs=1, scheduler=None, tell=print)
    text = Path("out/cohort.csv").read_text("utf-8")
    first, second = (row["error"] for row in csv.DictReader(text.splitlines()))
    assert "2 DICOM series" in first
    assert "cannot read the file" in second
    assert not any(secret in text for secret in ("Doe", tmp_path.name, "840"))
    assert not Path("imported").exists()


def test_each_scan_gets_the_lobes_of_its_name(tmp_path):
    entries = list_scans(cohort(tmp_path / "scans", a="1", b="2"), tmp_path / "out", print)
    lobes = cohort(tmp_path / "lobes", A="3", b="4")
    assert [entry.lobes.name for entry in with_lobes(entries, lobes)] == ["A.nii", "b.nii"]
    (lobes / "b.nii").unlink()
    with pytest.raises(InputError, match="no lobes for b"):
        with_lobes(entries, lobes)


def test_a_lists_absent_lobes_reach_the_extraction_and_later_correct_its_result(
    tmp_path, monkeypatch
):
    commands = []

    def run(arguments, *_):
        commands.append([word for word in arguments if str(tmp_path) not in word])
        if arguments[0] == "extract":
            shutil.copytree(RESULT, arguments[3])
        return ""

    monkeypatch.setattr(_running, "run_command", run)
    (tmp_path / "a.nii").write_text("a scan")
    for cell in ("rml; RUL", "RUL+RML", "LLL", "NA", "NA"):
        (listed := tmp_path / "list.csv").write_text(f'path,Absent\na.nii,"{cell}"\n')
        run_batch(listed, tmp_path / "out", [], {}, jobs=1, scheduler=None, tell=print)
    assert commands == [
        ["extract", "-o", "--pictures", "--absent=RUL", "--absent=RML"],
        ["correct", "--absent", "none", "LLL"],
        ["correct", "--absent", "none"],
    ]
    listed.write_text("path,absent\na.nii,upper\n")
    with pytest.raises(InputError, match=r"absent.*a\.nii: there is no lobe 'UPPER'"):
        list_scans(listed, tmp_path / "out", print)


def listing(tmp_path, text):
    """And each scan that it lists, which is its last column."""
    for line in text.splitlines()[1:]:
        (path := tmp_path / line.rpartition(",")[2]).parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(line)
    (tmp_path / "list.csv").write_text(text)
    return tmp_path / "list.csv"


def table(tmp_path, name="cohort.csv"):
    return list(csv.DictReader((tmp_path / "out" / name).read_text("utf-8").splitlines()))


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("scans/p01.nii.gz", "p01"),
        ("/data/p01/CT.nrrd", "p01"),
        ("p01/baseline/ct.nii.gz", "p01 baseline"),
        ("study/p01/Follow-up_2mm.mha", "p01 Follow-up_2mm"),
        ("p01/visit 2/DICOM", "p01 visit 2"),
        ("scans/ct_017.nii", "ct_017"),
        ("ct.nii", "ct"),
    ],
)
def test_a_scans_name_comes_from_its_own_path_alone(path, name):
    assert name_from(Path(path)) == name


def test_a_new_row_renames_and_reruns_nothing(batch, tmp_path, capsys):
    assert batch(listing(tmp_path, "path\np01/baseline/ct.nii\n")) == ["p01 baseline"]
    assert "named after their files" in capsys.readouterr().out
    more = "path\np01/baseline/ct.nii\np01/followup/ct.nii\n"
    assert batch(listing(tmp_path, more)) == ["p01 followup"]


def test_pseudonyms_name_the_scans_and_the_users_columns_reach_the_tables(batch, tmp_path, capsys):
    batch(listing(tmp_path, "path\nDoe Jane/ct.nii\n"))
    capsys.readouterr()
    named = "Subject_ID,FEV1 z,verdict,path\nS1,-1.5,=2+2,Doe Jane/ct.nii\n"
    assert batch(listing(tmp_path, named)) == []
    assert "named after" not in capsys.readouterr().out
    assert [path.name for path in (tmp_path / "out" / "results").iterdir()] == ["S1"]
    for name in ("cohort.csv", "cohort-branches.csv"):
        row = table(tmp_path, name)[0]
        assert (row["Subject_ID"], row["FEV1 z"], row["list_verdict"]) == ("S1", "-1.5", "'=2+2")
    assert not any(b"Doe" in path.read_bytes() for path in (tmp_path / "out").glob("*.*"))


def test_a_table_that_the_user_edited_is_kept(batch, tmp_path):
    batch(scans := cohort(tmp_path / "scans", a="1"))
    batch(scans)
    assert not list((tmp_path / "out").glob("earlier-*"))
    (tmp_path / "out" / "cohort.csv").write_text("with my notes")
    batch(scans)
    assert (tmp_path / "out" / "earlier-1" / "cohort.csv").read_text() == "with my notes"
    assert table(tmp_path)[0]["release"] == "0.1.0"


def test_clutter_beside_dicom_slices_is_no_change_of_the_scan(batch, tmp_path):
    slices = write_slices(tmp_path / "scans" / "a", [ct_slice(z) for z in range(9)])
    assert batch(slices.parent) == ["a"]
    for name in ("desktop.ini", ".DS_Store", "Thumbs.db", "my mask.nii"):
        (slices / name).write_text("clutter")
    assert batch(slices.parent) == []
    (slices / "IM8").unlink()
    assert batch(slices.parent) == ["a"]


@pytest.mark.parametrize(
    ("failure", "replays", "error"),
    [
        (None, ["a-1"], ""),
        (OtherScanError(), ["a-1", None], ""),
        (InputError("no room"), ["a-1", "a-1"], "no room"),
    ],
)
def test_a_scan_that_is_run_again_gets_its_corrections_unless_they_are_anothers(
    failure, replays, error, batch, tmp_path, monkeypatch
):
    def extract(*_, corrections_from=None, **__):
        replayed.append(corrections_from and corrections_from.name)
        if failure and len(replayed) == 1:
            raise failure
        return RESULT

    def run(arguments, *_):
        return "no room" if main([word for word in arguments if word != "--pictures"]) else ""

    batch(scans := cohort(tmp_path / "scans", a="1"))
    (scans / "a.nii").write_text("exported again")
    replayed = []
    monkeypatch.setattr(airway_mfn, "extract", extract)
    monkeypatch.setattr(_extract, "save_and_print", shutil.copytree)
    monkeypatch.setattr(_running, "run_command", run)
    for expected in (error, ""):
        batch(scans)
        assert table(tmp_path)[0]["error"] == expected
    assert replayed == replays


@pytest.mark.parametrize("is_earlier_deleted", [False, True])
def test_corrections_outlast_an_interruption_while_results_make_way(
    is_earlier_deleted, batch, tmp_path, monkeypatch
):
    def interrupt(text):
        if "old result" in text:
            raise KeyboardInterrupt

    batch(scans := cohort(tmp_path / "scans", a="1", b="2"))
    for scan in scans.iterdir():
        scan.write_text("exported again")
    with pytest.raises(KeyboardInterrupt):
        run_batch(scans, tmp_path / "out", [], {}, jobs=1, scheduler=None, tell=interrupt)
    if is_earlier_deleted:
        shutil.rmtree(tmp_path / "out" / "earlier-results")
    commands = []
    monkeypatch.setattr(_running, "run_command", lambda own, *_: commands.append(own) or "failed")
    batch(scans)
    replays = [own[-1].startswith("--corrections-from") for own in commands]
    assert replays == [not is_earlier_deleted, True]


@pytest.mark.usefixtures("batch")
def test_a_mix_of_releases_is_told_until_the_cohort_is_renewed(tmp_path, monkeypatch, capsys):
    def extract(arguments, *_):
        if arguments[0] == "extract":
            path = shutil.copytree(RESULT, Path(arguments[3])) / "tree.json"
            document = json.loads(path.read_bytes())
            document["provenance"] |= {"version": VERSION, "model_sha256": checksum(SHIPPED_MODEL)}
            path.write_text(json.dumps(document))
            ran.append((path.parent.name, "--corrections-from" in arguments[-1]))
        return ""

    def is_told_to_be_mixed(*options):
        assert main(["batch", str(source), "-o", str(tmp_path / "out"), "--jobs=1", *options]) == 0
        return "1 by release 0.1.0 with model 4c8b3012c1c7" in capsys.readouterr().err

    source, ran = listing(tmp_path, "path\na.nii\n"), []
    assert not is_told_to_be_mixed()
    monkeypatch.setattr(_running, "run_command", extract)
    listing(tmp_path, "path\na.nii\nb.nii\n")
    assert is_told_to_be_mixed()
    away = (tmp_path / "a.nii").rename(tmp_path / "away")
    assert is_told_to_be_mixed("--renew")
    away.rename(tmp_path / "a.nii")
    assert not is_told_to_be_mixed("--renew")
    assert ran == [("b", False), ("a", True)]
    assert [row["release"] for row in table(tmp_path)] == [VERSION] * 2
    kept = tmp_path / "out" / "earlier-results" / "a-1" / "tree.json"
    assert kept.read_bytes() == (RESULT / "tree.json").read_bytes()


def test_an_empty_mask_is_run_again_and_a_cut_picture_stops_nothing(batch, tmp_path):
    batch(scans := cohort(tmp_path / "scans", a="1", b="2", c="3"))
    results = tmp_path / "out" / "results"
    (results / "a" / "mask.nii.gz").write_bytes(b"")
    sitk.WriteImage(0 * sitk.ReadImage(RESULT / "mask.nii.gz"), results / "b" / "mask.nii.gz")
    Image.effect_noise((200, 200), 50).save(preview := results / "c" / "preview.png")
    preview.write_bytes(preview.read_bytes()[:900])
    assert batch(scans) == ["a", "b"]
    assert [row["error"] for row in table(tmp_path)] == [""] * 3


@pytest.mark.usefixtures("batch")
def test_the_first_releases_batch_goes_on_under_the_names_that_it_gave(tmp_path):
    source = listing(tmp_path, "path\nsite/p01/ct.nii\nsite/p02/ct.nii\n")
    shutil.copytree(RESULT, tmp_path / "out" / "results" / "ct").touch()
    model = hashlib.sha256((RESULT.parent / "model-3.npz").read_bytes()).hexdigest()
    sources = {"ct": hashlib.sha256(repr(("site/p01/ct.nii", "")).encode()).hexdigest()}
    record = {"format_version": 1, "settings": {"crf": True, "model": model}, "sources": sources}
    (tmp_path / "out" / "batch.json").write_text(json.dumps(record))
    assert main(["batch", str(source), "-o", str(tmp_path / "out")]) == 0
    assert [row["name"] for row in table(tmp_path)] == ["ct", "p02"]
    assert not (tmp_path / "out" / "earlier-results").exists()


def test_no_path_reaches_the_table_whatever_it_holds(tmp_path):
    scan = cohort(tmp_path / "a", one="no image") / "one.nii"
    (lobes := tmp_path / "Mrs Jane Doe: 1950" / "one").mkdir(parents=True)
    run_batch(
        scan.parent,
        tmp_path / "out",
        [],
        {},
        lobes=lobes.parent,
        jobs=1,
        scheduler=None,
        tell=print,
    )
    assert table(tmp_path)[0]["error"].startswith("the folder holds no lobe's mask")


def test_large_scans_wait_for_memory_and_small_ones_run_together(tmp_path, monkeypatch):
    running, most, both = [], [], threading.Barrier(2)

    def run(arguments, *_):
        running.append(arguments)
        most.append(len(running))
        with contextlib.suppress(threading.BrokenBarrierError):
            both.wait(timeout=60 if arguments == "small" else 0.3)
        running.pop()
        return ""

    monkeypatch.setattr(_running, "run_command", run)
    monkeypatch.setattr(_running, "free_memory", lambda: 8 * 2**30)
    for name, kind, sizes, at_once in (
        ("small", "short", "512 512 900", 2),
        ("large", "short", "1024 1024 900", 1),
        ("wide", "double", "512 512 900", 1),
    ):
        header = f"NRRD0004\ntype: {kind}\ndimension: 3\nsizes: {sizes}\nendian: little\n"
        (scan := tmp_path / f"{name}.nrrd").write_text(f"{header}encoding: raw\n\n")
        most.clear()
        list(_running.run_locally([_running.Task(name, scan)] * 2, 2))
        assert max(most) == at_once
