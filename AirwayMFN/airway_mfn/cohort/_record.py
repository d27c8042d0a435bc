"""`batch.json`: what a batch's results were made from, so that only fitting ones are reused."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from airway_mfn._errors import InputError
from airway_mfn.cohort._contents import content_of, digest, has_changed
from airway_mfn.cohort._listing import Entry
from airway_mfn.io._staging import staged_folder

Record = dict[str, Any]

SHIPPED = "shipped"
_FORMAT_VERSION = 1
# Each is by the name of a result's folder. `replay` has the earlier result with its corrections.
_BY_RESULT = ("sources", "contents", "absent", "replay")
# Those releases recorded their own model as they did a user's.
_ONCE_SHIPPED = (
    "72a8f2f3625fc6232cbbbba048813b4e5e3d43908a1dd644a927b4955d0f5fa6",
    "0d32866f4bf23185a74c0d656d7e89eb2f4a1e61dfbc7ee55c7cd3c29279283e",
)


def read_record(folder: Path) -> Record:
    empty: Record = {key: {} for key in ("settings", *_BY_RESULT)}
    if not (path := folder / "batch.json").exists():
        return empty
    try:
        record = empty | json.loads(path.read_bytes())
        is_newer = record["format_version"] > _FORMAT_VERSION
        record |= {key: dict(record[key]) for key in empty}
        # The first release had no such setting.
        record["settings"].setdefault("lungs setting", None)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged") from error
    if is_newer:
        raise InputError(f"{path} comes from a newer release. Upgrade AirwayMFN.")
    return record


def write_record(folder: Path, record: Record) -> None:
    with staged_folder(folder) as staging:
        (staging / "batch.json").write_text(json.dumps(record), encoding="utf-8")


def is_in_batch(result: Path) -> bool:
    results = result.resolve().parent
    return results.name == "results" and (results.parent / "batch.json").exists()


def as_named_before(entries: Sequence[Entry], earlier: Record, results: Path) -> list[Entry]:
    """A scan that has a result keeps its name, unless the list gives it one."""
    names = _results_by_source(earlier, results)
    return [
        replace(entry, name=name)
        if not entry.is_named
        and (name := names.get(_source_of(entry), "")) not in ("", entry.folder_name)
        else entry
        for entry in entries
    ]


def follow_new_names(entries: Sequence[Entry], record: Record, folder: Path) -> None:
    """A result moves to its scan's new name, on disk and in the record."""
    results, wanted = folder / "results", {entry.folder_name for entry in entries}
    names = _results_by_source(record, results)
    for entry in entries:
        old, new = names.get(_source_of(entry)), entry.folder_name
        if old and old not in wanted and not (results / new).exists():
            for key in (key for key in _BY_RESULT if old in record[key]):
                record[key][new] = record[key][old]
            # Under both names until it has moved, in case this run is killed.
            write_record(folder, record)
            (results / old).rename(results / new)
            for key in _BY_RESULT:
                record[key].pop(old, None)
            del names[_source_of(entry)]


def check_settings(folder: Path, earlier: Record, identity: Mapping[str, Any]) -> None:
    """A batch goes on across releases, each with the model that it ships."""
    before, now = (
        {**own, "model": SHIPPED} if own.get("model") in _ONCE_SHIPPED else own
        for own in (earlier["settings"], identity)
    )
    changed = [key for key, was in before.items() if now.get(key) != was]
    if changed and _done(earlier, folder / "results"):
        raise InputError(
            f"{folder} holds results made with another {changed[0]}. Use the same settings as "
            "before, or choose another folder."
        )


def renewed_record(
    folder: Path, earlier: Record, source: Path, entries: Sequence[Entry]
) -> tuple[Record, list[Entry]]:
    """And the entries whose scans have changed since their results were made."""
    done = _done(earlier, results := folder / "results")
    sources = {entry.folder_name: _source_of(entry) for entry in entries}
    known, place = earlier["contents"], digest(source.resolve())
    contents = {e.folder_name: content_of(e, known.get(e.folder_name)) for e in entries}
    again = {entry.folder_name: entry for entry in entries if entry.folder_name in done}
    changed = [
        entry
        for name, entry in again.items()
        if has_changed(entry, known.get(name), contents[name], results / name)
    ]
    swapped = [name for name, sha in done.items() if sources.get(name, sha) != sha]
    # The same list or folder may change as it likes. Another must be the same cohort, moved.
    is_elsewhere = earlier.get("source", place) != place
    if swapped := swapped + [entry.folder_name for entry in changed if is_elsewhere]:
        raise InputError(
            f"{folder} holds a result named {swapped[0]} from another scan. Rename one, "
            "or choose another folder."
        )
    if done and not again and earlier.get("source") != place:
        raise InputError(f"{folder} holds another cohort's results. Choose another folder.")
    renewed = {
        "format_version": _FORMAT_VERSION,
        "source": place,
        "sources": done | sources,
        "contents": known | {name: each for name, each in contents.items() if each},
    }
    return earlier | renewed, changed


def _done(record: Record, results: Path) -> dict[str, str]:
    return {name: sha for name, sha in record["sources"].items() if (results / name).exists()}


def _results_by_source(record: Record, results: Path) -> dict[str, str]:
    return {sha: name for name, sha in _done(record, results).items()}


def _source_of(entry: Entry) -> str:
    return digest((entry.listed, entry.series))
