"""Read a result folder back."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._volume import true_voxels
from airway_mfn.anatomy._analysis import candidates_of
from airway_mfn.anatomy._corrections import Correction
from airway_mfn.anatomy._plausibility import tree_doubts
from airway_mfn.anatomy._tree import Branch, Tree
from airway_mfn.io._archive import read_content
from airway_mfn.io._backdrop import blank_backdrop
from airway_mfn.io._candidates_file import Findings, unpack_findings
from airway_mfn.io._result_files import FORMAT_VERSION


def read_document(folder: Path) -> dict[str, Any]:
    """`tree.json`, once its version and its choices are known to be sound."""
    path = folder / "tree.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no tree.json")
    try:
        document = json.loads(path.read_bytes())
        if (version := int(document["format_version"])) <= FORMAT_VERSION:
            float(document["provenance"]["settings"]["sensitivity"])
            corrections_in(document["provenance"])
            return document
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged") from error
    raise InputError(
        f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade "
        "AirwayMFN."
    )


def corrections_in(provenance: dict[str, Any]) -> list[Correction]:
    return [Correction(**stored) for stored in provenance.get("corrections", [])]


def read_findings(folder: Path, document: dict[str, Any], mask: sitk.Image) -> Findings:
    """A folder without candidates gets them from its tree and mask, with nothing in reserve."""
    path = folder / "candidates.npz"
    if path.exists():
        return unpack_findings(read_content(path, "candidates"), str(path))
    try:
        tree = Tree(branches=tuple(map(_branch, document["branches"])))
        recomputed = tree_doubts(tree)
        warnings = tuple(warning for warning in document["warnings"] if warning not in recomputed)
        voxels, none = true_voxels(sitk.GetArrayViewFromImage(mask) > 0), np.zeros((0, 3))
        candidates = candidates_of(tree, voxels, mask, None, (none, none[:, 0]), warnings)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"{folder / 'tree.json'} is damaged, or not the tree of this mask"
        ) from error
    return Findings(candidates, blank_backdrop(tree))


def _branch(stored: dict[str, Any]) -> Branch:
    return Branch(
        **{key: stored[key] for key in ("id", "parent", "generation", "name", "belief")},
        points=np.array(stored["points"], float),
        radii_mm=np.array(stored["radii_mm"], float),
        not_seen_open=tuple((first, last) for first, last in stored.get("not_seen_open", [])),
    )
