"""A result's lobes as a segmentation, and the tables of a lung study."""

import SimpleITK as sitk
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    LOBE_LABELS,
    LOBE_SEGMENTS,
    LUNG_FIGURES,
    Outcome,
    density_rows,
    path_rows,
    valve_rows,
)
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import SceneChange
from AirwayMFNLib.nodes._segment import addSplit, voxelCounts
from AirwayMFNLib.nodes._tables import fillRows

LUNG_TABLES = ("lungs", "lung figures", "five paths", "plugs", "sites", "lobes compared")
_COUNTS = "AirwayMFN.VoxelCounts"


def updateLungs(change: SceneChange, outcome: Outcome, *, isNew: bool) -> None:
    """The lobes are drawn again only if a correction has moved one."""
    summary, tables = outcome.summary, {}
    drawn = "" if outcome.lungs is None else "".join(map(str, LOBE_LABELS[outcome.lungs.parts]))
    if isNew or drawn != change.record.GetParameter("lobeCells"):
        _releaseIfEdited(change.record)
        change.replace("lobes", [])
        if outcome.lungs is not None:
            labels = sitk.GetArrayViewFromImage(_image := outcome.lung_image(LOBE_LABELS))
            node = addSplit(change, "lobes", "lobes", labels, LOBE_SEGMENTS)
            node.GetDisplayNode().SetOpacity2DFill(0.1)
            node.GetDisplayNode().SetOpacity2DOutline(0.7)
            node.SetAttribute(_COUNTS, voxelCounts(node))
        change.record.SetParameter("lobeCells", drawn)
    if outcome.lungs is not None:
        plugs = [
            plug | {name: plug[name] or "" for name in ("lobe", "segment")}
            for plug in summary["mucus_plugs"]
        ]
        figures = [{name: summary[name] for name in LUNG_FIGURES}]
        sites = [{"site": name, **own} for name, own in summary["airway_to_lung_sites"].items()]
        densities, lobes = density_rows(summary["lungs"]), valve_rows(summary["lungs"])
        rows = densities, figures, path_rows(summary), plugs, sites, lobes
        tables = {role: own for role, own in zip(LUNG_TABLES, rows, strict=True) if own}
    for role in LUNG_TABLES:
        if role in tables:
            fillRows(change.reuse(role, "vtkMRMLTableNode", role), tables[role])
        else:
            change.replace(role, [])


def _releaseIfEdited(record: Node) -> None:
    """Lobes that the user may have edited stay in the scene, beside the new ones."""
    node = record.GetNodeReference("lobes")
    if node and node.GetAttribute(_COUNTS) != voxelCounts(node):
        record.RemoveNodeReferenceIDs("lobes")
        node.SetName(_("{lobes}, earlier").format(lobes=node.GetName()))
        node.GetDisplayNode().SetVisibility(False)
