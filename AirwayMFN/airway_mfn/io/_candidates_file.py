"""What a result folder or a scene keeps in order to prune and correct. See Docs/formats.md."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._volume import Array
from airway_mfn.anatomy._candidates import Candidates
from airway_mfn.anatomy._tree import Branch, Tree, point_beliefs, sections
from airway_mfn.io._archive import pack_archive, unpack_archive
from airway_mfn.io._backdrop import Backdrop

_KIND = "candidates"
_FORMAT_VERSION = 1
_FACTS = ("id", "parent", "generation", "name", "belief")
_FAINT_UNIT_MM = 0.05


@dataclass(frozen=True)
class Findings:
    """What a run leaves, before any of the user's choices."""

    candidates: Candidates
    backdrop: Backdrop


def pack_findings(findings: Findings) -> bytes:
    candidates = findings.candidates
    branches, frame = candidates.tree.branches, candidates.frame
    header = {
        "shape": candidates.shape,
        "origin": frame.GetOrigin(),
        "spacing": frame.GetSpacing(),
        "direction": frame.GetDirection(),
        "is_prunable": candidates.is_prunable,
        "has_ct": candidates.has_ct,
        "scan_warnings": candidates.scan_warnings,
        "branches": [
            {
                **{key: getattr(b, key) for key in (*_FACTS, "not_seen_open")},
                "points": len(b.points),
            }
            for b in branches
        ],
    }
    points = [
        np.column_stack([b.points, b.radii_mm, point_beliefs(b), sections(b)]) for b in branches
    ]
    faint = np.rint(candidates.faint_mm / _FAINT_UNIT_MM).astype(np.int32)
    # Steps compress far better than places.
    arrays = {
        "points": np.concatenate(points),
        "voxel_steps": np.diff(candidates.voxels, prepend=0),
        "voxel_labels": candidates.voxel_labels,
        "voxel_beliefs": candidates.voxel_beliefs,
        "faint_steps": np.diff(faint.T, prepend=np.int32(0)),
        "faint_probability": np.rint(255 * candidates.faint_probability).astype(np.uint8),
        **{f"backdrop.{name}": array for name, array in asdict(findings.backdrop).items()},
    }
    return pack_archive(_KIND, _FORMAT_VERSION, header, arrays)


def unpack_findings(content: bytes, name: str) -> Findings:
    header, arrays = unpack_archive(content, name, _KIND, _FORMAT_VERSION)
    try:
        backdrop = Backdrop(*(arrays[f"backdrop.{field.name}"] for field in fields(Backdrop)))
        return Findings(_candidates(header, arrays), backdrop)
    except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"{name} is damaged") from error


def _candidates(header: dict[str, Any], arrays: dict[str, Array]) -> Candidates:
    tables = np.split(arrays["points"], np.cumsum([b["points"] for b in header["branches"]])[:-1])
    branches = tuple(
        Branch(
            **{key: facts[key] for key in _FACTS},
            points=table[:, :3],
            radii_mm=table[:, 3],
            not_seen_open=tuple((first, last) for first, last in facts["not_seen_open"]),
            _point_beliefs=table[:, 4] if header["is_prunable"] else None,
            _sections=table[:, 5:],
        )
        for facts, table in zip(header["branches"], tables, strict=True)
    )
    frame = sitk.Image(1, 1, 1, sitk.sitkUInt8)
    frame.SetOrigin(header["origin"])
    frame.SetSpacing(header["spacing"])
    frame.SetDirection(header["direction"])
    return Candidates(
        Tree(branches=branches),
        frame,
        tuple(header["shape"]),
        np.cumsum(arrays["voxel_steps"]),
        arrays["voxel_labels"],
        arrays["voxel_beliefs"],
        np.cumsum(arrays["faint_steps"], axis=1).T * _FAINT_UNIT_MM,
        arrays["faint_probability"] / 255,
        header["has_ct"],
        tuple(header["scan_warnings"]),
    )
