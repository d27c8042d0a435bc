"""The temporary folder through which Slicer and its child process hand each other their data.

Both sides are the same release and nothing here is kept, so these files carry no version.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import Settings
from airway_mfn._volume import Array, Volume
from airway_mfn.inference._tracking import Nodes
from airway_mfn.io._candidates_file import Findings, pack_findings, unpack_findings

Stage = Literal["classification", "smoothing", "inference", "analysis", "comparison", "export"]

_IMAGES = ("scan", "mask", "reference")


@dataclass(frozen=True)
class Request:
    """`model` is empty for the shipped one. `options` are those of an export."""

    stages: tuple[Stage, ...]
    settings: Settings
    model: str
    device: str
    threads: int | None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Data:
    """What stages take and give.

    `edges` and `edge_values` are the refined graph, or a comparison's lines and their kinds.
    `facts` are a result's provenance, a comparison's scores or an export's warnings.
    """

    scan: sitk.Image | None = None
    probability: Volume | None = None
    nodes: Nodes | None = None
    findings: Findings | None = None
    mask: sitk.Image | None = None
    reference: sitk.Image | None = None
    edges: Array | None = None
    edge_values: Array | None = None
    facts: dict[str, Any] = field(default_factory=dict)


def write_request(folder: Path, request: Request) -> None:
    (folder / "request.json").write_text(json.dumps(asdict(request)), encoding="utf-8")


def read_request(folder: Path) -> Request:
    fields = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    fields |= {"stages": tuple(fields["stages"]), "settings": Settings(**fields["settings"])}
    return Request(**fields)


def write_data(folder: Path, data: Data) -> None:
    folder.mkdir()
    for name in _IMAGES:
        if (image := getattr(data, name)) is not None:
            sitk.WriteImage(image, str(folder / f"{name}.mha"))
    if data.probability is not None:
        np.savez(folder / "probability.npz", **vars(data.probability))
    if data.nodes is not None:
        np.savez(folder / "nodes.npz", **vars(data.nodes))
    if data.findings is not None:
        (folder / "candidates.npz").write_bytes(pack_findings(data.findings))
    if data.edges is not None and data.edge_values is not None:
        np.savez(folder / "edges.npz", edges=data.edges, edge_values=data.edge_values)
    (folder / "facts.json").write_text(json.dumps(data.facts), encoding="utf-8")


def read_data(folder: Path) -> Data:
    probability, nodes, edges = (
        _arrays(folder / f"{name}.npz") for name in ("probability", "nodes", "edges")
    )
    paths = {name: folder / f"{name}.mha" for name in _IMAGES}
    packed = folder / "candidates.npz"
    return Data(
        probability=Volume(**probability) if probability else None,
        nodes=Nodes(**nodes) if nodes else None,
        findings=unpack_findings(packed.read_bytes(), "the result") if packed.exists() else None,
        facts=json.loads((folder / "facts.json").read_bytes()),
        **{name: sitk.ReadImage(str(path)) for name, path in paths.items() if path.exists()},
        **edges,
    )


def _arrays(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    with np.load(path) as archive:
        return {name: array if array.ndim else array.item() for name, array in archive.items()}


def append_event(folder: Path, **event: str | float) -> None:
    with (folder / "events").open("a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")


def read_events(folder: Path) -> dict[str, Any]:
    """The latest value of each key. A line that is still being written is left for next time."""
    path = folder / "events"
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return {key: value for line in lines for key, value in json.loads(line).items()}
