"""Between the scene and the folders that the command writes."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    Airflow,
    Data,
    Level,
    Progress,
    Request,
    Split,
    SurfaceSettings,
    Task,
    check_writable,
    hounsfield_of,
    load,
)
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.logic._edits import editedTree
from AirwayMFNLib.nodes._geometry import checkVolume, ijkToRas, imageOf, rasMatrixOf
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import changingScene
from AirwayMFNLib.nodes._result import Outputs, Result, publishTree
from AirwayMFNLib.nodes._stored import storedTree
from AirwayMFNLib.process._job import Job

# Two readers of one DICOM series can round its geometry differently.
_SAME_GRID_MM = 0.01


class Exports:
    def export(
        self,
        volumeNode: Node,
        folder: str | os.PathLike[str],
        *,
        openOutlets: bool = False,
        cfd: bool = False,
        hollowMm: float | None = None,
        maxGeneration: int = SurfaceSettings.max_generation,
        minDiameterMm: float = SurfaceSettings.min_diameter_mm,
        extension: float = SurfaceSettings.extension,
        level: Level | None = None,
        edgeMm: float | None = None,
        flowLPerS: float = SurfaceSettings.flow_l_per_s,
        split: Split | None = None,
        dicom: str | os.PathLike[str] = "",
        progress: Progress | None = None,
    ) -> tuple[str, ...]:
        """Write what the commands `extract` and `export` write, and return warnings about it."""
        with coreErrors():
            surfaces = SurfaceSettings(
                *(openOutlets, cfd, hollowMm, maxGeneration, minDiameterMm, extension),
                *(level, edgeMm, flowLPerS),
            )
        return startExport(volumeNode, folder, surfaces, split, dicom).wait(progress)

    def saveAirflow(
        self, volumeNode: Node, airflow: Airflow, folder: str | os.PathLike[str]
    ) -> tuple[str, ...]:
        """Write one of this tree's airflows into `folder`: as data, a table and a picture."""
        with coreErrors():
            return storedTree(volumeNode).save_airflow(airflow, folder)

    def load(self, volumeNode: Node, folder: str | os.PathLike[str]) -> Result:
        """Make the result that is saved in `folder` this volume's, with its corrections."""
        checkVolume(volumeNode)
        with coreErrors():
            saved = load(folder)
            _checkOnGrid(saved._outcome.frame, saved._candidates.lumen.shape, volumeNode)
            if saved._candidates.has_ct:
                hounsfield_of(imageOf(volumeNode), saved._outcome)
        with changingScene(volumeNode, isLarge=True) as change:
            for outdated in ("graph", "probability"):
                change.replace(outdated, [])
            result = publishTree(change, saved, Outputs(), isNew=True)
        return replace(result, probabilityNode=None)


def startExport(
    volume: Node,
    folder: str | os.PathLike[str],
    surfaces: SurfaceSettings,
    split: Split | None,
    dicom: str | os.PathLike[str],
) -> Job[tuple[str, ...]]:
    series = str(Path(dicom).absolute()) if dicom else None
    options = vars(surfaces) | {"split": split, "dicom": series}
    return startWriting(Task.EXPORT, volume, folder, Data(ctOf(volume), facts={"options": options}))


def ctOf(volume: Node) -> sitk.Image | None:
    """None if the tree was made from a segment alone."""
    return imageOf(volume) if storedTree(volume)._candidates.has_ct else None


def startWriting(
    task: Task, volume: Node, folder: str | os.PathLike[str], given: Data
) -> Job[tuple[str, ...]]:
    tree = editedTree(volume)
    if not str(folder):
        raise ExtractionError(_("Choose a folder to export to."))
    with coreErrors():
        check_writable(Path(folder))
    facts = {**given.facts, "provenance": tree.provenance, "folder": str(Path(folder).absolute())}
    facts["anatomy"] = vars(tree._outcome.anatomy)
    given = replace(given, candidates=tree._candidates, facts=facts)
    return Job(Request(task), given, lambda made: tuple(made.facts["warnings"]))


def _checkOnGrid(frame: sitk.Image, shape: tuple[int, ...], volume: Node) -> None:
    isAligned = np.allclose(rasMatrixOf(frame), ijkToRas(volume), rtol=0, atol=_SAME_GRID_MM)
    if not isAligned or shape != slicer.util.arrayFromVolume(volume).shape:
        raise ExtractionError(
            _("That result has other voxels than this volume. Choose the CT that it was made from.")
        )
