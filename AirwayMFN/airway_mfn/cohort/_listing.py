"""The scans of a batch, from a folder or from a list."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from airway_mfn._errors import InputError
from airway_mfn.anatomy.naming._atlas import checked_lobes
from airway_mfn.cohort._names import folder_name_of, name_from
from airway_mfn.cohort._sheets import read_list
from airway_mfn.io.reading._dicom import stacks_of
from airway_mfn.io.reading._dicom_headers import frames_in
from airway_mfn.io.reading._folders import companions, volume_name, volumes_in

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Entry:
    """`listed` is the path as the list has it, which stays the same when both move.

    `is_named` says that the list gave the name. `columns` are the user's own there.
    """

    name: str
    path: Path
    listed: str
    series: str = ""
    absent: tuple[str, ...] = ()
    is_named: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    lobes: Path | None = None

    @property
    def folder_name(self) -> str:
        return folder_name_of(self.name)


def list_scans(source: Path, output: Path, tell: Callable[[str], None]) -> list[Entry]:
    if not source.exists():
        raise InputError(f"{source} does not exist")
    entries = _in_folder(source, output, tell) if source.is_dir() else _read_list(source)
    if not entries:
        raise InputError(f"{source} holds no scans")
    return entries


def check_names(entries: Sequence[Entry]) -> None:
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


def with_lobes(entries: Sequence[Entry], folder: Path) -> list[Entry]:
    if not folder.is_dir():
        raise InputError(
            f"for a batch, --lobes is a folder of masks named as their scans, which {folder} is not"
        )
    masks = volumes_in(folder)
    if missing := [entry.name for entry in entries if entry.name.casefold() not in masks]:
        raise InputError(f"{folder} has no lobes for {_first_ten(missing)}")
    return [replace(entry, lobes=masks[entry.name.casefold()]) for entry in entries]


def _in_folder(folder: Path, output: Path, tell: Callable[[str], None]) -> list[Entry]:
    paths = [path for path in volumes_in(folder).values() if path.resolve() != output.resolve()]
    used = {*paths, *(other for path in paths if path.is_file() for other in companions(path))}
    rest = [
        p for p in sorted(folder.iterdir()) if p.is_file() and p not in used and p.name[0] != "."
    ]
    frames = frames_in(rest)
    # Each DICOM volume that lies loose in the folder goes by its first file.
    paths += {min(f.path for f in s.frames) for s in stacks_of(frames) if len(s.frames) > 1}
    if skipped := sorted(path.name for path in set(rest) - {frame.path for frame in frames}):
        tell(f"warning: skipped: {_first_ten(skipped)}")
    return [Entry(_as_text(volume_name(path)), path, path.name) for path in sorted(paths)]


def _first_ten(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + ", ..." * (len(names) > 10)


def _as_text(name: str) -> str:
    """A file's name need not be valid UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _read_list(path: Path) -> list[Entry]:
    entries = []
    for row in read_list(path):
        listed, name = row.known["path"], row.known.get("name", "")
        if name and not listed:
            raise InputError(f"{path} gives no path for {name}")
        if listed:
            place, series = path.parent / listed, row.known.get("series", "")
            facts = series, _absent_in(row.known, path), bool(name), row.own
            entries.append(Entry(name or name_from(Path(listed)), place, listed, *facts))
    return entries


def _absent_in(row: dict[str, str], path: Path) -> tuple[str, ...]:
    # R writes NA for an empty cell.
    cell = "" if row.get("absent", "").upper() in ("NA", "N/A", "-") else row.get("absent", "")
    try:
        return checked_lobes(cell)
    except InputError as error:
        raise InputError(f"in the column absent of {path}, for {row['path']}: {error}") from error
