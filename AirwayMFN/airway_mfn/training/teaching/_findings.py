"""What the teacher makes of one scan: the airway it is sure of, and what it doubts."""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy._vessels import LEAST_CONTRAST_HU, vessel_beside
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._pipeline import Pipeline
from airway_mfn.extraction.chest._chest import Chest
from airway_mfn.extraction.graph._evidence import lung_share
from airway_mfn.extraction.graph._pieces import SPECK_NODES
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._spheres import BAND_MM, clearance_mm
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.training.teaching._ensemble import VIEWS
from airway_mfn.tree._beliefs import raised
from airway_mfn.tree._branches import children_of
from airway_mfn.tree._points import PointTable

# The belief that suffices beside an artery, and the one that suffices without. A teacher that was
# never taught twigs is shy of them. One that was guesses at them, and its guesses must not breed.
_SHY_BELIEFS = (0.25, 0.8)
_TAUGHT_BELIEFS = (0.85, 0.97)
_NOTICED = 0.12
# An airway does not end where it fades from view.
_BEYOND_TIP_MM = np.arange(0.7, 5.0, 0.7)
_ARTERY_OVER_POINTS = 11
_CONFUSING = 0.4


@dataclass(frozen=True)
class Findings:
    """`centerline` has rows of (x, y, z, radius). The rest are points, `lumen_mm` of a grid.

    Nothing is taught at `doubted_mm`. `confusers_mm` are no airway, however much they look like
    one. `loose_mm` are pieces that may be airway, but that the graph could not join to the tree.
    """

    centerline: Array
    lumen_mm: Array
    doubted_mm: Array
    confusers_mm: Array
    loose_mm: Array = field(default_factory=lambda: np.zeros((0, 3)))


def findings_in(scan: sitk.Image, chest: Chest, seen: SparseVolume, teacher: Model) -> Findings:
    """`seen` is the ensemble's probability, which the graph is given magnified."""
    pipeline = Pipeline(scan, teacher).given(
        chest=replace(chest, zoom=chest.zoom * VIEWS[0][0]), probability=seen
    )
    (table, rough), hu = pipeline.outline(DEFAULTS), pipeline.hu(DEFAULTS)
    spheres = np.column_stack([table.position_mm, table.radius_mm])
    is_taught = teacher.classifier.looks_closer
    is_sure = _accepted(table, hu.sample, *(_TAUGHT_BELIEFS if is_taught else _SHY_BELIEFS))
    is_sure &= seen.sample(table.position_mm) > _NOTICED
    lumen_mm, noticed_mm = rough.above(0.5).points_mm, seen.above(_NOTICED).points_mm
    near, rival = (clearance_mm(lumen_mm, spheres[own], 0) for own in (is_sure, ~is_sure))
    stray_mm = noticed_mm[clearance_mm(noticed_mm, spheres[is_sure], 1.0) > 1.0]
    in_lung = lung_share(chest, hu, seen, stray_mm, np.ones(len(stray_mm))) > 0.4
    doubted_mm = np.concatenate([table.position_mm[~is_sure], _beyond_tips(table)])
    lumen_mm = lumen_mm[(near < BAND_MM) & (near <= np.maximum(rival, 0))]
    if not is_taught:
        doubted_mm = np.concatenate([stray_mm[in_lung], doubted_mm])
        return Findings(spheres[is_sure], lumen_mm, doubted_mm, stray_mm[~in_lung])
    evidence = pipeline.evidence(DEFAULTS)
    pieces = evidence.graph.nodes.mean[evidence.pieces.size >= SPECK_NODES, :4]
    plausible = np.concatenate([spheres, pieces / pipeline.zoom(DEFAULTS)])
    is_speck = clearance_mm(stray_mm, plausible, 1.0) > 1.0
    confusers_mm = stray_mm[~in_lung | (is_speck & (seen.sample(stray_mm) > _CONFUSING))]
    loose_mm = stray_mm[in_lung & ~is_speck]
    return Findings(spheres[is_sure], lumen_mm, doubted_mm, confusers_mm, loose_mm)


def _accepted(table: PointTable, hu: Sampler, likely: float, sure: float) -> Array:
    """The points that the graph believes, if it is sure or an artery runs beside them."""
    if not table.is_prunable:
        return np.ones(len(table), bool)
    likely, sure = raised(likely, table.caution), raised(sure, table.caution)
    accepted = table.belief >= sure
    for branch in table.whole.branches:
        tangents = np.gradient(branch.points, axis=0)
        _, contrast = vessel_beside(hu, branch.points, tangents, branch.radii_mm)
        usual = ndimage.median_filter(contrast, _ARTERY_OVER_POINTS, mode="reflect")
        is_likely = table.belief[branch._rows] >= likely
        accepted[branch._rows] |= is_likely & (usual > LEAST_CONTRAST_HU)
    for point, parent in enumerate(table.parent[1:].tolist(), 1):
        accepted[point] &= accepted[parent]
    return accepted


def _beyond_tips(table: PointTable) -> Array:
    tree = table.whole
    tips = [
        b.points for b, below in zip(tree.branches, children_of(tree), strict=True) if not below
    ]
    ends, before = (np.array([points[at][0] for points in tips]) for at in np.s_[-1:, -6:])
    headings = unit(ends - before)
    return (ends[:, None] + headings[:, None] * _BEYOND_TIP_MM[:, None]).reshape(-1, 3)
