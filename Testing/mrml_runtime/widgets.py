"""Stand-ins for the CTK and MRML widgets on the panel, over the real scene."""

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets
from PySide6.QtCore import Property, Qt, Signal

from mrml_runtime.pythonqt import wrapping


def stored(kind, name, default):
    return Property(
        kind,
        lambda self: getattr(self, f"_{name}", default),
        lambda self, value: setattr(self, f"_{name}", value),
    )


class Row(QtWidgets.QWidget):
    def __init__(self, parent, *children):
        super().__init__(parent)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for child in children:
            layout.addWidget(child)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    text = Property(str, lambda self: self.title(), lambda self, text: self.setTitle(text))
    collapsed = stored(bool, "collapsed", False)


class ctkPathLineEdit(Row):
    currentPathChanged = Signal(str)
    currentPath = Property(
        str, lambda self: self._edit.text(), lambda self, v: self._edit.setText(v)
    )
    nameFilters = stored("QStringList", "nameFilters", [])
    filters = stored(int, "filters", 0)

    def __init__(self, parent):
        super().__init__(parent, edit := QtWidgets.QLineEdit())
        self._edit = edit
        edit.textChanged.connect(self.currentPathChanged)


def from_spin_box(kind, name):
    return Property(
        kind, lambda self: self._box.property(name), lambda self, v: self._box.setProperty(name, v)
    )


class ctkSliderWidget(Row):
    valueChanged, valueIsChanging = Signal(float), Signal(float)
    tracking = stored(bool, "tracking", True)
    minimum, maximum, singleStep = (
        from_spin_box(float, name) for name in ("minimum", "maximum", "singleStep")
    )
    # While the real one is dragged, it gives the value from before.
    value = Property(
        float,
        lambda self: self._pressed_at if self._slider.isSliderDown() else self._box.value(),
        lambda self, value: self._box.setValue(value),
    )
    decimals = from_spin_box(int, "decimals")
    pageStep = stored(float, "pageStep", 10.0)

    def __init__(self, parent):
        slider, box = QtWidgets.QSlider(Qt.Orientation.Horizontal), QtWidgets.QDoubleSpinBox()
        super().__init__(parent, slider, box)
        self._box = box
        box.valueChanged.connect(lambda value: slider.setValue(round(99 * value / box.maximum())))
        self._slider = slider
        box.valueChanged.connect(self.valueIsChanging)
        box.valueChanged.connect(lambda v: slider.isSliderDown() or self.valueChanged.emit(v))
        slider.sliderPressed.connect(lambda: setattr(self, "_pressed_at", box.value()))
        slider.sliderReleased.connect(lambda: self.valueChanged.emit(box.value()))


class qSlicerMarkupsPlaceWidget(Row):
    buttonsVisible = stored(bool, "buttonsVisible", True)

    def __init__(self, parent):
        super().__init__(parent, button := QtWidgets.QPushButton("Place"))
        self._button = button

    def placeButton(self):
        return self._button

    def setMRMLScene(self, scene):
        assert scene.IsA("vtkMRMLScene")

    def setCurrentNode(self, node):
        self.setEnabled(node is not None)


class qMRMLNodeComboBox(Row):
    currentNodeChanged = Signal(object)
    currentNodeID = Property(str, lambda self: self._current.GetID() if self._current else "")
    nodeTypes = stored("QStringList", "nodeTypes", [])
    noneDisplay = stored(str, "noneDisplay", "None")
    noneEnabled, addEnabled, removeEnabled, renameEnabled, showChildNodeTypes = (
        stored(bool, name, False) for name in ("none", "add", "remove", "rename", "children")
    )

    def __init__(self, parent):
        super().__init__(parent, box := QtWidgets.QComboBox())
        self._box, self._current, self._scene, self._offered = box, None, None, []
        self._leaving = None

    def setMRMLScene(self, scene):
        self._scene = scene

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def drop(_scene, _event, node):
            # The real one loses its row while the node and the references to it are still there.
            self._leaving = node
            self._follow_scene()

        tags = [scene.AddObserver(scene.NodeAboutToBeRemovedEvent, drop)]
        for event in (scene.NodeAddedEvent, scene.EndBatchProcessEvent):
            tags.append(scene.AddObserver(event, self._follow_scene))
        self.destroyed.connect(lambda: list(map(scene.RemoveObserver, tags)))
        self._follow_scene()

    def currentNode(self):
        return self._current

    def nodeCount(self):
        return len(self._nodes())

    def nodeFromIndex(self, index):
        return self._nodes()[index]

    def setCurrentNode(self, node):
        self._offered = self._nodes()
        node = node if node in self._nodes() else None
        self._box.clear()
        self._box.addItem(node.GetName() if node else self.noneDisplay)
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def _nodes(self):
        nodes = slicer.util.getNodesByClass(self.nodeTypes[0], self._scene)
        return [
            node
            for node in nodes
            if node.GetClassName() in self.nodeTypes and node is not self._leaving
        ]

    def _follow_scene(self, *_event):
        """Like the real one, it moves to a neighbour when its node is deleted."""
        if not self._scene.IsBatchProcessing():
            nodes, node = self._nodes(), self._current
            if node is not None and node not in nodes:
                place = min(self._offered.index(node), len(nodes) - 1)
                node = nodes[place] if nodes else None
            elif node is None and nodes and not self.noneEnabled:
                node = nodes[0]
            self.setCurrentNode(node)


STAND_INS = {
    kind.__name__: kind
    for kind in (
        ctkCollapsibleButton,
        ctkPathLineEdit,
        ctkSliderWidget,
        qMRMLNodeComboBox,
        qSlicerMarkupsPlaceWidget,
    )
}


class Loader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in STAND_INS:
            return super().createWidget(class_name, parent, name)
        widget = STAND_INS[class_name](parent)
        widget.setObjectName(name)
        return widget


def qt_name(name):
    if name == "QFile":
        return QtCore.QFile
    if name == "QUiLoader":
        return Class(Loader)
    return Class(next(getattr(m, name) for m in (QtWidgets, QtGui, QtCore) if hasattr(m, name)))


class Class:
    """Makes proxies, and has its enums' values as attributes."""

    def __init__(self, kind):
        self._kind = kind

    def __call__(self, *arguments):
        return wrapping(self._kind)(*arguments)

    def __getattr__(self, name):
        return getattr(self._kind, name)
