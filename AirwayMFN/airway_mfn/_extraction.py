"""The result of an extraction or an analysis, and what a user can do with it."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn._settings import Split
from airway_mfn._threads import side_by_side
from airway_mfn._volume import checked_point, image_on
from airway_mfn.anatomy._candidates import NOT_SEEN_OPEN
from airway_mfn.anatomy._corrections import Correction, Kind, correction_at, middle_of
from airway_mfn.anatomy._outcome import Outcome, resolve
from airway_mfn.anatomy._routes import Route, plan_route
from airway_mfn.anatomy._tree import Tree
from airway_mfn.io._candidates_file import Findings, pack_findings
from airway_mfn.io._exports import write_exports
from airway_mfn.io._preview import draw_preview
from airway_mfn.io._result_files import measurements_of, write_image, write_tree
from airway_mfn.io._slicer_files import AIRWAY_SEGMENTS, write_centerlines, write_segmentation
from airway_mfn.io._staging import staged_folder
from airway_mfn.io._stored_result import corrections_in
from airway_mfn.io._tables import write_tables


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction:
    """What `extract`, `analyze` and `load` return. `mask` is 0 or 1, on exactly the input's grid.

    It never changes: each method that corrects it returns a new one. Points are LPS millimetres.
    """

    tree: Tree = field(repr=False)
    mask: sitk.Image = field(repr=False)
    warnings: tuple[str, ...]
    provenance: dict[str, Any]
    _findings: Findings = field(repr=False)
    _outcome: Outcome = field(repr=False)

    @property
    def measurements(self) -> tuple[dict[str, Any], ...]:
        """For each branch, its values by name; `empty` says why any of them is None."""
        return tuple(map(measurements_of, self._outcome.measured))

    @property
    def summary(self) -> dict[str, Any]:
        return self._outcome.summary

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result's files into `folder`: all of them, or on failure none."""
        with staged_folder(Path(folder)) as staging:
            write_result(self, staging)

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        open_outlets: bool = False,
        split: Split | None = None,
    ) -> tuple[str, ...]:
        """Write a surface, polydata and a report into `folder`, and return warnings about them."""
        with staged_folder(Path(folder)) as staging:
            return write_exports(
                staging,
                self._outcome,
                self._findings.backdrop,
                self.provenance,
                open_outlets=open_outlets,
                split=split,
            )

    def route(self, target: Sequence[float]) -> Route:
        return plan_route(self.tree, checked_point(target, "target"), self._outcome.scale)

    def with_sensitivity(self, sensitivity: float) -> "Extraction":
        """Prune at another threshold on belief. No stage runs again."""
        if not self._findings.candidates.is_prunable:
            raise InputError(
                "this result has no beliefs to prune by: it was not made with belief propagation"
            )
        settings = {**self.provenance["settings"], "sensitivity": float(sensitivity)}
        return extraction_of(self._findings, {**self.provenance, "settings": settings})

    def not_airway(self, point: Sequence[float]) -> "Extraction":
        """Without the branch at this point, and all below it."""
        return self._corrected("not-airway", point)

    def airway_here(self, point: Sequence[float]) -> "Extraction":
        """With the missed branch at this point joined to the tree."""
        return self._corrected("airway", point)

    def rename(self, point: Sequence[float], name: str) -> "Extraction":
        """With this name on the branch at the point, and its relatives' names to suit."""
        return self._corrected("name", point, name)

    def undo(self) -> "Extraction":
        """Without the last correction."""
        if not (corrections := corrections_in(self.provenance)):
            raise InputError("there is no correction to undo")
        return extraction_of(self._findings, with_corrections(self.provenance, corrections[:-1]))

    def _renamed(self, branch: int, name: str) -> "Extraction":
        return self._with(Correction("name", middle_of(self.tree, branch), self._sensitivity, name))

    @property
    def _sensitivity(self) -> float:
        return self.provenance["settings"]["sensitivity"]

    def _corrected(self, kind: Kind, point: Sequence[float], name: str = "") -> "Extraction":
        return self._with(
            correction_at(self.tree, kind, checked_point(point), self._sensitivity, name)
        )

    def _with(self, new: Correction) -> "Extraction":
        provenance = with_corrections(self.provenance, [*corrections_in(self.provenance), new])
        return extraction_of(self._findings, provenance, last_is_new=True)


def with_corrections(
    provenance: dict[str, Any], corrections: Sequence[Correction]
) -> dict[str, Any]:
    return {**provenance, "corrections": [asdict(correction) for correction in corrections]}


def extraction_of(
    findings: Findings, provenance: dict[str, Any], *, last_is_new: bool = False
) -> Extraction:
    sensitivity, corrections = provenance["settings"]["sensitivity"], corrections_in(provenance)
    outcome = resolve(findings.candidates, sensitivity, corrections, last_is_new=last_is_new)
    return Extraction(
        tree=outcome.tree,
        mask=image_on(findings.candidates.frame, outcome.mask),
        warnings=outcome.warnings,
        provenance=provenance,
        _findings=findings,
        _outcome=outcome,
    )


def write_result(result: Extraction, folder: Path) -> None:
    outcome = result._outcome
    has_spans = NOT_SEEN_OPEN in outcome.candidates.voxel_labels[outcome.kept]
    labels = image_on(result.mask, outcome.labels) if has_spans else result.mask

    def write_text() -> None:
        write_tree(folder / "tree.json", result.tree, result.warnings, result.provenance, outcome)
        write_tables(folder, outcome)
        write_centerlines(folder / "centerlines.mrk.json", result.tree)
        (folder / "candidates.npz").write_bytes(pack_findings(result._findings))

    side_by_side(
        lambda: draw_preview(result._findings.backdrop, outcome).save(
            folder / "preview.png", compress_level=2
        ),
        lambda: write_image(folder / "mask.nii.gz", result.mask),
        write_text,
        lambda: write_segmentation(
            folder / "airways.seg.nrrd", labels, AIRWAY_SEGMENTS[: 1 + has_spans]
        ),
    )
