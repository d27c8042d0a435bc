"""What an unfinished training run keeps on disk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from airway_mfn._errors import InputError
from airway_mfn.geometry._volume import Array
from airway_mfn.io._archive import read_archive, write_archive
from airway_mfn.training.labels._cases import Case

_KIND = "checkpoint"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """One archive per stage in `folder`; `run` identifies the data and settings behind them."""

    folder: Path
    run: str

    def load(self, stage: str) -> dict[str, Array]:
        """The stage's arrays, or none if it has not been saved."""
        path = self.folder / f"{stage}.npz"
        if not path.exists():
            return {}
        header, arrays = read_archive(path, _KIND, _FORMAT_VERSION)
        if header["run"] != self.run:
            raise InputError(
                f"{self.folder} belongs to a training run with other scans or settings. "
                "Repeat that run's options to resume it, or delete the folder to start again."
            )
        return arrays

    def save(self, stage: str, arrays: Mapping[str, Array]) -> None:
        path = self.folder / f"{stage}.npz"
        write_archive(path, _KIND, _FORMAT_VERSION, {"run": self.run}, arrays)


def open_checkpoint(
    model_path: Path, cases: Sequence[Case], steps: int, seed: int, others: Sequence[str] = ()
) -> Checkpoint:
    """`others` are the digests of whatever else the run starts from."""
    run = json.dumps([[case.digest() for case in cases], steps, seed, *others])
    return Checkpoint(model_path.with_name(f"{model_path.name}.checkpoint"), run)
