"""The model file. Docs/formats.md describes it."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import nn

from airway_mfn._errors import InputError
from airway_mfn._settings import METHODS
from airway_mfn.extraction._model import Model
from airway_mfn.extraction._network import VoxelClassifier
from airway_mfn.extraction._refine import FEATURES
from airway_mfn.inference._mean_field import MeanFieldNetwork
from airway_mfn.io._archive import read_archive, write_archive

SHIPPED_MODEL = Path(__file__).parent.parent / "models" / "default.npz"

_KIND = "model"
_FORMAT_VERSION = 1


def write_model(path: Path, model: Model) -> None:
    networks = nn.ModuleDict({"classifier": model.classifier, "mfn": model.mfn})
    arrays = {name: weight.cpu().numpy() for name, weight in networks.state_dict().items()}
    header = {"thresholds": model.thresholds, "provenance": model.provenance}
    write_archive(path, _KIND, _FORMAT_VERSION, header, arrays)


def read_model(path: Path) -> Model:
    header, arrays = read_archive(path, _KIND, _FORMAT_VERSION)
    damaged = InputError(f"{path} is a damaged model: weights or thresholds are missing or invalid")
    classifier, mfn = VoxelClassifier(), MeanFieldNetwork(FEATURES)
    try:
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        nn.ModuleDict({"classifier": classifier, "mfn": mfn}).load_state_dict(weights)
        thresholds: dict[str, float] = {name: float(header["thresholds"][name]) for name in METHODS}
        provenance = dict(header["provenance"])
    except (RuntimeError, KeyError, TypeError, ValueError) as error:
        raise damaged from error
    finite = all(np.isfinite(array).all() for array in arrays.values())
    if not (finite and all(map(math.isfinite, thresholds.values()))):
        raise damaged
    return Model(classifier, mfn, thresholds, provenance)
