"""The paper's two comparison methods, on the same probability image as the MFN."""

import numpy as np
from scipy import ndimage

from airway_mfn.extraction.lumen._drawing import WALL_PROBABILITY, boundary_at, draw_refined
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._spheres import draw_spheres
from airway_mfn.geometry._volume import ALL_NEIGHBOURS, Array, ravel
from airway_mfn.inference._tracking import Nodes

_STEPS_PER_LINK = 6


def grow_region(probability: SparseVolume, trachea_mm: Array, threshold: float) -> SparseVolume:
    """The voxels above `threshold` that connect to the trachea."""
    return _piece_at(boundary_at(probability, threshold), trachea_mm)


def draw_smoothed_branches(
    nodes: Nodes, probability: SparseVolume, trachea_mm: Array, max_score: float, *, spheres: bool
) -> SparseVolume:
    """The tracks that score well, drawn as the MFN's tree is, as far as they touch.

    They are merged with plain region growing: alone, one rejected track cuts off a lung.
    """
    accepted = nodes.score <= max_score
    links = np.flatnonzero(accepted[1:] & (nodes.track[1:] == nodes.track[:-1]))
    shares = np.linspace(0, 1, _STEPS_PER_LINK, endpoint=False)[:, None, None]
    states = nodes.mean[:, :4]
    between = (states[links] + shares * (states[links + 1] - states[links])).reshape(-1, 4)
    states = np.concatenate([between, states[accepted]])
    boundary = boundary_at(probability, WALL_PROBABILITY)
    if spheres:
        drawn = draw_spheres(boundary, states[:, :3], states[:, 3])
    else:
        drawn = draw_refined(boundary, states, nodes.mean[~accepted, :4])
    return _piece_at(drawn.maximum(boundary), trachea_mm)


def _piece_at(lumen: SparseVolume, point_mm: Array) -> SparseVolume:
    """The piece above one half at the point, with the soft edge that places its wall exactly."""
    seed = ravel(np.array([lumen.nearest_voxels(point_mm)]), lumen.shape)
    lumen = lumen.maximum(SparseVolume.on(lumen, seed, np.ones(1)))
    mask = lumen.mask(margin=1)
    labels, _ = ndimage.label(mask.values, ALL_NEIGHBOURS)
    own = labels[mask.nearest_voxels(lumen.points_mm)]
    return lumen.where((own == 0) | (own == own[np.searchsorted(lumen.flat, seed)]))
