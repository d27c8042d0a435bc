"""Read a result folder back."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from airway_mfn._errors import InputError, NewerFormatError, private
from airway_mfn._notice import RESULT_FORMAT
from airway_mfn.io._archive import read_content
from airway_mfn.io._staging import finish_saving
from airway_mfn.io.results._candidates_file import unpack_candidates
from airway_mfn.io.results._migration import candidates_of_document
from airway_mfn.io.results._provenance import TARGETS, corrections_in, sensitivity_in
from airway_mfn.tree._candidates import Candidates
from airway_mfn.tree._corrections import targets_when_built_in

_SAME_AIRWAY_MM = 2.0


class OtherScanError(InputError):
    """A stored result is sound, but not of the scan at hand."""


def read_document(folder: Path) -> dict[str, Any]:
    """`tree.json`, once its version and its choices are known to be sound."""
    finish_saving(folder)
    path = folder / "tree.json"
    if not path.is_file():
        raise InputError(
            f"{private(folder, 'the folder')} is not a result folder: it has no tree.json"
        )
    try:
        document = json.loads(path.read_bytes())
        if (version := int(document["format_version"])) <= RESULT_FORMAT:
            sensitivity_in(document["provenance"])
            corrections_in(document["provenance"])
            return document
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{private(path)} is damaged") from error
    raise NewerFormatError(
        f"{private(path)} has format {version}, and this release reads up to {RESULT_FORMAT}. "
        "Upgrade AirwayMFN."
    )


def read_candidates(folder: Path, document: dict[str, Any], mask: sitk.Image) -> Candidates:
    path, provenance = folder / "candidates.npz", document["provenance"]
    if path.exists():
        content = read_content(path, "candidates")
        return unpack_candidates(content, str(path), sensitivity_in(provenance))
    try:
        candidates = candidates_of_document(document, mask)
        # The stored ids were of the table that is gone.
        provenance[TARGETS] = targets_when_built_in(candidates, corrections_in(provenance))
        return candidates
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"{private(folder / 'tree.json')} is damaged, or not the tree of this mask"
        ) from error


def is_of_this_scan(document: dict[str, Any], candidates: Candidates) -> bool:
    """By its central airways, so that another format, orientation or reconstruction passes."""
    try:
        central = [each["points"] for each in document["branches"] if each["generation"] <= 4]
        away_mm = KDTree(candidates.table.position_mm).query(np.concatenate(central))[0]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("the earlier result's tree.json is damaged") from error
    return bool(np.mean(away_mm < _SAME_AIRWAY_MM) > 0.7)
