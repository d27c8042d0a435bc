"""A scan's own tissue model: an inverted Dirichlet mixture of local brightness and contrast."""

from dataclasses import dataclass

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn.geometry._volume import Array, sampled_blocks
from airway_mfn.inference._inverted_dirichlet import Mixture, fit_online

CT_CLASSES = ("Air", "Lung", "Wall and vessel", "Soft tissue")
AIR, LUNG, WALL, SOFT = range(len(CT_CLASSES))

_SAMPLES = 8000
_BATCH = 1000
# Above zero by so much that air's noise is as Gaussian as tissue's.
_BRIGHTNESS_MARGIN = 0.3
# The distribution needs features above 0, even where the scan is flat.
_CONTRAST_MARGIN = 0.02
# It ties a feature's spread to its size. Contrast varies more, so it is made small.
_CONTRAST_SCALE = 0.15
# Bone and contrast agent are as good as soft tissue here, and scanners pad far below air.
_BRIGHT_PERCENTILE = 95
_PADDING_BELOW_BRIGHT_HU = 1600.0
# Two voxels a side: free of most noise, yet small enough to fit into a bronchus.
_CORNER = [0, 1, 3, 4, 9, 10, 12, 13]
# These four are shares of the way from air to soft tissue.
# Air's level lies at least this far above the darkest values, which are its noise.
_NOISE_SHARE = 0.025
# A flat component that is darker is air.
_AIR_BELOW = 0.04
# A component that is denser is soft tissue.
_SOFT_ABOVE = 0.8
# One with more contrast is an edge: a wall or a vessel.
_FLAT_BELOW = 0.1
_FOAM_BELOW = 0.08
_LEAST_LUNG_WEIGHT = 0.03


@dataclass(frozen=True)
class TissueModel:
    """`low` and `high` are the values at brightness 0 and 1."""

    mixture: Mixture
    low: float
    high: float

    @property
    def levels(self) -> Array:
        """Each component's typical local mean, in the scan's units."""
        return self.low + (self.mixture.typical[:, 0] - _BRIGHTNESS_MARGIN) * (self.high - self.low)

    @property
    def contrasts(self) -> Array:
        """Each component's typical local standard deviation, in the scan's units."""
        shares = self.mixture.typical[:, 1] / _CONTRAST_SCALE - _CONTRAST_MARGIN
        return shares * (self.high - self.low)

    def responsibilities(self, mean: Array, deviation: Array) -> Array:
        return self.mixture.responsibilities(_features(mean, deviation, self.low, self.high))


@dataclass(frozen=True)
class CtTissues:
    """The level of air, lung and soft tissue in the scan's units, and each component's class."""

    air: float
    lung: float
    soft: float
    classes: Array


def fit_tissue_model(values: Array, components: int, *, is_ct: bool) -> TissueModel:
    """From the 3 x 3 x 3 neighbourhoods of a fixed sample of voxels."""
    blocks = sampled_blocks(values, _SAMPLES)
    blocks = blocks[np.isfinite(blocks).all(axis=1)]
    if len(blocks):
        high = float(np.percentile(blocks, _BRIGHT_PERCENTILE if is_ct else 99.5))
        blocks = blocks[blocks.min(axis=1) > high - _PADDING_BELOW_BRIGHT_HU] if is_ct else blocks
    if not len(blocks) or (low := float(np.percentile(blocks[:, _CORNER].mean(1), 0.1))) >= high:
        raise InputError("the volume is nearly uniform: it shows no tissues to tell apart")
    blocks = np.minimum(blocks, high)
    features = _features(blocks.mean(axis=1), blocks.std(axis=1), low, high)
    return TissueModel(fit_online(features, components, _BATCH), low, high)


def recognised_ct(values: Array, components: int) -> tuple[TissueModel, CtTissues] | None:
    """The model and its classes, if the values are Hounsfield units, with or without offset."""
    try:
        model = fit_tissue_model(values, components, is_ct=True)
    except InputError:
        return None
    tissues = _name_ct_tissues(model)
    is_air = min(abs(tissues.air), abs(tissues.air + 1000)) < 200
    return (model, tissues) if is_air and 800 < tissues.soft - tissues.air < 1300 else None


def _name_ct_tissues(model: TissueModel) -> CtTissues:
    levels, weights = model.levels, model.mixture.weights
    share = (levels - model.low) / (model.high - model.low)
    soft = _median(levels, weights * (share > 0.5), model.high)
    # In a narrow field of view there may be too little air for a component of its own.
    noise = max(_NOISE_SHARE * (soft - model.low), 1.1 * model.contrasts[levels.argmin()])
    darkest = min(levels.min(), model.low + noise)
    share = (levels - darkest) / (soft - darkest)
    flat = model.contrasts < _FLAT_BELOW * (soft - darkest)
    classes = np.select([share > _SOFT_ABOVE, ~flat, share < _AIR_BELOW], [SOFT, WALL, AIR], LUNG)
    is_air = classes == AIR
    air = float(np.average(levels, weights=weights * is_air)) if is_air.any() else darkest
    lung = _median(levels, weights * (classes == LUNG), air + 0.15 * (soft - air))
    # The mattress is nearly air, and in a wide field of view there is more of it than of lung.
    if (denser := weights * (classes == LUNG) * (share > _FOAM_BELOW)).sum() > _LEAST_LUNG_WEIGHT:
        lung = _median(levels, denser, lung)
    return CtTissues(air, lung, _median(levels, weights * (classes == SOFT), soft), classes)


def _features(mean: Array, deviation: Array, low: float, high: float) -> Array:
    brightness = np.clip((mean - low) / (high - low), -0.1, 1) + _BRIGHTNESS_MARGIN
    contrast = _CONTRAST_SCALE * (deviation / (high - low) + _CONTRAST_MARGIN)
    return np.column_stack([brightness, contrast])


def _median(values: Array, weights: Array, otherwise: float) -> float:
    if not weights.any():
        return otherwise
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])
