"""A NIfTI file has two affines. Where they differ, Slicer may take one and nibabel the other.

Files that we write on that grid get both as they were, and so lie on the scan in every program.
"""

import gzip
import struct
from pathlib import Path
from typing import Any

# Where a NIfTI-1 header has its two codes.
_CODES_AT = 252
# Where it has the sform's three rows.
_ROWS_AT = 280


def restore_sform(path: Path, sform: dict[str, Any]) -> None:
    """`path` is a `.nii.gz` that ITK wrote, in this machine's byte order."""
    content = bytearray(gzip.decompress(path.read_bytes()))
    struct.pack_into("=2h", content, _CODES_AT, sform["qform_code"], sform["sform_code"])
    struct.pack_into("=12f", content, _ROWS_AT, *sform["rows"])
    path.write_bytes(gzip.compress(content, 1, mtime=0))
