"""A folder of simulated chests, laid out for `train` and `crossval`."""

from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._notice import VERSION
from airway_mfn._progress import Progress
from airway_mfn._settings import DISEASES, Disease, check_range, check_seed
from airway_mfn.io._staging import check_writable, staged_folder
from airway_mfn.io.results._result_files import write_image, write_tree
from airway_mfn.simulation._chest import simulate_chest
from airway_mfn.simulation._scanner import Scanner, random_scanner

_SMALLEST_MM = 0.8
_DISEASE_CHANCE = 0.25


def write_cohort(
    folder: Path,
    *,
    count: int,
    seed: int,
    diseases: Collection[Disease] | None,
    slice_mm: float,
    scale: float,
    progress: Progress,
) -> None:
    """Chest n has the seed `seed + n`, and appears whole or not at all."""
    for name, value in (("count", count), ("slice_mm", slice_mm), ("scale", scale)):
        check_range(name, value)
    check_seed(seed)
    check_seed(seed + count - 1)
    if unknown := set(diseases or ()) - set(DISEASES):
        raise InputError(f"unknown disease {min(unknown)!r}. Choose from {', '.join(DISEASES)}.")
    check_writable(folder)
    for number in range(seed, seed + count):
        progress("Simulating chests", (number - seed) / count)
        rng = np.random.default_rng([number, 1])
        scanner = replace(random_scanner(rng), pixel_mm=Scanner.pixel_mm, slice_mm=slice_mm)
        drawn = [disease for disease in DISEASES if rng.random() < _DISEASE_CHANCE]
        own = drawn if diseases is None else sorted(diseases)
        size = scale * rng.uniform(0.92, 1.05)
        chest = simulate_chest(
            number, scale=size, smallest_mm=_SMALLEST_MM, diseases=own, scanner=scanner
        )
        provenance = {
            "version": VERSION,
            "simulated": {"seed": number, "scale": size, "diseases": own, **asdict(scanner)},
        }
        name = f"simulated-{number:03}"
        # The scan lands last, since it is the scans that `train` lists.
        with (
            staged_folder(folder / "scans") as scans,
            staged_folder(folder / "masks") as masks,
            staged_folder(folder / "trees") as trees,
        ):
            write_image(scans / f"{name}.nii.gz", chest.scan)
            write_image(masks / f"{name}.nii.gz", chest.truth)
            write_tree(trees / f"{name}.json", chest.tree, (), provenance)
