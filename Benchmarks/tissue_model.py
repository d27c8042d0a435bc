"""Alter a scan's scale and its lungs, and extract with and without the tissue model."""

import time

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn import InputError
from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.extraction.chest._calibration import calibrate
from airway_mfn.geometry._volume import Array, bounds_mm, image_on, resample
from airway_mfn.training.labels._cases import Case
from held_out import held_out, parser_for, pipeline_on, print_head, print_row, score, traced


def alterations(case: Case) -> dict[str, sitk.Image]:
    """Lung is changed up to the airways' walls. The reference says only where those are."""
    hu = sitk.GetArrayFromImage(case.scan)
    level = ndimage.uniform_filter(hu, 3, output=np.float32)
    lumen = case.reference.lumen.with_values(case.reference.lumen.values.astype(np.float32))
    airway = sitk.GetArrayFromImage(sitk.Resample(lumen.to_image(), case.scan))
    body = ndimage.binary_fill_holes(level > -300, axes=(1, 2))
    lung = (body & (level < -200)) * (1 - airway)

    def image(values: Array) -> sitk.Image:
        return image_on(case.scan, values.astype(np.int16))

    return {
        "as it is": case.scan,
        "+50 HU": image(hu + 50),
        "-50 HU": image(hu - 50),
        "no -1024 offset": image(np.maximum(hu + 1024, 0)),
        "ground glass, about -550 HU": image(hu + lung * 0.35 * (30 - level)),
        "dense, about -350 HU": image(hu + lung * 0.58 * (30 - level)),
        "emphysema, about -960 HU": image(hu - lung * (level < -780) * 0.7 * (level + 1000)),
    }


def main() -> None:
    cases, model = held_out(parser_for(__doc__).parse_args())
    print_head("Scan", "TD with", "Dice with", "TD without", "Dice without")
    for case in cases:
        for name, scan in alterations(case).items():
            cells: list[object] = [f"{case.name}, {name}"]
            for settings in (DEFAULTS, Settings(tissue_model=False)):
                try:
                    scores = score(traced(pipeline_on(scan, model), settings), case)
                    cells += [scores.td, scores.dice]
                except InputError as error:
                    cells += [str(error).partition(" found")[0], ""]
            print_row(cells)
        coarse = resample(case.scan, *bounds_mm(case.scan), 2.0, outside=np.nan)
        start = time.process_time()
        calibrate(coarse.values, DEFAULTS.tissue_components)
        print(f"Fitting the mixture: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
