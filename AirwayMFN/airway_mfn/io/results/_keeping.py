"""Write into a result folder without losing what its user made, or leaving what is out of date.

`written.json` has the checksum of each file that we wrote there, and which tree it shows.
"""

import hashlib
import itertools
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from airway_mfn._notice import RESULT_FORMAT
from airway_mfn.io._staging import files_in, locked, staged_folder
from airway_mfn.io.results._lung_files import LUNG_FILES

_RECORD = "written.json"
_CASE = "cfd"
_EXPORTS = (
    *("airways.stl", "centerlines.vtk", "report.html", "airways-by-*.seg.nrrd"),
    *("airways-hollow.stl", "cfd/airways.stl", "cfd/outlets.csv"),
    *("route.json", "route.mrk.json", "plan.html"),
    *("cfd/layers.msh", "cfd/airways.geo", "cfd/Allrun", "cfd/0/[Up]", "cfd/constant/*Properties"),
    *("cfd/system/controlDict", "cfd/system/fvS*", "airflow.json", "airflow.csv", "airflow.png"),
    *("dicom/seg.dcm", "dicom/sr.dcm", "comparison.json", "comparison.csv", "comparison.html"),
)


@contextmanager
def result_files(
    folder: Path,
    tree_id: str,
    notes: list[str],
    *,
    why_to_keep: Callable[[], str] = str,
    renewed: str = "",
) -> Iterator[Path]:
    """Yield an empty folder, whose files then move into `folder`. `notes` say what made way.

    `why_to_keep` gives, under the lock, any reason not to replace the result that is there.
    In the subfolder `renewed`, our earlier files go even if none takes their place.
    """
    aside: dict[str, Path] = {}
    with locked(folder), staged_folder(folder, aside) as staging:
        yield staging
        known = _read_record(folder)
        new = {name: checksum(staging / name) for name in files_in(staging)}
        if renewed:
            known = _without_leftovers(folder, known, f"{renewed}/", new)
        clashing = [name for name in new if (folder / name).is_file()]
        reasons = {
            "was not written by this release, or was edited since": [
                name
                for name in clashing
                if checksum(folder / name) not in (known.get(name, {}).get("sha256"), new[name])
            ]
        }
        if "tree.json" in clashing:
            if reason := why_to_keep():
                reasons = {reason: clashing}
            reasons["showed an earlier tree"] = _outdated(folder, known, tree_id)
            reasons["belongs to an earlier result's lungs"] = [
                name
                for name in LUNG_FILES
                if name in known and name not in new and (folder / name).is_file()
            ]
        kept = next(p for n in itertools.count(1) if not (p := folder / f"earlier-{n}").exists())
        aside |= {name: kept / name for names in reasons.values() for name in names}
        renewals = [name for name in new if new[name] != known.get(name, {}).get("sha256")]
        if case := _outdated_case(folder, known, [*aside, *renewals]):
            aside |= {name: kept / name for name in case}
            reasons["held work on an earlier mesh or flow, such as a solution"] = [_CASE]
        files = {name: entry for name, entry in known.items() if name not in aside}
        files |= {name: {"sha256": new[name], "tree": tree_id} for name in new}
        record = {"format_version": RESULT_FORMAT, "files": files}
        (staging / _RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
    # OpenFOAM would take an empty folder for a time step.
    for path in sorted((folder / _CASE).rglob("*/"), reverse=True) if case else ():
        with suppress(OSError):
            path.rmdir()
    notes += [
        f"Moved to {kept}, since it {reason}: {', '.join(names)}."
        for reason, names in reasons.items()
        if names
    ]


def shows_tree(folder: Path, name: str, tree_id: str) -> bool:
    """Whether that file is there, as we wrote it for this tree."""
    path = folder / name
    written = _read_record(folder).get(name)
    return path.is_file() and written == {"sha256": checksum(path), "tree": tree_id}


def is_as_written(folder: Path, name: str) -> bool:
    path = folder / name
    return path.is_file() and _read_record(folder).get(name, {}).get("sha256") == checksum(path)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _without_leftovers(
    folder: Path, known: dict[str, Any], prefix: str, new: Collection[str]
) -> dict[str, Any]:
    """A page under a scan's earlier name could still name its patient. Edited files stay."""
    there = {path.relative_to(folder).as_posix() for path in (folder / prefix).rglob("*")}
    left = {name for name in known if name.startswith(prefix) and name not in new}
    for name in left & there:
        if checksum(folder / name) == known[name].get("sha256"):
            (folder / name).unlink()
            with suppress(OSError):
                (folder / name).parent.rmdir()
    return {name: entry for name, entry in known.items() if name not in left}


def _outdated(folder: Path, known: dict[str, Any], tree_id: str) -> list[str]:
    names = (p.relative_to(folder).as_posix() for each in _EXPORTS for p in folder.glob(each))
    return sorted(name for name in names if known.get(name, {}).get("tree") != tree_id)


def _outdated_case(folder: Path, known: dict[str, Any], changing: Collection[str]) -> list[str]:
    """All its files, if some of them change and others have been made from them."""
    if not any(name.startswith(f"{_CASE}/") for name in changing):
        return []
    names = [f"{_CASE}/{name}" for name in files_in(folder / _CASE)]
    return names if f"{_CASE}/airways.stl" in names and set(names) - set(known) else []


def _read_record(folder: Path) -> dict[str, Any]:
    """Without a sound one, no file is known to be ours."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        files = json.loads((folder / _RECORD).read_bytes())["files"]
        return {name: dict(entry) for name, entry in files.items()}
    return {}
