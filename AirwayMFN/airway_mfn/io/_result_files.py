"""The files of a result folder. Docs/formats.md describes each."""

import csv
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._notice import NOTICE, VERSION
from airway_mfn._settings import Settings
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


def result_provenance(model_path: Path, settings: Settings) -> dict[str, Any]:
    digest = hashlib.sha256(model_path.read_bytes()).hexdigest()
    return {"version": VERSION, "model_sha256": digest, "settings": asdict(settings)}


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


def read_tree(path: Path) -> tuple[Tree, tuple[str, ...], dict[str, Any]]:
    """The tree, warnings and provenance of a file that this release wrote."""
    document = json.loads(path.read_text(encoding="utf-8"))
    branches = tuple(
        Branch(
            **{key: stored[key] for key in ("id", "parent", "generation", "name", "belief")},
            points=np.array(stored["points"]),
            radii_mm=np.array(stored["radii_mm"]),
        )
        for stored in document["branches"]
    )
    return Tree(branches=branches), tuple(document["warnings"]), document["provenance"]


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
