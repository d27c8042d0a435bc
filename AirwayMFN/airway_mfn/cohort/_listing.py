"""The scans of a batch, from a folder or from a list as a spreadsheet saves it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from airway_mfn._errors import InputError
from airway_mfn.io.reading._folders import volume_name, volumes_in

_COLUMNS = {
    "path": ("path", "scan", "ct", "file", "folder"),
    "name": ("name", "id", "case"),
    "series": ("series",),
}
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Entry:
    """`listed` is the path as the list has it, which stays the same when both move."""

    name: str
    path: Path
    listed: str
    series: str = ""

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w\- +.]|^\.|[. ]$", "_", self.name)


def list_scans(source: Path, output: Path) -> list[Entry]:
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_dir():
        paths = [path for path in volumes_in(source).values() if path.resolve() != output.resolve()]
        entries = [Entry(volume_name(path), path, path.name) for path in paths]
    else:
        entries = _read_list(source)
    if not entries:
        raise InputError(f"{source} holds no scans")
    seen: dict[str, Entry] = {}
    for entry in entries:
        if not 0 < len(entry.name.encode()) <= _LONGEST_NAME:
            raise InputError(
                f"the name of {entry.listed} must have 1 to {_LONGEST_NAME} characters"
            )
        if (first := seen.setdefault(entry.folder_name.casefold(), entry)) is not entry:
            raise InputError(
                f"{first.listed} and {entry.listed} would both be named {entry.name}. Give "
                "each its own in a column called name."
            )
    return entries


def _read_list(path: Path) -> list[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [list(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ",;\t"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a list in UTF-8. Save it as CSV UTF-8.") from error
    tables = [
        [[cell.strip() for cell in row] for row in table if "".join(row).strip(" ,;\t")]
        for table in tables
    ]
    for table in filter(None, tables):
        if (columns := _columns(table[0], path)) is not None:
            rows = [
                {key: "".join(row[at : at + 1]) for key, at in columns.items()} for row in table[1:]
            ]
            break
    else:
        if any(len(list(filter(None, row))) > 1 for table in tables for row in table):
            raise InputError(
                f"{path} has several columns, so its first row must call one of them path"
            )
        # Under the right separator, spare ones are no part of a path.
        cells = [[next(filter(None, row)) for row in table] for table in tables]
        rows = [{"path": cell} for cell in min(cells, key=lambda own: len("".join(own)))]
    if unplaced := [row for row in rows if row.get("name") and not row["path"]]:
        raise InputError(f"{path} gives no path for {unplaced[0]['name']}")
    return [
        Entry(
            row.get("name") or volume_name(Path(row["path"])),
            path.parent / row["path"],
            row["path"],
            row.get("series", ""),
        )
        for row in rows
        if row["path"]
    ]


def _columns(header: list[str], path: Path) -> dict[str, int] | None:
    """Where each known column is, if this row is a header."""
    titles = [title.casefold() for title in header]
    columns = {}
    for key, known in _COLUMNS.items():
        places = [at for at, title in enumerate(titles) if title == key] or [
            at for at, title in enumerate(titles) if title in known
        ]
        if len(places) > 1:
            raise InputError(
                f"{path} has several columns that could be the {key}. Call just one {key}."
            )
        if places:
            columns[key] = places[0]
    return columns if "path" in columns else None
