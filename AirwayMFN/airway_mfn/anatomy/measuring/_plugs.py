"""Whether what lies between two lumens is a plug: solid, as wide as they are, and in line.

A vessel that a wrong join crosses is solid too, but it runs on to both sides, and the surroundings
of the two lumens are unlike. A small network weighs these cues.
"""

from dataclasses import dataclass

import numpy as np

from airway_mfn._shipped import shipped_arrays
from airway_mfn.geometry._polylines import along_rays, fan_of_rays, unit
from airway_mfn.geometry._volume import Array, Sampler
from airway_mfn.inference._perceptron import Perceptron

LONGEST_PLUG_MM = 26.0
NO_PLUG = -12.0
_STEPS = 24
_RAYS = 12
# Partial volume leaves even a narrow plug on thick slices denser than this.
SOLID_HU = -350.0
# Above the second the network sees no difference, so that it cannot learn a drawn plug's texture.
_WINDOW_HU = (-1000.0, -80.0)
_BESIDE_SOLID_MM = 1.5
# Each ring's distance from the axis: in radii of the lumen, and in millimetres more.
_RINGS = np.array([(0.6, 0), (1, 0.4), (1, 1.3), (1, 2.6), (1, 4.5)])


@dataclass(frozen=True)
class Bridges:
    """Each array is (bridges, 2, …): for the end towards the trachea, and then for the far one.

    `courses` are the airways' directions there, away from the trachea. `beyond_mm` is how much
    tree each end leads to, other than over this bridge.
    """

    ends_mm: Array
    courses: Array
    radii_mm: Array
    beyond_mm: Array

    def __getitem__(self, some: Array) -> "Bridges":
        return Bridges(*(column[some] for column in vars(self).values()))


def plug_log_odds(bridges: Bridges, hu: Sampler) -> Array:
    is_solid, cues = plug_cues(bridges, hu)
    odds = np.full(len(is_solid), NO_PLUG)
    odds[is_solid] = Perceptron.of(shipped_arrays("joins"), "plug")(cues)[:, 0]
    return odds.clip(NO_PLUG)


def plug_cues(bridges: Bridges, hu: Sampler) -> tuple[Array, Array]:
    """Which bridges cross anything solid, and the cues of those."""
    start, step = bridges.ends_mm[:, 0], np.diff(bridges.ends_mm, axis=1)[:, 0]
    shares = (np.arange(_STEPS) + 0.5) / _STEPS
    profile = hu(start[:, None] + shares[:, None] * step[:, None])
    length = np.linalg.norm(step, axis=1)
    is_solid = (profile.max(axis=1) > SOLID_HU) & (length < LONGEST_PLUG_MM)
    own, profile, length = bridges[is_solid], profile[is_solid], length[is_solid].clip(0.5)
    solid, heading = profile > SOLID_HU, unit(step[is_solid])
    first, last = solid.argmax(axis=1), _STEPS - solid[:, ::-1].argmax(axis=1)
    low, high, margin = first / _STEPS, last / _STEPS, _BESIDE_SOLID_MM / length
    within = (low + share * (high - low) for share in (0.2, 0.5, 0.8))
    stations = np.column_stack([0 * low, low - margin, *within, high + margin, 0 * low + 1])
    cues = [
        np.log(length / 8),
        np.log(length * solid.mean(axis=1) / 3),
        np.log1p(length * ((last - first) / _STEPS - solid.mean(axis=1))),
        np.log1p(length[:, None] * np.column_stack([low, 1 - high])) - 1,
        2 * np.log(own.radii_mm),
        4 * (own.courses * heading[:, None]).sum(axis=2) - 3,
        3 * own.courses.prod(axis=1).sum(axis=1) - 2,
        np.log1p(own.beyond_mm.clip(0, 150)) / 2 - 1.5,
        *_sections(own, stations.clip(0, 1), hu),
    ]
    return is_solid, np.column_stack(cues).astype(np.float32)


def in_window(hu: Array) -> Array:
    """From -1 for air to 1 for anything solid."""
    return np.interp(hu, _WINDOW_HU, (-1, 1))


def _sections(bridges: Bridges, stations: Array, hu: Sampler) -> list[Array]:
    """Cross-sections at these shares of the way, told in ways that no turn about it changes."""
    start, step = bridges.ends_mm[:, 0], np.diff(bridges.ends_mm, axis=1)[:, 0]
    centres, rays = start[:, None] + stations[..., None] * step[:, None], fan_of_rays(step, _RAYS)
    reach = (bridges.radii_mm.mean(axis=1)[:, None] * _RINGS[:, 0] + _RINGS[:, 1])[:, None]

    def seen(points_mm: Array) -> Array:
        return in_window(hu(points_mm))

    # (bridges, stations, rays, rings)
    rings = np.stack([seen(along_rays(own, rays, reach)) for own in centres.swapaxes(0, 1)], 1)
    ranked, middle = np.sort(rings, axis=2), rings[:, 3]
    unbroken = np.minimum.accumulate(middle, axis=2)
    change = middle - (rings[:, 1] + rings[:, 5]) / 2
    cues = [
        seen(centres),
        ranked[:, :, [1, _RAYS // 2, -2]],
        # Solid right across, as a vessel or a septum is.
        np.minimum(unbroken, np.roll(unbroken, _RAYS // 2, axis=1)).max(axis=1),
        # The wall, and the artery beside it, run all the way along.
        np.sort(rings.min(axis=1), axis=1)[:, [2, _RAYS // 2, -1]],
        np.sort(change, axis=1)[:, [_RAYS // 2, -2]],
        2 * np.abs(rings[:, 1] - rings[:, 5]).mean(axis=1),
    ]
    return [own.reshape(len(own), np.prod(own.shape[1:])) for own in cues]
