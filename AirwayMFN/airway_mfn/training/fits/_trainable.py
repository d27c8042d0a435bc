"""Weights while torch trains them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from airway_mfn.geometry._tensors import Weights, as_array
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._perceptron import Perceptron


def trainable(weights: Weights, device: str = "cpu") -> dict[str, Tensor]:
    return {
        name: torch.tensor(weight, device=device, requires_grad=True)
        for name, weight in weights.items()
    }


def frozen(weights: Weights) -> dict[str, Array]:
    return {name: as_array(weight).copy() for name, weight in weights.items()}


class TrainablePerceptron:
    def __init__(self, start: Perceptron) -> None:
        self.weights = [torch.tensor(w, requires_grad=True) for w in (start.hidden, start.output)]

    def __call__(self, features: Tensor) -> Tensor:
        hidden, output = self.weights
        return (features @ hidden[:-1] + hidden[-1]).tanh() @ output[:-1] + output[-1]

    def frozen(self) -> Perceptron:
        return Perceptron(*(weight.detach().numpy().copy() for weight in self.weights))


def random_perceptron(
    inputs: int, units: int, outputs: int, rng: np.random.Generator
) -> Perceptron:
    hidden = rng.standard_normal((inputs + 1, units), np.float32) / np.float32(2 * inputs**0.5)
    return Perceptron(hidden, rng.standard_normal((units + 1, outputs), np.float32) / 10)


def mean_of(members: Sequence[Perceptron]) -> Perceptron:
    """The mean of several perceptrons is one with all their units."""
    outputs = [own.output[:-1] for own in members] + [sum(own.output[-1:] for own in members)]
    return Perceptron(np.hstack([own.hidden for own in members]), np.vstack(outputs) / len(members))
