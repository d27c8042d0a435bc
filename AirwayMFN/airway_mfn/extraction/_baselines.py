"""The paper's two comparison methods, on the same probability image as the MFN."""

import numpy as np
from scipy import ndimage

from airway_mfn._volume import ALL_NEIGHBOURS, Array, Volume, bounding_box
from airway_mfn.extraction._lumen import draw_refined, draw_spheres
from airway_mfn.inference._tracking import Nodes

_STEPS_PER_LINK = 6


def grow_region(probability: Volume, trachea_mm: Array, threshold: float) -> Volume:
    """The voxels above `threshold` that connect to the trachea."""
    return _piece_at(probability.with_values(probability.values > threshold), trachea_mm)


def draw_smoothed_branches(
    nodes: Nodes, probability: Volume, trachea_mm: Array, max_score: float, *, spheres: bool
) -> Volume:
    """The tracks that score well, drawn as the MFN's tree is, as far as they touch.

    As in the method's source, they are merged with plain region growing.
    """
    accepted = nodes.score <= max_score
    links = np.flatnonzero(accepted[1:] & (nodes.track[1:] == nodes.track[:-1]))
    shares = np.linspace(0, 1, _STEPS_PER_LINK, endpoint=False)[:, None, None]
    states = nodes.mean[:, :4]
    between = (states[links] + shares * (states[links + 1] - states[links])).reshape(-1, 4)
    states = np.concatenate([between, states[accepted]])
    drawn = (draw_spheres if spheres else draw_refined)(probability, states[:, :3], states[:, 3])
    merged = (drawn.values > 0.5) | (probability.values > 0.5)
    return _piece_at(probability.with_values(merged), trachea_mm)


def _piece_at(mask: Volume, point_mm: Array) -> Volume:
    seed = mask.nearest_voxels(point_mm)
    mask.values[seed] = True
    labels, _ = ndimage.label(mask.values, ALL_NEIGHBOURS)
    piece = labels == labels[seed]
    return mask.with_values(piece).crop(bounding_box(piece, margin=2))
