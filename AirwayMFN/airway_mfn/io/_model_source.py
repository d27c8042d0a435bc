"""Which model file to use. It is read on first use, since that imports torch."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from airway_mfn.io._archive import read_content

if TYPE_CHECKING:
    from airway_mfn.extraction._model import Model

SHIPPED_MODEL = Path(__file__).parent.parent / "models" / "default.npz"


def model_digest(path: Path) -> str:
    return hashlib.sha256(read_content(path, "model")).hexdigest()


def model_at(path: Path) -> Callable[[], "Model"]:
    @functools.cache
    def model() -> "Model":
        from airway_mfn.io._model_file import read_model

        return read_model(path)

    return model
