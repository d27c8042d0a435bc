"""Bayesian branch smoothing: from airway probability to nodes with means and variances."""

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.inference._blobs import find_blobs
from airway_mfn.inference._tracking import Nodes, track_blobs


def smooth_branches(probability: SparseVolume, settings: Settings = DEFAULTS) -> Nodes:
    blobs = find_blobs(
        probability, threshold=settings.faintest_blob, min_gap_mm=settings.blob_gap_mm
    )
    return track_blobs(blobs, gate=settings.gate)
