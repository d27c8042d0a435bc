"""Give ITK only paths that it gets right.

It aborts on a name that is not UTF-8, misreads any but ASCII on Windows, knows suffixes only in
lower case, and takes a NIfTI file's voxels from whichever file of that stem it finds first.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def plain_folder() -> Iterator[Path]:
    """A temporary one. The usual place for those lies under the user's name on Windows."""
    places = (tempfile.gettempdir(), os.environ.get("PUBLIC", ""), "/tmp")
    parent = next((each for each in places if each.isascii() and Path(each).is_absolute()), None)
    with tempfile.TemporaryDirectory(prefix="airway-mfn-", dir=parent) as folder:
        yield Path(folder)


@contextmanager
def under_names(files: Mapping[str, Path]) -> Iterator[Path]:
    """A folder that holds just these files, under these names."""
    with plain_folder() as folder:
        for name, path in files.items():
            try:
                (folder / name).symlink_to(path.absolute())
            except OSError:
                # Windows lets few users make links.
                shutil.copyfile(path, folder / name)
        yield folder


@contextmanager
def plain_path(path: Path) -> Iterator[str]:
    """For a file whose name does not matter."""
    if str(path).isascii():
        yield str(path)
    else:
        with under_names({"file": path}) as folder:
            yield str(folder / "file")
