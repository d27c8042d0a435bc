"""What has become of each lobe, by the tree and, where they were surveyed, by the lungs."""

from collections.abc import Collection, Iterator

from airway_mfn._findings import Code, Finding
from airway_mfn.anatomy.findings import _limits as limits
from airway_mfn.anatomy.findings._of_tree import placed
from airway_mfn.anatomy.lungs._division import Division
from airway_mfn.anatomy.lungs._parts import FISSURES, SIDES, Part
from airway_mfn.anatomy.lungs.figures._valves import completeness_percent
from airway_mfn.anatomy.naming._atlas import LOBE_WORDS, LOBES
from airway_mfn.anatomy.naming._naming import Naming


def lobe_findings(
    naming: Naming,
    without_airways: Collection[str],
    absent: Collection[str],
    lungs: Division | None,
) -> Iterator[Finding]:
    tree = naming.tree
    missing = [lobe for lobe in without_airways if lobe not in absent]
    if len(missing) > limits.MOST_MISSING_LOBES:
        count = len(LOBES) - len(without_airways)
        yield Finding(Code.NO_LOBES, f"{'Only one' if count else 'No'} lobe could be named.")
        return
    for side in SIDES:
        if all(lobe in missing for lobe in LOBES if Part.of(lobe).side == side):
            rest = "It may be removed, blocked or collapsed."
            message = f"No airways lie in the patient's {side} lung. {rest}"
            yield Finding(Code.LUNG_MISSING, message)
    for lobe in LOBES:
        bronchus = next((branch for branch in tree.branches if branch.lobe == lobe), None)
        point_mm = None if bronchus is None else bronchus.points[-1]
        left = "no bronchus" if point_mm is None else f"only a stump, {placed(point_mm)}"
        said: tuple[Code, str] | None = None
        if lobe in absent:
            said = Code.LOBE_DECLARED_ABSENT, "is absent, as declared."
        elif lungs and lobe in lungs.airless:
            rest = "The scan does not show where that ends, so its volume is an estimate."
            said = (
                Code.LOBE_AIRLESS,
                f"is collapsed or consolidated, and includes solid tissue. {rest}",
            )
        elif lobe in missing and lungs and lungs.volume_ml(lobe):
            rest = "It is blocked, or its airways were missed, and its volume is an estimate."
            said = Code.LOBE_BLOCKED, f"has {left}, though there is lung in its place. {rest}"
        elif lobe in missing and lungs:
            rest = "It has been removed, or is wholly collapsed, or its bronchus was missed."
            said = Code.LOBE_MISSING, f"has {left}, and no lung is counted as its own. {rest}"
        elif lobe in missing:
            rest = "It may be removed, blocked or collapsed, or have been missed."
            said = Code.LOBE_MISSING, f"has {left}. {rest}"
        elif (belief := naming.beliefs.get(lobe, 1)) < limits.SURE_BELIEF:
            rest = f"The belief in its name is only {belief:.2f}."
            said = Code.LOBE_UNSURE, f"may be named wrongly. {rest}"
        if said:
            point = None if point_mm is None else tuple(point_mm)
            yield Finding(said[0], f"{_called(lobe)} {said[1]}", point)
    if lungs and not (missing or absent or lungs.airless):
        yield from _shares(lungs)
    if lungs:
        yield from _unseen_fissures(lungs, without_airways)


def _unseen_fissures(lungs: Division, missing: Collection[str]) -> Iterator[Finding]:
    for name, rough_share in lungs.fissures_seen.items():
        percent = completeness_percent(lungs, *FISSURES[name], missing)
        share = rough_share if isinstance(percent, str) else percent / 100
        if share < limits.FISSURE_SEEN_SHARE:
            yield Finding(
                Code.FISSURE_UNSEEN,
                f"The {name} fissure is seen along only {share:.0%} of its border. The rest of "
                "that border is estimated from the airways and vessels.",
            )


def _shares(lungs: Division) -> Iterator[Finding]:
    """Only of five whole lobes, since one that is lost changes all the others'."""
    whole_ml = sum(map(lungs.volume_ml, LOBES))
    for lobe, (mean, deviation) in limits.LOBE_PERCENT.items():
        percent = 100 * lungs.volume_ml(lobe) / whole_ml
        if abs(percent - mean) > limits.LOBE_SHARE_DEVIATIONS * deviation:
            yield Finding(
                Code.LOBE_SHARE,
                f"{_called(lobe)} has {percent:.0f}% of the lungs' volume, where {mean:.0f}% is "
                "usual. It is shrunken or swollen, or its border is wrong.",
            )


def _called(lobe: str) -> str:
    return f"The {LOBE_WORDS[lobe]} ({lobe})"
