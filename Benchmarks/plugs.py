"""Plug a scan's bronchi, and count the subtrees that are kept and the plugs that are scored."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

import airway_mfn
from airway_mfn.anatomy.lungs._lungs import Lungs, lungs_of
from airway_mfn.anatomy.lungs.figures._mucus import PERIPHERY_MM
from airway_mfn.geometry._polylines import arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.io.reading._images import read_volume
from airway_mfn.simulation._small_plugs import SCORED_RADII_MM, with_filled_bronchi, with_mucus_in
from airway_mfn.tree._branches import Branch, Tree, children_of, lineage, nearest_point
from copies import FOUND_MM, parser_for_unseen, thin_scans
from held_out import print_head, print_row

PLUGS, PLUG_MM, PLUGS_APART_MM = 15, (3, 15), 20
CORD_MM = 8


def chosen_plugs(tree: Tree, lungs: Lungs, rng: np.random.Generator) -> list[tuple[Branch, slice]]:
    """Where the score counts one, in bronchi that fork further on, and none behind another."""
    plugs: list[tuple[Branch, slice]] = []
    children = children_of(tree)
    for branch in (tree.branches[number] for number in rng.permutation(len(tree.branches))):
        length, along = rng.uniform(*PLUG_MM), arc_lengths(branch.points)
        is_sized = SCORED_RADII_MM[0] < np.median(branch.radii_mm) < SCORED_RADII_MM[1]
        is_free = not any(
            other in lineage(tree, branch.id)
            or branch in lineage(tree, other.id)
            or np.linalg.norm(other.points[0] - branch.points[0]) < PLUGS_APART_MM
            for other, _ in plugs
        )
        is_counted = branch.segment and lungs.depth_mm[branch._rows].min() > PERIPHERY_MM
        if children[branch.id] and is_sized and is_free and is_counted and along[-1] > length + 4:
            first, last = np.searchsorted(along, (along[-1] + np.array([-length, length])) / 2 + 1)
            plugs.append((branch, slice(first, last + 1)))
    return plugs[:PLUGS]


def spans_in(result: airway_mfn.Extraction) -> tuple[Array, Array]:
    """Their places, and whether each is marked, taken for a plug and scored."""
    spans = result.summary["mucus_plugs"]
    places = np.reshape([[span[f"{axis}_mm"] for axis in "xyz"] for span in spans], (-1, 3))
    return places, np.reshape([[True, own["is_plug"], own["is_scored"]] for own in spans], (-1, 3))


def filled_outcomes(after: airway_mfn.Extraction, starts_mm: Array) -> list[int]:
    places, kinds = spans_in(after)
    is_own = np.linalg.norm(starts_mm[:, None] - places, axis=2) < CORD_MM
    return [*(is_own @ kinds > 0).sum(axis=0).tolist(), int(kinds[~is_own.any(axis=0), 2].sum())]


def outcomes(after: airway_mfn.Extraction, plugs: list[tuple[Branch, slice]]) -> list[int]:
    """How many far ends are reached by way of their near one; and how many plugs are marked,
    taken for plugs and scored. Last come the plugs that were scored elsewhere.
    """
    (places, kinds), tree, rows = spans_in(after), after.tree, []
    is_drawn = np.zeros(len(places), bool)
    for branch, part in plugs:
        far, _, clearance = nearest_point(tree, branch.points[-1])
        way = np.concatenate([own.points for own in lineage(tree, far)])
        is_kept = clearance < FOUND_MM and KDTree(way).query(branch.points[0])[0] < 4
        is_drawn |= (is_own := KDTree(branch.points[part]).query(places)[0] < 4)
        rows.append([is_kept, *kinds[is_own].any(axis=0)])
    return [*np.sum(rows, axis=0).tolist(), int(kinds[~is_drawn, 2].sum())]


def main() -> None:
    options = parser_for_unseen(__doc__).parse_args()
    print_head("Scan", "Plugs", "Subtree kept", "Marked", "Taken for a plug", "Scored", "False")
    for path in thin_scans(options.data):
        scan = sitk.DICOMOrient(read_volume(path), "LPS")
        clear = airway_mfn.extract(scan, lungs=True, model=options.model)
        tree, lungs = clear.tree, lungs_of(clear._candidates)
        assert lungs
        for seed in range(4):
            plugs = chosen_plugs(tree, lungs, np.random.default_rng(seed))
            plugged = with_mucus_in(scan, [(b.points[own], b.radii_mm[own]) for b, own in plugs])
            found = airway_mfn.extract(plugged, lungs=True, model=options.model)
            print_row([path.stem, len(plugs), *outcomes(found, plugs)])
        filled, starts_mm = with_filled_bronchi(scan, tree, np.random.default_rng(0))
        found = airway_mfn.extract(filled, lungs=True, model=options.model)
        print_row(["Filled to their ends", len(starts_mm), "", *filled_outcomes(found, starts_mm)])


if __name__ == "__main__":
    main()
