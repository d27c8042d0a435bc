"""The model file. Docs/formats.md describes it."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np

from airway_mfn._errors import InputError, private
from airway_mfn._settings import WALLS, Method
from airway_mfn.extraction._model import Model
from airway_mfn.extraction.classifier._network import VoxelClassifier, classifier_shapes
from airway_mfn.extraction.graph._belief import BELIEF_CUES
from airway_mfn.extraction.graph._refine import EXTENDED_SHAPES, PAPER_SHAPES
from airway_mfn.extraction.lumen._wall import BAND_CUES, LABELS, WallModel, WallTerms
from airway_mfn.geometry._tensors import Shapes
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._dense_crf import KernelWidths
from airway_mfn.inference._mean_field import ExtendedMeanFieldNetwork, MeanFieldNetwork
from airway_mfn.inference._perceptron import Perceptron
from airway_mfn.io._archive import read_archive, read_content, write_archive
from airway_mfn.io._model_migration import MODEL_CUES, migrated

SHIPPED_MODEL = Path(__file__).parent.parent / "models" / "default.npz"
_KIND = "model"
_FORMAT_VERSION = 7
_EARLIER_RELEASED_VERSIONS = (3, 6)


def model_digest(path: Path) -> str:
    return hashlib.sha256(read_content(path, _KIND)).hexdigest()


def write_model(path: Path, model: Model) -> None:
    assert model.extended is not None
    assert model.belief is not None
    assert model.wall is not None
    arrays = _named("classifier", model.classifier.weights) | _named("mfn", model.mfn.weights)
    arrays |= _named("extended", model.extended.weights)
    arrays |= _named("belief", asdict(model.belief))
    for wall, terms in model.wall.terms.items():
        arrays |= _named(
            f"crf.{wall}", {**asdict(terms.unary), "compatibility": terms.compatibility}
        )
    header = {
        "grid": {
            "spacing_mm": model.classifier.spacing_mm,
            "looks_closer": model.classifier.looks_closer,
        },
        "normalisation": {"windows_hu": model.classifier.windows_hu},
        "features": MODEL_CUES,
        "follows_paths": model.follows_paths,
        "is_calibrated": model.is_calibrated,
        "thresholds": model.thresholds,
        "crf_widths": asdict(model.wall.widths),
        "provenance": model.provenance,
    }
    write_archive(path, _KIND, _FORMAT_VERSION, header, arrays)


def read_model(path: Path) -> Model:
    header, arrays = read_archive(path, _KIND, _FORMAT_VERSION)
    if (version := header["format_version"]) not in (*_EARLIER_RELEASED_VERSIONS, _FORMAT_VERSION):
        raise InputError(
            f"{private(path)} has model format {version}, which no release wrote. Train it again."
        )
    try:
        header, arrays = migrated(header, arrays)
        if {kind: tuple(header["features"][kind]) for kind in MODEL_CUES} == MODEL_CUES:
            return _model(header, arrays)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"{private(path)} is a damaged model: weights or thresholds are missing or invalid"
        ) from error
    raise InputError(
        f"{private(path)} was trained on features that this release lacks. Upgrade AirwayMFN."
    )


def _model(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    thresholds: dict[Method, float] = {name: float(header["thresholds"][name]) for name in Method}
    spacing_mm = float(header["grid"]["spacing_mm"])
    windows = [(float(low), float(high)) for low, high in header["normalisation"]["windows_hu"]]
    if not (0.2 <= spacing_mm <= 2 and all(low < high for low, high in windows)):
        raise ValueError
    finite = all(np.isfinite(array).all() for array in arrays.values())
    if not (finite and all(map(math.isfinite, thresholds.values()))):
        raise ValueError
    weights = _take_weights(arrays, "classifier", classifier_shapes(len(windows)))
    classifier = VoxelClassifier(weights, spacing_mm, windows, bool(header["grid"]["looks_closer"]))
    mfn = MeanFieldNetwork(_take_weights(arrays, "mfn", PAPER_SHAPES))
    extended = ExtendedMeanFieldNetwork(_take_weights(arrays, "extended", EXTENDED_SHAPES))
    belief = _take_perceptron(arrays, "belief", len(BELIEF_CUES), 2)
    wall = _take_wall(arrays, KernelWidths(**header["crf_widths"]))
    if arrays:
        raise ValueError
    flags = {name: bool(header[name]) for name in ("follows_paths", "is_calibrated")}
    provenance = dict(header["provenance"])
    return Model(classifier, mfn, thresholds, provenance, extended, belief, wall, **flags)


def _take_weights(arrays: dict[str, Array], prefix: str, shapes: Shapes) -> dict[str, Array]:
    weights = {name: arrays.pop(f"{prefix}.{name}").astype(np.float32) for name in shapes}
    if any(weights[name].shape != shape for name, shape in shapes.items()):
        raise ValueError
    return weights


def _take_wall(arrays: dict[str, Array], widths: KernelWidths) -> WallModel:
    if not all(0.1 <= width < math.inf for width in astuple(widths)):
        raise ValueError
    terms = {
        wall: WallTerms(
            _take_perceptron(arrays, f"crf.{wall}", len(BAND_CUES), len(LABELS)),
            arrays.pop(f"crf.{wall}.compatibility").reshape(2, len(LABELS), len(LABELS)),
        )
        for wall in WALLS
    }
    return WallModel(widths, terms)


def _take_perceptron(arrays: dict[str, Array], name: str, inputs: int, outputs: int) -> Perceptron:
    hidden, output = arrays.pop(f"{name}.hidden"), arrays.pop(f"{name}.output")
    units = hidden.shape[1]
    return Perceptron(hidden.reshape(inputs + 1, units), output.reshape(units + 1, outputs))


def _named(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
