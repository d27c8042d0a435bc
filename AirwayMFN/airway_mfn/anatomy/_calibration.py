"""A scan's way to the Hounsfield scale, and the thresholds that suit its lungs."""

from dataclasses import dataclass

import numpy as np

from airway_mfn._findings import Code, Finding, Findings
from airway_mfn.geometry._volume import AIR_HU, Array

# A smaller offset is the scanner's own drift.
_NOTABLE_OFFSET_HU = 150.0
# Scanners store their values so much higher, and some converters forget to take it off.
_USUAL_OFFSET = 1024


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
    def as_scanned(self) -> "Calibration":
        """Densities are published as the scanner gave them. Only a lost offset is put back."""
        usual = _USUAL_OFFSET * round(self.offset / _USUAL_OFFSET)
        offset = usual if abs(self.offset - usual) < _NOTABLE_OFFSET_HU else self.offset
        return Calibration(offset)

    @property
    def findings(self) -> Findings:
        if abs(self.offset) < _NOTABLE_OFFSET_HU:
            return ()
        message = (
            f"The values are not Hounsfield units: air lies near {self.offset - 1000:.0f}, "
            "as when the -1024 offset is lost on export. They were shifted to match."
        )
        return (Finding(Code.OFFSET, message),)
