"""Put a run's candidates together with the pictures of its scan."""

import numpy as np
import SimpleITK as sitk

from airway_mfn._volume import WORKING_SPACING_MM, resample
from airway_mfn.anatomy._analysis import analyse_mask
from airway_mfn.extraction._given_mask import analyse_with_scan
from airway_mfn.io._backdrop import backdrop_of, blank_backdrop, box_around
from airway_mfn.io._candidates_file import Findings


def findings_of_mask(mask: sitk.Image, scan: sitk.Image | None) -> Findings:
    if scan is None:
        candidates = analyse_mask(mask, None)
        return Findings(candidates, blank_backdrop(candidates.tree))
    candidates, calibration = analyse_with_scan(mask, scan)
    hu = resample(scan, *box_around(candidates.tree), WORKING_SPACING_MM, outside=np.nan)
    calibration.to_hounsfield(hu.values)
    return Findings(candidates, backdrop_of(hu, candidates.tree))
