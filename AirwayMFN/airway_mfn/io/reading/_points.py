"""Points as users give them: numbers in LPS or RAS, or a Slicer point list."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from airway_mfn._errors import InputError, private
from airway_mfn.geometry._volume import Array, checked_point

PointSource: TypeAlias = Sequence[float] | str | os.PathLike[str]

_SIGNS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}


def is_point_list(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def lps_point(source: PointSource, name: str = "point", *, ras: bool | None = False) -> Array:
    """A point list states its own frame, and `ras` does not apply to it."""
    if not isinstance(source, str | os.PathLike):
        return checked_point(source, name) * _SIGNS["RAS" if ras else "LPS"]
    if len(points := read_point_list(Path(source))) > 1:
        raise InputError(
            f"{private(source)} holds {len(points)} points, and the {private(name)} is one"
        )
    return points[0]


def lps_points(source: Sequence[PointSource] | str | os.PathLike[str], *, ras: bool) -> Array:
    if isinstance(source, str | os.PathLike):
        return read_point_list(Path(source))
    return np.reshape([lps_point(point, ras=ras) for point in source], (-1, 3))


def read_point_list(path: Path) -> Array:
    """(n, 3) in LPS millimetres, from a `.mrk.json`."""
    try:
        points = [
            np.multiply(point["position"], _SIGNS[markup.get("coordinateSystem", "LPS")])
            for markup in json.loads(path.read_bytes())["markups"]
            for point in markup.get("controlPoints", [])
            if point.get("positionStatus", "defined") == "defined"
        ]
    except OSError as error:
        raise InputError(f"cannot read {private(path)}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{private(path)} is not a Slicer point list (.mrk.json)") from error
    if not points:
        raise InputError(f"{private(path)} holds no point")
    return np.array([checked_point(point.tolist()) for point in points])
