"""Check that a CT's values are Hounsfield units, by its air, its fat and its blood."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._findings import Code, Finding
from airway_mfn.geometry._volume import Array, image_on, sampled_blocks
from airway_mfn.io.reading._images import ImageSource, name_of, read_scan
from airway_mfn.io.reading._regular_grid import Reading

_BLOCKS = 20_000
_AIR_HU = -1000.0
_MUSCLE_HU = 45.0
# Every chest has blood that lies at least this far above air.
_LEAST_BLOOD_HU = 900.0
# Every chest has fat or muscle that lies at most this far above air.
_MOST_FAT_HU = 1170.0
# Air within this range needs no scaling for its own sake. The tissue model puts a shift right.
_USUAL_AIR_HU = (-1150.0, -850.0)
# A volume with nothing darker than this shows no air in its usual place.
_HIGHEST_AIR_HU = -300.0
_WIDEST_NORMALISED = 30.0
# A window has made more than this share of the volume alike.
_CLIPPED_SHARE = 0.2
# A chest with the room's air around it is at least this share air.
_AIR_SHARE = 0.08
# A chest is at least this share lung.
_LUNG_SHARE = 0.04
_FLAT_SHARE = 0.1
_ORIGINAL = "Use the CT as it came from the scanner, in Hounsfield units."


def read_ct(source: ImageSource, series: str | None = None) -> Reading:
    reading = read_scan(source, series)
    blocks = sampled_blocks(sitk.GetArrayViewFromImage(reading.image), _BLOCKS)
    blocks = blocks[np.isfinite(blocks).all(axis=1)]
    if not len(blocks) or not np.ptp(blocks):
        return reading
    _check_not_processed(private(name_of(source), "the scan"), blocks)
    if (levels := _air_and_muscle(blocks)) is None:
        return reading
    air, muscle = levels
    values = sitk.GetArrayFromImage(reading.image).astype(np.float32, copy=False)
    # Air that lies where it usually does is what the scan was scaled about.
    true_air = air if _USUAL_AIR_HU[0] < air < _USUAL_AIR_HU[1] else _AIR_HU
    values -= air
    values *= (_MUSCLE_HU - true_air) / (muscle - air)
    values += true_air
    message = (
        f"The values are not Hounsfield units: air lies near {air:.0f} and muscle near "
        f"{muscle:.0f}, as when a scan is rescaled on export. They were scaled back, so the "
        "densities are estimates."
    )
    findings = (*reading.findings, Finding(Code.RESCALED, message))
    return replace(reading, image=image_on(reading.image, values), findings=findings)


def _check_not_processed(name: str, blocks: Array) -> None:
    low, high = blocks.min(), blocks.max()
    span = f"the values of {name} run from {low:.4g} to {high:.4g}"
    if high - low < _WIDEST_NORMALISED and (blocks % 1).any():
        raise InputError(f"{span}, as in a CT that was normalised for a network. {_ORIGINAL}")
    means = blocks.mean(axis=1)
    is_dark = (blocks.min(axis=1) > low) & (means < (low + np.percentile(means, 90)) / 2)
    has_no_lung = low > _HIGHEST_AIR_HU or is_dark.mean() < _LUNG_SHARE
    if has_no_lung and np.mean(blocks == low) > _CLIPPED_SHARE and _USUAL_AIR_HU[1] < low < 0:
        raise InputError(
            f"{span}, as in a CT that was clipped to a window, which hides the lungs. {_ORIGINAL}"
        )


def _air_and_muscle(blocks: Array) -> tuple[float, float] | None:
    """Their levels, if they are too near each other or too far apart for Hounsfield units."""
    means, lowest = blocks.mean(axis=1), blocks.min()
    # Without the scanner's padding, which after resampling is no longer one value.
    if np.mean((means > _USUAL_AIR_HU[0]) & (means < _USUAL_AIR_HU[1])) > _AIR_SHARE:
        blocks = blocks[means > _USUAL_AIR_HU[0]]
    elif lowest < _USUAL_AIR_HU[0]:
        blocks = blocks[blocks.min(axis=1) > lowest]
    if len(blocks) < _BLOCKS / 10:
        return None
    means, spreads = blocks.mean(axis=1), blocks.std(axis=1)
    darkest, bright = np.percentile(means, (2, 97))
    is_solid = means > (darkest + bright) / 2
    if darkest > _HIGHEST_AIR_HU or is_solid.mean() < 0.1:
        return None
    is_flat = is_solid & (spreads <= (usual := np.median(spreads[is_solid])))
    if usual > _FLAT_SHARE * (bright - darkest):
        # A piece of lung, with only walls and vessels, which partial volume dims.
        return None
    fat, muscle, blood = np.percentile(means[is_flat], (10, 80, 92))
    is_air = means < darkest + 0.03 * (muscle - darkest)
    air = float(np.median(means[is_air]))
    if is_air.mean() < _AIR_SHARE:
        # Without the room's air, the darkest may be lung, and only the tissues tell.
        if not _USUAL_AIR_HU[0] < air < _USUAL_AIR_HU[1]:
            return None
        air = min(air, _AIR_HU)
    # Lung lies just above true air, and nothing does above padding.
    has_lung = np.mean(~is_air & (means < air + 0.3 * (muscle - air))) > _LUNG_SHARE
    is_plausible = blood - air > _LEAST_BLOOD_HU and fat - air < _MOST_FAT_HU
    return (air, float(muscle)) if has_lung and not is_plausible else None
