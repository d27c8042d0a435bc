"""Show one place: marked, magnified, and cut across and along its branch."""

from collections.abc import Callable
from functools import partial

import numpy as np
import slicer

from airway_mfn.bridge import Array, Branch, unit
from AirwayMFNLib.nodes._geometry import worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.panel.views._marker import Marker
from AirwayMFNLib.panel.views._patient import keepCameras

# The shorter side of a slice view: a twig's wall shows, and so does the fork above it.
_FIELD_MM = 45.0
# From here the camera sees about twice as much.
_CAMERA_MM = 150.0
# A branch's direction is taken over so many points to either side, each 0.7 mm.
_REACH = 7
# Between the wall and the ring around it.
_RING_GAP_MM = 3.5
_RING_OPACITY = 0.3


class CloseUp:
    """`onMoved` are called before it shows another place, and when it ends."""

    def __init__(self) -> None:
        self._marker = Marker("AirwayMFN place")
        self._undo: list[Callable[[], None]] = []
        self.onMoved: list[Callable[[], None]] = []

    def show(self, volume: Node, pointMm: Array, branch: Branch | None) -> None:
        """The red slice cuts across the branch, and the yellow and the green one along it."""
        self._tell()
        point, slices = np.array(worldPoint(pointMm, volume)), _slices()
        if not self._undo:
            self._undo = [keepCameras(), *map(_keepSlice, slices.values())]
        upstream, radiusMm = _courseAt(volume, pointMm, branch)
        # As near to the usual views as the branch allows.
        left = unit(np.cross(upstream, (0, 1, 0) if abs(upstream[1]) < 0.9 else (0, 0, 1)))
        front = np.cross(left, upstream)
        axes = {"Red": (left, front), "Yellow": (-front, upstream), "Green": (left, upstream)}
        for name, node in slices.items():
            _cut(node, point, *axes[name])
        for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            _approach(camera, point)
        self._marker.show([point.tolist()], radiusMm + _RING_GAP_MM, _RING_OPACITY)

    def leave(self) -> None:
        """The views turn and zoom back, but the slices still cross at the place."""
        if self._undo:
            self._tell()
            with slicer.util.RenderBlocker():
                self._marker.hide()
                while self._undo:
                    self._undo.pop()()

    def _tell(self) -> None:
        for listener in self.onMoved:
            listener()


def _slices() -> dict[str, Node]:
    nodes = {n.GetLayoutName(): n for n in slicer.util.getNodesByClass("vtkMRMLSliceNode")}
    return {name: nodes[name] for name in ("Red", "Yellow", "Green") if name in nodes}


def _courseAt(volume: Node, pointMm: Array, branch: Branch | None) -> tuple[Array, float]:
    """The way to the trachea in world RAS, and the radius. Off the tree, the way to the head."""
    if branch is None:
        return np.array([0.0, 0.0, 1.0]), _RING_GAP_MM
    place = int(np.linalg.norm(branch.points - pointMm, axis=1).argmin())
    stretch = branch.points[max(place - _REACH, 0) : place + _REACH + 1]
    upstream = np.subtract(worldPoint(stretch[0], volume), worldPoint(stretch[-1], volume))
    return unit(upstream), float(branch.radii_mm[place])


def _cut(node: Node, point: Array, across: Array, up: Array) -> None:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([across, up, np.cross(across, up), point])
    width, height, depth = node.GetFieldOfView()
    zoom = _FIELD_MM / min(width, height)
    _place(node, matrix, (zoom * width, zoom * height, depth), (0, 0, 0))


def _place(node: Node, matrix: Array, field: tuple[float, ...], origin: tuple[float, ...]) -> None:
    with slicer.util.NodeModify(node):
        slicer.util.updateVTKMatrixFromArray(node.GetSliceToRAS(), matrix)
        node.SetFieldOfView(*field)
        node.SetXYZOrigin(*origin)
        node.UpdateMatrices()


def _keepSlice(node: Node) -> Callable[[], None]:
    matrix = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())
    return partial(_restoreSlice, node, matrix, node.GetFieldOfView(), node.GetXYZOrigin())


def _restoreSlice(
    node: Node, matrix: Array, field: tuple[float, ...], origin: tuple[float, ...]
) -> None:
    point = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, 3]
    # The view may have been resized since.
    width, height, _depth = node.GetFieldOfView()
    _place(node, matrix, (field[1] * width / height, *field[1:]), origin)
    node.JumpSliceByOffsetting(*point)


def _approach(node: Node, point: Array) -> None:
    """Without turning, so that the patient stays upright."""
    camera = node.GetCamera()
    with slicer.util.NodeModify(node):
        node.SetPosition(
            (point - _CAMERA_MM * np.array(camera.GetDirectionOfProjection())).tolist()
        )
        node.SetFocalPoint(point.tolist())
        node.SetParallelScale(_FIELD_MM)
    node.ResetClippingRange()
