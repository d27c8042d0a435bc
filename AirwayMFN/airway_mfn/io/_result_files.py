"""The files of a result folder. Docs/formats.md describes each."""

import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._notice import NOTICE
from airway_mfn.anatomy._tree import Branch, Tree

FORMAT_VERSION = 1


def write_image(path: Path, image: sitk.Image) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error


def rounded(values: Any) -> Any:
    """To a micrometre, as plain Python numbers."""
    return np.round(values, 3).tolist()


def write_tree(
    path: Path, tree: Tree, warnings: Sequence[str], provenance: Mapping[str, Any]
) -> None:
    document = {
        "format_version": FORMAT_VERSION,
        "coordinate_system": "LPS",
        "notice": NOTICE,
        "provenance": provenance,
        "warnings": warnings,
        "branches": [
            {
                **_facts(branch),
                "points": rounded(branch.points),
                "radii_mm": rounded(branch.radii_mm),
            }
            for branch in tree.branches
        ],
    }
    path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


def write_branch_table(path: Path, tree: Tree) -> None:
    rows = [
        {
            **_facts(branch),
            "mean_radius_mm": rounded(branch.radii_mm.mean()),
            "format_version": FORMAT_VERSION,
        }
        for branch in tree.branches
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def _facts(branch: Branch) -> dict[str, Any]:
    return {
        "id": branch.id,
        "parent": branch.parent,
        "generation": branch.generation,
        "name": branch.name,
        "belief": rounded(branch.belief),
        "length_mm": rounded(branch.length_mm),
    }
