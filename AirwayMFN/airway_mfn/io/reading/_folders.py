"""The volumes in a folder: its volume files, and each subfolder as one DICOM scan."""

from pathlib import Path

from airway_mfn._errors import InputError

_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")


def volumes_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    volumes: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        ours_or_hidden = path.suffix == ".checkpoint" or path.name.startswith(".")
        if not ours_or_hidden and (path.is_dir() or volume_name(path) != path.name):
            first = volumes.setdefault(volume_name(path).casefold(), path)
            if first != path:
                raise InputError(f"{first} and {path.name} name the same case. Remove one.")
    return volumes


def volume_name(path: Path) -> str:
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]
