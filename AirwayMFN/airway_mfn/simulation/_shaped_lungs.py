"""Lungs of a human shape: domed below, notched by the heart, with curved, incomplete fissures."""

from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._volume import Array

# An adult's, in LPS millimetres from the carina. Pairs are right, then left.
_CAGE_CENTRE = np.array([46.0, 5.0, -85.0])
_CAGE_SEMIAXES = np.array([86.0, 84.0, 165.0])
_HEART_CENTRE = np.array([14.0, -38.0, -92.0])
_HEART_SEMIAXES = np.array([56.0, 44.0, 48.0])
_HILA_CENTRE = np.array([3.0, 3.0, -32.0])
_HILA_SEMIAXES = np.array([44.0, 24.0, 40.0])
# How far behind the carina the spine's axis lies.
_SPINE_MM = 62.0
_SPINE_RADIUS_MM = 28.0
# The lungs keep this far from the midline.
_MEDIASTINUM_MM = 20.0
# Each dome of the diaphragm: its axis and its top.
_DOME_AXIS = (62.0, -18.0)
_DOME_TOPS_MM = (-114.0, -124.0)
# The recesses beside the domes end here.
_LOWEST_MM = -156.0
# The oblique fissures: their heights below the carina, and their rise towards the back.
_OBLIQUE_HEIGHTS_MM = (-51.0, -49.0)
_OBLIQUE_SLOPES = (0.95, 1.1)
# The fissures twist about this distance from the midline.
_MID_LUNG_MM = 40.0
# The height of the horizontal fissure.
_HORIZONTAL_MM = -27.0


@dataclass(frozen=True)
class ShapedLungs:
    """Each array has a row for the right oblique, the left oblique and the horizontal fissure.

    `bends` are tilt, bow and twist. A fissure is missing within `gaps_mm` of its `gap_centres`.
    """

    scale: float
    bends: Array
    gap_centres: Array
    gaps_mm: Array

    @staticmethod
    def drawn(scale: float, rng: np.random.Generator) -> "ShapedLungs":
        """Fissures fail most often near the hilum, and the horizontal one most of all."""
        bends = rng.uniform((-0.12, 0.5, 0.5), (0.12, 1.5, 1.5), (3, 3))
        centres = np.array([(-35, 0, -45), (42, 0, -40), (-40, -35, -30)]) + rng.normal(
            0, 8, (3, 3)
        )
        return ShapedLungs(scale, bends, centres, rng.uniform((15, 15, 25), (50, 45, 60)))

    def depth_mm(self, points_mm: Array) -> Array:
        """Positive in the lungs, and near the pleura about the distance from it."""
        points = points_mm / self.scale
        x, y, z = np.moveaxis(points, -1, 0)
        mirrored = np.stack([np.abs(x), y, np.maximum(z, _CAGE_CENTRE[2])], axis=-1)
        from_dome = np.hypot(np.abs(x) - _DOME_AXIS[0], y - _DOME_AXIS[1])
        dome = np.where(x < 0, *_DOME_TOPS_MM) - from_dome**2 / 170
        return self.scale * np.minimum.reduce(
            [
                _within(mirrored, _CAGE_CENTRE, _CAGE_SEMIAXES),
                -_within(points, _HEART_CENTRE, _HEART_SEMIAXES),
                -_within(points, _HILA_CENTRE, _HILA_SEMIAXES),
                np.hypot(x, y - _SPINE_MM) - _SPINE_RADIUS_MM,
                np.abs(x) - _MEDIASTINUM_MM,
                z - np.maximum(dome, _LOWEST_MM),
            ]
        )

    def above_fissures_mm(self, points_mm: Array) -> tuple[Array, Array]:
        """About the distance above the own side's oblique fissure, and above the horizontal."""
        x, y, z = np.moveaxis(points_mm / self.scale, -1, 0)
        side, outward = (x > 0).astype(int), np.abs(x) - _MID_LUNG_MM
        tilt, bow, twist = np.moveaxis(self.bends[side], -1, 0)
        slope = np.take(_OBLIQUE_SLOPES, side) + tilt
        # Like a propeller's blade: it faces outwards above the hilum, and inwards below it.
        oblique = np.take(_OBLIQUE_HEIGHTS_MM, side) + slope * y - twist * outward * y / 260
        oblique += bow * (outward * (60 - outward) / 250 - y**2 / 700)
        tilt, bow, twist = self.bends[2]
        horizontal = _HORIZONTAL_MM + tilt * y + twist * outward * y / 700
        horizontal -= bow * ((outward - 30) ** 2 + (y + 20) ** 2) / 400
        return self.scale * (z - oblique) / np.hypot(1, slope), self.scale * (z - horizontal)

    def visible_fissures(self, points_mm: Array) -> tuple[Array, Array]:
        """As `above_fissures_mm`, and NaN where the fissure is missing."""
        oblique, horizontal = self.above_fissures_mm(points_mm)
        away = np.linalg.norm(points_mm[..., None, :] / self.scale - self.gap_centres, axis=-1)
        right, left, across = np.moveaxis(away > self.gaps_mm, -1, 0)
        is_right = points_mm[..., 0] < 0
        return (
            np.where(np.where(is_right, right, left), oblique, np.nan),
            np.where(is_right & across & (oblique > 0), horizontal, np.nan),
        )

    def lobes(self, points_mm: Array) -> Array:
        """From 1, and 0 outside the lungs."""
        oblique, horizontal = self.above_fissures_mm(points_mm)
        right = np.where(oblique < 0, 3, 1 + (horizontal < 0))
        lobe = np.where(points_mm[..., 0] < 0, right, 4 + (oblique < 0))
        return lobe * (self.depth_mm(points_mm) > 0)

    def points(self, rng: np.random.Generator) -> Array:
        """They fill the lungs, short of the pleura."""
        box = self.scale * rng.uniform((-135, -80, _LOWEST_MM), (135, 90, 80), (24000, 3))
        return box[self.depth_mm(box) > 3 * self.scale]


def _within(points: Array, centre: Array, semiaxes: Array) -> Array:
    return semiaxes.min() * (1 - np.linalg.norm((points - centre) / semiaxes, axis=-1))
