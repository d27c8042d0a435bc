"""A perceptron while torch trains it."""

import numpy as np
import torch
from torch import Tensor

from airway_mfn.inference._perceptron import Perceptron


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
