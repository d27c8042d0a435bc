"""Extract every scan of a cohort that has no result yet."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from airway_mfn._errors import InputError
from airway_mfn.cohort._listing import Entry, list_scans
from airway_mfn.cohort._overview import write_overview
from airway_mfn.cohort._running import run_locally, run_on_cluster
from airway_mfn.io._staging import check_writable, staged_folder

_FORMAT_VERSION = 1


def run_batch(
    source: Path,
    folder: Path,
    options: Sequence[str],
    identity: Mapping[str, Any],
    *,
    jobs: int,
    scheduler: str | None,
    tell: Callable[[str], None],
) -> list[dict[str, Any]]:
    """`options` go to each `extract`; `identity` is what of them decides the results.

    A result's folder appears whole or not at all, so one that exists is done.
    """
    entries = list_scans(source, folder)
    check_writable(folder)
    record = _record(folder / "batch.json", identity, entries)
    results = {entry.name: folder.absolute() / "results" / entry.folder_name for entry in entries}
    waiting = [entry for entry in entries if not (results[entry.name] / "tree.json").exists()]
    tasks = [
        [
            str(entry.path.absolute()),
            "-o",
            str(results[entry.name]),
            *options,
            *[f"--series={entry.series}"] * bool(entry.series),
        ]
        for entry in waiting
    ]
    ends = run_locally(tasks, jobs) if scheduler is None else run_on_cluster(tasks, scheduler)
    with staged_folder(folder) as staging:
        (staging / "batch.json").write_text(json.dumps(record), encoding="utf-8")
    tell(f"{len(entries)} scans, {len(entries) - len(waiting)} of them done already")
    failures = {}
    for count, (number, failure) in enumerate(ends, len(entries) - len(waiting) + 1):
        failures[name := waiting[number].name] = failure
        tell(f"[{count}/{len(entries)}] {name}: {f'failed: {failure}' if failure else 'done'}")
    return write_overview(folder, results, failures)


def _record(path: Path, identity: Mapping[str, Any], entries: Sequence[Entry]) -> dict[str, Any]:
    """Earlier results are reused, so they must come from the same settings and scans."""
    sources = {
        e.folder_name: hashlib.sha256(repr((e.listed, e.series)).encode()).hexdigest()
        for e in entries
    }
    record: dict[str, Any] = {
        "format_version": _FORMAT_VERSION,
        "settings": identity,
        "sources": sources,
    }
    if not path.exists():
        return record
    try:
        earlier = json.loads(path.read_bytes())
        is_newer = earlier["format_version"] > _FORMAT_VERSION
        done = {
            name: sha
            for name, sha in earlier["sources"].items()
            if (path.parent / "results" / name).exists()
        }
        changed = [key for key, value in earlier["settings"].items() if identity.get(key) != value]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged") from error
    if is_newer:
        raise InputError(f"{path} comes from a newer release. Upgrade AirwayMFN.")
    if done and changed:
        raise InputError(
            f"{path.parent} holds results made with another {changed[0]}. Repeat that, or "
            "choose another folder."
        )
    if swapped := [name for name, sha in done.items() if sources.get(name, sha) != sha]:
        raise InputError(
            f"{path.parent} holds a result named {swapped[0]} from another scan. Rename one, "
            "or choose another folder."
        )
    return {**record, "sources": done | sources}
