"""Extract every scan of a cohort that has no result yet."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from airway_mfn._errors import InputError, anonymous
from airway_mfn._notice import VERSION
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
    renew_with: str | None = None,
    tell: Callable[[str], None],
) -> list[dict[str, Any]]:
    """`options` go to each `extract`; `identity` is what of them decides the results.

    A result's folder appears whole or not at all, so one that exists is done. Given `renew_with`,
    the digest of this run's model, it is done only if that model and this release made it.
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
        batch.set_aside(entries, changed, renew_with)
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
        rows = write_overview(folder, results, batch.failures, columns, tell)
    _tell_of_a_mix(rows, tell)
    return rows


def _tell_of_a_mix(rows: Sequence[Mapping[str, Any]], tell: Callable[[str], None]) -> None:
    makers = Counter(
        f"release {row['release']} with model {(row['model_sha256'] or 'none')[:12]}"
        for row in rows
        if not row["error"]
    )
    if len(makers) > 1:
        counts = ", ".join(f"{count} by {maker}" for maker, count in makers.items())
        tell(
            f"warning: the results were not all made alike, so do not pool them: {counts}. Add "
            "--renew to extract the earlier ones again with your corrections, which needs their "
            "scans."
        )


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

    @property
    def _aside(self) -> Path:
        return self.folder / "earlier-results"

    def set_aside(
        self, entries: Sequence[Entry], changed: Sequence[Entry], renew_with: str | None
    ) -> None:
        replay = {
            n: own for n, own in self.record["replay"].items() if (self._aside / own).exists()
        }
        self.record["replay"], moves = replay, []
        for entry in entries:
            if why := self._why_again(entry, changed, renew_with):
                places = (self._aside / f"{entry.folder_name}-{n}" for n in itertools.count(1))
                moves.append((entry, why, place := next(p for p in places if not p.exists())))
                with suppress(InputError):
                    if read_document(self.result_of(entry))["provenance"].get("corrections"):
                        replay[entry.folder_name] = place.name
        # If this run is killed now, the next must know both the corrections and what has changed.
        write_record(self.folder, self.record | {"contents": read_record(self.folder)["contents"]})
        for entry, why, place in moves:
            self._aside.mkdir(exist_ok=True)
            self.result_of(entry).rename(place)
            self.tell(f"{entry.name}: {why}. The old result is now in {place}")
        write_record(self.folder, self.record)

    def _why_again(self, entry: Entry, changed: Sequence[Entry], renew_with: str | None) -> str:
        if not (result := self.result_of(entry)).exists():
            return ""
        if entry in changed:
            return "its scan has changed"
        if is_damaged(result):
            return "its result is damaged"
        if renew_with and entry.path.exists():
            with suppress(InputError):
                made = read_document(result)["provenance"]
                if (made.get("version"), made.get("model_sha256")) != (VERSION, renew_with):
                    return "another release or model made its result"
        return ""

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
        return Task(command, entry.path)

    def _ends(
        self, tasks: Iterable[Task], jobs: int, scheduler: str | None
    ) -> Iterator[tuple[int, str]]:
        timed = [replace(task, minutes=self.minutes) for task in tasks]
        return run_locally(timed, jobs) if scheduler is None else run_on_cluster(timed, scheduler)

    def _task(self, entry: Entry) -> Task:
        if (result := self.result_of(entry)).exists():
            return Task(["correct", str(result), "--absent", "none", *entry.absent])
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
        if earlier := self.record["replay"].get(entry.folder_name):
            command += ["--only-if-they-fit", f"--corrections-from={self._aside / earlier}"]
        return Task(command, entry.path)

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
