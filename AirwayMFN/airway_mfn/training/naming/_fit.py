"""Fit the lobe network to varied trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from airway_mfn._progress import Progress
from airway_mfn.anatomy.naming._central import CentralTree, central_tree
from airway_mfn.anatomy.naming._lobe_network import CLASS_OF, FLIPS, forward, with_absent
from airway_mfn.anatomy.naming._posture import lying_straight, transformed
from airway_mfn.geometry._volume import Array
from airway_mfn.training.naming._patients import Patient
from airway_mfn.training.naming._variations import varied

_FORMAT_VERSION = 1
# Units, and rounds of messages between a branch and its kin.
_UNITS = 40
_ROUNDS = 3
_BATCH = 32
# So many trees are mirrored or turned over, as by a wrong header.
_FLIPPED_SHARE = 0.3
# In so many, the removed lobes are declared, as with `--absent`.
_DECLARED_SHARE = 0.25
# All trees are varied from a few patients, whose exact cues must not be learned.
_CUE_NOISE = 0.06
_IGNORED = -100


@dataclass(frozen=True)
class Example:
    """Its `classes` are unknown if it is flipped."""

    central: CentralTree
    classes: Array
    flip: int


def example_of(patient: Patient, rng: np.random.Generator) -> Example:
    tree, supplied, removed = varied(patient, rng)
    flip = int(rng.integers(1, len(FLIPS))) * (rng.random() < _FLIPPED_SHARE)
    if flip:
        tree = transformed(tree, np.diag(FLIPS[flip]))
    central = central_tree(lying_straight(tree))
    cues = with_absent(central.cues, removed if rng.random() < _DECLARED_SHARE else ())
    classes = np.where(flip, _IGNORED, CLASS_OF[supplied[central.branches]])
    return Example(replace(central, cues=cues), classes, flip)


def fit_member(
    examples: Sequence[Example], steps: int, seed: int, progress: Progress
) -> dict[str, Array]:
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    kinds, cues = len(examples[0].central.kinship()), examples[0].central.cues.shape[1]
    shapes = {
        "cues": (cues, _UNITS),
        "bias": (_UNITS,),
        "biases": (_ROUNDS, _UNITS),
        "own": (_ROUNDS, _UNITS, _UNITS),
        "kin": (_ROUNDS, kinds, _UNITS, _UNITS),
        "classes": (_UNITS, CLASS_OF.max() + 1),
        "flips": (_UNITS, len(FLIPS)),
    }
    weights = {
        name: (torch.randn(shape, generator=generator) * (0.15 if name == "cues" else 0.02))
        for name, shape in shapes.items()
    }
    optimiser = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], weight_decay=0.08)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.1)
    # Trees of like size share a batch, so that little of it is padding.
    by_size = np.array_split(np.argsort([len(example.classes) for example in examples]), 8)
    for step in range(steps):
        alike = by_size[rng.integers(len(by_size))]
        batch = [examples[number] for number in rng.choice(alike, _BATCH)]
        _loss(weights, batch, rng).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        progress("Fitting the lobe network", step / steps)
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def write_members(path: Path, members: Sequence[dict[str, Array]]) -> None:
    arrays = {name: np.array([own[name] for own in members], np.float16) for name in members[0]}
    np.savez_compressed(path, allow_pickle=False, format_version=_FORMAT_VERSION, **arrays)


def _loss(
    weights: dict[str, torch.Tensor], batch: Sequence[Example], rng: np.random.Generator
) -> torch.Tensor:
    most = max(len(example.classes) for example in batch)
    kinships = [example.central.kinship() for example in batch]
    cues = np.zeros((len(batch), most, batch[0].central.cues.shape[1]), np.float32)
    kinship = np.zeros((len(batch), len(kinships[0]), most, most), np.float32)
    classes = np.full((len(batch), most), _IGNORED)
    for row, (example, own) in enumerate(zip(batch, kinships, strict=True)):
        count = len(example.classes)
        cues[row, :count], classes[row, :count] = example.central.cues, example.classes
        kinship[row, :, :count, :count] = own
    cues += _CUE_NOISE * rng.standard_normal(cues.shape, np.float32)
    by_branch, flips = forward(weights, torch.from_numpy(cues), torch.from_numpy(kinship))
    entropy = torch.nn.functional.cross_entropy
    true_flips = torch.tensor([example.flip for example in batch])
    return entropy(by_branch.mT, torch.from_numpy(classes)) + 0.3 * entropy(flips, true_flips)
