"""Pair the scans in one folder with the masks in another."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._progress import Progress
from airway_mfn.evaluation._reference import Reference, prepare_reference
from airway_mfn.geometry._volume import Array, bounds_mm, mask_of_points, true_voxels
from airway_mfn.io.reading._folders import volume_name, volumes_in
from airway_mfn.io.reading._masks import read_mask
from airway_mfn.io.reading._values import read_ct

THICK_MM = 1.5


@dataclass(frozen=True)
class Case:
    """`confusers_mm` are points that an earlier model wrongly took for airway.

    `twigs` are centerline points beyond the reference, as rows of (x, y, z, radius). `weight`
    is how often its patches are drawn, against another's. The classifier is taught nothing at
    `loose_mm`, and the graph that they are no part of the tree. A reference that `is_teachers`
    was not given, but found by the teacher.
    """

    name: str
    scan: sitk.Image
    reference: Reference
    confusers_mm: Array = field(default_factory=lambda: np.zeros((0, 3)))
    weight: float = 1.0
    twigs: Array = field(default_factory=lambda: np.zeros((0, 4)))
    loose_mm: Array = field(default_factory=lambda: np.zeros((0, 3)))
    is_teachers: bool = False

    @cached_property
    def deepest(self) -> Reference:
        """The reference with the twigs."""
        if not len(self.twigs):
            return self.reference
        lumen, points = self.reference.lumen, self.twigs[:, :3]
        voxels_mm = np.concatenate([lumen.to_points(true_voxels(lumen.values)), points])
        skeleton_mm = np.concatenate([self.reference.skeleton_mm, points])
        return Reference(mask_of_points(voxels_mm, lumen), skeleton_mm, self.reference.unsure_mm)

    def digest(self) -> str:
        """SHA-256 of the voxels and the labels, whatever files they came in."""
        digest = hashlib.sha256(sitk.GetArrayViewFromImage(self.scan).data)
        digest.update(np.packbits(self.reference.lumen.values).data)
        digest.update(np.round(self.reference.unsure_mm, 2).tobytes())
        return digest.hexdigest()


def load_cases(
    scans: Path, masks: Path, unsure: Path | None, exclude: Collection[str], progress: Progress
) -> list[Case]:
    """Files pair up by name, whatever their format and letter case."""
    scan_paths, mask_paths = volumes_in(scans), volumes_in(masks)
    unsure_paths = volumes_in(unsure) if unsure else {}
    for name in set(exclude):
        if scan_paths.pop(name.casefold(), None) is None:
            raise InputError(f"cannot exclude {name}: {scans} has no scan of that name")
    if not scan_paths:
        raise InputError(f"{scans} holds no scans to train on")
    if missing := [volume_name(path) for key, path in scan_paths.items() if key not in mask_paths]:
        raise InputError(f"{masks} has no mask for {', '.join(missing)}. Add or exclude each.")
    cases: list[Case] = []
    for key, path in sorted(scan_paths.items()):
        progress("Reading scans", len(cases) / len(scan_paths))
        with naming_case(volume_name(path)):
            cases.append(_load_case(path, mask_paths[key], unsure_paths.get(key)))
    return cases


def load_scans(folder: Path) -> dict[str, sitk.Image]:
    paths = volumes_in(folder)
    if not paths:
        raise InputError(f"{folder} holds no scans")
    return {volume_name(path): read_ct(path).image for _, path in sorted(paths.items())}


@contextmanager
def naming_case(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _load_case(scan_path: Path, mask_path: Path, unsure_path: Path | None) -> Case:
    scan = read_ct(scan_path).image
    unsure = read_mask(unsure_path) if unsure_path else None
    reference = prepare_reference(read_mask(mask_path), unsure)
    low, high = bounds_mm(scan)
    if np.all((reference.skeleton_mm >= low) & (reference.skeleton_mm <= high), 1).mean() < 0.9:
        raise InputError("the mask lies outside its scan. Check both files' origin and direction.")
    return Case(volume_name(scan_path), scan, reference)
