"""The stages in order: the one way from a scan to its candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress, silent
from airway_mfn._settings import DEFAULTS, Method, Network, Settings
from airway_mfn.anatomy.measuring._breathing_tube import without_tube
from airway_mfn.anatomy.measuring._filled_ends import with_filled_ends
from airway_mfn.anatomy.measuring._obstructions import with_obstructions
from airway_mfn.anatomy.measuring._quality import quality_of
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._stages import stage
from airway_mfn.extraction.chest._chest import Chest, locate_chest, on_working_grid
from airway_mfn.extraction.chest._roi import chest_within, within
from airway_mfn.extraction.chest._trachea import choose_trachea
from airway_mfn.extraction.graph._caution import caution_for
from airway_mfn.extraction.graph._evidence import Evidence, gather_evidence
from airway_mfn.extraction.graph._offers import Hanging, hung
from airway_mfn.extraction.graph._rejoining import rejoined
from airway_mfn.extraction.graph._smoothing import smooth_branches
from airway_mfn.extraction.lumen._finishing import (
    faint_voxels,
    lumen_voxels,
    measured_and_owned,
    settled_in,
)
from airway_mfn.extraction.lumen._outline import believed_outline, outline_of
from airway_mfn.extraction.lumen._wall import read_band
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._threads import side_by_side
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.inference._tracking import Nodes
from airway_mfn.tree._backdrop import backdrop_of
from airway_mfn.tree._beliefs import kept_points
from airway_mfn.tree._bulges import without_bulges
from airway_mfn.tree._candidates import Candidates
from airway_mfn.tree._points import PointTable

_SHORTEST_TREE_MM = 30.0


@dataclass(eq=False)
class Pipeline:
    """One scan and one model. Each stage keeps its last output in `outputs`.

    Stages named in `fixed` do not run, and give that instead. The nodes and the evidence are
    magnified by the zoom; all else is in patient space.
    """

    scan: sitk.Image
    model: Model
    device: str = "cpu"
    progress: Progress = silent
    fixed: Mapping[str, Any] = field(default_factory=dict)
    outputs: dict[str, tuple[Settings, Any]] = field(default_factory=dict)

    def given(self, **fixed: object) -> "Pipeline":
        return replace(self, fixed={**self.fixed, **fixed}, outputs={})

    def run(self, settings: Settings = DEFAULTS) -> Candidates:
        if settings.method is Method.MFN and settings.belief_propagation:
            # These candidates serve every sensitivity.
            settings = replace(settings, sensitivity=DEFAULTS.sensitivity)
        return self.candidates(settings)

    @stage("trachea_mm", "roi", "tissue_model", "tissue_components")
    def chest(self, settings: Settings) -> Chest:
        self.progress("Locating the chest", 0.0)
        return chest_within(locate_chest(self.scan, settings), settings.roi)

    @stage(after=[chest])
    def hu(self, settings: Settings) -> Volume:
        return on_working_grid(self.scan, self.chest(settings), self.model.classifier.spacing_mm)

    @stage(after=[chest])
    def zoom(self, settings: Settings) -> float:
        return self.chest(settings).zoom

    @stage(after=[hu])
    def probability(self, settings: Settings) -> SparseVolume:
        chest, hu = self.chest(settings), self.hu(settings)
        probability = self.model.classify(chest, hu, self.device, self.progress)
        return within(probability, settings.roi)

    @stage("faintest_blob", "blob_gap_mm", "gate", after=[probability])
    def nodes(self, settings: Settings) -> Nodes:
        probability = self.probability(settings).magnified(self.zoom(settings))
        self.progress("Smoothing branches", 0.0)
        return smooth_branches(probability, settings)

    @stage(after=[probability])
    def trachea(self, settings: Settings) -> Array:
        chest, probability = self.chest(settings), self.probability(settings)
        return choose_trachea(chest.trachea_candidates, probability, marked=chest.trachea_is_marked)

    @stage("neighbours", after=[nodes, trachea])
    def evidence(self, settings: Settings) -> Evidence:
        chest, hu, nodes = self.chest(settings), self.hu(settings), self.nodes(settings)
        self.progress("Refining the graph", 0.0)
        trachea_mm = self.trachea(settings)
        if len(nodes.mean) < 2:
            raise InputError("no trachea found: nothing in the scan is shaped like an airway")
        zoom = self.zoom(settings)
        hu, seen = hu.magnified(zoom), self.probability(settings).magnified(zoom)
        chest, trachea_mm = chest.magnified(zoom), zoom * trachea_mm
        return gather_evidence(
            chest, hu, seen, nodes, trachea_mm, settings, follows_paths=self.model.follows_paths
        )

    @stage("network", "layers", after=[evidence])
    def edge_probability(self, settings: Settings) -> Array:
        return self.model.refine(self.evidence(settings), settings)

    @stage(after=[edge_probability])
    def spanned(self, settings: Settings) -> Hanging:
        return hung(self.evidence(settings), self.edge_probability(settings), self.model.judge)

    @stage(after=[spanned])
    def joined(self, settings: Settings) -> Hanging:
        if settings.network is Network.PAPER:
            return self.spanned(settings)
        hu = self.hu(settings).magnified(self.zoom(settings))
        return rejoined(self.spanned(settings), hu.sample, self.model.judge)

    @stage("method", "belief_propagation", "sensitivity", "lumen", after=[joined])
    def outline(self, settings: Settings) -> tuple[PointTable, SparseVolume]:
        if settings.method is Method.MFN and settings.belief_propagation:
            table, rough = believed_outline(self.joined(settings), self.model.caution, settings)
        else:
            edges, tuned = self.edge_probability(settings), self.model.thresholds[settings.method]
            table, rough = outline_of(self.evidence(settings), edges, tuned, settings)
        if table.whole.length_mm < _SHORTEST_TREE_MM:
            raise InputError(
                f"no airway tree found: only {table.whole.length_mm:.0f} mm of airway hang from "
                "the place taken for the trachea. Mark the trachea with --trachea X Y Z."
            )
        shrink = 1 / self.zoom(settings)
        return table.magnified(shrink), rough.magnified(shrink)

    @stage("crf", "crf_iterations", "wall", after=[outline])
    def candidates(self, settings: Settings) -> Candidates:
        scan, (table, rough) = self.scan, self.outline(settings)
        chest, hu, probability = self.chest(settings), self.hu(settings), self.probability(settings)
        self.progress("Drawing the lumen", 0.0)
        table = settled_in(table, scan)
        kept = table.tree(kept_points(table, settings.sensitivity))
        quality, table, faint, backdrop = side_by_side(
            partial(quality_of, scan, chest.calibration, kept),
            partial(with_obstructions, table, hu.sample, probability.sample),
            partial(faint_voxels, probability, rough, table),
            partial(backdrop_of, hu, table.position_mm),
        )
        if table.is_prunable and self.model.is_calibrated:
            table = replace(table, caution=caution_for(quality))
        table = settled_in(with_filled_ends(table, hu.sample), scan)
        read = partial(
            read_band, scan=scan, calibration=chest.calibration, hu=hu, probability=probability
        )
        wall = self.model.wall if settings.uses_crf else None
        table, voxels = lumen_voxels(table, rough, scan, read, wall, settings)
        if table.is_prunable:
            table = without_bulges(table)
        in_scan = scan_sampler(scan, chest.calibration.to_hounsfield)
        table, lumen = measured_and_owned(table, voxels, scan, in_scan)
        table, of_tube = without_tube(table, in_scan)
        return Candidates(
            table,
            lumen,
            faint,
            backdrop,
            hu.spacing_mm,
            has_ct=True,
            findings=chest.findings + of_tube,
            lung_mm=chest.lung_mm,
            quality=quality,
        )
