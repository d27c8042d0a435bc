"""The Route tab: from a click on a target to a flight and a printed plan."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import Extraction
from AirwayMFNLib.logic._routes import planRoute, startPlan
from AirwayMFNLib.nodes._geometry import RAS_LPS, worldPoint
from AirwayMFNLib.nodes._record import changingScene
from AirwayMFNLib.nodes._route import Plan, addRoute, storedPlan
from AirwayMFNLib.nodes.drawing._coloured_tree import colouredBy
from AirwayMFNLib.panel._form import showTopics
from AirwayMFNLib.panel._segment_chooser import SegmentChooser
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab
from AirwayMFNLib.process._job import Job


class RouteTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ui = self._ui
        self._lesion = SegmentChooser(ui.lesionSegment, _("Outline it for me"))
        self._topics: list[Sequence[str]] = []
        workspace.pointer.offer(ui.routeButton, _("Click the target in a slice."), self._planTo)
        ui.replanButton.connect("clicked()", self._planAgain)
        ui.flyButton.connect("clicked()", self._fly)
        ui.planButton.connect("clicked()", self._savePlan)

    def refresh(self, tree: Extraction) -> None:
        ui, plan = self._ui, storedPlan(self._workspace.record)
        self._lesion.refresh()
        ui.flyButton.enabled = fits = plan is not None and plan.isThrough(tree.tree)
        ui.replanButton.enabled = hasTarget = plan is not None and plan.targetMm is not None
        ui.planButton.enabled = fits and hasTarget
        if plan is None:
            topics = [("", _("Press Choose a target, and click a nodule in a slice."))]
        elif not fits:
            topics = [("", _("The tree has changed since this route was planned. Plan it again."))]
        if (shown := [*(plan.topics if plan and fits else topics)]) != self._topics:
            self._topics = shown
            showTopics(ui.routeText, shown)

    @property
    def _plan(self) -> Plan:
        plan = storedPlan(self._workspace.record)
        assert plan is not None
        return plan

    def _planTo(self, target: Sequence[float]) -> None:
        workspace = self._workspace
        workspace.pointer.disarm()
        with workspace.working(_("Planning the route")):
            route, _curve = self._logic.route(
                workspace.volume, target, scopeMm=self._ui.scope.value, lesion=self._lesion.chosen
            )
            slicer.modules.markups.logic().JumpSlicesToLocation(*target, False)
            workspace.status.show(
                _(
                    "The route is {length:.0f} mm long, and ends {gap:.0f} mm from the target."
                ).format(length=route.length_mm, gap=route.distance_left_mm)
            )

    def _planAgain(self) -> None:
        self._planTo(worldPoint(np.array(self._plan.targetMm), self._workspace.volume))

    def _fly(self) -> None:
        workspace = self._workspace
        if workspace.flight.isUnderWay:
            workspace.flight.stop()
            return
        with workspace.status.busyWith(_("Preparing the flight")):
            workspace.putToolsAway()
            # A scene of an earlier release has no such model yet.
            if not workspace.record.GetNodeReference("surface"):
                self._logic.colourBy(workspace.volume, colouredBy(workspace.record))
            points = slicer.util.arrayFromMarkupsControlPoints(self._plan.curve, world=True)
            workspace.flight.start(workspace.record, points)

    def _savePlan(self) -> None:
        workspace = self._workspace
        if folder := workspace.askForFolder(_("Save the plan")):
            workspace.putToolsAway()
            workspace.jobs.run(
                _("Planning the route"),
                partial(self._startSaving, folder),
                partial(workspace.reportWritten, folder),
            )

    def _startSaving(self, folder: str) -> Job[tuple[str, ...]]:
        """The scene keeps what was asked for, and not the route with its copy of the CT."""
        plan, volume = self._plan, self._workspace.volume
        assert plan.targetMm is not None
        route = planRoute(volume, plan.targetMm, plan.scopeMm, plan.lesion)
        # An edit of the lesion can change it, and the views must show what is saved.
        shown = RAS_LPS * slicer.util.arrayFromMarkupsControlPoints(plan.curve)
        if shown.shape != route.points.shape or not np.allclose(shown, route.points, atol=0.01):
            with changingScene(volume) as change:
                addRoute(change, route, plan.lesion)
        return startPlan(volume, route, folder, self._ui.caseName.text)
