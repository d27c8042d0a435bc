"""Train the voxel classifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from airway_mfn._progress import Progress
from airway_mfn.extraction.classifier._network import VoxelClassifier, classifier_shapes
from airway_mfn.geometry._tensors import random_weights
from airway_mfn.geometry._threads import made_ahead
from airway_mfn.training._checkpoint import Checkpoint
from airway_mfn.training.fits._optimiser import Optimiser
from airway_mfn.training.fits._precision import quickest_arithmetic
from airway_mfn.training.fits._trainable import frozen, trainable
from airway_mfn.training.labels._cases import Case
from airway_mfn.training.labels._patches import Batch, patch_source, random_batch

_STAGE = "classifier"
_WARM_UP_STEPS = 50
_FINE_TUNING_RATE = 0.5
# A classifier that was taught twigs has more to lose. At the rate above, a short run forgets it.
_TAUGHT_RATE = 0.15
# Where an airway may not show, such a classifier is asked for this many times what it saw before.
# Asking for certainty teaches it to guess in the dark rims beside vessels.
_MOST_GAIN = 3.0
_STEPS_PER_CHECKPOINT = 100
# (patches, side). Small patches hold more airway per voxel; large ones teach the context.
_SMALL_BATCH = (8, 32)
_LARGE_BATCH = (3, 48)


def fit_classifier(
    cases: Sequence[Case],
    *,
    steps: int,
    seed: int,
    start: VoxelClassifier | None = None,
    device: str,
    checkpoint: Checkpoint,
    progress: Progress,
) -> VoxelClassifier:
    """Each step draws from its own random stream, so a resumed run equals an unbroken one."""
    first = _initial_network(seed) if start is None else start
    weights = trainable(first.weights, device)
    looks_closer = first.looks_closer or (steps > 0 and any(len(case.twigs) for case in cases))
    network = replace(first, weights=weights, looks_closer=looks_closer)
    rate = 1.0 if start is None else _TAUGHT_RATE if start.looks_closer else _FINE_TUNING_RATE
    earlier = replace(first, weights=trainable(first.weights, device))
    optimiser = Optimiser(weights)
    state = {name: weight.data for name, weight in weights.items()}
    state |= {**optimiser.state, "step": torch.tensor(0)}
    for name, saved in checkpoint.load(_STAGE).items():
        state[name].copy_(torch.from_numpy(saved))
    sources = [patch_source(case) for case in cases] if state["step"] < steps else []

    def batch_for(step: int) -> Batch:
        large = step % (2 if step > 0.75 * steps else 6) == 0
        count, size = _LARGE_BATCH if large else _SMALL_BATCH
        return random_batch(sources, count, size, np.random.default_rng([seed, step]))

    remaining = range(int(state["step"]) + 1, steps + 1)
    for step, batch in zip(remaining, made_ahead(batch_for, remaining), strict=True):
        done = step / steps
        with quickest_arithmetic(device):
            logits = patch_logits(network, batch.hu.to(device))
            asked = without_guesses(batch, earlier, device) if first.looks_closer else batch
        torch.autograd.backward(_loss(logits.float(), asked))
        torch.nn.utils.clip_grad_norm_(weights.values(), 2.0)
        optimiser.step(step, rate * min(step / _WARM_UP_STEPS, 1, 1.4 * (1 - done) + 0.01))
        if step % _STEPS_PER_CHECKPOINT == 0 or step == steps:
            state["step"].fill_(step)
            checkpoint.save(_STAGE, {name: value.cpu().numpy() for name, value in state.items()})
        progress("Training the voxel classifier", done)
    return replace(network, weights=frozen(weights))


def without_guesses(batch: Batch, earlier: VoxelClassifier, device: str) -> Batch:
    """Targets that may not show are lowered where the `earlier` classifier sees nothing."""
    with torch.no_grad():
        seen = patch_logits(earlier, batch.hu.to(device)).float().sigmoid().cpu()
    held = torch.minimum(batch.target, _MOST_GAIN * seen)
    return replace(batch, target=torch.where(batch.may_not_show, held, batch.target))


def patch_logits(network: VoxelClassifier, hu: Tensor) -> Tensor:
    """For separate patches (batch, z, y, x)."""
    return network.logits(functional.pad(hu[:, None], (1,) * 6, "replicate")[:, 0], _Patches())


class _Patches:
    def each(self, work: Callable[..., Tensor], *batches: Tensor) -> Tensor:
        return work(*batches)

    def convolved(
        self, features: Tensor, kernel: Tensor, then: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        sums = functional.conv3d(features.movedim(-1, 1), kernel, padding=1)
        return then(sums.movedim(1, -1), features)


def _initial_network(seed: int) -> VoxelClassifier:
    weights = random_weights(classifier_shapes(), np.random.default_rng(seed))
    # Start from airway being rare, so that the first steps are not spent learning that.
    weights["head.bias"][:] = -3.0
    return VoxelClassifier(weights)


def _loss(logits: Tensor, batch: Batch) -> Tensor:
    """Weighted cross-entropy plus the mean of each patch's weighted soft Dice loss."""
    target, weight = batch.target.to(logits.device), batch.weight.to(logits.device)
    entropy = functional.binary_cross_entropy_with_logits(logits, target, weight)
    probability = logits.sigmoid()
    # Dice by patch keeps thin branches from being drowned by one patch of trachea.
    overlap = (weight * probability * target).sum((1, 2, 3))
    total = (weight * (probability + target)).sum((1, 2, 3))
    return 8 * entropy + (1 - (2 * overlap + 300) / (total + 300)).mean()
