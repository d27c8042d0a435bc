"""From a tree to a bronchoscopy plan, and to surfaces for a solver or a printer."""

import csv
import json

import numpy as np
import slicer
from user import value_at

from panel_user import curve, middle_of, points_of
from scenarios._shared import (
    brightness_in_3d,
    is_whole_in_sight,
    scenario,
    slices_cross_at,
    view_in_3d,
    with_tree,
)


def choose_a_target(user):
    """In the lung beyond the left lower lobe's bronchus."""
    target = points_of(curve("LLL"))[-1] + np.array([-12, -15, -28])
    user.use_tool(user.ui.routeButton, target)
    assert "Trachea > LMB" in user.ui.routeText.plainText, user.status
    return target


@scenario
def a_flight_takes_the_slices_along_and_gives_the_camera_back(user):
    with_tree(user)
    assert not user.reveal(user.ui.flyButton).enabled
    user.settle()
    place = user.ui.tabs.geometry
    target = choose_a_target(user)
    assert (user.ui.tabs.geometry, is_whole_in_sight(user.ui.planButton)) == (place, True)
    assert np.linalg.norm(points_of(slicer.util.getNode("Chest target"))[0] - target) < 2
    user.take_picture("route")
    camera, route = view_in_3d().cameraNode(), points_of(slicer.util.getNode("Route"))
    before = camera.GetPosition(), camera.GetViewAngle()
    user.press(user.ui.flyButton)
    for name in ("Trachea", "LMB", "LLL"):
        place = middle_of(name)
        user.wait_until(lambda at=place: np.linalg.norm(camera.GetPosition() - at) < 4, 300)
        assert np.linalg.norm(route - camera.GetPosition(), axis=1).min() < 0.01
        assert np.linalg.norm(slices_cross_at() - camera.GetPosition()) < 1
        assert brightness_in_3d() > 30
        user.take_picture(f"flight-{name}")
    user.wait_until(lambda: (camera.GetPosition(), camera.GetViewAngle()) == before, 300)
    assert np.linalg.norm(slices_cross_at() - route[-1]) < 1

    user.press(user.ui.flyButton)
    assert camera.GetPosition() != before[0]
    user.press(user.ui.flyButton)
    assert (camera.GetPosition(), camera.GetViewAngle()) == before
    assert slicer.util.getNode("Route").GetDisplayNode().GetVisibility3D()
    user.take_picture("landed")


@scenario
def the_saved_plan_is_of_the_route_that_is_shown(user):
    with_tree(user)
    ui, folder = user.ui, user.folder / "plan"
    ui.scope.value = 3.0
    target = choose_a_target(user)
    ui.scope.value = 4.2
    user.press(ui.planButton)
    assert not ui.progressRow.visible
    user.finish(ui.planButton, folder)
    saved = json.loads((folder / "route.json").read_bytes())
    assert saved["description"].split(". ")[0] in ui.routeText.plainText
    assert saved["scope_mm"] == 3.0
    assert np.linalg.norm(np.multiply(saved["target"], (-1, -1, 1)) - target) < 2
    shown = points_of(slicer.util.getNode("Route"))
    assert np.allclose(np.multiply(saved["points"], (-1, -1, 1)), shown, atol=0.01)
    page = (folder / "plan.html").read_text("utf-8")
    assert page.count('<figure><div class="row">') == len(saved["turns"])

    user.use_tool(ui.notAirwayButton, middle_of("LLL"))
    assert (user.reveal(ui.planButton).enabled, ui.flyButton.enabled) == (False, False)
    user.press(ui.replanButton)
    assert ui.flyButton.enabled


@scenario
def a_route_is_flown_in_endoscopy(user):
    volume = with_tree(user)
    user.use_tool(user.ui.routeButton, points_of(curve("LLL"))[-1])
    endoscopy = user.open("Endoscopy")
    endoscopy.inputCurveSelector.setCurrentNode(slicer.util.getNode("Route"))
    camera = view_in_3d().cameraNode()
    last, inside = int(endoscopy.frameSlider.maximum), []
    for frame in range(1, last, last // 10):
        endoscopy.frameSlider.value = frame
        inside.append(value_at(volume, camera.GetPosition()) < -600)
    assert np.mean(inside) > 0.9
    endoscopy.frameSlider.value = last // 3
    endoscopy.playButton.click()
    user.wait_until(lambda: endoscopy.frameSlider.value > last // 3 + 3, 60)
    endoscopy.playButton.click()
    user.take_picture("endoscopy")
    assert brightness_in_3d() > 30


@scenario
def surfaces_for_airflow_and_printing_are_exported(user):
    with_tree(user)
    ui, folder = user.ui, user.folder / "surfaces"
    ui.lastGeneration.value = 3
    try:
        user.press(ui.cfd)
        user.press(ui.hollow)
        user.finish(ui.exportButton, folder)
        assert user.status.startswith("Written to"), user.status
        user.take_picture("exported")
    finally:
        ui.cfd.checked, ui.hollow.checked, ui.lastGeneration.value = False, False, 0
    with (folder / "cfd" / "outlets.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["patch"] == "inlet"
    assert max(int(row["generation"]) for row in rows) == 3
    patches = (folder / "cfd" / "airways.stl").read_text("utf-8")
    assert patches.count("endsolid") == len(rows) + 1
    shell = slicer.util.loadModel(str(folder / "airways-hollow.stl"))
    shell.GetRASBounds(bounds := [0.0] * 6)
    for name in ("Trachea", "LMB", "RUL"):
        assert (bounds[::2] < middle_of(name)).all()
        assert (middle_of(name) < bounds[1::2]).all()
