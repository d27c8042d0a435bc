"""pictures.npz: the views of the CT for a scan's page, which cannot be drawn without the scan.

Each is kept with what it shows, so that after a correction only those that still hold are used.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._errors import InputError
from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._volume import Sampler
from airway_mfn.io._archive import read_archive, write_archive
from airway_mfn.io.results._keeping import checksum
from airway_mfn.rendering.review._pictures import Pictures, draw_pictures
from airway_mfn.rendering.review._places import places_in

_FILE = "pictures.npz"
_KIND = "pictures"
_FORMAT_VERSION = 1


def write_pictures(folder: Path, outcome: Outcome, scan: sitk.Image) -> None:
    """For the result that is saved in `folder`."""
    pictures = draw_pictures(outcome, _hounsfield(scan, outcome))
    header = {"lobes_sha256": _lobes_in(folder), "places_mm": [*pictures.close_ups]}
    jpegs = [pictures.lobes, *pictures.close_ups.values()]
    arrays = {str(number): np.frombuffer(jpeg, np.uint8) for number, jpeg in enumerate(jpegs)}
    write_archive(folder / _FILE, _KIND, _FORMAT_VERSION, header, arrays)


def read_pictures(folder: Path) -> Pictures:
    """Without the lobes if they have changed since, and without any if the file is lost."""
    with suppress(InputError, KeyError):
        header, arrays = read_archive(folder / _FILE, _KIND, _FORMAT_VERSION)
        places = enumerate(header["places_mm"], 1)
        return Pictures(
            arrays["0"].tobytes() * (header["lobes_sha256"] == _lobes_in(folder)),
            {tuple(point): arrays[str(number)].tobytes() for number, point in places},
        )
    return Pictures(b"", {})


def lacks_pictures(folder: Path, document: Mapping[str, Any]) -> bool:
    pictures = read_pictures(folder)
    lacks_lobes = "lungs" in document.get("summary", {}) and not pictures.lobes
    return lacks_lobes or not all(map(pictures.close_up_of, places_in(document)))


def _hounsfield(scan: sitk.Image, outcome: Outcome) -> Sampler:
    """A batch knows its scans by their contents, so the grid is check enough."""
    is_alike = scan.GetSize() == outcome.candidates.lumen.shape[::-1]
    if not (is_alike and np.allclose(scan.GetOrigin(), outcome.frame.GetOrigin(), atol=0.01)):
        raise InputError("the scan does not lie on its result's grid")
    air = np.nanmedian(scan_sampler(scan, np.asarray)(outcome.tree.branches[0].points))
    return scan_sampler(scan, Calibration(float(air) + 1000).as_scanned.to_hounsfield)


def _lobes_in(folder: Path) -> str | None:
    return checksum(path) if (path := folder / "lobes.nii.gz").is_file() else None
