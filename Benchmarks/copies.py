"""Scans that have no reference, their degraded copies, and centerlines to compare them by."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.evaluation._joins import tips_reached_otherwise
from airway_mfn.evaluation._reference import prepare_reference
from airway_mfn.geometry._volume import Array, patient_points
from airway_mfn.io._model_file import SHIPPED_MODEL
from airway_mfn.io.reading._images import read_volume
from airway_mfn.simulation._chest import SimulatedChest, simulate_chest
from airway_mfn.simulation._scanner import Scanner
from airway_mfn.training.crossval._variants import variant_of
from airway_mfn.training.labels._cases import Case
from airway_mfn.tree._branches import Tree

FOUND_MM, FALSE_MM = 1.5, 2.0
SIMULATED_SEEDS = (1000, 1001)


class Centerline:
    """Points about half a millimetre apart, each with the length that it stands for."""

    def __init__(self, starts_mm: Array, ends_mm: Array) -> None:
        lengths = np.linalg.norm(ends_mm - starts_mm, axis=1)
        counts = np.ceil(lengths / 0.5).astype(int).clip(1)
        self.link = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(self.link)) - np.repeat(np.cumsum(counts) - counts, counts)
        shares = (within + 0.5) / counts[self.link]
        self.points_mm = starts_mm[self.link] + shares[:, None] * (ends_mm - starts_mm)[self.link]
        self.lengths_mm = (lengths / counts)[self.link]

    @staticmethod
    def of(tree: Tree) -> "Centerline":
        starts, ends = ([b.points[part] for b in tree.branches] for part in np.s_[:-1, 1:])
        return Centerline(np.concatenate(starts), np.concatenate(ends))

    def near(self, points_mm: Array, within_mm: float) -> Array:
        away, _ = KDTree(points_mm).query(self.points_mm, distance_upper_bound=within_mm)
        return np.isfinite(away)

    def percent(self, flags: Array) -> float:
        return float(100 * self.lengths_mm[flags].sum() / self.lengths_mm.sum())


def deepest_points(outcome: Outcome) -> Array:
    """The centerlines at the greatest sensitivity, and their lumen."""
    candidates = outcome.candidates
    lumen_mm = patient_points(outcome.frame, candidates.lumen.voxels)
    return np.concatenate([candidates.table.position_mm, lumen_mm])


def other_way(tree: Tree, reference: Tree) -> str:
    tips = tips_reached_otherwise(tree, reference)
    return f"{tips.sum()} of {len(tips)}"


def parser_for_unseen(purpose: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=purpose)
    parser.add_argument("--data", type=Path, required=True, help="has unlabelled and hard")
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    return parser


def thin_scans(data: Path) -> list[Path]:
    return sorted((data / "unlabelled").glob("*.nrrd"))


def degraded(path: Path, scan: sitk.Image, found: Outcome) -> Iterator[tuple[str, sitk.Image]]:
    case = Case(path.stem, scan, prepare_reference(found.mask, None))
    yield "2.5 mm", variant_of(case, "thick", 0)
    yield "quarter dose", variant_of(case, "low-dose", 0)
    if (twin := path.parents[1] / "hard" / f"{path.stem}-5mm.nrrd").exists():
        yield "real 5 mm", read_volume(twin)


def simulated() -> Iterator[SimulatedChest]:
    """As `simulate` makes them: exact truth down to a lumen of 0.8 mm."""
    for seed in SIMULATED_SEEDS:
        yield simulate_chest(seed, smallest_mm=0.8, scanner=Scanner())
