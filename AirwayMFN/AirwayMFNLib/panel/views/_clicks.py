"""Hear of plain clicks in the views, and leave every event to Slicer as well."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import qt
import slicer
import vtk

from AirwayMFNLib.nodes._parameters import Node

# Above Slicer's own observers, which keep an event that they use from those below.
_PRIORITY = 10.0
_STILL_PIXELS = 3
_PICK_TOLERANCE = 0.003

Locator = Callable[[int, int], Sequence[float] | None]
"""From a pixel of a view to the world RAS of what is seen there."""


class ViewClicks:
    """A drag, a click with a key held, or one in another mouse mode is not a plain click."""

    def __init__(self, onClick: Callable[[Sequence[float]], None]) -> None:
        self._onClick = onClick
        self._observers: list[tuple[Any, int]] = []
        self._pressedAt: tuple[int, int] | None = None
        self._isListening = False
        self._clicked: Callable[[], Sequence[float] | None] = lambda: None
        # The scene changes only once Slicer is done with the event.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._report)

    def start(self) -> None:
        if not self._isListening and (layout := slicer.app.layoutManager()):
            self._isListening = True
            layout.connect("layoutChanged(int)", self._observeViews)
            self._observeViews()

    def stop(self) -> None:
        if self._isListening and (layout := slicer.app.layoutManager()):
            layout.disconnect("layoutChanged(int)", self._observeViews)
        self._isListening = False
        self._timer.stop()
        self._forgetViews()

    def showCrosshair(self, isShown: bool) -> None:
        for view, _locate in _views():
            if isShown:
                view.setViewCursor(qt.QCursor(qt.Qt.CrossCursor))
                view.setDefaultViewCursor(qt.QCursor(qt.Qt.CrossCursor))
            else:
                view.unsetViewCursor()
                view.setDefaultViewCursor(qt.QCursor())
        if isShown:
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()

    def _forgetViews(self) -> None:
        while self._observers:
            interactor, tag = self._observers.pop()
            interactor.RemoveObserver(tag)

    def _observeViews(self, _layout: int = 0) -> None:
        """A layout makes its views when it is first shown."""
        self._forgetViews()
        for view, locate in _views():
            self._observe(view, locate)

    def _observe(self, view: Any, locate: Locator) -> None:
        interactor = view.interactor()
        for event, observer in (
            (vtk.vtkCommand.LeftButtonPressEvent, self._onPress),
            (vtk.vtkCommand.MouseMoveEvent, self._onMove),
            (vtk.vtkCommand.LeftButtonReleaseEvent, partial(self._onRelease, locate)),
        ):
            self._observers.append((interactor, interactor.AddObserver(event, observer, _PRIORITY)))

    def _onPress(self, interactor: Any, _event: str) -> None:
        mouse = slicer.app.applicationLogic().GetInteractionNode()
        isPlain = mouse.GetCurrentInteractionMode() == mouse.ViewTransform and not (
            interactor.GetShiftKey() or interactor.GetControlKey() or interactor.GetAltKey()
        )
        self._pressedAt = interactor.GetEventPosition() if isPlain else None

    def _onMove(self, interactor: Any, _event: str) -> None:
        start = self._pressedAt
        if start and math.dist(start, interactor.GetEventPosition()) > _STILL_PIXELS:
            self._pressedAt = None

    def _onRelease(self, locate: Locator, _interactor: Any, _event: str) -> None:
        if self._pressedAt:
            self._clicked, self._pressedAt = partial(locate, *self._pressedAt), None
            self._timer.start()

    def _report(self) -> None:
        if point := self._clicked():
            self._onClick(point)


def _views() -> Iterator[tuple[Any, Locator]]:
    if layout := slicer.app.layoutManager():
        for widget in map(layout.sliceWidget, layout.sliceViewNames()):
            yield widget.sliceView(), partial(_inSlice, widget.mrmlSliceNode())
        for number in range(layout.threeDViewCount):
            view = layout.threeDWidget(number).threeDView()
            yield view, partial(_onSurface, view.renderWindow())


def _inSlice(sliceNode: Node, x: int, y: int) -> Sequence[float]:
    return sliceNode.GetXYToRAS().MultiplyPoint((x, y, 0, 1))[:3]


def _onSurface(window: Any, x: int, y: int) -> Sequence[float] | None:
    picker = vtk.vtkCellPicker()
    picker.SetTolerance(_PICK_TOLERANCE)
    isHit = picker.Pick(x, y, 0, window.GetRenderers().GetFirstRenderer())
    return picker.GetPickPosition() if isHit else None
