"""Balls that point at places for a while. A slice cuts one in a ring, which hides nothing."""

from collections.abc import Sequence

import slicer
import vtk

from AirwayMFNLib.nodes._parameters import Node

_COLOUR = (1.0, 0.1, 0.8)
_FACETS = 24


class Marker:
    """It is in no list of nodes, and is not saved."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._model: Node | None = None

    def show(self, points: Sequence[Sequence[float]], radiusMm: float, opacity: float = 1) -> None:
        """In world RAS."""
        balls = vtk.vtkAppendPolyData()
        for point in points:
            ball = vtk.vtkSphereSource()
            ball.SetCenter(point)
            ball.SetRadius(radiusMm)
            ball.SetThetaResolution(_FACETS)
            ball.SetPhiResolution(_FACETS)
            balls.AddInputConnection(ball.GetOutputPort())
        balls.Update()
        if self._model is None or not slicer.mrmlScene.IsNodePresent(self._model):
            self._model = self._newModel()
        self._model.SetAndObservePolyData(balls.GetOutput())
        self._model.GetDisplayNode().SetOpacity(opacity)

    def hide(self) -> None:
        if self._model is not None and slicer.mrmlScene.IsNodePresent(self._model):
            slicer.mrmlScene.RemoveNode(self._model)
        self._model = None

    def _newModel(self) -> Node:
        model = slicer.vtkMRMLModelNode()
        model.SetName(self._name)
        model.SetHideFromEditors(True)
        model.SetSaveWithScene(False)
        # A click in 3D goes through it.
        model.SetSelectable(False)
        slicer.mrmlScene.AddNode(model).CreateDefaultDisplayNodes()
        with slicer.util.NodeModify(display := model.GetDisplayNode()):
            display.SetSaveWithScene(False)
            display.SetColor(_COLOUR)
            display.SetVisibility2D(True)
            display.SetSliceIntersectionThickness(2)
        return model
