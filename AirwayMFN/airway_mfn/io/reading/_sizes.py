"""How large a scan is, from its headers alone."""

import math
import zipfile
from contextlib import suppress
from pathlib import Path

from airway_mfn._errors import InputError
from airway_mfn.io.reading._dicom import stacks_of
from airway_mfn.io.reading._dicom_headers import frames_in
from airway_mfn.io.reading._folders import files_below, folder_meant_by, volume_files, volume_suffix
from airway_mfn.io.reading._images import stacks_with
from airway_mfn.io.reading._volume_files import bytes_of

# Hounsfield units fit 16 bits.
_DICOM_VOXEL_BYTES = 2


def scan_bytes(path: Path) -> int:
    """Of its largest volume, once read. 0 if it cannot be read, which reading it will explain."""
    with suppress(OSError, RuntimeError, InputError, zipfile.BadZipFile):
        if path.is_file() and path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                return sum(member.file_size for member in archive.infolist())
        if folder := folder_meant_by(path):
            files = files_below(folder)
            stacks = stacks_of(frames_in(own for own in files if not volume_suffix(own)))
            volumes = volume_files(files)
        else:
            stacks = stacks_with(path)
            volumes = [] if stacks else [path]
        of_stacks = (_DICOM_VOXEL_BYTES * math.prod(stack.size) for stack in stacks)
        return max([*of_stacks, *map(bytes_of, volumes)], default=0)
    return 0
