"""The angle of a C-arm that shows a stretch of the route at its full length."""

from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._volume import Array

# The turns to either side that are tried.
_LAO_DEG = np.arange(-60, 61, 5)
# The tilts towards the head and the feet that are tried.
_CRANIAL_DEG = np.arange(-30, 31, 5)
# Many angles are about as good. Within so many per cent of the best, the least turn wins.
_AS_GOOD_PERCENT = 2.0
# A tilt is harder to set than a turn, and lays the diaphragm or the shoulder over the lung.
_TILT_WEIGHT = 2.0


@dataclass(frozen=True, kw_only=True)
class CArm:
    """Where the detector stands: towards the patient's left and head. RAO and caudal are negative.

    Foreshortening is the share of the length that the picture loses, there and from the front.
    """

    lao_deg: int
    cranial_deg: int
    foreshortening_percent: float
    frontal_foreshortening_percent: float

    def __str__(self) -> str:
        lao, cranial = self.lao_deg, self.cranial_deg
        turn = f"{'LAO' if lao > 0 else 'RAO'} {abs(lao)}°" if lao else "frontal"
        return turn + f", {'cranial' if cranial > 0 else 'caudal'} {abs(cranial)}°" * bool(cranial)


def towards_detector(lao_deg: Array | int, cranial_deg: Array | int) -> Array:
    turn, tilt = np.radians(lao_deg), np.radians(cranial_deg)
    return np.stack([np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), np.sin(tilt)], -1)


def c_arm_for(points_mm: Array) -> CArm:
    lao, cranial = (own.ravel() for own in np.meshgrid(_LAO_DEG, _CRANIAL_DEG))
    steps = np.diff(points_mm, axis=0)
    seen = np.linalg.norm(np.cross(steps, towards_detector(lao, cranial)[:, None]), axis=-1)
    lost = 100 * (1 - seen.sum(axis=1) / np.linalg.norm(steps, axis=1).sum())
    turns = np.hypot(lao, _TILT_WEIGHT * cranial)
    best = np.lexsort([lost, turns, lost > lost.min() + _AS_GOOD_PERCENT])[0]
    return CArm(
        lao_deg=int(lao[best]),
        cranial_deg=int(cranial[best]),
        foreshortening_percent=float(lost[best]),
        frontal_foreshortening_percent=float(lost[turns.argmin()]),
    )
