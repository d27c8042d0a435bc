"""Put a scan on the Hounsfield scale, and choose the thresholds that suit its lungs."""

from dataclasses import dataclass, replace

import numpy as np

from airway_mfn.extraction.chest._tissue import recognised_ct
from airway_mfn.geometry._volume import AIR_HU, Array, Volume

_ROOM_AIR_HU = -1005.0
# Scatter lifts the air inside a chest. This is about its level in the training scans.
_TRACHEAL_AIR_HU = -980.0
_NOTABLE_OFFSET_HU = 150.0


@dataclass(frozen=True)
class Calibration:
    """Hounsfield units are the scan's values less `offset`. The defaults serve without a model.

    Below `tissue_hu` is lung or air, below `room_air_hu` no healthy lung, below `gas_hu` only gas.
    """

    offset: float = 0.0
    tissue_hu: float = -400.0
    room_air_hu: float = -930.0
    gas_hu: float = -960.0
    is_fitted: bool = False

    def to_hounsfield(self, values: Array) -> Array:
        """In place, on floats. NaN becomes air, along with the scanner's padding."""
        values -= self.offset
        return np.minimum(np.fmax(values, AIR_HU, out=values), -AIR_HU, out=values)

    @property
    def warnings(self) -> tuple[str, ...]:
        if abs(self.offset) < _NOTABLE_OFFSET_HU:
            return ()
        return (
            f"The values are not Hounsfield units: air lies near {self.offset - 1000:.0f}, "
            "as when the -1024 offset is lost on export. They were shifted to match.",
        )


def calibrate(coarse: Array, components: int) -> Calibration:
    """Fixed thresholds stay for a volume that the model does not recognise as a CT."""
    if (recognised := recognised_ct(coarse, components)) is None:
        return Calibration()
    _, tissues = recognised
    offset = round(tissues.air - _ROOM_AIR_HU)
    lung = tissues.lung - tissues.air
    return Calibration(
        offset,
        tissue_hu=(tissues.lung + tissues.soft) / 2 - offset,
        room_air_hu=_ROOM_AIR_HU + min(0.55 * lung, 75.0),
        gas_hu=_ROOM_AIR_HU + min(0.3 * lung, 45.0),
        is_fitted=True,
    )


def refined_on_trachea(rough: Calibration, coarse: Volume, axis_mm: Array) -> Calibration:
    """Room air can be padding, or out of view. The trachea's is what the classifier will see."""
    around = axis_mm[:, None] + coarse.spacing_mm * (
        np.array(list(np.ndindex(3, 3, 1))) - (1, 1, 0)
    )
    air = np.median(coarse.sample(around).mean(axis=1))
    if not (rough.is_fitted and np.isfinite(air)):
        return rough
    # A mark or column that is much brighter shows partial volume, not drift.
    shift = int(np.clip(np.rint(air - _TRACHEAL_AIR_HU - rough.offset), -150, 100))
    return replace(rough, offset=rough.offset + shift, tissue_hu=rough.tissue_hu - shift)
