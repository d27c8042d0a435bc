"""The files of a result folder. Docs/formats.md describes each."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._notice import NOTICE, RESULT_FORMAT
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.measuring._measurements import Measured
from airway_mfn.tree._branches import Branch, Tree


def write_image(path: Path, image: sitk.Image) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error


def rounded(value: Any) -> Any:
    """Every float within, to three decimals, which is a micrometre; as plain Python values."""
    if isinstance(value, np.ndarray | float):
        return np.round(value, 3).tolist()
    if isinstance(value, dict):
        return {key: rounded(inner) for key, inner in value.items()}
    return [rounded(inner) for inner in value] if isinstance(value, list | tuple) else value


def write_tree(
    path: Path,
    tree: Tree,
    warnings: Sequence[str],
    provenance: Mapping[str, Any],
    outcome: Outcome | None = None,
) -> None:
    """With the measurements of `outcome`, if there is one."""
    branches = [
        {
            **branch_facts(branch),
            **{
                key: getattr(branch, key)
                for key in ("key", "name_belief", "lobe", "segment", "not_seen_open")
            },
            **({"measurements": measurements_of(outcome.measured[branch.id])} if outcome else {}),
            "points": branch.points,
            "radii_mm": branch.radii_mm,
        }
        for branch in tree.branches
    ]
    document = {
        "format_version": RESULT_FORMAT,
        "coordinate_system": "LPS",
        "notice": NOTICE,
        "provenance": provenance,
        "warnings": warnings,
        **({"summary": rounded(outcome.summary)} if outcome else {}),
        "branches": rounded(branches),
    }
    path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


def measurements_of(measured: Measured) -> dict[str, Any]:
    return {**measured.values, "empty": dict(measured.empty)}


def branch_facts(branch: Branch) -> dict[str, Any]:
    return {
        key: getattr(branch, key)
        for key in ("id", "parent", "generation", "name", "belief", "length_mm")
    }
