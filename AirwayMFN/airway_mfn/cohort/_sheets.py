"""A batch's list, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from airway_mfn._errors import InputError

# Each column's titles, without spaces and punctuation. Any in an earlier group goes first.
_TITLES = {
    "path": ("path", "scan ct file folder"),
    "name": (
        *("name", "id case", "scanid caseid imageid"),
        "subjectid subject participantid participant patientid pid studyid pseudonym",
    ),
    "visit": ("visit timepoint session",),
    "series": ("series",),
    "absent": ("absent",),
}
_SEPARATORS = ",;\t"
_MOST_TITLE_ROWS = 10
# What Excel saves. Among all code pages, a short list would be taken for another's.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Row:
    """`known` are the cells that we use, by our names. `own` are the user's, by their titles."""

    known: dict[str, str]
    own: dict[str, str]


def read_list(path: Path) -> list[Row]:
    from charset_normalizer import from_bytes

    not_text = InputError(f"{path} is not a list in plain text. Save it as CSV.")
    try:
        decoded = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
        text = re.sub(r'\A"?sep=.\W*?\n', "", str(decoded or "").lstrip("\ufeff"))
        tables = {mark: _table(text, mark) for mark in _SEPARATORS}
    except csv.Error as error:
        raise not_text from error
    if "\0" in text or path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise not_text
    headers = [
        (_fitness(row), -number, mark)
        for mark, table in tables.items()
        for number, row in enumerate(table[:_MOST_TITLE_ROWS])
        if _may_be_header(row, table[:number])
    ]
    if not headers:
        return _without_header(path, text, tables)
    _, above, mark = max(headers)
    header, *rows = tables[mark][-above:]
    if len(header) == 1:
        return [Row({"path": line}, {}) for line in _whole_lines(text)[1 - above :]]
    columns = _columns(header, path)
    if wide := next((row for row in rows if any(row[len(header) :])), None):
        raise InputError(
            f"a row of {path} has more cells than the header: {mark.join(wide)}. Put a path that "
            f"holds {mark!r} in quotes."
        )
    return [_row(header, [*row, *[""] * len(header)], columns) for row in rows]


def _table(text: str, mark: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=mark)
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip(f" {_SEPARATORS}")]


def _whole_lines(text: str) -> list[str]:
    """In a list of one column, a separator is part of the path."""
    lines = filter(None, (line.strip(f" {_SEPARATORS}") for line in text.splitlines()))
    return [next(csv.reader([line]))[0] if line[0] == line[-1] == '"' else line for line in lines]


def _without_header(path: Path, text: str, tables: dict[str, list[list[str]]]) -> list[Row]:
    lines = _whole_lines(text)
    for table in tables.values():
        for line, row in zip(lines, table, strict=False):
            if sum(map(bool, row)) > 1 and not (path.parent / line).exists():
                raise InputError(
                    f"{path} has several columns, so its first row must call one of them path"
                )
    return [Row({"path": line}, {}) for line in lines]


def _plain(title: str) -> str:
    return re.sub(r"[\s_.-]", "", title.casefold())


def _places(header: Sequence[str], key: str) -> list[int]:
    groups = (
        [at for at, title in enumerate(header) if _plain(title) in group.split()]
        for group in _TITLES[key]
    )
    return next(filter(None, groups), [])


def _fitness(row: Sequence[str]) -> tuple[int, bool, int]:
    known = sum(bool(_places(row, key)) for key in _TITLES)
    return known, "path" in map(_plain, row), sum(map(bool, row))


def _may_be_header(row: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """A cell further down that merely says CT is none."""
    return bool(_places(row, "path")) and (not above or _fitness(row)[:2] > (1, False))


def _columns(header: Sequence[str], path: Path) -> dict[str, int]:
    places = {key: _places(header, key) for key in _TITLES}
    for key in (key for key, own in places.items() if len(own) > 1 and key != "visit"):
        raise InputError(
            f"{path} has several columns that could be the {key}. Call just one {key}."
        )
    return {key: own[0] for key, own in places.items() if own}


def _row(header: Sequence[str], cells: Sequence[str], columns: dict[str, int]) -> Row:
    known = {key: cells[at] for key, at in columns.items()}
    # One subject can have several scans.
    if known.get("name") and _plain(header[columns["name"]]) in _TITLES["name"][-1].split():
        known["name"] = f"{known['name']} {known.get('visit', '')}".strip()
    # These can name a patient or lead to one, and the name is in the table already.
    left_out = {columns["path"], columns.get("series")}
    own = {
        title: cell
        for at, (title, cell) in enumerate(zip(header, cells, strict=False))
        if title and at not in left_out and _plain(title) != "name"
    }
    return Row(known, own)
