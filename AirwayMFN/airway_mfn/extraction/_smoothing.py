"""Bayesian branch smoothing: from airway probability to nodes with means and variances."""

from airway_mfn._volume import Volume
from airway_mfn.inference._blobs import find_blobs
from airway_mfn.inference._tracking import Nodes, track_blobs

# Far below one half: the graph should be over-complete, and later stages reject.
_FAINTEST_BLOB = 0.05
_CLOSEST_BLOBS_MM = 1.6


def smooth_branches(probability: Volume) -> Nodes:
    blobs = find_blobs(probability, threshold=_FAINTEST_BLOB, min_gap_mm=_CLOSEST_BLOBS_MM)
    return track_blobs(blobs)
