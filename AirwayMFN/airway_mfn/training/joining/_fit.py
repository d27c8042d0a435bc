"""Fit the plug network, and then the join network, which takes its word as a cue."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from airway_mfn.anatomy.measuring._plugs import NO_PLUG
from airway_mfn.extraction.graph._rejoining import with_plug_cue
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.training.fits._trainable import TrainablePerceptron, mean_of, random_perceptron
from airway_mfn.training.joining._labels import UNKNOWN, Examples

_FORMAT_VERSION = 1
# Each network is the mean of a few small ones, since there are few patients to learn from.
_UNITS = 32
_MEMBERS = 3
_STEPS = 1200
# The plug network has the most examples.
_PLUG_STEPS = 3000
_RATE = 0.01
# For the same reason the weights decay strongly, and the cues get noise.
_DECAY = 0.1
_CUE_NOISE = 0.1
# Plugs, and other solid things.
_PLUGS_A_BATCH = (128, 384)
_GROUPS_A_BATCH = 96
_Loss = Callable[[Callable[[Tensor], Tensor], np.random.Generator], Tensor]


def fit_joins(patients: Sequence[Sequence[Examples]]) -> dict[str, Perceptron]:
    """The join network meets the plug network's word on patients that this was not fitted to."""
    cues, copies = [], []
    for half in (0, 1):
        others = [own for patient in patients[1 - half :: 2] for own in patient]
        network = fit_plugs(others, members=1)
        for own in (own for patient in patients[half::2] for own in patient):
            if not len(own.group):
                continue
            odds = np.full(len(own.group), NO_PLUG)
            odds[own.is_solid] = network(own.plug_cues)[:, 0]
            cues.append(with_plug_cue(own.cues, odds).astype(np.float32))
            copies.append(own)
    loss = partial(_join_loss, *_in_groups(copies, cues))
    return {
        "plug": fit_plugs([own for patient in patients for own in patient]),
        "join": _fitted(cues[0].shape[1], loss, _MEMBERS, _STEPS),
    }


def write_networks(path: Path, networks: Mapping[str, Perceptron]) -> None:
    arrays = {
        f"{name}.{layer}": weights.astype(np.float16)
        for name, network in networks.items()
        for layer, weights in vars(network).items()
    }
    np.savez_compressed(path, allow_pickle=False, format_version=_FORMAT_VERSION, **arrays)


def fit_plugs(copies: Sequence[Examples], members: int = _MEMBERS) -> Perceptron:
    kinds = ([own.plug_cues[own.is_plug == label] for own in copies] for label in (1, 0))
    return fit_two_kinds(*kinds, members=members, steps=_PLUG_STEPS)


def fit_two_kinds(
    plugs: Sequence[Array], others: Sequence[Array], *, members: int = _MEMBERS, steps: int = _STEPS
) -> Perceptron:
    """The log odds of a plug, from blocks of rows of cues."""
    kinds = [torch.from_numpy(np.concatenate(own)) for own in (plugs, others)]
    # Plugs are drawn more often than they occur among the offers, and this takes that back.
    drawn_odds = np.log(_PLUGS_A_BATCH[0] / _PLUGS_A_BATCH[1] * len(kinds[1]) / len(kinds[0]))
    labels = torch.repeat_interleave(torch.tensor([1.0, 0.0]), torch.tensor(_PLUGS_A_BATCH))

    def loss(network: Callable[[Tensor], Tensor], rng: np.random.Generator) -> Tensor:
        rows = [
            own[rng.integers(len(own), size=n)]
            for own, n in zip(kinds, _PLUGS_A_BATCH, strict=True)
        ]
        odds = network(torch.cat(rows)) + drawn_odds
        return functional.binary_cross_entropy_with_logits(odds, labels)

    return _fitted(kinds[0].shape[1], loss, members, steps)


def _in_groups(copies: Sequence[Examples], cues: Sequence[Array]) -> tuple[Tensor, Tensor, Array]:
    """The cues and labels as (subtrees, offers, …), and how often to draw each subtree."""
    groups = [
        (own_cues[rows], own.is_right[rows], own.stake_mm[rows[0]])
        for own, own_cues in zip(copies, cues, strict=True)
        for rows in np.split(np.arange(len(own.group)), np.flatnonzero(np.diff(own.group)) + 1)
        if (own.is_right[rows] != UNKNOWN).any()
    ]
    most = max(len(labels) for _, labels, _ in groups)
    padded = np.zeros((len(groups), most, cues[0].shape[1]), np.float32)
    is_right, weights = np.full((len(groups), most), UNKNOWN), np.zeros(len(groups))
    for number, (own_cues, labels, stake_mm) in enumerate(groups):
        padded[number, : len(labels)], is_right[number, : len(labels)] = own_cues, labels
        # The few that hang in the wrong place teach the most.
        weights[number] = np.sqrt(min(stake_mm, 200) + 1) * (2 if labels[0] == 0 else 1)
    return torch.from_numpy(padded), torch.from_numpy(is_right), weights / weights.sum()


def _join_loss(
    cues: Tensor,
    is_right: Tensor,
    shares: Array,
    network: Callable[[Tensor], Tensor],
    rng: np.random.Generator,
) -> Tensor:
    """Each offer by itself, and each subtree's choice among its offers."""
    drawn = rng.choice(len(shares), _GROUPS_A_BATCH, p=shares)
    odds, labels = network(cues[drawn]), is_right[drawn]
    is_known = labels != UNKNOWN
    alone = functional.binary_cross_entropy_with_logits(odds[is_known], labels[is_known].float())
    every, right = (odds.where(own, -30).logsumexp(1) for own in (is_known, labels == 1))
    return alone + ((every - right) * (labels == 1).any(1)).mean()


def _fitted(inputs: int, loss: _Loss, members: int, steps: int) -> Perceptron:
    seeds = map(np.random.default_rng, range(members))
    return mean_of([_member(inputs, loss, steps, rng) for rng in seeds])


def _member(inputs: int, loss: _Loss, steps: int, rng: np.random.Generator) -> Perceptron:
    network = TrainablePerceptron(random_perceptron(inputs, _UNITS, 1, rng))
    optimiser = torch.optim.AdamW(network.weights, _RATE, weight_decay=_DECAY)
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))

    def odds_of(cues: Tensor) -> Tensor:
        return network(cues + _CUE_NOISE * torch.randn(cues.shape, generator=generator))[..., 0]

    for step in range(steps):
        optimiser.zero_grad()
        torch.autograd.backward(loss(odds_of, rng))
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.step()
    return network.frozen()
