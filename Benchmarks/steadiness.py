"""How far a result moves between versions of one scan: its joins, its plugs and its figures."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

import airway_mfn
from airway_mfn.anatomy.glossary._figure import Figure
from airway_mfn.anatomy.glossary._of_parts import BRONCHUS, LOBE
from airway_mfn.anatomy.glossary._of_scan import SCAN_FIGURES
from airway_mfn.anatomy.measuring._bronchi import named_bronchi
from airway_mfn.anatomy.naming._atlas import LOBES, SEGMENT_NAMES
from airway_mfn.geometry._volume import image_on
from airway_mfn.io.reading._images import read_volume
from airway_mfn.simulation._degrade import Degradation, averaged_to_slices, degrade, with_noise
from airway_mfn.simulation._motion import with_motion
from airway_mfn.tree._branches import Tree, all_points, first_points
from copies import FALSE_MM, FOUND_MM, Centerline, deepest_points, other_way
from held_out import print_head, print_row

FIGURES = (
    *("airway_count", "resolved_airway_count", "length_mm", "volume_ml", "pi10_mm"),
    *("airway_to_lung_ratio", "median_lumen_to_artery"),
)
Change = tuple[str, Figure, float]


def shifted(voxels: Sequence[float], scan: sitk.Image) -> sitk.Image:
    shift = sitk.TranslationTransform(3, np.multiply(voxels, scan.GetSpacing()).tolist())
    return sitk.Resample(scan, scan, shift, sitk.sitkBSpline, 0, sitk.sitkFloat32, True)


def with_values(change: Callable[..., Any]) -> Callable[[sitk.Image], sitk.Image]:
    def changed(scan: sitk.Image) -> sitk.Image:
        hu = np.maximum(sitk.GetArrayViewFromImage(scan), -1024).astype(np.float32)
        return image_on(scan, change(hu, scan.GetSpacing()[0], np.random.default_rng(0)))

    return changed


# Those that leave the scan as good as it was come first.
ALIKE: dict[str, Callable[[sitk.Image], sitk.Image]] = {
    "cropped": lambda scan: scan[1:, 1:, 3:],
    "shifted": partial(shifted, (0.5, 0.5, 0.5)),
    "shifted within slices": partial(shifted, (-0.5, -0.5, 0)),
    "shifted across slices": partial(shifted, (0, 0, -0.5)),
    "noisier": lambda scan: with_noise(scan, 25, np.random.default_rng(0)),
    "softer": with_values(lambda hu, mm, rng: degrade(hu, mm, Degradation(sharpness=-0.5), rng)),
}
WORSE = {
    "2.5 mm": lambda scan: averaged_to_slices(scan, 2.5),
    "moving": with_values(
        lambda hu, mm, rng: with_motion(hu, mm, np.linspace(14, -7, len(hu)).clip(0, 7), rng)
    ),
}


def result_of(scan: Callable[[], sitk.Image], folder: Path) -> airway_mfn.Extraction:
    if not folder.exists():
        airway_mfn.extract(scan(), lungs=True).save(folder)
    return airway_mfn.load(folder)


def other_names(tree: Tree, first: Tree) -> list[str]:
    """Those that only one tree has, and segments that agree on under half of the common points."""
    away, nearest = KDTree(all_points(first)[0]).query(all_points(tree)[0])
    own, usual = (
        np.repeat([b.segment or "" for b in each.branches], np.diff(first_points(each)))
        for each in (tree, first)
    )
    pairs = np.array([own, usual[nearest]])[:, away < FOUND_MM]
    moved = {n for n in SEGMENT_NAMES if 2 * (pairs == n).all(0).sum() < (pairs == n).any(0).sum()}
    names = ({branch.name or "" for branch in each.branches} for each in (tree, first))
    return sorted(moved | set.symmetric_difference(*names))


def lobar_forks_moved_mm(tree: Tree, first: Tree) -> list[float]:
    """Less the shift that they share."""
    own, usual = ({b.name: b.points[0] for b in each.branches[::-1]} for each in (tree, first))
    steps = np.array([own[name] - usual[name] for name in LOBES if name in own and name in usual])
    return list(np.linalg.norm(steps - np.median(steps, axis=0), axis=1))


def row_of(result: airway_mfn.Extraction, first: airway_mfn.Extraction) -> list[object]:
    line, usual = Centerline.of(result.tree), Centerline.of(first.tree)
    figures = np.array([[own.summary[name] for name in FIGURES] for own in (result, first)], float)
    lobes = np.array(
        [
            [row["volume_ml"] for row in own.summary["lungs"]["by_lobe"].values()]
            for own in (result, first)
        ],
        float,
    )
    return [
        other_way(result.tree, first.tree),
        usual.percent(usual.near(line.points_mm, FOUND_MM)),
        line.percent(~line.near(deepest_points(first._outcome), FALSE_MM)),
        result.summary["mucus_score"],
        result.verdict,
        " ".join(other_names(result.tree, first.tree)),
        max(lobar_forks_moved_mm(result.tree, first.tree)),
        *(100 * figures[0] / figures[1] - 100).tolist(),
        float(np.nanmax(np.abs(100 * lobes[0] / lobes[1] - 100))),
    ]


def changes(result: airway_mfn.Extraction, first: airway_mfn.Extraction) -> Iterator[Change]:
    """Of each figure that has a limit, wherever both results have a value."""
    documents = [{"summary": own.summary} for own in (first, result)]
    pairs = [(key, own, [*map(own.value_in, documents)]) for key, own in SCAN_FIGURES.items()]
    before, after = (
        {
            row["bronchus"]: row
            for row in named_bronchi(
                [
                    vars(branch) | {"length_mm": branch.length_mm, "measurements": measured}
                    for branch, measured in zip(own.tree.branches, own.measurements, strict=True)
                ]
            )
        }
        for own in (first, result)
    )
    pairs += [
        (f"A bronchus's {key}", own, [before[name][key], after[name][key]])
        for name in before.keys() & after.keys()
        for key, own in BRONCHUS.items()
    ]
    lobes = [own.summary["lungs"]["by_lobe"] for own in (first, result)]
    pairs += [
        (f"A lobe's {key}", own, [each[lobe].get(key) for each in lobes])
        for lobe in lobes[0]
        for key, own in LOBE.items()
    ]
    for name, figure, values in pairs:
        if figure.limit and None not in values and (values[0] or not figure.limit.is_relative):
            yield name, figure, figure.limit.change(*values)


def print_limits(found: Sequence[Change]) -> None:
    print()
    print_head("Figure", "Pairs", "95th percentile", "Largest", "Its limit")
    for name, figure in {name: figure for name, figure, _ in found}.items():
        own = [change for other, _, change in found if other == name]
        usual, largest = np.percentile(own, (95, 100))
        print_row([name, len(own), f"{usual:.2f}", f"{largest:.2f}", figure.limit_words])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, nargs="+", help="with thin slices")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a run resumes from here")
    options = parser.parse_args()
    titles = "Tips by another way", "Found, %", "False, %", "Mucus score", "Verdict", "Other names"
    changed = "Worst lobar fork, mm", *(f"{name}, %" for name in FIGURES), "Worst lobe's volume, %"
    print_head("Scan", *titles, *changed)
    found: list[Change] = []
    for path in options.scans:
        scan = sitk.DICOMOrient(read_volume(path), "LPS")
        first = result_of(partial(sitk.Image, scan), options.output / path.stem)
        print_row([path.stem, *row_of(first, first)])
        for name, change in (ALIKE | WORSE).items():
            result = result_of(partial(change, scan), options.output / f"{path.stem} {name}")
            print_row([name, *row_of(result, first)])
            found += changes(result, first) if name in ALIKE else []
    print_limits(found)


if __name__ == "__main__":
    main()
