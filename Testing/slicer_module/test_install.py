"""pip and the PyTorch extension are replaced by recorders: nothing is installed."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlparse

import pytest
import slicer

from AirwayMFN import ExtractionError
from AirwayMFNLib import _install, _job


@pytest.fixture
def machine(monkeypatch):
    state = SimpleNamespace(
        versions={"numpy": "2.4.6", "vtk": "9.6.2"},
        newest_torch="2.13.0",
        consent=True,
        questions=[],
        pip_calls=[],
        pins=[],
    )

    def confirm(text):
        state.questions.append(text)
        return state.consent

    def pip_install(arguments):
        state.pip_calls.append(arguments)
        if "--target" in arguments:
            (Path(arguments[arguments.index("--target") + 1]) / "numpy").mkdir(parents=True)
        else:
            state.versions["scikit-image"] = "0.26.0"

    def install_torch(askConfirmation, torchVersionRequirement):
        assert (askConfirmation, torchVersionRequirement) == (False, ">=2.2")
        state.pins = (
            Path(urlparse(os.environ["PIP_CONSTRAINT"].split()[-1]).path).read_text("utf-8").split()
        )
        state.versions["torch"] = state.newest_torch

    extension = SimpleNamespace(
        PyTorchUtilsLogic=lambda: SimpleNamespace(installTorch=install_torch)
    )
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    monkeypatch.setattr(_install, "_version", state.versions.get)
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", confirm)
    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    yield state
    shutil.rmtree(_install._privateFolder(), ignore_errors=True)


def test_it_asks_once_and_pins_slicers_own_packages(machine):
    environment = dict(os.environ)
    _install.ensureInstalled()
    _install.ensureInstalled()
    assert len(machine.questions) == 1
    assert "torch, scikit-image" in machine.questions[0]
    assert machine.pins == ["numpy==2.4.6", "vtk==9.6.2"]
    assert machine.pip_calls == [["scikit-image>=0.22"]]
    assert (dict(os.environ), _install.childOnlyPaths()) == (environment, [])


def test_old_torch_gets_its_numpy_where_only_the_child_looks(machine):
    machine.newest_torch = "2.2.2"
    _install.ensureInstalled()
    _install.ensureInstalled()
    (private,) = map(str, _install.childOnlyPaths())
    assert len(machine.questions) == 1
    assert machine.pip_calls[1:] == [["--no-deps", "--target", private, "numpy==1.26.4"]]
    assert private in _job._command(Path("job"))
    assert private not in sys.path


def test_a_refusal_installs_nothing_and_says_what_to_do(machine):
    machine.consent = False
    with pytest.raises(ExtractionError, match="Apply again and accept"):
        _install.ensureInstalled()
    assert (machine.pip_calls, machine.pins) == ([], [])


@pytest.mark.usefixtures("machine")
def test_a_missing_pytorch_extension_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "PyTorchUtils", None)
    with pytest.raises(ExtractionError, match="Extensions Manager"):
        _install.ensureInstalled()


def test_an_install_that_fails_says_what_to_do(machine):
    machine.newest_torch = None
    with pytest.raises(ExtractionError, match=r"torch is still missing.*internet connection"):
        _install.ensureInstalled()
