"""What a result's record keeps, so that the tree can change without any stage running again."""

import base64
import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    Branch,
    Correction,
    Extraction,
    SavedAnatomy,
    corrections_in,
    extraction_of,
    pack_candidates,
    sensitivity_in,
    unpack_candidates,
)
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.nodes._geometry import checkVolume, ijkToRas
from AirwayMFNLib.nodes._meshes import lumenSkins
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import findRecord
from AirwayMFNLib.nodes._tables import namesIn

# Enough to compare two scans.
_MOST_HELD = 2


class _Held(NamedTuple):
    """`key` is what the record held then. `undone` were undone in turn to reach `extraction`."""

    key: tuple[str, str]
    extraction: Extraction
    undone: Sequence[Extraction] = ()


# The last results that were read or stored, by their folder. Reading one takes a second.
_held: dict[str, _Held] = {}


def store(
    record: Node, extraction: Extraction, source: Node, undone: Sequence[Extraction] = ()
) -> None:
    earlier = heldTree(record)
    with slicer.util.NodeModify(record):
        isStored = earlier is not None and earlier._candidates is extraction._candidates
        if not (isStored and record.GetParameter("candidatesId")):
            # In the scene file itself, so that no choice in the Save dialog can leave them behind.
            packed = pack_candidates(extraction._candidates)
            record.SetParameter("candidates", base64.b64encode(packed).decode())
            record.SetParameter("candidatesId", hashlib.sha256(packed).hexdigest())
            record.SetParameter("ijkToRas", json.dumps(ijkToRas(source).tolist()))
        record.SetParameter("warnings", json.dumps(extraction.warnings))
        record.SetParameter("verdict", extraction.verdict)
        record.SetParameter("reviewed", json.dumps(extraction.reviewed))
        record.SetParameter("verdictReasons", json.dumps(extraction.verdict_reasons))
        record.SetParameter("anatomy", json.dumps(vars(extraction._outcome.anatomy)))
        record.SetParameter("provenance", json.dumps(extraction.provenance))
    _remember(record, extraction, undone)


def heldTree(record: Node) -> Extraction | None:
    """None if it would have to be read."""
    held = _held.get(record.GetParameter("folder"))
    return held.extraction if held and held.key == _key(record) else None


def undoneTrees(volume: Node) -> Sequence[Extraction]:
    """What redo would bring back, from the end. The scene does not keep these."""
    extraction = storedTree(volume)
    return next(held.undone for held in _held.values() if held.extraction is extraction)


def forgetTrees() -> None:
    """Gives back their memory."""
    _held.clear()
    lumenSkins.cache_clear()


def hasTree(volume: Node | None) -> bool:
    record = findRecord(volume) if volume else None
    return bool(record and record.GetParameter("provenance") and _key(record)[0])


def storedTree(volume: Node) -> Extraction:
    checkVolume(volume)
    if (record := findRecord(volume)) is None or not hasTree(volume):
        raise ExtractionError(
            _("This volume has no tree to work on. Press Apply or Analyze first.")
        )
    if (extraction := heldTree(record)) is None:
        with coreErrors():
            packed = base64.b64decode(record.GetParameter("candidates"))
            provenance = _provenance(record)
            candidates = unpack_candidates(packed, _("The saved tree"), sensitivity_in(provenance))
            extraction = extraction_of(candidates, provenance, _savedAnatomy(record))
        _remember(record, extraction)
    shape = extraction._candidates.lumen.shape
    if _hasMoved(record, volume) or shape != slicer.util.arrayFromVolume(volume).shape:
        raise ExtractionError(
            _("The volume has moved or changed size since its result. Apply again.")
        )
    return extraction


def storedBranch(volume: Node, branchId: int) -> Branch:
    if not 0 <= branchId < len(branches := storedTree(volume).tree.branches):
        raise ExtractionError(_("Choose a branch of the tree."))
    return branches[branchId]


def earlierCorrections(record: Node, volume: Node) -> list[Correction]:
    stillFit = record.GetParameter("candidates") and not _hasMoved(record, volume)
    return corrections_in(_provenance(record)) if stillFit else []


def _savedAnatomy(record: Node) -> SavedAnatomy:
    """Earlier releases kept the names only in the branch table."""
    if text := record.GetParameter("anatomy"):
        return SavedAnatomy(**json.loads(text))
    return SavedAnatomy(namesIn(record.GetNodeReference("branches")))


def _provenance(record: Node) -> dict[str, Any]:
    return json.loads(record.GetParameter("provenance"))


def _hasMoved(record: Node, volume: Node) -> bool:
    return not np.allclose(json.loads(record.GetParameter("ijkToRas")), ijkToRas(volume), atol=1e-3)


def _key(record: Node) -> tuple[str, str]:
    candidates = record.GetParameter("candidatesId") or record.GetParameter("candidates")
    return candidates, record.GetParameter("provenance")


def _remember(record: Node, extraction: Extraction, undone: Sequence[Extraction] = ()) -> None:
    _held.pop(folder := record.GetParameter("folder"), None)
    _held[folder] = _Held(_key(record), extraction, undone)
    if len(_held) > _MOST_HELD:
        del _held[next(iter(_held))]
