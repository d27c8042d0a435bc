"""Between MRML nodes, in RAS, and the core's images and points, in LPS.

The core works in a volume's own coordinates; results then take on its parent transform.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from airway_mfn.bridge import Array, checked_point, index_to_patient
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.nodes._parameters import Node

# Its own inverse.
RAS_LPS = np.array([-1.0, -1.0, 1.0])
_RAS_LPS_MATRIX = np.diag([*RAS_LPS, 1.0])


def checkVolume(node: Node) -> None:
    isVolume = isinstance(node, slicer.vtkMRMLScalarVolumeNode) and node.GetImageData()
    if not isVolume or not node.GetImageData().GetNumberOfPoints():
        raise ExtractionError(_("Choose a scalar volume that holds an image."))
    if node.GetImageData().GetNumberOfScalarComponents() != 1:
        raise ExtractionError(_("The volume has several values per voxel, so it is not a CT."))
    if not slicer.mrmlScene.IsNodePresent(node):
        raise ExtractionError(_("The input volume is no longer in the scene."))


def ijkToRas(volume: Node) -> Array:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def imageOf(volume: Node) -> sitk.Image:
    return imageFrom(slicer.util.arrayFromVolume(volume), ijkToRas(volume))


def imageFrom(values: Array, toRas: Array) -> sitk.Image:
    matrix = _RAS_LPS_MATRIX @ toRas
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    image = sitk.GetImageFromArray(values)
    image.SetOrigin(matrix[:3, 3].tolist())
    image.SetSpacing(spacing.tolist())
    image.SetDirection((matrix[:3, :3] / spacing).ravel().tolist())
    return image


def rasMatrixOf(image: sitk.Image) -> Array:
    """As `ijkToRas` is of a volume."""
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([index_to_patient(image), image.GetOrigin()])
    return _RAS_LPS_MATRIX @ matrix


def volumeOf(image: sitk.Image) -> Node:
    """Not yet in the scene, whose views log errors about a volume that is still empty."""
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(rasMatrixOf(image)))
    slicer.util.updateVolumeFromArray(volume, sitk.GetArrayViewFromImage(image))
    return volume


def tracheaPoint(points: Node | None, volume: Node) -> tuple[float, ...] | None:
    """The last placed point of a point list, if there is one."""
    if points is None or not points.GetNumberOfDefinedControlPoints():
        return None
    statuses = map(
        points.GetNthControlPointPositionStatus, range(points.GetNumberOfControlPoints())
    )
    placed = [index for index, status in enumerate(statuses) if status == points.PositionDefined]
    return localPoint(points.GetNthControlPointPositionWorld(placed[-1]), volume)


def localPoint(world: Sequence[float], volume: Node) -> tuple[float, ...]:
    with coreErrors():
        volume.TransformPointFromWorld(
            checked_point(tuple(world)).tolist(), local := [0.0, 0.0, 0.0]
        )
    return tuple((RAS_LPS * local).tolist())


def worldPoint(pointMm: Array, volume: Node) -> list[float]:
    volume.TransformPointToWorld((RAS_LPS * pointMm).tolist(), world := [0.0, 0.0, 0.0])
    return world


def roiMatrix(roi: Node | None, volume: Node) -> tuple[float, ...] | None:
    """In the form that the core's settings take."""
    if roi is None:
        return None
    if min(roi.GetSize()) <= 0:
        raise ExtractionError(_("The ROI is empty. Place it around the airways, or choose None."))
    between = vtk.vtkMatrix4x4()
    parents = volume.GetParentTransformNode(), roi.GetParentTransformNode()
    if not slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(*parents, between):
        raise ExtractionError(_("A warp lies between the ROI and the volume. Harden it first."))
    fromCube = slicer.util.arrayFromVTKMatrix(roi.GetObjectToNodeMatrix())
    fromCube = fromCube @ np.diag([*np.divide(roi.GetSize(), 2), 1.0])
    matrix = np.linalg.inv(fromCube) @ slicer.util.arrayFromVTKMatrix(between) @ _RAS_LPS_MATRIX
    return tuple(matrix.ravel().tolist())


def contentKey(volume: Node) -> str:
    """By the voxels themselves: a script can change them without telling the node."""
    values = slicer.util.arrayFromVolume(volume)
    digest = hashlib.sha256(values.data)
    digest.update(repr((values.shape, values.dtype, ijkToRas(volume).tolist())).encode())
    return digest.hexdigest()
