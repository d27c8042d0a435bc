"""Real pip in real child processes, from a folder of empty wheels. Nothing is downloaded."""

import os
import sys
import time
import zipfile
from importlib import metadata
from types import SimpleNamespace

import pytest
import slicer

from AirwayMFN import ExtractionError
from AirwayMFNLib.process import _packages
from AirwayMFNLib.process._installation import startInstallation

# Like the real one on macOS, it asks for an older NumPy along with an old torch.
EXTENSION = """
import os, subprocess, sys, time
class PyTorchUtilsLogic:
    getCompatibleComputationBackends = staticmethod(list)
    def installTorch(self, askConfirmation, torchVersionRequirement):
        print("Downloading torch-2.13.0-py3-none-any.whl (200 MB)\\nProgress 50 of 200")
        print("pid", os.getpid())
        time.sleep(float(os.environ.get("STALL", 0)))
        wanted = os.environ["WANTED"].split()
        subprocess.run([sys.executable, "-m", "pip", "install", *wanted], check=True)
"""
SLICER = f"""#!{sys.executable}
import runpy, sys
sys.argv = sys.argv[sys.argv.index("--python-script") + 1 :]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
WHEELS = ("torch-2.13.0", "torch-2.2.2", "numpy-2.4.6", "numpy-1.26.4", "scikit_image-0.26.0")


def write_wheel(folder, stem):
    name, version = stem.split("-")
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    state = SimpleNamespace(consent=True, questions=[], home=tmp_path / "settings")
    for stem in WHEELS:
        write_wheel(tmp_path, stem)
    (tmp_path / "PyTorchUtils.py").write_text(EXTENSION)
    (tmp_path / "Slicer").write_text(SLICER)
    (tmp_path / "Slicer").chmod(0o755)
    monkeypatch.syspath_prepend(tmp_path)
    for name, value in {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": tmp_path,
        "PIP_CONFIG_FILE": os.devnull,
        "WANTED": "torch",
    }.items():
        monkeypatch.setenv(name, str(value))

    def confirm(text):
        state.questions.append(text)
        return state.consent

    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", confirm)
    monkeypatch.setattr(_packages, "_slicersVersion", {"numpy": "2.4.6"}.get)
    monkeypatch.setattr(slicer.app, "slicerUserSettingsFilePath", str(state.home / "Slicer.ini"))
    monkeypatch.setattr(slicer.app, "applicationFilePath", lambda: str(tmp_path / "Slicer"))
    return state


def install():
    installation = startInstallation()
    try:
        while not installation.advance():
            time.sleep(0.05)
    finally:
        installation.cleanUp()
    found = metadata.distributions(path=[str(_packages.privateFolder())])
    return {f"{each.name}-{each.version}" for each in found}


def test_it_asks_once_and_installs_into_a_folder_that_only_the_child_uses(machine):
    assert install() == {"torch-2.13.0", "numpy-2.4.6", "scikit_image-0.26.0"}
    assert startInstallation() is None
    (question,) = machine.questions
    assert "torch, scikit-image" in question
    assert list(machine.home.iterdir()) == [_packages.privateFolder()]
    assert str(_packages.privateFolder()) not in sys.path


@pytest.mark.usefixtures("machine")
def test_the_extension_on_macos_gets_its_old_numpy(monkeypatch):
    monkeypatch.setenv("WANTED", "torch==2.2.2 numpy<2")
    assert install() == {"torch-2.2.2", "numpy-1.26.4", "scikit_image-0.26.0"}


def test_a_download_shows_its_progress_and_a_cancel_leaves_nothing(machine, monkeypatch):
    monkeypatch.setenv("STALL", "300")
    installation = startInstallation()
    while "pid" not in installation._output():
        assert not installation.advance()
        time.sleep(0.05)
    assert installation.progress() == ("Downloading torch", 0.25)
    pid = int(installation._output().split()[-1])
    installation.cleanUp()
    assert list(machine.home.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_refusal_installs_nothing_and_says_what_to_do(machine):
    machine.consent = False
    with pytest.raises(ExtractionError, match="Apply again and accept"):
        startInstallation()
    assert not machine.home.exists()


@pytest.mark.usefixtures("machine")
def test_a_missing_pytorch_extension_is_named(tmp_path):
    (tmp_path / "PyTorchUtils.py").unlink()
    with pytest.raises(ExtractionError, match="Extensions Manager"):
        startInstallation()


def test_an_install_that_fails_says_what_to_do_and_leaves_nothing(machine, monkeypatch):
    monkeypatch.setenv("WANTED", "torch==99")
    with pytest.raises(ExtractionError, match="internet connection"):
        install()
    assert list(machine.home.iterdir()) == []
