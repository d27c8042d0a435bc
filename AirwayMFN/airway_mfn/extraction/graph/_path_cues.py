"""What lies along and across the path between two pieces. Other edges have 0 for each cue."""

import numpy as np

from airway_mfn.extraction.graph._candidate_graph import CandidateGraph
from airway_mfn.extraction.graph._paths import STATIONS, Paths
from airway_mfn.geometry._polylines import fan_of_rays
from airway_mfn.geometry._volume import Array, Sampler

PATH_CUES = (
    *("has a path", "detour", "wall crossed", "vessel across", "fissure across"),
    *("artery beside", "wall along"),
)
_RAYS = 8
# Beyond the lumen: where its own wall and artery lie, and where a crossing vessel must run on to.
_BESIDE_MM = np.array([0.5, 1.5])
_ACROSS_MM = np.array([1.2, 3.0])
# Before, at and after whatever the path crosses.
_AROUND_RIDGE_MM = np.array([-2.0, 0.0, 2.0])


def path_cues(graph: CandidateGraph, paths: Paths, hu: Sampler) -> Array:
    ends, heading = graph.edges[paths.edges], graph.headings[paths.edges]
    radius, rays = graph.nodes.radius_mm[ends].min(axis=1), fan_of_rays(heading, _RAYS)
    length_mm = np.linalg.norm(paths.steps_mm(graph), axis=2).sum(axis=1)

    def rings(centres_mm: Array, beyond_mm: Array) -> Array:
        """(paths, centres, rays, rings)."""
        spokes = rays[:, :, None] * (radius[:, None] + beyond_mm)[:, None, :, None]
        return hu(centres_mm[:, :, None, None] + spokes[:, None])

    fine = paths.around_stations(graph).reshape(len(ends), 3 * STATIONS, 3)
    ridge = _above_both_sides(profile := hu(fine))
    crest = fine[np.arange(len(ends)), ridge.argmax(axis=1)]
    before, across, after = rings(
        crest[:, None] + _AROUND_RIDGE_MM[:, None] * heading[:, None], _ACROSS_MM
    ).swapaxes(0, 1)
    unbroken = across.min(axis=2)
    beside = rings(paths.points_mm, _BESIDE_MM).max(axis=3)
    wall = np.sort(beside, axis=2)[:, :, 1] - profile[:, 1::3]
    own = [
        np.ones(len(ends)),
        8 * (length_mm / graph.lengths_mm[paths.edges].clip(0.1) - 1),
        np.arcsinh(ridge.max(axis=1) / 150) - 1,
        _solidity(np.minimum(unbroken, np.roll(unbroken, _RAYS // 2, axis=1)).max(axis=1)),
        # A sheet is denser than the lung before and after it, all the way round.
        np.arcsinh(np.median((across - np.maximum(before, after))[..., 1], axis=1) / 60),
        _solidity(np.sort(beside, axis=1)[:, 1].max(axis=1)),
        np.arcsinh(np.median(wall, axis=1) / 80),
    ]
    cues = np.zeros((len(graph.edges), len(PATH_CUES)), np.float32)
    cues[paths.edges] = np.column_stack(own)
    return cues


def _above_both_sides(profile: Array) -> Array:
    """How much denser each place is than the air before it and the air after it."""
    before = np.minimum.accumulate(profile, axis=1)
    after = np.minimum.accumulate(profile[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(profile - np.maximum(before, after))


def _solidity(hu: Array) -> Array:
    return np.tanh((hu + 550) / 300)
