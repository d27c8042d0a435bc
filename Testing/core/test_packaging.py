import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    source = folder / "source"
    shutil.copytree(
        ROOT / "AirwayMFN", source / "AirwayMFN", ignore=shutil.ignore_patterns("*.egg-info")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE.txt"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_outside_the_checkout_it_extracts_a_tree(source, small_chest, tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--target", site, source(tmp_path))
    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    imported = run(
        sys.executable, "-c", "import airway_mfn; print(airway_mfn.__file__)", **elsewhere
    )
    assert imported.startswith(str(site))

    sitk.WriteImage(small_chest.scan, tmp_path / "ct.mha")
    run(site / "bin" / "airway-mfn", "extract", "ct.mha", "-o", "out", **elsewhere)
    assert len(json.loads((tmp_path / "out" / "tree.json").read_text())["branches"]) > 20
