import csv
import html
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
import SimpleITK as sitk

from airway_mfn import InputError
from airway_mfn.cli._main import main
from airway_mfn.cohort import _workers
from airway_mfn.cohort._listing import check_names, list_scans
from airway_mfn.cohort._running import Task, run_locally
from shapes import thick_slices

# A formula and markup. Windows allows no angle brackets in a name.
BROKEN = "=&broken" if sys.platform == "win32" else "=<i>broken"


@pytest.fixture(scope="module")
def scans(small_chest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    sitk.WriteImage(small_chest.scan, folder / "a good.nii")
    sitk.WriteImage(thick_slices(small_chest.scan, 5), folder / "b thick.mha")
    (folder / f"{BROKEN}.nrrd").write_text("not an image")
    (folder / "notes.txt").write_text("not a scan")
    # Only now, since ITK misreads such a name on Windows.
    return folder.rename(f"{folder} é")


def table(folder):
    return {
        row["name"]: row for row in csv.DictReader((folder / "cohort.csv").open(encoding="utf-8"))
    }


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "the batch hangs"
        time.sleep(0.05)


def kill_whole(process):
    parent = psutil.Process(process.pid)
    for each in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            each.kill()


def start(*arguments):
    command = [sys.executable, "-m", "airway_mfn", "batch", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def test_a_killed_batch_resumes_isolates_failures_and_lists_doubts_first(scans, tmp_path, capsys):
    done = tmp_path / "results" / "a good" / "tree.json"
    with start(scans, "-o", tmp_path, "--jobs", "1") as batch:
        wait_until(done.exists)
        kill_whole(batch)
    written = done.stat().st_mtime_ns
    (half_written := tmp_path / "results" / ".airway-mfn-0" / "new").mkdir(parents=True)
    assert main(["batch", str(scans), "-o", str(tmp_path), "--sensitivity", "0.9"]) == 2
    assert main(["batch", str(scans), "-o", str(tmp_path)]) == 1
    assert done.stat().st_mtime_ns == written
    assert not half_written.parent.exists()
    assert "1 good, 1 needs checking, 1 failed." in capsys.readouterr().out

    rows = table(tmp_path)
    assert {name: row["status"] for name, row in rows.items()} == {
        f"'{BROKEN}": "failed",
        "a good": "ok",
        "b thick": "doubtful",
    }
    assert "cannot read" in rows[f"'{BROKEN}"]["error"]
    assert float(rows["a good"]["length_mm"]) > 400
    sheet = (tmp_path / "contact-sheet.html").read_text("utf-8")
    assert sheet.index(html.escape(BROKEN)) < sheet.index("b thick") < sheet.index("a good")
    assert BROKEN not in sheet


@pytest.fixture
def quick():
    """A command that succeeds at once."""
    yield ["--version"]
    _workers.dismiss_idle_workers()


def test_a_worker_stays_until_it_dies_or_holds_more_than_a_scan_is_allowed(quick):
    def worker_after(allowed_bytes):
        assert _workers.run_command(quick, allowed_bytes, None) == ""
        (worker,) = _workers._idle
        return worker.process

    first = worker_after(2**31)
    assert worker_after(2**31) is first
    first.kill()
    first.wait()
    second = worker_after(2**31)
    assert worker_after(2**20) is not second
    assert second.poll() is not None


def test_what_a_killed_worker_had_unpacked_is_removed(quick):
    assert _workers.run_command(quick, 2**31, None) == ""
    (worker,) = _workers._idle
    unpacked = Path(psutil.Process(worker.process.pid).environ()["TMPDIR"], "patient.dcm")
    unpacked.touch()
    worker.process.kill()
    _workers.dismiss_idle_workers()
    assert not unpacked.parent.exists()


def test_a_crash_a_timeout_and_a_refusal_each_cost_one_scan(quick, scans, tmp_path):
    extract = ["extract", str(scans / "a good.nii"), "-o", str(tmp_path / "out")]
    tasks = [Task(extract), Task(extract, minutes=0.002), Task(["extract", "absent", "-o", "x"])]

    def crash():
        wait_until(lambda: _workers._busy)
        next(iter(_workers._busy)).process.kill()

    threading.Thread(target=crash).start()
    failures = dict(run_locally([*tasks, Task(quick)], 1))
    assert "ended unexpectedly" in failures[0]
    assert failures[1] == "it took longer than 0.002 minutes"
    assert str(InputError(failures[2])) == "absent does not exist"
    assert failures[3] == ""
    assert not (tmp_path / "out").exists()
    assert not _workers._idle
    assert not _workers._busy


def test_a_cluster_finishes_when_it_loses_all_its_workers_and_gets_new_ones(scans, tmp_path):
    distributed = pytest.importorskip("distributed")
    listing = tmp_path / "list.csv"
    listing.write_text(f"{scans / 'a good.nii'}\n{scans / 'b thick.mha'}\n", encoding="utf-8")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 0}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--nthreads=1",
            "--no-nanny",
        ]
        command += [
            "--host=127.0.0.1",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--local-directory={tmp_path}",
        ]
        new = partial(subprocess.Popen, command, stderr=subprocess.DEVNULL)
        workers = [new(), new()]
        try:
            client.wait_for_workers(2, timeout=120)
            with start(
                listing, "-o", tmp_path / "out", "--scheduler", address, "--threads=1"
            ) as batch:
                wait_until(lambda: all(client.processing().values()))
                for worker in workers:
                    kill_whole(worker)
                wait_until(lambda: not client.nthreads())
                workers.append(new())
            assert batch.returncode == 0
            assert not psutil.Process(workers[-1].pid).children()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert [row["status"] for row in table(tmp_path / "out").values()] == ["ok", "doubtful"]


@pytest.mark.parametrize(
    "text",
    [
        "one.nii\r\n\r\nsub/two b.NRRD\r\n",
        "\ufeffPath\none.nii\nsub/two b.NRRD",
        ";;\r\nAge; SCAN ;Name\r\n61,5;one.nii;\r\n;;\r\n70; sub/two b.NRRD ;two b\r\n;;\r\n",
        'id,path,\none,"one.nii",\ntwo b,sub/two b.NRRD\n,,\n',
        "name\tfile\none\tone.nii\ntwo b\tsub/two b.NRRD\n",
        "one.nii,,\nsub/two b.NRRD,,\n",
        "sep=;\r\nPATH;Modality\r\none.nii;CT\r\nsub/two b.NRRD;CT\r\n",
        "Our cohort, March\n\nPatient ID,path\none,one.nii\ntwo b,sub/two b.NRRD\n",
        "path,\none.nii,an untitled note\nsub/two b.NRRD,\n",
        "CT\npath\none.nii\nsub/two b.NRRD\n",
    ],
)
def test_a_list_is_read_however_the_spreadsheet_saved_it(text, tmp_path):
    (tmp_path / "list.csv").write_bytes(text.encode())
    entries = list_scans(tmp_path / "list.csv", Path("out"), print)
    assert [(e.name, e.path) for e in entries] == [
        ("one", tmp_path / "one.nii"),
        ("two b", tmp_path / "sub/two b.NRRD"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a/ct.nii\na/CT.nrrd", "both be named"),
        (b"who,where\nx,a.nii", "call one of them path"),
        (b"scan,file\na,b", "could be the path"),
        (b"name,path\nx,", "no path for x"),
        (b"name,path\nx,a, b.nii", "in quotes"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x00", "plain text"),
        (b"path\n", "no scans"),
        (b"", "no scans"),
    ],
)
def test_an_ambiguous_list_names_the_cause(content, cause, tmp_path):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        check_names(list_scans(tmp_path / "list.csv", Path("out"), print))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("cell", ["scans/Müller é 1, follow-up", '"scans/Müller é 1, follow-up"'])
def test_a_lone_path_keeps_its_comma_and_its_accents(cell, encoding, tmp_path):
    (tmp_path / "list.csv").write_bytes(f"path\r\n{cell}\r\n".encode(encoding))
    (entry,) = list_scans(tmp_path / "list.csv", Path("out"), print)
    assert entry.listed == "scans/Müller é 1, follow-up"


def test_a_name_cannot_lead_out_of_the_results_folder(tmp_path):
    (tmp_path / "list.csv").write_text("name,path\n../up,a.nii\n..,b.nii\nCON,c\nnul.1,d\nconrad,e")
    assert [
        entry.folder_name for entry in list_scans(tmp_path / "list.csv", Path("out"), print)
    ] == [
        "_._up",
        "__",
        "CON_",
        "nul_.1",
        "conrad",
    ]
