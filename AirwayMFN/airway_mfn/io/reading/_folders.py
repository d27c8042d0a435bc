"""Which files in a folder are volumes, and what they are called."""

import os
from collections.abc import Sequence
from pathlib import Path

from airway_mfn._errors import InputError, private

_HEADERS = (".hdr.gz", ".hdr")
_BODIES = (".img.gz", ".img")
_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd", *_HEADERS, *_BODIES)


def volumes_in(folder: Path) -> dict[str, Path]:
    """Its volume files, archives and subfolders, by name in lower case."""
    if not folder.is_dir():
        raise InputError(f"{private(folder, 'the folder')} is not a folder")
    paths = [p for p in sorted(folder.iterdir()) if p.suffix != ".checkpoint" and _is_shown(p)]
    archives = [path for path in paths if path.suffix.lower() == ".zip"]
    # An archive beside its unpacked folder is the same scan.
    archives = [path for path in archives if not path.with_suffix("").is_dir()]
    volumes: dict[str, Path] = {}
    for path in sorted({*filter(Path.is_dir, paths), *volume_files(paths), *archives}):
        first = volumes.setdefault(volume_name(path).casefold(), path)
        if first != path:
            raise InputError(
                f"{private(first)} and {private(path.name)} name the same case. Remove one."
            )
    return volumes


def folder_meant_by(path: Path) -> Path | None:
    """A DICOMDIR stands for the folder that it lies in. Any other file stands for none."""
    if path.is_dir():
        return path
    return path.parent if path.name.upper() == "DICOMDIR" else None


def files_below(folder: Path) -> list[Path]:
    paths = (Path(below, name) for below, _, names in os.walk(folder) for name in names)
    return sorted(filter(_is_shown, paths))


def volume_files(paths: Sequence[Path]) -> list[Path]:
    """A header stands for its pair."""
    return [path for path in paths if volume_suffix(path) not in ("", *_BODIES) or _is_lone(path)]


def companions(path: Path) -> list[Path]:
    """The other files that make up a volume whose header is a file of its own."""
    suffix, stem = volume_suffix(path), volume_name(path)
    if suffix in (".mhd", ".nhdr"):
        header = path.read_bytes()
        return [p for p in path.parent.iterdir() if p != path and os.fsencode(p.name) in header]
    wanted = _BODIES if suffix in _HEADERS else _HEADERS if suffix in _BODIES else ()
    beside = path.parent.iterdir() if wanted else ()
    found = [p for p in beside if volume_suffix(p) in wanted and volume_name(p) == stem]
    return sorted(found, key=lambda p: p.name.endswith("z") != path.name.endswith("z"))[:1]


def volume_suffix(path: Path) -> str:
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")


def volume_name(path: Path) -> str:
    is_other = path.suffix.lower() in (".zip", ".dcm") and not path.is_dir()
    return path.stem if is_other else path.name[: len(path.name) - len(volume_suffix(path))]


def _is_lone(path: Path) -> bool:
    return volume_suffix(path) in _BODIES and not companions(path)


def _is_shown(path: Path) -> bool:
    return not path.name.startswith(".") and path.name != "__MACOSX"
