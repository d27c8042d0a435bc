"""Versioned archives of arrays with a JSON header: NumPy's .npz, read without pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._volume import Array
from airway_mfn.io._staging import staged_folder

_HEADER = "header.json"


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    text = json.dumps({"format": f"airway-mfn {kind}", "format_version": version, **header})
    members: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    with staged_folder(path.parent) as staging, (staging / path.name).open("wb") as file:
        np.savez_compressed(file, **members)


def read_archive(path: Path, kind: str, newest: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays of an archive whose version is at most `newest`."""
    if not path.is_file():
        raise InputError(f"there is no {kind} file at {path}")
    damaged = InputError(f"{path} is not an AirwayMFN {kind}, or it is damaged")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop(_HEADER).tobytes())
        found, version = header["format"], int(header["format_version"])
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged from error
    if found != f"airway-mfn {kind}":
        raise damaged
    if version > newest:
        raise InputError(
            f"{path} has {kind} format {version}, and this release reads up to {newest}. "
            "Upgrade AirwayMFN."
        )
    return header, arrays
