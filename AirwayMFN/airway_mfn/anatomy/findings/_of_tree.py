"""Say what may be wrong with a tree, so that a wrong one is never silent."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from airway_mfn._findings import Code, Finding
from airway_mfn.anatomy.findings import _limits as limits
from airway_mfn.anatomy.findings._review import closed_places
from airway_mfn.anatomy.measuring._measurements import Measured
from airway_mfn.anatomy.naming._naming import Naming
from airway_mfn.anatomy.naming._posture import roll_deg, subtree_sums
from airway_mfn.geometry._polylines import along_polyline, arc_lengths
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Branch, Tree, all_points, lengths_below_mm, sections

_FLIPS = {
    (True, True): "The patient lies the other way up from what the header says, as when a prone "
    "scan is marked supine",
    (False, True): "The airways run forwards where they should run backwards, so front and back "
    "seem swapped",
    (True, False): "The airways are a mirror image of the usual ones. Unless the patient's organs "
    "are mirrored, the scan has left and right swapped",
}
_ON_THE_WAY = "crosses", "blocked there, or wrongly joined"
_AT_AN_END = "ends in", "filled from there on"


def placed(point_mm: Array) -> str:
    """A branch's number changes with the sensitivity, and its place does not."""
    return "at ({:.0f}, {:.0f}, {:.0f})".format(*np.round(point_mm) + 0.0)


def size_findings(tree: Tree) -> Iterator[Finding]:
    if (count := len(tree.branches)) < limits.FEW_BRANCHES:
        code = Code.NO_TREE if count < limits.NO_TREE_BRANCHES else Code.FEW_BRANCHES
        yield Finding(code, f"Few branches were found ({count}). Check the preview.")
    if (length_mm := tree.branches[0].length_mm) < limits.SHORT_TRACHEA_MM:
        message = f"The trachea is only {length_mm:.0f} mm long. Generations may be miscounted."
        yield Finding(Code.SHORT_TRACHEA, message, tuple(tree.branches[0].points[-1]))


def orientation_findings(naming: Naming) -> Iterator[Finding]:
    seen = _FLIPS.get((bool(naming.flip[0] < 0), bool(naming.flip[1] < 0)))
    if abs(roll_deg(naming.tree)) > limits.ON_THE_SIDE_DEG:
        seen = "One lung lies in front of the other"
    if seen:
        message = f"{seen}. Check the scan's orientation. The names follow the anatomy."
        yield Finding(Code.ORIENTATION, message)


def narrowings(tree: Tree, measured: Sequence[Measured]) -> Iterator[Finding]:
    """A side branch starts in its parent's lumen, so only its own sections tell its width."""
    is_trunk = subtree_sums(tree, np.array([int(bool(b.name)) for b in tree.branches])) > 0
    for branch, own in zip(tree.branches, measured, strict=True):
        lost = own.values["stenosis_percent"] or 0
        if branch.segment or lost <= limits.NARROWED_PERCENT:
            continue
        diameters_mm = 2 * branch.radii_mm if is_trunk[branch.id] else sections(branch)[:, 0]
        if (diameters_mm > limits.CENTRAL_MM).any():
            at_mm = np.array([own.values["narrowest_at_mm"]])
            (point_mm,) = along_polyline(branch.points, arc_lengths(branch.points), at_mm)
            yield Finding(
                Code.NARROWED,
                f"{_called(branch)} is narrowed {placed(point_mm)}: it loses {lost:.0f}% of its "
                "area. The cause may be a stenosis, a collapse or mucus.",
                tuple(point_mm),
            )


def closed_spans(tree: Tree) -> Iterator[Finding]:
    """A plug in a small airway does not make the whole tree need checking."""
    below_mm = lengths_below_mm(tree)
    for branch in tree.branches:
        is_large = below_mm[branch.id] > limits.CLOSED_SHARE * below_mm[0] or not branch.segment
        for place, closed_mm, is_end in closed_places(branch, below_mm[branch.id]):
            point_mm = branch.points[place]
            verb, cause = _AT_AN_END if is_end else _ON_THE_WAY
            yield Finding(
                Code.CLOSED_BRONCHUS if is_large else Code.CLOSED_TWIG,
                f"{_called(branch)} {verb} {closed_mm:.0f} mm {placed(point_mm)} where no open "
                f"lumen is seen. It may be {cause}.",
                tuple(point_mm),
            )


def unserved_lung(tree: Tree, lung_mm: Array) -> Iterator[Finding]:
    if not len(lung_mm):
        return
    away = KDTree(all_points(tree)[0][::4]).query(lung_mm)[0]
    far_mm = np.clip(limits.FAR_TIMES * np.percentile(away, 20), *limits.FAR_MM)
    if (share := float(np.mean(away > far_mm))) > limits.UNSERVED_SHARE:
        message = (
            f"{share:.0%} of the lung lies over {far_mm:.0f} mm from any airway that was found, "
            "so branches may be missing there."
        )
        yield Finding(Code.UNSERVED_LUNG, message, tuple(lung_mm[away.argmax()]))


def _called(branch: Branch) -> str:
    if branch.name:
        return "The trachea" if branch.parent is None else f"A bronchus ({branch.name})"
    where = branch.subsegment or branch.segment or branch.lobe
    return f"A branch of {where}" if where else "An unnamed branch"
