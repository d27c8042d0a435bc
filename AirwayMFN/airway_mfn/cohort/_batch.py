"""Extract every scan of a cohort that has no result yet."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from airway_mfn._errors import InputError, anonymous
from airway_mfn.cohort._listing import Entry, check_names, list_scans, with_lobes
from airway_mfn.cohort._overview import write_overview
from airway_mfn.cohort._record import (
    Record,
    as_named_before,
    check_settings,
    follow_new_names,
    read_record,
    renewed_record,
    write_record,
)
from airway_mfn.cohort._running import Task, run_locally, run_on_cluster
from airway_mfn.io._staging import check_writable, locked, remove_scratch
from airway_mfn.io.results._damage import is_damaged
from airway_mfn.io.results._pictures import lacks_pictures
from airway_mfn.io.results._stored_result import read_document


def run_batch(
    source: Path,
    folder: Path,
    options: Sequence[str],
    identity: Mapping[str, Any],
    *,
    lobes: Path | None = None,
    jobs: int,
    scheduler: str | None,
    minutes: float | None = None,
    tell: Callable[[str], None],
) -> list[dict[str, Any]]:
    """`options` go to each `extract`; `identity` is what of them decides the results.

    A result's folder appears whole or not at all, so one that exists is done.
    """
    entries = list_scans(source, folder, tell)
    check_names(entries := as_named_before(entries, read_record(folder), folder / "results"))
    if lobes is not None:
        entries = with_lobes(entries, lobes.absolute())
    check_writable(folder)
    if unnamed := [entry.name for entry in entries if not entry.is_named]:
        tell(
            f"warning: {len(unnamed)} scans are named after their files or folders, such as "
            f"{unnamed[0]!r}, and the tables show those names. If they could identify a patient, "
            "give a list with the columns name and path."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, wait=False):
        check_settings(folder, earlier := read_record(folder), identity)
        follow_new_names(entries, earlier, folder)
        record, changed = renewed_record(folder, earlier, source, entries)
        batch = _Batch(folder.absolute(), record | {"settings": identity}, options, minutes, tell)
        batch.set_aside(entries, changed)
        waiting = list(filter(batch.has_work_for, entries))
        done = len(entries) - len(waiting)
        tell(f"{len(entries)} scans, {done} of them done already")
        for count, (entry, failure) in enumerate(batch.run(waiting, jobs, scheduler), done + 1):
            tell(
                f"[{count}/{len(entries)}] {entry.name}: "
                f"{f'failed: {failure}' if failure else 'done'}"
            )
        batch.draw_what_is_missing(entries, jobs, scheduler)
        remove_scratch(folder, folder / "results")
        results = {entry.name: batch.result_of(entry) for entry in entries}
        columns = {entry.name: entry.columns for entry in entries}
        return write_overview(folder, results, batch.failures, columns, tell)


@dataclass
class _Batch:
    """`failures` are by name, and say nothing that could identify a patient."""

    folder: Path
    record: Record
    options: Sequence[str]
    minutes: float | None
    tell: Callable[[str], None]
    failures: dict[str, str] = field(default_factory=dict)

    def result_of(self, entry: Entry) -> Path:
        return self.folder / "results" / entry.folder_name

    def set_aside(self, entries: Sequence[Entry], changed: Sequence[Entry]) -> None:
        for entry in entries:
            result = self.result_of(entry)
            if result.exists() and (entry in changed or is_damaged(result)):
                (earlier := self.folder / "earlier-results").mkdir(exist_ok=True)
                places = (earlier / f"{result.name}-{number}" for number in itertools.count(1))
                place = result.rename(next(place for place in places if not place.exists()))
                with suppress(InputError):
                    if read_document(place)["provenance"].get("corrections"):
                        self.record["replay"][entry.folder_name] = place.name
                why = "its scan has changed" if entry in changed else "its result is damaged"
                self.tell(f"{entry.name}: {why}. The old result is now in {place}")
        write_record(self.folder, self.record)

    def has_work_for(self, entry: Entry) -> bool:
        """A result that is done takes a new entry in the column `absent` as a correction."""
        declared = self.record["absent"].get(entry.folder_name, [])
        return not self.result_of(entry).exists() or [*entry.absent] != [*declared]

    def run(
        self, entries: Sequence[Entry], jobs: int, scheduler: str | None
    ) -> Iterator[tuple[Entry, InputError | None]]:
        for number, message in self._ends(map(self._task, entries), jobs, scheduler):
            entry, failure = entries[number], InputError(message) if message else None
            if failure:
                self.failures[entry.name] = anonymous(failure)
            else:
                self._note_as_done(entry)
            yield entry, failure

    def draw_what_is_missing(
        self, entries: Sequence[Entry], jobs: int, scheduler: str | None
    ) -> None:
        """For results that were corrected since, or that an earlier release made."""
        if not (undrawn := [e for e in entries if e.path.exists() and self._lacks_pictures(e)]):
            return
        self.tell(f"Drawing the pictures of {len(undrawn)} of the results")
        for number, message in self._ends(map(self._drawing, undrawn), jobs, scheduler):
            if message:
                self.tell(f"warning: {undrawn[number].name} lacks pictures: {InputError(message)}")

    def _lacks_pictures(self, entry: Entry) -> bool:
        with suppress(InputError):
            return lacks_pictures(result := self.result_of(entry), read_document(result))
        return False

    def _drawing(self, entry: Entry) -> Task:
        command = [
            *("correct", str(self.result_of(entry)), f"--pictures-from={entry.path.absolute()}"),
            *[f"--series={entry.series}"] * bool(entry.series),
            *(option for option in self.options if option.startswith("--threads")),
        ]
        return Task([command], entry.path)

    def _ends(
        self, tasks: Iterable[Task], jobs: int, scheduler: str | None
    ) -> Iterator[tuple[int, str]]:
        timed = [replace(task, minutes=self.minutes) for task in tasks]
        return run_locally(timed, jobs) if scheduler is None else run_on_cluster(timed, scheduler)

    def _task(self, entry: Entry) -> Task:
        if (result := self.result_of(entry)).exists():
            return Task([["correct", str(result), "--absent", "none", *entry.absent]])
        command = [
            *(
                "extract",
                str(entry.path.absolute()),
                "-o",
                str(result),
                "--pictures",
                *self.options,
            ),
            *[f"--series={entry.series}"] * bool(entry.series),
            *[f"--lobes={entry.lobes}"] * bool(entry.lobes),
            *(f"--absent={lobe}" for lobe in entry.absent),
        ]
        if not (earlier := self.record["replay"].get(entry.folder_name)):
            return Task([command], entry.path)
        # The scan that took its place may be another patient's or another breath's.
        replaying = f"--corrections-from={self.folder / 'earlier-results' / earlier}"
        return Task([[*command, replaying], command], entry.path)

    def _note_as_done(self, entry: Entry) -> None:
        name, record = entry.folder_name, self.record
        if not (entry.absent or name in record["absent"] or name in record["replay"]):
            return
        record["absent"][name] = entry.absent
        if earlier := record["replay"].pop(name, None):
            has_any = read_document(self.result_of(entry))["provenance"].get("corrections")
            outcome = (
                "were replayed" if has_any else f"do not fit the new scan, and stay in {earlier}"
            )
            self.tell(f"{entry.name}: its corrections {outcome}")
        write_record(self.folder, record)
