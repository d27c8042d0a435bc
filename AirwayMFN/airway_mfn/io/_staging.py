"""Write files so that they appear all together or not at all, even if the process is killed."""

import json
import secrets
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from airway_mfn._errors import InputError, private
from airway_mfn.io._lock import holding

_PREFIX = ".airway-mfn-"
# It appears once all the new files are whole, and lists the moves that put them in place.
_JOURNAL = "moves.json"
_PAUSES_SECONDS = (0.05, 0.2, 0.5, 1.0)


def check_writable(folder: Path) -> None:
    """Fail now, before the work, if files could not be put into `folder`. Leaves no trace."""
    with _naming_write_errors(folder):
        _new_scratch(folder).rmdir()


@contextmanager
def staged_folder(folder: Path, aside: Mapping[str, Path] | None = None) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` if the block succeeds.

    Other files in `folder` are left alone. Those named in `aside` by then first move there.
    """
    with _naming_write_errors(folder):
        scratch = _new_scratch(folder)
        try:
            (new := scratch / "new").mkdir()
            yield new
            if folder.exists():
                _replace_files(scratch, folder, aside or {})
            else:
                folder.parent.mkdir(parents=True, exist_ok=True)
                _move(new, folder)
        finally:
            _discard(scratch)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Against our other processes. One that died frees its lock, and its save is finished here."""
    if not folder.is_dir():
        yield
        return
    with ExitStack() as stack:
        with _naming_write_errors(folder):
            if not stack.enter_context(holding(folder.resolve() / f"{_PREFIX}lock", wait=wait)):
                raise InputError(
                    f"another run is writing to {private(folder, 'the folder')}. Wait, or choose "
                    "another folder."
                )
            for journal in _journals_in(folder):
                _move_in(journal.parent, folder, json.loads(journal.read_bytes()))
                _discard(journal.parent)
        yield


def finish_saving(folder: Path) -> None:
    """Before reading: wait for a save that is under way, or finish one that was killed."""
    if _journals_in(folder):
        with locked(folder):
            pass


def remove_scratch(*folders: Path) -> None:
    """What killed processes left there, except saves that can be finished. None may still run."""
    for scratch in [each for folder in folders for each in folder.glob(f"{_PREFIX}*")]:
        if scratch.is_dir() and not (scratch / _JOURNAL).exists():
            _discard(scratch)


def files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _new_scratch(folder: Path) -> Path:
    """Not by `mkdtemp`: on Windows only their owner could read the files that were made there."""
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    (scratch := nearest / f"{_PREFIX}{secrets.token_hex(6)}").mkdir()
    return scratch


def _journals_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_PREFIX}*/{_JOURNAL}"))


def _discard(scratch: Path) -> None:
    (scratch / _JOURNAL).unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)


def _replace_files(scratch: Path, folder: Path, aside: Mapping[str, Path]) -> None:
    new, old = scratch / "new", scratch / "old"
    names = files_in(new)
    for name in names:
        (old / name).parent.mkdir(parents=True, exist_ok=True)
        if (folder / name).is_dir():
            raise InputError(f"cannot write {private(folder / name)}: a folder has that name")
        if (folder / name).exists() and name not in aside:
            shutil.copy2(folder / name, old / name)
    places = {name: place.relative_to(folder).as_posix() for name, place in aside.items()}
    if len(names) + len(places) > 1:
        (scratch / "unfinished").write_text(json.dumps(places), encoding="utf-8")
        _move(scratch / "unfinished", scratch / _JOURNAL)
    try:
        _move_in(scratch, folder, places)
    except BaseException:
        # By way of `new`, so that a kill during this too leaves a save that can be finished.
        for name in (name for name in names if not (new / name).exists()):
            _move(folder / name, new / name)
            if (old / name).exists():
                _move(old / name, folder / name)
        for name, place in aside.items():
            with suppress(OSError):
                place.rename(folder / name)
            with suppress(OSError):
                place.parent.rmdir()
        raise


def _move_in(scratch: Path, folder: Path, aside: Mapping[str, str]) -> None:
    """It can be repeated from any point."""
    for name, place in aside.items():
        if (folder / name).exists() and not (folder / place).exists():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            _move(folder / name, folder / place)
    for name in files_in(scratch / "new"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _move(scratch / "new" / name, folder / name)


def _move(source: Path, target: Path) -> None:
    """Windows moves no file that is open, and virus scanners open each new one for a moment."""
    for pause in _PAUSES_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


@contextmanager
def _naming_write_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or private(error, "it could not be written")
        if sys.platform == "win32" and isinstance(error, PermissionError) and error.filename2:
            name = private(Path(error.filename2).name, "a file")
            cause = f"{name} is open in another program, or is read-only. Close it, and try again."
        raise InputError(f"cannot write to {private(folder, 'the folder')}: {cause}") from error
