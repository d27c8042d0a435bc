"""What a scan's files hold, so that a changed scan is told from a copied one."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from airway_mfn._errors import InputError
from airway_mfn.cohort._listing import Entry
from airway_mfn.io.reading._dicom_headers import frames_in
from airway_mfn.io.reading._folders import (
    companions,
    files_below,
    folder_meant_by,
    volume_files,
    volume_suffix,
)
from airway_mfn.io.reading._images import stacks_with
from airway_mfn.io.results._keeping import checksum


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def content_of(entry: Entry, before: Any) -> dict[str, str] | None:
    """Files are read through only if their sizes or times are new, as after a copy."""
    with suppress(OSError, InputError, RuntimeError):
        files = _files_of(entry)
        stamps = digest([(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files])
        if before and before["stamps"] == stamps:
            return before
        return {"stamps": stamps, "sha256": _checksum_of(_images_of(entry))}
    return None


def has_changed(entry: Entry, before: Any, now: Any, result: Path) -> bool:
    """A scan that has been taken away keeps its result."""
    if now is None or (before and before["sha256"] == now["sha256"]):
        return False
    files, made = _files_of(entry), (result / "tree.json" if before else result)
    images, made_at = _images_of(entry), made.stat().st_mtime if made.exists() else 0
    if not before:
        # The first release recorded no contents.
        return any(path.stat().st_mtime > made_at for path in images)
    # The second took in every file that lay among the images at the time.
    then = {*images, *(path for path in files if path.stat().st_mtime <= made_at)}
    return before["sha256"] not in map(_checksum_of, (files, then))


def _checksum_of(files: Iterable[Path]) -> str:
    return digest(sorted(map(checksum, files)))


def _files_of(entry: Entry) -> list[Path]:
    return [own for path in (entry.path, entry.lobes) if path for own in _files_at(path)]


def _images_of(entry: Entry) -> list[Path]:
    paths = filter(None, (entry.path, entry.lobes))
    return [own for path in paths for own in _images_among(_files_at(path))]


def _files_at(path: Path) -> list[Path]:
    if folder := folder_meant_by(path):
        return files_below(folder)
    slices = {frame.path for stack in stacks_with(path) for frame in stack.frames}
    return sorted({path, *companions(path), *slices})


def _images_among(files: Sequence[Path]) -> list[Path]:
    """Without what viewers and file managers leave in a folder, or a segmentation saved there."""
    frames = frames_in(path for path in files if not volume_suffix(path))
    slices = [frame.path for frame in frames if frame.modality != "SEG"]
    volumes = [own for path in volume_files(files) for own in (path, *companions(path))]
    archives = [path for path in files if path.suffix.lower() == ".zip"]
    return sorted({*(slices if len(slices) > 1 else volumes or archives or files)})
