"""The result of an extraction or an analysis, and what a user can do with it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError, private
from airway_mfn._findings import Findings
from airway_mfn._settings import QUIET_FLOW_L_PER_S, Level, Split, SurfaceSettings
from airway_mfn.airflow._airflow import Airflow
from airway_mfn.anatomy._outcome import Outcome, resolve
from airway_mfn.anatomy._saved import SavedAnatomy
from airway_mfn.anatomy.findings._review import Doubt, is_accepted
from airway_mfn.anatomy.lungs._parts import LOBE_LABELS
from airway_mfn.anatomy.naming._atlas import checked_lobes
from airway_mfn.api._airflow import Place, airflow_through
from airway_mfn.api._dicom_export import write_dicom
from airway_mfn.api._edits import take_edit
from airway_mfn.api._routing import route_to
from airway_mfn.api._steps import (
    as_new_run,
    earlier_states,
    last_step,
    with_sensitivity_step,
    without_last_step,
)
from airway_mfn.geometry._volume import Array
from airway_mfn.io.airflow._flow_files import write_airflow
from airway_mfn.io.reading._images import ImageSource
from airway_mfn.io.reading._masks import read_mask
from airway_mfn.io.reading._points import PointSource, lps_point, lps_points
from airway_mfn.io.reading._values import read_ct
from airway_mfn.io.results._exports import write_exports
from airway_mfn.io.results._keeping import result_files, shows_tree
from airway_mfn.io.results._plan_files import described_routes, write_plan
from airway_mfn.io.results._provenance import (
    Provenance,
    corrections_in,
    located_in,
    sensitivity_in,
    with_corrections,
)
from airway_mfn.io.results._result_files import measurements_of, write_image
from airway_mfn.io.results._saving import write_result
from airway_mfn.io.results._stored_result import is_of_this_scan, read_document
from airway_mfn.planning._routes import Route, is_through
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._candidates import Candidates
from airway_mfn.tree._corrections import (
    BUILT_IN,
    Correction,
    Kind,
    Located,
    correction_at,
    locate,
    middle_of,
    replayed,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction:
    """What `extract`, `analyze` and `load` return. `mask` is 0 or 1, on exactly the input's grid.

    It never changes: each method that corrects it returns a new one. Points are LPS millimetres,
    or RAS with `ras=True`, or the path of a Slicer point list.
    """

    tree: Tree = field(repr=False)
    warnings: tuple[str, ...]
    provenance: dict[str, Any]
    _outcome: Outcome = field(repr=False)
    # The corrections of each result that this one was made from, some perhaps undone since.
    _history: tuple[list[Any], ...] = field(default=(), repr=False)
    # As it was stored. Its names hold wherever the tree and the user's word are the same again.
    _saved: Outcome | None = field(default=None, repr=False)
    # The sensitivity and the outcome before the last step, so that undo need not work them out.
    _before: tuple[float, Outcome] | None = field(default=None, repr=False)

    @cached_property
    def mask(self) -> sitk.Image:
        return self._outcome.mask

    @cached_property
    def lobes(self) -> sitk.Image | None:
        """On the mask's grid: 1 RUL, 2 RML, 3 RLL, 4 LUL, 5 LLL. None without the lungs."""
        return self._outcome.lung_image(LOBE_LABELS) if self._outcome.lungs else None

    @property
    def measurements(self) -> tuple[dict[str, Any], ...]:
        """For each branch, its values by name; `empty` says why any of them is None."""
        return tuple(map(measurements_of, self._outcome.measured))

    @property
    def summary(self) -> dict[str, Any]:
        return self._outcome.summary

    @property
    def findings(self) -> Findings:
        """All that is said of it. `warnings` and `verdict_reasons` are some of their messages."""
        return self._outcome.findings

    @property
    def absent(self) -> tuple[str, ...]:
        """The lobes that have been declared absent."""
        return self._outcome.absent

    @property
    def verdict(self) -> str:
        """How far to trust it: "good", "check" or "failed"."""
        return self._outcome.verdict.grade.value

    @property
    def verdict_reasons(self) -> tuple[str, ...]:
        return self._outcome.verdict.reasons

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """The places to look at that nobody has accepted, worst first."""
        return self._outcome.doubts

    @property
    def reviewed(self) -> bool:
        return self._outcome.is_reviewed

    def save(self, folder: str | os.PathLike[str]) -> tuple[str, ...]:
        """Write the result's files into `folder`: all of them, or on failure none.

        What the user made there, and exports of another tree, move to a subfolder. The sentences
        that it returns say so.
        """
        return self._save(Path(folder))

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        open_outlets: bool = False,
        split: Split | None = None,
        ct: ImageSource | None = None,
        series: str | None = None,
        cfd: bool = False,
        hollow_mm: float | None = None,
        max_generation: int = SurfaceSettings.max_generation,
        min_diameter_mm: float = SurfaceSettings.min_diameter_mm,
        extension: float = SurfaceSettings.extension,
        level: Level | None = None,
        edge_mm: float | None = None,
        flow_l_per_s: float = QUIET_FLOW_L_PER_S,
        dicom: str | os.PathLike[str] | None = None,
    ) -> tuple[str, ...]:
        """Write a surface, polydata and a report into `folder`, and return warnings about them.

        Given the `ct`, the report shows each branch's cross-sections with their fitted walls.
        `cfd` writes the surface with named caps and flow extensions of `extension` diameters,
        and an OpenFOAM case for that flow. `level` ends the surfaces at the lobar, segmental or
        subsegmental bronchi, and `edge_mm` is the size of their triangles. Given the scan's
        `dicom` series, it also writes a segmentation and a report that identify the patient.
        """
        surfaces = SurfaceSettings(
            *(open_outlets, cfd, hollow_mm, max_generation, min_diameter_mm, extension),
            *(level, edge_mm, flow_l_per_s),
        )
        scan = None if ct is None else read_ct(ct, series).image
        notes: list[str] = []
        with self._files_beside(Path(folder), notes) as staging:
            if dicom is not None:
                notes += write_dicom(staging, self._outcome, self.provenance, dicom, series)
            notes += write_exports(
                staging,
                self._outcome,
                self.provenance,
                surfaces=surfaces,
                split=split,
                scan=scan,
                routes=described_routes(Path(folder), self._tree_id),
                preview=self._preview_in(Path(folder)),
            )
        return tuple(notes)

    def route(
        self,
        target: PointSource,
        *,
        scope_mm: float | None = None,
        ct: ImageSource | None = None,
        series: str | None = None,
        ras: bool | None = None,
        lesion: ImageSource | None = None,
    ) -> Route:
        """The best one, with its alternatives. Given the `ct`, it can go on along an artery.

        Unless `ras` is True or False, a target that looks like a lesion's RAS point is refused.
        `lesion` is a mask of the lesion, which is otherwise outlined in the `ct`.
        """
        return route_to(
            self._outcome, target, scope_mm=scope_mm, ct=ct, series=series, ras=ras, lesion=lesion
        )

    def save_plan(
        self, route: Route, folder: str | os.PathLike[str], *, case: str = ""
    ) -> tuple[str, ...]:
        """Write one of this tree's routes into `folder`, with a printable page headed by `case`."""
        if not is_through(route, self.tree):
            raise InputError("the tree has changed since this route was planned. Plan it again.")
        notes: list[str] = []
        with self._files_beside(Path(folder), notes) as staging:
            write_plan(staging, self._outcome, route, case)
        return tuple(notes)

    def airflow(
        self,
        flow_l_per_s: float = QUIET_FLOW_L_PER_S,
        *,
        opened: Iterable[tuple[Place, float]] | Mapping[str, float] = (),
        shut: Iterable[Place] | str = (),
        ras: bool = False,
    ) -> Airflow:
        """How this flow into the trachea spreads through the tree, and what it costs in pressure.

        To ask what if, give bronchi to be `shut`, or `opened` to a diameter in millimetres. Each
        is a name or a point. The result's `before` is then that of the tree as it is.
        """
        return airflow_through(self._outcome, flow_l_per_s, opened, shut, ras=ras)

    def save_airflow(self, airflow: Airflow, folder: str | os.PathLike[str]) -> tuple[str, ...]:
        """Write one of this tree's airflows into `folder`: as data, a table and a picture."""
        if airflow._tree is not self.tree:
            raise InputError("this airflow is of another tree. Solve it again.")
        notes: list[str] = []
        with self._files_beside(Path(folder), notes) as staging:
            write_airflow(staging, self._outcome, airflow)
        return tuple(notes)

    def with_sensitivity(self, sensitivity: float) -> "Extraction":
        """Prune at another threshold on belief. No stage runs again."""
        if not self._candidates.table.is_prunable:
            raise InputError(
                "this result has no beliefs to prune by: it was not made with belief propagation"
            )
        count = len(self._corrections)
        provenance = with_sensitivity_step(self.provenance, count, float(sensitivity))
        return self._followed_by(_resolved(self._candidates, provenance, self._corrections))

    def not_airway(self, point: PointSource, *, ras: bool = False) -> "Extraction":
        """Without the branch at this point, and all below it."""
        return self._corrected(Kind.NOT_AIRWAY, lps_point(point, ras=ras))

    def airway_here(self, point: PointSource, *, ras: bool = False) -> "Extraction":
        """With the missed branch at this point joined to the tree."""
        return self._corrected(Kind.AIRWAY, lps_point(point, ras=ras))

    def rename(self, point: PointSource, name: str, *, ras: bool = False) -> "Extraction":
        """With this name on the branch at the point, and its relatives' names to suit."""
        return self._corrected(Kind.NAME, lps_point(point, ras=ras), name)

    def with_absent(self, lobes: str | Iterable[str]) -> "Extraction":
        """With just these lobes declared as removed, such as "RUL"; names and lobes follow."""
        if (declared := checked_lobes(lobes)) == self.absent:
            return self
        place, sensitivity = middle_of(self.tree, 0), sensitivity_in(self.provenance)
        return self._with(Correction(Kind.ABSENT, place, sensitivity, " ".join(declared)))

    def draw(
        self, points: Sequence[PointSource] | str | os.PathLike[str], *, ras: bool = False
    ) -> "Extraction":
        """With a branch from the tree through these points in turn."""
        course = lps_points(points, ras=ras)
        if not len(course):
            raise InputError("a branch needs at least one point")
        sensitivity = sensitivity_in(self.provenance)
        return self._with(Correction(Kind.DRAWN, course[-1], sensitivity, places_mm=course))

    def reconnect(
        self, point: PointSource, parent: PointSource, *, ras: bool = False
    ) -> "Extraction":
        """With the branch at `point`, and all below it, leaving the tree at `parent` instead."""
        cut, onto = self.not_airway(point, ras=ras), [lps_point(parent, ras=ras).tolist()]
        removal, _ = cut._corrections[-1]
        return cut._with(replace(removal, kind=Kind.RECONNECTED, places_mm=onto, continues=True))

    def with_edit(self, mask: ImageSource) -> "Extraction":
        """With what was painted or erased in a copy of `mask`. One `undo` takes it back."""
        return self._with_edit(read_mask(mask), earlier_states(self._outcome, self.provenance))

    def _with_edit(self, mask: sitk.Image, earlier: Iterable[Outcome] = ()) -> "Extraction":
        steps = [self]

        def correct(new: Correction) -> Outcome:
            steps.append(steps[-1]._with(replace(new, continues=len(steps) > 1)))
            return steps[-1]._outcome

        take_edit(self._outcome, mask, earlier, sensitivity_in(self.provenance), correct)
        return steps[-1]

    def accept(self, point: PointSource, *, ras: bool = False) -> "Extraction":
        """With the tree confirmed at this point, which settles any doubt there."""
        return self._corrected(Kind.ACCEPTED, lps_point(point, ras=ras))

    def as_reviewed(self) -> "Extraction":
        if self.doubts:
            raise InputError(
                f"{len(self.doubts)} places to review are left. Accept or remove them first."
            )
        return self._corrected(Kind.REVIEWED, np.array(middle_of(self.tree, 0)))

    @property
    def last_step(self) -> str | None:
        """What `undo` would take back, in words."""
        return last_step(self.provenance, self._corrections)

    def undo(self) -> "Extraction":
        """Without the last step: a correction, or a change of sensitivity."""
        if self.last_step is None:
            raise InputError("there is no correction to undo")
        provenance, earlier = without_last_step(self.provenance, self._corrections)
        if any(target == BUILT_IN for _, target in self._corrections[len(earlier) :]):
            raise InputError(f"{self.last_step} cannot be undone without candidates.npz")
        if self._before:
            sensitivity, outcome = self._before
            is_same = sensitivity == sensitivity_in(provenance) and [*outcome.corrections] == [
                *earlier
            ]
            if is_same and outcome.stored is self._candidates:
                return self._followed_by(_extraction_with(outcome, provenance))
        return self._followed_by(_resolved(self._candidates, provenance, earlier))

    @property
    def _corrections(self) -> Located:
        return self._outcome.corrections

    @property
    def _candidates(self) -> Candidates:
        return self._outcome.stored

    @cached_property
    def _tree_id(self) -> str:
        shown = [[b.name, b.points.round(3).tolist()] for b in self.tree.branches]
        # Accepting a span makes it a plug, which changes the airflow, the plan and the reports.
        accepted = [
            [branch.id, first]
            for branch in self.tree.branches
            for first, last in branch.not_seen_open
            if is_accepted(branch.points[first : last + 1], self._outcome._accepted_mm)
        ]
        facts = [shown, len(self._outcome.voxels), *accepted]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def _save(
        self, folder: Path, images: Mapping[str, sitk.Image] | None = None
    ) -> tuple[str, ...]:
        notes: list[str] = []
        why = partial(self._why_to_keep, folder)
        with result_files(folder, self._tree_id, notes, why_to_keep=why) as staging:
            write_result(staging, self._outcome, self.provenance)
            for name, image in (images or {}).items():
                write_image(staging / name, image)
        return tuple(notes)

    def _why_to_keep(self, folder: Path) -> str:
        """The result that is in that folder."""
        with suppress(InputError):
            if not is_of_this_scan(document := read_document(folder), self._candidates):
                return "was another scan's"
            stored = document["provenance"].get("corrections", [])
            own = self.provenance["corrections"]
            if stored != own[: len(stored)] and stored not in self._history:
                return "had corrections, which --corrections-from can replay"
        return ""

    def _preview_in(self, folder: Path) -> Path | None:
        is_ours = self._outcome is self._saved and shows_tree(folder, "preview.png", self._tree_id)
        return folder / "preview.png" if is_ours else None

    def _is_anothers(self, folder: Path) -> bool:
        with suppress(InputError):
            return not is_of_this_scan(read_document(folder), self._candidates)
        return False

    def _files_beside(self, folder: Path, notes: list[str]) -> AbstractContextManager[Path]:
        """For exports and plans, which would be taken for those of the result beside them."""
        if self._is_anothers(folder):
            raise InputError(
                f"{private(folder, 'the folder')} holds another scan's result. Choose another."
            )
        return result_files(folder, self._tree_id, notes)

    def _followed_by(self, later: "Extraction") -> "Extraction":
        if (saved := self._saved) and later._outcome.is_named_like(saved):
            later = _extraction_with(later._outcome.as_saved(saved.anatomy), later.provenance)
        history = (*self._history, self.provenance["corrections"])
        before = sensitivity_in(self.provenance), self._outcome
        return replace(later, _history=history, _saved=self._saved, _before=before)

    def _renamed(self, branch: int, name: str) -> "Extraction":
        sensitivity = sensitivity_in(self.provenance)
        return self._with(Correction(Kind.NAME, middle_of(self.tree, branch), sensitivity, name))

    def _corrected(self, kind: Kind, point_mm: Array, name: str = "") -> "Extraction":
        sensitivity = sensitivity_in(self.provenance)
        return self._with(correction_at(self.tree, kind, point_mm, sensitivity, name))

    def _with(self, new: Correction) -> "Extraction":
        candidates, target = locate(self._candidates, self._corrections, new)
        corrections = [*self._corrections, (new, target)]
        return self._followed_by(_resolved(candidates, self.provenance, corrections))


def extraction_of(
    candidates: Candidates, provenance: Provenance, saved: SavedAnatomy | None = None
) -> Extraction:
    """A stored result, or one that has passed between processes."""
    if (located := located_in(provenance, len(candidates.table))) is None:
        candidates, located = replayed(candidates, corrections_in(provenance))
    outcome = resolve(candidates, sensitivity_in(provenance), located)
    if saved is None:
        return _extraction_with(outcome, provenance)
    return replace(_extraction_with(outcome := outcome.as_saved(saved), provenance), _saved=outcome)


def new_extraction(
    candidates: Candidates, provenance: Provenance, earlier: Sequence[Correction] = ()
) -> Extraction:
    """`earlier` corrections were made on another run."""
    candidates, located = replayed(candidates, earlier)
    return _resolved(candidates, as_new_run(provenance), located)


def _resolved(candidates: Candidates, provenance: Provenance, located: Located) -> Extraction:
    return _extraction_with(resolve(candidates, sensitivity_in(provenance), located), provenance)


def _extraction_with(outcome: Outcome, provenance: Provenance) -> Extraction:
    return Extraction(
        tree=outcome.tree,
        warnings=outcome.warnings,
        provenance=with_corrections(provenance, outcome.corrections),
        _outcome=outcome,
    )
