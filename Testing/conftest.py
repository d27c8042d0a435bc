import locale
from pathlib import Path

import pytest

import airway_mfn
from airway_mfn.simulation._chest import simulate_chest

LOCALE = locale.setlocale(locale.LC_CTYPE)


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of real scans (see Docs/development.md)")
    parser.addoption("--slicer-api", type=Path, help="JSON list of desktop Slicer's names")
    parser.addoption("--released", type=Path, help="a folder of releases' results and names")


@pytest.fixture(autouse=True)
def locale_put_back():
    """ITK's DICOM writer leaves the C locale, in which later tests would take text for ASCII."""
    yield
    locale.setlocale(locale.LC_CTYPE, LOCALE)


@pytest.fixture(scope="session")
def releases(request):
    folder = request.config.getoption("--released")
    if folder is None:
        pytest.skip("needs what earlier releases stored: pass --released=FOLDER")
    found = [path.parent for path in folder.glob("*/surface.json")]
    assert found, f"--released={folder} holds no release"
    return found


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if folder is None:
        pytest.skip("needs real scans: pass --data=FOLDER")
    assert folder.is_dir(), f"--data={folder} is not a folder"
    return folder


@pytest.fixture(scope="session")
def small_chest():
    return simulate_chest(1, scale=0.6)


@pytest.fixture(scope="session")
def small_result(small_chest):
    return airway_mfn.extract(small_chest.scan)


@pytest.fixture(scope="session")
def true_result(small_chest):
    """The analysis of the exact mask: a tree that owes nothing to the model."""
    return airway_mfn.analyze(small_chest.truth, ct=small_chest.scan)
