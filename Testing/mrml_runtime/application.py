"""A real scene with real logics, under the names that Slicer's console gives them."""

import atexit
import importlib
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
import vtk

MODULE_FOLDER = Path(__file__).resolve().parents[2] / "AirwayMFN"


class Application:
    applicationName = "Slicer"

    def __init__(self, logic):
        home = Path(tempfile.mkdtemp(prefix="mrml-"))
        atexit.register(shutil.rmtree, home, ignore_errors=True)
        for name in ("temporary", "cache"):
            (home / name).mkdir()
        self.temporaryPath, self.cachePath = str(home / "temporary"), str(home / "cache")
        self.renderPauses = 0
        self._logic = logic

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return None

    def processEvents(self):
        if "mrml_runtime.pythonqt" in sys.modules:
            sys.modules["mrml_runtime.pythonqt"].application.processEvents()

    def pauseRender(self):
        self.renderPauses += 1

    def resumeRender(self):
        self.renderPauses -= 1


def start():
    """Return the names that a console script starts with."""
    if not hasattr(slicer, "mrmlScene"):
        _create_scene()
        _add_missing_modules()
        sys.path.insert(0, str(MODULE_FOLDER))
    return {"slicer": slicer, "vtk": vtk, "getNode": slicer.util.getNode}


def _create_scene():
    slicer.mrmlScene = scene = slicer.vtkMRMLScene()
    application_logic = slicer.vtkSlicerApplicationLogic()
    application_logic.SetMRMLScene(scene)
    slicer.app = Application(application_logic)

    cache, io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(slicer.app.cachePath)
    io.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(io)

    slicer.modules = SimpleNamespace()
    for name, logic in {
        "Colors": slicer.vtkMRMLColorLogic(),
        "Volumes": slicer.vtkSlicerVolumesLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
    }.items():
        logic.SetMRMLApplicationLogic(application_logic)
        application_logic.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    _hide_segments_added_in_a_batch(scene)
    slicer.modules.colors.logic().AddDefaultColorNodes()
    slicer.modules.airwaymfn = SimpleNamespace(path=str(MODULE_FOLDER / "AirwayMFN.py"))


def _hide_segments_added_in_a_batch(scene):
    """The desktop's slice controllers can, by restoring an earlier segmentation's selection."""
    known = set()

    def segmentations():
        return set(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))

    def remember(*_event):
        known.clear()
        known.update(segmentations())

    def hide(*_event):
        for node in segmentations() - known:
            if node.GetDisplayNode():
                node.GetDisplayNode().SetAllSegmentsVisibility(False)

    scene.AddObserver(scene.StartBatchProcessEvent, remember)
    scene.AddObserver(scene.EndBatchProcessEvent, hide)


def _add_missing_modules():
    def qt_name(name):
        # Qt loads only when it is used, so that console scripts need no display libraries.
        if name.startswith("__"):
            raise AttributeError(name)
        return importlib.import_module("mrml_runtime.widgets").qt_name(name)

    sys.modules["qt"] = ModuleType("qt")
    sys.modules["qt"].__getattr__ = qt_name
    sys.modules["slicer.i18n"] = slicer.i18n = ModuleType("slicer.i18n")
    slicer.i18n.tr = lambda text: text
    slicer.i18n.translate = lambda _context, text: text
    slicer.ScriptedLoadableModule = importlib.import_module("mrml_runtime.scripted_module")
    sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule
    slicer.util.loadVolume = _load_volume


def _load_volume(filename):
    name = Path(filename).name.split(".")[0]
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(filename), name, 0)
