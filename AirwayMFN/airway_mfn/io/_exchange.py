"""The temporary folder through which Slicer and its child process hand each other their data.

Both sides are the same release and nothing here is kept, so these files carry no version.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk

from airway_mfn._settings import Settings
from airway_mfn._volume import Array, Volume
from airway_mfn.anatomy._tree import Tree
from airway_mfn.inference._tracking import Nodes
from airway_mfn.io._result_files import read_tree, write_tree

Stage = Literal["classification", "smoothing", "inference"]


@dataclass(frozen=True)
class Request:
    """`model` is empty for the shipped one."""

    stages: tuple[Stage, ...]
    settings: Settings
    model: str
    device: str
    threads: int | None


@dataclass(frozen=True)
class Traced:
    """`mask` is (k, j, i) on the scan's grid."""

    tree: Tree
    warnings: tuple[str, ...]
    provenance: dict[str, Any]
    mask: Array
    edges: Array
    edge_probability: Array


@dataclass(frozen=True)
class Data:
    """What stages take and give."""

    scan: sitk.Image | None = None
    probability: Volume | None = None
    nodes: Nodes | None = None
    traced: Traced | None = None


def write_request(folder: Path, request: Request) -> None:
    (folder / "request.json").write_text(json.dumps(asdict(request)), encoding="utf-8")


def read_request(folder: Path) -> Request:
    fields = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    return Request(**{**fields, "settings": Settings(**fields["settings"])})


def write_data(folder: Path, data: Data) -> None:
    folder.mkdir()
    if data.scan is not None:
        sitk.WriteImage(data.scan, str(folder / "scan.mha"))
    if data.probability is not None:
        np.savez(folder / "probability.npz", **vars(data.probability))
    if data.nodes is not None:
        np.savez(folder / "nodes.npz", **vars(data.nodes))
    if (traced := data.traced) is not None:
        write_tree(folder / "tree.json", traced.tree, traced.warnings, traced.provenance)
        np.savez(
            folder / "traced.npz",
            mask=traced.mask,
            edges=traced.edges,
            edge_probability=traced.edge_probability,
        )


def read_data(folder: Path) -> Data:
    probability, nodes, traced = (
        _arrays(folder / f"{name}.npz") for name in ("probability", "nodes", "traced")
    )
    return Data(
        sitk.ReadImage(str(folder / "scan.mha")) if (folder / "scan.mha").exists() else None,
        Volume(**probability) if probability else None,
        Nodes(**nodes) if nodes else None,
        Traced(*read_tree(folder / "tree.json"), **traced) if traced else None,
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
