"""Plan a bronchoscopy through a volume's tree, and write the plan. Points are world RAS."""

import os
from collections.abc import Sequence

import SimpleITK as sitk

from airway_mfn.bridge import Data, Route, Task, is_through
from AirwayMFNLib._errors import coreErrors
from AirwayMFNLib.logic._edits import editedTree
from AirwayMFNLib.logic._exports import ctOf, startWriting
from AirwayMFNLib.logic._given_segment import checkSegment, onVolume
from AirwayMFNLib.nodes._geometry import localPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import changingScene
from AirwayMFNLib.nodes._route import Lesion, addRoute
from AirwayMFNLib.process._job import Job


class Routes:
    def route(
        self,
        volumeNode: Node,
        target: Sequence[float],
        *,
        scopeMm: float | None = None,
        lesion: Lesion | None = None,
    ) -> tuple[Route, Node]:
        """The route, and a new curve of it for the Endoscopy module.

        `lesion` is a segmentation and the id of the segment that outlines the lesion.
        """
        route = planRoute(volumeNode, localPoint(target, volumeNode), scopeMm, lesion)
        with changingScene(volumeNode) as change:
            return route, addRoute(change, route, lesion)

    def savePlan(
        self, volumeNode: Node, route: Route, folder: str | os.PathLike[str], *, case: str = ""
    ) -> tuple[str, ...]:
        """Write the route and its printable page into `folder`."""
        return startPlan(volumeNode, route, folder, case).wait(None)


def planRoute(
    volume: Node, targetMm: Sequence[float], scopeMm: float | None, lesion: Lesion | None
) -> Route:
    if lesion is None:
        return _planned(volume, targetMm, scopeMm, None)
    checkSegment(*lesion)
    return _planned(volume, targetMm, scopeMm, onVolume(lesion[0], [lesion[1]], volume))


def startPlan(
    volume: Node, route: Route, folder: str | os.PathLike[str], case: str
) -> Job[tuple[str, ...]]:
    if not is_through(route, editedTree(volume).tree):
        mask = route.lesion._mask.to_image() if route.lesion and route.lesion.is_given else None
        route = _planned(volume, route.target, route.scope_mm, mask)
    return startWriting(Task.PLAN, volume, folder, Data(route=route, facts={"case": case}))


def _planned(
    volume: Node, targetMm: Sequence[float], scopeMm: float | None, lesion: sitk.Image | None
) -> Route:
    tree = editedTree(volume)
    with coreErrors():
        return tree.route(targetMm, scope_mm=scopeMm, ct=ctOf(volume), ras=False, lesion=lesion)
