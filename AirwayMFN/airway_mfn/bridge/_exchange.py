"""The temporary folder through which Slicer and its child process hand each other their data.

Both sides are the same release and nothing here is kept, so these files carry no version.
"""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import DEFAULTS, Settings
from airway_mfn.geometry._volume import Array, Volume
from airway_mfn.inference._tracking import Nodes
from airway_mfn.io.results._candidates_file import pack_candidates, unpack_candidates
from airway_mfn.planning._c_arm import CArm
from airway_mfn.planning._forks import Fork
from airway_mfn.planning._last_leg import LastLeg
from airway_mfn.planning._routes import Route
from airway_mfn.planning.target._lesion import Lesion
from airway_mfn.planning.target._needle import Needle
from airway_mfn.tree._candidates import Candidates

_IMAGES = ("scan", "probability", "mask", "reference", "lobes")
_ROUTE_PARTS = {
    kind.__name__: kind for kind in (Route, Fork, LastLeg, Lesion, Needle, CArm, Volume)
}


class Task(StrEnum):
    """The first three run the pipeline as far as that stage."""

    PROBABILITY = auto()
    NODES = auto()
    CANDIDATES = auto()
    ANALYSIS = auto()
    COMPARISON = auto()
    EXPORT = auto()
    PLAN = auto()


@dataclass(frozen=True)
class Request:
    """`model` is empty for the shipped one. Requests with one `scan_key` share stages' outputs."""

    task: Task
    settings: Settings = DEFAULTS
    model: str = ""
    device: str = "cpu"
    threads: int | None = None
    scan_key: str = ""
    with_probability: bool = False
    with_graph: bool = False
    with_lungs: bool = False


@dataclass(frozen=True)
class Data:
    """What tasks take and give.

    `lines_mm` (n, 2, 3) and `line_values` are the refined graph, or a comparison and its kinds.
    `facts` are a result's provenance, a comparison's scores, or an export's options or warnings.
    """

    scan: sitk.Image | None = None
    probability: sitk.Image | None = None
    nodes: Nodes | None = None
    candidates: Candidates | None = None
    mask: sitk.Image | None = None
    reference: sitk.Image | None = None
    lobes: sitk.Image | None = None
    lines_mm: Array | None = None
    line_values: Array | None = None
    route: Route | None = None
    facts: dict[str, Any] = field(default_factory=dict)


def write_request(folder: Path, request: Request) -> None:
    (folder / "request.json").write_text(json.dumps(asdict(request)), encoding="utf-8")


def read_request(folder: Path) -> Request:
    stored = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    return Request(
        **stored | {"task": Task(stored["task"]), "settings": Settings.of(stored["settings"])}
    )


def write_data(folder: Path, data: Data) -> None:
    folder.mkdir()
    for name in _IMAGES:
        if (image := getattr(data, name)) is not None:
            _write_image(folder / f"{name}.npz", image)
    if data.nodes is not None:
        np.savez(folder / "nodes.npz", **vars(data.nodes))
    if data.candidates is not None:
        (folder / "candidates.npz").write_bytes(pack_candidates(data.candidates))
    if data.lines_mm is not None and data.line_values is not None:
        np.savez(folder / "lines.npz", lines_mm=data.lines_mm, line_values=data.line_values)
    if data.route is not None:
        _write_route(folder, data.route)
    (folder / "facts.json").write_text(json.dumps(data.facts), encoding="utf-8")


def read_data(folder: Path) -> Data:
    nodes, packed = _arrays(folder / "nodes.npz"), folder / "candidates.npz"
    paths = {name: folder / f"{name}.npz" for name in _IMAGES}
    return Data(
        nodes=Nodes(**nodes) if nodes else None,
        candidates=unpack_candidates(packed.read_bytes(), "the result")
        if packed.exists()
        else None,
        route=_read_route(folder) if (folder / "route.json").exists() else None,
        facts=json.loads((folder / "facts.json").read_bytes()),
        **{name: _read_image(path) for name, path in paths.items() if path.exists()},
        **_arrays(folder / "lines.npz"),
    )


def _write_route(folder: Path, route: Route) -> None:
    """With its CT, and without the tree that it runs through."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            return {"kind": "array", "values": value.tolist()}
        if isinstance(value, sitk.Image):
            return {"kind": "scan"}
        own = {name: part for name, part in vars(value).items() if name != "_tree"}
        return {"kind": type(value).__name__, **own}

    (folder / "route.json").write_text(json.dumps(route, default=plain), encoding="utf-8")
    if route._scan is not None:
        _write_image(folder / "route.npz", route._scan)


def _read_route(folder: Path) -> Route:
    scan = _read_image(path) if (path := folder / "route.npz").exists() else None

    def tuples(value: Any) -> Any:
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    def part_of(stored: dict[str, Any]) -> Any:
        if (kind := stored.pop("kind")) in _ROUTE_PARTS:
            return _ROUTE_PARTS[kind](**{name: tuples(own) for name, own in stored.items()})
        return scan if kind == "scan" else np.array(stored["values"])

    return json.loads((folder / "route.json").read_bytes(), object_hook=part_of)


def _write_image(path: Path, image: sitk.Image) -> None:
    """Not by ITK, which misses a full disk, and on Windows a folder whose name is not ASCII."""
    geometry = [*image.GetOrigin(), *image.GetSpacing(), *image.GetDirection()]
    np.savez(path, values=sitk.GetArrayViewFromImage(image), geometry=geometry)


def _read_image(path: Path) -> sitk.Image:
    arrays = _arrays(path)
    image, geometry = sitk.GetImageFromArray(arrays["values"]), arrays["geometry"].tolist()
    image.SetOrigin(geometry[:3])
    image.SetSpacing(geometry[3:6])
    image.SetDirection(geometry[6:])
    return image


def _arrays(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    with np.load(path) as archive:
        return dict(archive)


def append_event(folder: Path, **event: str | float) -> None:
    with (folder / "events").open("a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")


def read_events(folder: Path) -> dict[str, Any]:
    """The latest value of each key. A line that is still being written is left for next time."""
    path = folder / "events"
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return {key: value for line in lines for key, value in json.loads(line).items()}
