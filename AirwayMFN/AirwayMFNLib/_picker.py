"""Ask the user for one click in a slice or the 3D view."""

from collections.abc import Callable, Sequence

import qt
import slicer

from AirwayMFNLib._parameters import Node


class PointPicker:
    def __init__(self) -> None:
        self._node: Node | None = None
        self._onPicked: Callable[[Sequence[float]], None] | None = None
        # The point list cannot leave the scene while it is still sending its event.
        self._timer = qt.QTimer()
        self._timer.singleShot = True
        self._timer.connect("timeout()", self._deliver)

    def pick(self, label: str, onPicked: Callable[[Sequence[float]], None]) -> None:
        self.cancel()
        self._onPicked = onPicked
        self._node = node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", label)
        node.SetSaveWithScene(False)
        node.AddObserver(node.PointPositionDefinedEvent, lambda *_: self._timer.start())
        markups = slicer.modules.markups.logic()
        markups.SetActiveList(node)
        markups.StartPlaceMode(False)

    def cancel(self) -> None:
        self._timer.stop()
        if self._node is not None and slicer.mrmlScene.IsNodePresent(self._node):
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            slicer.mrmlScene.RemoveNode(self._node)
        self._node = None

    def _deliver(self) -> None:
        if self._node is not None and self._onPicked and self._node.GetNumberOfControlPoints():
            point = tuple(self._node.GetNthControlPointPositionWorld(0))
            self.cancel()
            self._onPicked(point)
