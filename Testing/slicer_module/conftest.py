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
