"""Read a result folder back."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn._errors import InputError, NewerFormatError
from airway_mfn._notice import RESULT_FORMAT
from airway_mfn.io._archive import read_content
from airway_mfn.io.results._candidates_file import unpack_candidates
from airway_mfn.io.results._migration import candidates_of_document
from airway_mfn.io.results._provenance import TARGETS, corrections_in, sensitivity_in
from airway_mfn.tree._candidates import Candidates

_SAME_AIRWAY_MM = 2.0


def read_document(folder: Path) -> dict[str, Any]:
    """`tree.json`, once its version and its choices are known to be sound."""
    path = folder / "tree.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no tree.json")
    try:
        document = json.loads(path.read_bytes())
        if (version := int(document["format_version"])) <= RESULT_FORMAT:
            sensitivity_in(document["provenance"])
            corrections_in(document["provenance"])
            return document
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged") from error
    raise NewerFormatError(
        f"{path} has format {version}, and this release reads up to {RESULT_FORMAT}. Upgrade "
        "AirwayMFN."
    )


def read_candidates(folder: Path, document: dict[str, Any], mask: sitk.Image) -> Candidates:
    path, provenance = folder / "candidates.npz", document["provenance"]
    if path.exists():
        content = read_content(path, "candidates")
        return unpack_candidates(content, str(path), sensitivity_in(provenance))
    # Those ids were of the table that is gone.
    provenance.pop(TARGETS, None)
    try:
        return candidates_of_document(document, mask)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"{folder / 'tree.json'} is damaged, or not the tree of this mask"
        ) from error


def is_of_this_scan(document: dict[str, Any], candidates: Candidates) -> bool:
    """By its central airways, so that another format, orientation or reconstruction passes."""
    try:
        central = [each["points"] for each in document["branches"] if each["generation"] <= 4]
        away_mm = KDTree(candidates.table.position_mm).query(np.concatenate(central))[0]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("the earlier result's tree.json is damaged") from error
    return bool(np.mean(away_mm < _SAME_AIRWAY_MM) > 0.7)
