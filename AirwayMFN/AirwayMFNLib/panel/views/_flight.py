"""Fly the 3D camera down a route, with the slices following."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
import slicer
import vtk

from airway_mfn.bridge import Array, unit
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import referenced
from AirwayMFNLib.panel.views._patient import keepCameras

# A route's points are 1 mm apart, so this is 25 mm a second.
_SECONDS_PER_POINT = 0.04
# Where drawing is slow, a frame passes several points.
_MOST_PER_FRAME = 4
# In points. The camera turns before it reaches a fork.
_LOOK_AHEAD = 8
# In degrees, nearly as wide as a bronchoscope's.
_VIEW_ANGLE = 90
_MUCOSA_COLOUR = (1.0, 0.63, 0.54)
# The lamp is brighter than white, and fades with the distance.
_LAMP_COLOUR = (1.85, 1.85, 1.85)
_LAMP_FADING = (1.0, 0.02, 0.002)
# The roles of the nodes that would block the lumen.
_IN_THE_WAY = ("curve", "route", "split", "coloured", "comparison", "centerlines", "chosen")


class Flight:
    """`button` is down while it is under way."""

    def __init__(self, button: Any) -> None:
        self._button = button
        self._timer = qt.QTimer()
        self._timer.interval = round(1000 * _SECONDS_PER_POINT)
        self._timer.connect("timeout()", self._step)
        self._points, self._up, self._lastFrame = np.zeros((0, 3)), np.zeros(3), 0.0
        self._undo: list[Callable[[], None]] = []

    @property
    def isUnderWay(self) -> bool:
        return bool(self._timer.active)

    def start(self, record: Node, points: Array) -> None:
        """In world RAS."""
        self.stop()
        self._points, self._up = points, np.array([0.0, 1.0, 0.0])
        self._undo.append(keepCameras())
        with slicer.util.RenderBlocker():
            self._showOnlyTheWall(record)
            self._lightFromWithin()
            self._show()
        self._button.checked = True
        self._timer.start()

    def stop(self) -> None:
        """The cameras, and what they show, go back to how they were."""
        self._timer.stop()
        self._button.checked = False
        while self._undo:
            self._undo.pop()()

    def _showOnlyTheWall(self, record: Node) -> None:
        for node in (node for role in _IN_THE_WAY for node in referenced(record, role)):
            if node.IsA("vtkMRMLDisplayableNode"):
                self._setForNow(node.GetDisplayNode(), "Visibility3D", False)
        wall = record.GetNodeReference("surface").GetDisplayNode()
        for name, value in (
            *(("Visibility", True), ("Visibility3D", True), ("Opacity", 1), ("Ambient", 0)),
            *(("ScalarVisibility", False), ("Color", _MUCOSA_COLOUR)),
            ("BackfaceColorHSVOffset", (0, 0, 0)),
        ):
            self._setForNow(wall, name, value)

    def _lightFromWithin(self) -> None:
        """Slicer's lights are far away, and only graze the wall of a tube that is seen end on."""
        layout = slicer.app.layoutManager()
        for number in range(layout.threeDViewCount if layout else 0):
            window = layout.threeDWidget(number).threeDView().renderWindow()
            renderer = window.GetRenderers().GetFirstRenderer()
            for light in renderer.GetLights():
                self._setForNow(light, "Switch", False)
            renderer.AddLight(lamp := _lamp())
            self._undo.append(partial(renderer.RemoveLight, lamp))

    def _setForNow(self, owner: Any, name: str, value: Any) -> None:
        if owner and (before := getattr(owner, f"Get{name}")()) != value:
            self._undo.append(partial(setter := getattr(owner, f"Set{name}"), before))
            setter(value)

    def _step(self) -> None:
        due = round((time.monotonic() - self._lastFrame) / _SECONDS_PER_POINT)
        self._points = self._points[np.clip(due, 1, min(_MOST_PER_FRAME, len(self._points) - 1)) :]
        with slicer.util.RenderBlocker():
            self._show()
        if len(self._points) == 1:
            self.stop()

    def _show(self) -> None:
        self._lastFrame = time.monotonic()
        here, *ahead = self._points[:_LOOK_AHEAD]
        slicer.modules.markups.logic().JumpSlicesToLocation(*here, True)
        if not ahead:
            return
        forward = unit(ahead[-1] - here)
        self._up = unit(self._up - (self._up @ forward) * forward)
        for node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            with slicer.util.NodeModify(node):
                node.SetPosition(here.tolist())
                node.SetFocalPoint(ahead[-1].tolist())
                node.SetViewUp(self._up.tolist())
                node.SetViewAngle(_VIEW_ANGLE)
            node.ResetClippingRange()


def _lamp() -> vtk.vtkLight:
    """At the camera, shining every way, as a bronchoscope's does."""
    lamp = vtk.vtkLight()
    lamp.SetLightTypeToCameraLight()
    lamp.SetPositional(True)
    lamp.SetConeAngle(180)
    lamp.SetDiffuseColor(_LAMP_COLOUR)
    lamp.SetAttenuationValues(_LAMP_FADING)
    return lamp
