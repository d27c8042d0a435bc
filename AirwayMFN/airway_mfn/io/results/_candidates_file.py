"""What a result folder or a scene keeps in order to prune and correct. See Docs/formats.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._findings import Finding, Findings
from airway_mfn._settings import DEFAULTS
from airway_mfn.anatomy.lungs._lungs import Borders, Cells, Lungs, lungs_of, surveyed
from airway_mfn.geometry._volume import Array, unravel
from airway_mfn.io._archive import pack_archive, unpack_archive
from airway_mfn.io.results._migration import table_of_format_1
from airway_mfn.io.results._migration_2 import in_format_3, with_every_span_a_plug
from airway_mfn.tree._backdrop import Backdrop
from airway_mfn.tree._beliefs import belief_threshold, kept_points
from airway_mfn.tree._candidates import Candidates, Faint, Quality
from airway_mfn.tree._lumen import Lumen
from airway_mfn.tree._owners import owned_lumen
from airway_mfn.tree._points import PointTable

_KIND = "candidates"
_FORMAT_VERSION = 3
_FAINT_UNIT_MM = 0.05
_BEFORE_BORDERS = "the result is of an earlier release: extract it again"
_LUNG_ARRAYS = ("run_cells", "run_lengths", "histograms", "artery_mm", "depth_mm", "seen")


def pack_candidates(candidates: Candidates) -> bytes:
    table, lumen = candidates.table, candidates.lumen
    header = {
        **_grid_fields(lumen.frame, lumen.shape),
        "working_spacing_mm": candidates.spacing_mm,
        "is_prunable": table.is_prunable,
        "caution": table.caution,
        "has_ct": candidates.has_ct,
        "findings": _plain(candidates.findings),
        "quality": vars(candidates.quality),
    }
    faint = np.rint(candidates.faint.points_mm / _FAINT_UNIT_MM).astype(np.int32)
    # Steps compress far better than places.
    arrays = {
        **{f"points.{name}": column for name, column in table.columns.items()},
        "voxel_steps": np.diff(lumen.flat, prepend=0).astype(np.int32),
        "voxel_owners": lumen.owner.astype(np.int32),
        "shared_voxels": lumen.shared.astype(np.int32),
        "lung_mm": candidates.lung_mm.astype(np.float32),
        "faint_steps": np.diff(faint.T, prepend=np.int32(0)),
        "faint_probability": np.rint(255 * candidates.faint.probability).astype(np.uint8),
        **{f"backdrop.{name}": array for name, array in vars(candidates.backdrop).items()},
    }
    if lungs := lungs_of(candidates):
        header["lungs"] = _grid_fields(lungs.frame, lungs.shape) | {
            "findings": _plain(lungs.findings)
        }
        arrays |= {f"lungs.{name}": getattr(lungs, name) for name in _LUNG_ARRAYS}
        arrays |= {f"cells.{name}": column for name, column in vars(lungs.cells).items()}
        if isinstance(borders := lungs.borders, str):
            header["lungs"]["why_no_borders"] = borders
        else:
            arrays |= {f"borders.{name}": column for name, column in vars(borders).items()}
    return pack_archive(_KIND, _FORMAT_VERSION, header, arrays)


def unpack_candidates(
    content: bytes, name: str, sensitivity: float = DEFAULTS.sensitivity
) -> Candidates:
    """Candidates of format 1 keep their voxels exactly at this `sensitivity`."""
    header, arrays = unpack_archive(content, name, _KIND, _FORMAT_VERSION)
    try:
        frame, shape = _grid_in(header)
        if header["format_version"] < 3:
            in_format_3(header, arrays)
        flat = np.cumsum(arrays["voxel_steps"], dtype=np.intp)
        if header["format_version"] == 1:
            header["working_spacing_mm"], table = 0.7, table_of_format_1(header, arrays["points"])
            kept = (
                kept_points(table, sensitivity),
                arrays["voxel_beliefs"] >= belief_threshold(sensitivity),
            )
            lumen = owned_lumen(table, unravel(flat, shape), frame, shape, kept)
        else:
            rule = {"is_prunable": header["is_prunable"], "caution": float(header["caution"])}
            table = PointTable(**_group(arrays, "points."), **rule)
            lumen = Lumen(frame, shape, flat, arrays["voxel_owners"], arrays["shared_voxels"])
        if header["format_version"] < 3:
            table = with_every_span_a_plug(table)
        _check(table, lumen)
        faint_mm = np.cumsum(arrays["faint_steps"], axis=1).T * _FAINT_UNIT_MM
        candidates = Candidates(
            table,
            lumen,
            Faint(faint_mm, arrays["faint_probability"] / 255),
            Backdrop(**_group(arrays, "backdrop.")),
            float(header["working_spacing_mm"]),
            header["has_ct"],
            _findings_in(header),
            arrays.get("lung_mm", np.zeros((0, 3))),
            Quality(**{name: float(value) for name, value in header["quality"].items()}),
        )
        return surveyed(
            candidates, _lungs_in(header["lungs"], arrays) if "lungs" in header else None
        )
    except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"{private(name)} is damaged") from error


def _grid_fields(frame: sitk.Image, shape: tuple[int, ...]) -> dict[str, Any]:
    return {
        "shape": shape,
        "origin": frame.GetOrigin(),
        "spacing": frame.GetSpacing(),
        "direction": frame.GetDirection(),
    }


def _grid_in(fields: Mapping[str, Any]) -> tuple[sitk.Image, tuple[int, ...]]:
    frame = sitk.Image(1, 1, 1, sitk.sitkUInt8)
    frame.SetOrigin(fields["origin"])
    frame.SetSpacing(fields["spacing"])
    frame.SetDirection(fields["direction"])
    return frame, tuple(fields["shape"])


def _lungs_in(fields: Mapping[str, Any], arrays: Mapping[str, Any]) -> Lungs:
    cells, findings = Cells(**_group(arrays, "cells.")), _findings_in(fields)
    borders = fields.get("why_no_borders", _BEFORE_BORDERS)
    if patches := _group(arrays, "borders."):
        borders = Borders(**patches)
        if len({*map(len, patches.values())}) > 1 or (borders.cells >= len(cells.side)).any():
            raise ValueError
    stored = _group(arrays, "lungs.")
    lungs = Lungs(*_grid_in(fields), **stored, cells=cells, borders=borders, findings=findings)
    counts = {len(lungs.histograms), *map(len, vars(cells).values())}
    if lungs.run_lengths.sum() != np.prod(lungs.shape) or lungs.run_cells.max() >= min(counts):
        raise ValueError
    return lungs


def _plain(findings: Findings) -> list[list[Any]]:
    return [[finding.code, finding.message, finding.point] for finding in findings]


def _findings_in(fields: Mapping[str, Any]) -> Findings:
    return tuple(Finding(*stored) for stored in fields["findings"])


def _group(arrays: Mapping[str, Array], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _check(table: PointTable, lumen: Lumen) -> None:
    """A parent that came after its child would make a loop."""
    if (table.parent >= np.arange(len(table))).any() or len(lumen.owner) != len(lumen.flat):
        raise ValueError
    lumen.kept(np.ones(len(table), bool))
