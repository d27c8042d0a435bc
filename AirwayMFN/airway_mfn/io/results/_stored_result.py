"""Read a result folder back."""

import json
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._notice import RESULT_FORMAT
from airway_mfn.io._archive import read_content
from airway_mfn.io.results._candidates_file import unpack_candidates
from airway_mfn.io.results._migration import candidates_of_document
from airway_mfn.io.results._provenance import TARGETS, corrections_in, sensitivity_in
from airway_mfn.tree._candidates import Candidates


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
    raise InputError(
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
