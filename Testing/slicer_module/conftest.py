from pathlib import Path

import pytest
import SimpleITK as sitk

from mrml_runtime.application import start

slicer = start()["slicer"]


@pytest.fixture(autouse=True)
def scene():
    slicer.mrmlScene.Clear()
    yield slicer.mrmlScene
    assert list(Path(slicer.app.temporaryPath).iterdir()) == []
    assert slicer.app.renderPauses == 0
    assert not slicer.mrmlScene.IsBatchProcessing()


@pytest.fixture(scope="session")
def scan_path(small_chest, tmp_path_factory):
    path = tmp_path_factory.mktemp("slicer") / "Chest.nrrd"
    sitk.WriteImage(small_chest.scan, path)
    return path


@pytest.fixture
def volume(scan_path):
    return slicer.util.loadVolume(scan_path)


@pytest.fixture(scope="session")
def logic():
    """Shared, so that the simulated chest is classified once for many tests."""
    from AirwayMFN import AirwayMFNLogic

    return AirwayMFNLogic()


@pytest.fixture(scope="session")
def saved_truth(true_result, tmp_path_factory):
    true_result.save(folder := tmp_path_factory.mktemp("truth"))
    return folder


@pytest.fixture
def analysed(logic, volume, saved_truth):
    """The exact mask's tree, which owes nothing to the model."""
    result = logic.load(volume, saved_truth)
    slicer.app.processEvents()
    return result


@pytest.fixture(scope="session")
def saved_extraction(small_chest, tmp_path_factory):
    import airway_mfn

    airway_mfn.extract(small_chest.scan, lungs=True).save(folder := tmp_path_factory.mktemp("own"))
    return folder


@pytest.fixture
def extracted(logic, volume, saved_extraction):
    """As after Apply, but at once."""
    result = logic.load(volume, saved_extraction)
    slicer.app.processEvents()
    return result


@pytest.fixture(scope="module")
def panel():
    import shiboken6

    from AirwayMFN import AirwayMFNWidget
    from mrml_runtime import pythonqt

    widget = AirwayMFNWidget()
    yield widget
    widget.cleanup()
    shiboken6.delete(pythonqt.unwrap(widget.parent))


@pytest.fixture
def user(panel, monkeypatch):
    from user import User

    panel.ui.tabs.currentIndex = 0
    panel.ui.branchSearch.clear()
    panel.enter()
    yield (user := User(panel, monkeypatch))
    user.raise_errors()


@pytest.fixture
def ui(user):
    return user.ui
