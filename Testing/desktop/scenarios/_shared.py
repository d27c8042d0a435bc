"""The list of scenarios, and the steps that many of them take."""

import numpy as np
import qt
import slicer

ALL = []


def scenario(function):
    ALL.append(function)
    return function


def logic():
    return slicer.util.getModuleWidget("AirwayMFN").logic


def with_tree(user):
    """By Apply the first time, and after that from the result that was exported then."""
    volume, saved = user.load_file(), user.folder / "result"
    if (saved / "tree.json").exists():
        user.finish(user.ui.loadButton, saved)
        user.ui.optionsSection.collapsed = True
    else:
        user.apply()
        logic().export(volume, saved, maxGeneration=1)
    user.settle()
    return volume


def slice_plane(name):
    node = slicer.app.layoutManager().sliceWidget(name).mrmlSliceNode()
    return slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())


def slices_cross_at():
    """The point that the red, green and yellow slices share."""
    planes = list(map(slice_plane, ("Red", "Green", "Yellow")))
    normals = [plane[:3, 2] for plane in planes]
    return np.linalg.solve(normals, [plane[:3, 2] @ plane[:3, 3] for plane in planes])


def shown_volume():
    red = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
    return slicer.mrmlScene.GetNodeByID(red.GetBackgroundVolumeID())


def view_in_3d():
    return slicer.app.layoutManager().threeDWidget(0).threeDView()


def pixels_of(view, side=96):
    """Red, green and blue of an even sample of what it shows."""
    view.forceRender()
    picture = view.grab().toImage().scaled(side, side)
    colours = (picture.pixelColor(*at) for at in np.ndindex(side, side))
    return np.array([(colour.red(), colour.green(), colour.blue()) for colour in colours])


def brightness_in_3d():
    return np.median(pixels_of(view_in_3d(), 8).max(axis=1))


def centerline_points():
    return slicer.util.arrayFromModelPoints(slicer.util.getNode("Chest centerlines"))


def gap_to_tree(world):
    return np.linalg.norm(centerline_points() - world, axis=1).min()


def is_whole_in_sight(widget):
    """Within the scrolled part of the module's panel."""
    area = widget.parent()
    while not area.inherits("QScrollArea"):
        area = area.parent()
    corner = widget.mapTo(area.viewport(), qt.QPoint(0, 0))
    return widget.visible and area.viewport().rect.contains(qt.QRect(corner, widget.size))


def paint(user, world, diameter_mm):
    """One dab in Segment Editor, which the panel's own button opens."""
    user.press(user.ui.paintButton)
    assert slicer.util.selectedModule() == "SegmentEditor"
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.activeEffect().setCommonParameter("BrushDiameterIsRelative", 0)
    editor.activeEffect().setCommonParameter("BrushAbsoluteDiameter", diameter_mm)
    user.click_in_slice(world)
    user.take_picture("painting")
    editor.setActiveEffect(None)
