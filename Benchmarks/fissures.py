"""Fissure completeness on real scans: under noise and kernels, and with known patches erased."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import airway_mfn
from airway_mfn.anatomy._outcome import Outcome, resolve
from airway_mfn.anatomy.lungs._lungs import surveyed
from airway_mfn.anatomy.lungs._parts import FISSURES
from airway_mfn.anatomy.lungs.survey._survey import with_lungs
from airway_mfn.geometry._volume import Array, image_on
from airway_mfn.io.reading._values import read_ct
from airway_mfn.rendering._fissure_map import draw_fissure_map
from airway_mfn.simulation._degrade import Degradation, degrade
from airway_mfn.simulation._fused_lobes import with_patches_erased
from held_out import print_head, print_row

COPIES = {
    "Noise of 40 HU more": Degradation(noise_hu=40),
    "Soft kernel": Degradation(sharpness=-1),
    "Sharp kernel": Degradation(sharpness=1.5),
}
ERASED_SHARES = (0.1, 0.4)


def surveyed_in(scan: sitk.Image, result: airway_mfn.Extraction | None) -> Outcome:
    """Around that result's tree, or else around a new one."""
    if result is None:
        return airway_mfn.extract(scan, lungs=True)._outcome
    sensitivity = result.provenance["settings"]["sensitivity"]
    plain = resolve(surveyed(result._outcome.stored, None), sensitivity)
    return resolve(with_lungs(plain, scan), sensitivity)


def percents_of(outcome: Outcome) -> Array:
    return np.array([*outcome.summary["lungs"]["fissure_completeness_percent"].values()], float)


def degraded_copies(scan: sitk.Image, rng: np.random.Generator) -> Iterator[sitk.Image]:
    hu = sitk.GetArrayViewFromImage(scan)
    for how in COPIES.values():
        planes = [degrade(plane[None].astype("f4"), scan.GetSpacing()[0], how, rng) for plane in hu]
        yield image_on(scan, np.concatenate(planes))


def listed(percents: Array, style: str) -> str:
    return " / ".join("none" if np.isnan(own) else f"{own:{style}}" for own in percents)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, nargs="+", help="with thin axial slices")
    parser.add_argument("--results", type=Path, required=True, help="kept by each scan's name")
    parser.add_argument("--pictures", type=Path, required=True, help="a folder for the maps")
    parser.add_argument("--new-trees", action="store_true", help="extract each copy's tree too")
    options = parser.parse_args()
    options.pictures.mkdir(parents=True, exist_ok=True)
    print_head("Scan", f"Complete, %: {' / '.join(FISSURES)}", *COPIES, "Erased", "Its error")
    for path in options.scans:
        scan, rng = read_ct(path).image, np.random.default_rng(0)
        if not (folder := options.results / path.stem).exists():
            airway_mfn.extract(scan).save(folder)
        before = percents_of(outcome := surveyed_in(scan, result := airway_mfn.load(folder)))
        draw_fissure_map(outcome).save(options.pictures / f"{path.stem}.png")
        around = None if options.new_trees else result
        changes = [
            percents_of(surveyed_in(own, around)) - before for own in degraded_copies(scan, rng)
        ]
        fused, erased = with_patches_erased(scan, outcome, ERASED_SHARES, rng)
        lost = np.array([erased.get(name, np.nan) for name in FISSURES])
        errors = percents_of(after := surveyed_in(fused, around)) - (before - lost)
        draw_fissure_map(after).save(options.pictures / f"{path.stem}-erased.png")
        signed = [listed(own, "+.1f") for own in (*changes, errors)]
        print_row([path.stem, listed(before, ".0f"), *signed[:-1], listed(lost, ".0f"), signed[-1]])


if __name__ == "__main__":
    main()
