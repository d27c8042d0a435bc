"""Print a table of every method's scores on scans with references, as they are and at 2.5 mm."""

import argparse
from dataclasses import astuple
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import airway_mfn
from airway_mfn._settings import METHODS, Lumen, Method

THICK_MM = 2.5
VARIANTS: list[tuple[Method, Lumen]] = [*((m, "refined") for m in METHODS), ("mfn", "spheres")]


def averaged_to_thick_slices(scan: sitk.Image) -> sitk.Image:
    """Each new slice is the mean of the old ones, weighted by how much of it they fill."""
    hu, ratio = sitk.GetArrayFromImage(scan), THICK_MM / scan.GetSpacing()[2]
    old, starts = np.arange(len(hu)), np.arange(int(len(hu) / ratio))[:, None] * ratio
    overlap = (np.minimum(old + 1, starts + ratio) - np.maximum(old, starts)).clip(0) / ratio
    thick = sitk.GetImageFromArray(np.tensordot(overlap.astype(np.float32), hu, 1))
    thick.SetSpacing((*scan.GetSpacing()[:2], THICK_MM))
    thick.SetDirection(scan.GetDirection())
    thick.SetOrigin(scan.TransformContinuousIndexToPhysicalPoint((0, 0, (ratio - 1) / 2)))
    return thick


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="scans in DATA/thin, without .nrrd")
    parser.add_argument("--data", type=Path, required=True, help="has thin, reference and unsure")
    parser.add_argument("--model", type=Path, help="one that did not train on these scans")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()

    print("| Scan | Method | d_FP | d_FN | d_err | TD | BD | Dice | precision | extra |")
    print("|---" * 10 + "|")
    for name in options.names:
        thin, reference, unsure = (
            sitk.ReadImage(options.data / kind / f"{name}.nrrd")
            for kind in ("thin", "reference", "unsure")
        )
        for label, scan in ((name, thin), (f"{name}, 2.5 mm", averaged_to_thick_slices(thin))):
            for method, lumen in VARIANTS:
                mask = airway_mfn.extract(
                    scan, method=method, lumen=lumen, model=options.model, threads=options.threads
                ).mask
                row = astuple(airway_mfn.evaluate(mask, reference, tolerance_mm=1, unsure=unsure))
                cells = [f"{value:.3f}" for value in row[:3]] + [f"{v:.1f}" for v in row[3:]]
                title = method if lumen == "refined" else f"{method}, {lumen}"
                print("|", " | ".join([label, title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
