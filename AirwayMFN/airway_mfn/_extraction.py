"""The result of an extraction."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from airway_mfn._volume import Volume
from airway_mfn.anatomy._tree import Tree
from airway_mfn.io._preview import write_preview
from airway_mfn.io._result_files import write_branch_table, write_image, write_tree
from airway_mfn.io._slicer_files import write_centerlines, write_segmentation
from airway_mfn.io._staging import staged_folder


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction:
    """What `extract` returns. `mask` is 0 or 1, on exactly the scan's grid."""

    tree: Tree = field(repr=False)
    mask: sitk.Image = field(repr=False)
    warnings: tuple[str, ...]
    provenance: dict[str, Any]
    _hu: Volume = field(repr=False)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result's files into `folder`: all of them, or on failure none."""
        with staged_folder(Path(folder)) as staging:
            write_result(self, staging)


def write_result(result: Extraction, folder: Path) -> None:
    write_image(folder / "mask.nii.gz", result.mask)
    write_tree(folder / "tree.json", result.tree, result.warnings, result.provenance)
    write_branch_table(folder / "branches.csv", result.tree)
    write_segmentation(folder / "airways.seg.nrrd", result.mask)
    write_centerlines(folder / "centerlines.mrk.json", result.tree)
    write_preview(
        folder / "preview.png", result._hu, result.mask, result.tree, len(result.warnings)
    )
