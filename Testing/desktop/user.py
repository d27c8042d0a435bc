"""What a person does in desktop Slicer: load, press, click in a view, wait and look."""

import sys
from contextlib import contextmanager
from functools import cached_property

import ctk
import numpy as np
import qt
import slicer
import vtk
from series import write_series

from panel_user import PanelUser

LAPTOP = (1366, 768)
_AGREED = ("needs the Python package scikit-image", "replaces the present tree")


class User(PanelUser):
    def __init__(self, folder, ct, pictures):
        self.folder, self.pictures, self._ct, self._errors = folder, pictures, ct, []
        self._chosen_folder, self._logged = None, []
        window = slicer.util.mainWindow()
        window.showNormal()
        slicer.util.findChild(window, "DataProbeCollapsibleWidget").collapsed = True
        self._watchman = qt.QTimer()
        self._watchman.connect("timeout()", self._answer_dialog)
        self._watchman.start(300)

    def _answer_dialog(self):
        """Any message box that is not expected is a failure, and would wait forever."""
        box = qt.QApplication.activeModalWidget()
        if box and box.inherits("QMessageBox"):
            if not any(words in box.text for words in _AGREED):
                self._errors.append(AssertionError(f"{box.text} {box.detailedText}"))
            (box.button(qt.QMessageBox.Ok) or box.buttons()[0]).click()
        elif box and box.inherits("QFileDialog"):
            folder, self._chosen_folder = self._chosen_folder, None
            if folder is None:
                box.reject()
            else:
                slicer.util.findChild(box, "fileNameEdit").text = str(folder)
                box.accept()

    def choose_folder(self, folder):
        folder.mkdir(exist_ok=True)
        self._chosen_folder = folder

    @property
    def ui(self):
        return slicer.util.getModuleWidget("AirwayMFN").ui

    @cached_property
    def series(self):
        if self._ct and self._ct.is_dir():
            return self._ct
        folder = self.folder / "dicom"
        return folder if folder.exists() else write_series(folder, self._ct)

    @contextmanager
    def watching_for_errors(self):
        """Slicer only logs what goes wrong in a slot, an observer or its own code."""
        log, hook = slicer.app.errorLogModel(), sys.excepthook
        self._errors, self._logged = [], []

        def note(level):
            if level in (ctk.ctkErrorLogLevel.Error, ctk.ctkErrorLogLevel.Critical):
                self._logged.append(log.logEntryDescription(log.logEntryCount() - 1))

        sys.excepthook = lambda *raised: (self._errors.append(raised[1]), hook(*raised))
        assert log.connect("entryAdded(ctkErrorLogLevel::LogLevel)", note)
        try:
            yield
            self.settle()
        finally:
            sys.excepthook = hook
            log.disconnect("entryAdded(ctkErrorLogLevel::LogLevel)", note)
        assert not self._logged, self._logged

    def raise_errors(self):
        if self._errors:
            raise self._errors.pop()

    def settle(self, seconds=0.15):
        super().settle(seconds)

    def start_afresh(self):
        self.close_scene()
        self.use_layout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.open("AirwayMFN")
        slicer.util.mainWindow().resize(*LAPTOP)
        self.ui.tabs.currentIndex, self.ui.optionsSection.collapsed = 0, True
        self.ui.branchSearch.clear()

    def close_scene(self):
        slicer.mrmlScene.Clear()
        self.settle()
        # Slicer logs this on closing any scene that has two segmentations.
        self._logged[:] = [text for text in self._logged if "updateAllSegmentsFromMRML" not in text]

    def use_layout(self, layout):
        slicer.app.layoutManager().setLayout(layout)
        self.settle()

    def open(self, module):
        slicer.util.selectModule(module)
        self.settle()
        return slicer.util.getModuleWidget(module)

    @contextmanager
    def dicom_loaded(self):
        """Import into a database of our own, and load from the DICOM module's browser."""
        from DICOMLib import DICOMUtils

        with DICOMUtils.TemporaryDICOMDatabase(str(self.folder / "database")):
            browser = self.open("DICOM").browserWidget
            browser.dicomBrowser.importDirectory(
                str(self.series), browser.dicomBrowser.ImportDirectoryAddLink
            )
            browser.dicomBrowser.waitForImportFinished()
            self.settle()
            browser.dicomBrowser.dicomTableManager().patientsTable().selectFirst()
            self.settle()
            browser.loadButton.click()
            self.open("AirwayMFN")
            # Changing databases logs errors of Slicer's own.
            self._logged.clear()
            yield slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")[-1]
            logged = list(self._logged)
        self.settle()
        self._logged[:] = logged

    def load_file(self, name="Chest"):
        path = self.folder / "chest.nrrd"
        if not path.exists():
            with self.dicom_loaded() as volume:
                assert slicer.util.exportNode(volume, str(path), {"useCompression": 0})
                slicer.mrmlScene.RemoveNode(volume)
        volume = slicer.util.loadVolume(str(path), {"name": name})
        self.settle()
        return volume

    def reveal(self, widget):
        area = super().reveal(widget).parent()
        while area and not area.inherits("QScrollArea"):
            area = area.parent()
        if area:
            area.ensureWidgetVisible(widget, 0, 0)
        return widget

    def activate(self, box):
        box.activated(box.currentIndex)

    def click_in_slice(self, world, name="Red", **manner):
        widget = slicer.app.layoutManager().sliceWidget(name)
        widget.mrmlSliceNode().JumpSliceByCentering(*world)
        self.settle()
        self.click_in_view(widget.sliceView(), **manner)

    def click_in_3d(self, world, towards, **manner):
        """Looking at the point from the direction `towards`."""
        view = slicer.app.layoutManager().threeDWidget(0).threeDView()
        camera = view.cameraNode()
        camera.SetFocalPoint(*world)
        camera.SetPosition(*(np.array(world) + 40 * np.array(towards)))
        camera.ResetClippingRange()
        view.forceRender()
        self.click_in_view(view, **manner)

    def click_in_list(self, name, on_arrow=False):
        view = self.reveal(self.ui.branchList)
        view.scrollToItem(row := self.rows()[self.listed().index(name)])
        box = view.visualItemRect(row)
        self._click(view.viewport(), box.left() + (-6 if on_arrow else 30), box.center().y())

    def click_row(self, view, row):
        self.reveal(view).scrollToItem(item := view.item(row))
        box = view.visualItemRect(item)
        self._click(view.viewport(), box.left() + 30, max(box.top(), 0) + 5)

    def click_in_view(self, view, **manner):
        canvas = slicer.util.findChildren(view, className="*OpenGL*Widget")[0]
        self._click(canvas, canvas.width / 2, canvas.height / 2, **manner)

    def _click(self, widget, x, y, drag_pixels=0, keys=qt.Qt.NoModifier):
        widget.setFocus()
        _send_mouse(widget, "hover", x, y, keys)
        _send_mouse(widget, "press", x, y, keys)
        if drag_pixels:
            _send_mouse(widget, "drag", x + drag_pixels, y, keys)
        _send_mouse(widget, "release", x + drag_pixels, y, keys)
        self.settle()

    @contextmanager
    def holding_the_slider(self):
        """Yields what drags its handle to a value."""
        widget = self.reveal(self.ui.treeSensitivity)
        slider = next(own for own in slicer.util.findChildren(widget) if own.inherits("QSlider"))
        handle = slider.style().pixelMetric(qt.QStyle.PM_SliderLength)

        def send(action, value):
            x = handle / 2 + value * (slider.width - handle)
            _send_mouse(slider, action, x, slider.height / 2, qt.Qt.NoModifier)
            self.settle()

        send("press", widget.value)
        try:
            yield lambda value: send("drag", value)
        finally:
            send("release", slider.value / slider.maximum)
        self.settle(0.4)

    def type(self, keys, into=None, held=qt.Qt.NoModifier):
        """Letters or Qt's codes, by default wherever the focus is. Shortcuts get them first."""
        window = slicer.util.mainWindow()
        qt.QApplication.setActiveWindow(window)
        if into:
            into.setFocus()
        for key in keys:
            code, text = (ord(key.upper()), key) if isinstance(key, str) else (key, "")
            for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
                event = qt.QKeyEvent(kind, code, held, text)
                qt.QApplication.sendEvent(qt.QApplication.focusWidget() or window, event)
            # A button's shortcut holds it down for a tenth of a second.
            self.settle(0.3)

    def take_picture(self, name):
        if self.pictures:
            self.pictures.mkdir(parents=True, exist_ok=True)
            slicer.util.forceRenderAllViews()
            assert slicer.util.mainWindow().grab().save(str(self.pictures / f"{name}.png"))


def _send_mouse(widget, action, x, y, keys):
    left, none = qt.Qt.LeftButton, qt.Qt.NoButton
    kind, changed, held = {
        "hover": (qt.QEvent.MouseMove, none, none),
        "press": (qt.QEvent.MouseButtonPress, left, left),
        "drag": (qt.QEvent.MouseMove, none, left),
        "release": (qt.QEvent.MouseButtonRelease, left, none),
    }[action]
    qt.QApplication.sendEvent(widget, qt.QMouseEvent(kind, qt.QPointF(x, y), changed, held, keys))


def value_at(volume, world):
    volume.TransformPointFromWorld(world, local := [0.0] * 3)
    volume.GetRASToIJKMatrix(to_ijk := vtk.vtkMatrix4x4())
    i, j, k, _ = np.rint(to_ijk.MultiplyPoint((*local, 1))).astype(int)
    return slicer.util.arrayFromVolume(volume)[k, j, i]


def node_ids():
    return sorted(node.GetID() for node in slicer.mrmlScene.GetNodes())
