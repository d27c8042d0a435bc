"""run_in_mrml.py draw_screenshot.py CT [MODEL]: draw the docs' picture with Slicer's renderer."""

import os
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from airway_mfn.io._images import read_volume
from AirwayMFN import AirwayMFNLogic, Parameters
from AirwayMFNLib.nodes._geometry import setImage

os.environ["VTK_DEFAULT_OPENGL_WINDOW"] = "vtkOSOpenGLRenderWindow"

volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT")
setImage(volume, sitk.Cast(read_volume(sys.argv[1]), sitk.sitkInt16))
result = AirwayMFNLogic().process(volume, Parameters(model="".join(sys.argv[2:]), maxGeneration=30))

view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLViewNode")
view.SetLayoutName("1")
view.SetMappedInLayout(True)
view.SetBoxVisible(False)
view.SetAxisLabelsVisible(False)
view.SetBackgroundColor(0.08, 0.12, 0.2)
view.SetBackgroundColor2(0.16, 0.22, 0.34)
renderer, window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
window.SetOffScreenRendering(True)
window.SetSize(900, 1000)
window.AddRenderer(renderer)
interactor = vtk.vtkGenericRenderWindowInteractor()
window.SetInteractor(interactor)

factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
for name in ("View", "Camera", "Markups"):
    factory.RegisterDisplayableManager(f"vtkMRML{name}DisplayableManager")
factory.RegisterDisplayableManager("vtkMRMLSegmentationsDisplayableManager3D")
managers = slicer.vtkMRMLDisplayableManagerGroup()
managers.Initialize(factory, renderer)
managers.SetMRMLDisplayableNode(view)

bounds = [0.0] * 6
result.segmentationNode.GetRASBounds(bounds)
centre = np.reshape(bounds, (3, 2)).mean(axis=1)
camera = renderer.GetActiveCamera()
camera.SetFocalPoint(centre)
camera.SetPosition(centre + np.array([0, 2.0 * (bounds[5] - bounds[4]), 0]))
camera.SetViewUp(0, 0, 1)
renderer.ResetCameraClippingRange()
window.Render()

picture, writer = vtk.vtkWindowToImageFilter(), vtk.vtkPNGWriter()
picture.SetInput(window)
writer.SetInputConnection(picture.GetOutputPort())
writer.SetFileName(str(Path(__file__).parent.parent / "Resources" / "result.png"))
writer.Write()
# Outside the application, the displayable managers crash when they are destroyed.
os._exit(0)
