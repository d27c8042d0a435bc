"""A steady flow into the tree: its resistance, and what each branch and lobe gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from airway_mfn._errors import InputError
from airway_mfn._settings import QUIET_FLOW_L_PER_S, check_range
from airway_mfn.airflow._air import PA_PER_CMH2O
from airway_mfn.airflow._changes import Change, changed
from airway_mfn.airflow._ducts import Calibre, Duct, ducts_of
from airway_mfn.airflow._network import Solution, resistors_of, solved, unseen_beyond
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.naming._atlas import LOBES
from airway_mfn.geometry._volume import Array
from airway_mfn.meshing._supply import Supply, supply_of
from airway_mfn.tree._branches import Tree, children_of

# On thicker slices a segmental bronchus is too few voxels across to be measured.
_THICKEST_MM = 3.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Airflow:
    """What `Extraction.airflow` returns. Docs/airflow.md defines each figure.

    `branches` has a row for each branch of the tree, and `by_lobe` one for each lobe that has
    airways. After `changes`, `before` is the airflow without them.
    """

    flow_l_per_s: float
    resistance_cmh2o_s_per_l: float
    pressure_drop_pa: float
    modelled_percent: float
    share_of: str
    by_lobe: dict[str, dict[str, float | None]]
    branches: tuple[dict[str, Any], ...] = field(repr=False)
    warnings: tuple[str, ...]
    changes: tuple[Change, ...] = ()
    before: "Airflow | None" = field(default=None, repr=False)
    _tree: Tree = field(repr=False)


def states_of(airflow: Airflow) -> list[Airflow]:
    """Before and after its changes; or, without any, itself alone."""
    return [airflow.before, airflow] if airflow.before else [airflow]


def airflow_of(
    outcome: Outcome, flow_l_per_s: float = QUIET_FLOW_L_PER_S, changes: Sequence[Change] = ()
) -> Airflow:
    check_range("flow_l_per_s", flow_l_per_s)
    supply = supply_of(outcome)
    ducts, calibre = ducts_of(outcome, supply.shares)
    found = _through(outcome, supply, ducts, calibre, flow_l_per_s)
    if not changes:
        return found
    after = _through(outcome, supply, changed(ducts, changes), calibre, flow_l_per_s)
    warnings = (*after.warnings, *_idle(changes, ducts, supply))
    return replace(after, changes=tuple(changes), before=found, warnings=warnings)


def _through(
    outcome: Outcome, supply: Supply, ducts: Sequence[Duct], calibre: Calibre, flow_l_per_s: float
) -> Airflow:
    tree, flow = outcome.tree, flow_l_per_s / 1000
    lung = supply.shares * [not children for children in children_of(tree)]
    fed = lung * (_summed_down(tree, np.array([1 * duct.is_shut for duct in ducts])) == 0)
    if not fed.any():
        raise InputError("no air can reach the lungs: every way to them is shut")
    seen, unseen = resistors_of(tree, ducts, supply.shares), unseen_beyond(lung, calibre)
    solution = solved(tree, seen, unseen, fed, flow)
    at_ends = _summed_down(tree, solution.drops)
    # The power that is lost on the way to each tip's lung.
    powers = (at_ends + solution.beyond) * solution.flows * (lung > 0)
    modelled = solution.beyond + solution.drops * [not duct.is_measured for duct in ducts]
    by_lobe: dict[str, dict[str, float | None]] = {}
    for lobe in LOBES:
        if (own := np.array([branch.lobe == lobe for branch in tree.branches])).any():
            taken = float(solution.flows[own & (lung > 0)].sum())
            by_lobe[lobe] = {
                "flow_l_per_s": 1000 * taken,
                "flow_share": taken / flow,
                "lung_share": float(lung[own].sum()),
                "pressure_drop_pa": float(powers[own].sum() / taken) if taken else None,
            }
    return Airflow(
        flow_l_per_s=flow_l_per_s,
        resistance_cmh2o_s_per_l=float(powers.sum() / flow / PA_PER_CMH2O / flow_l_per_s),
        pressure_drop_pa=float(powers.sum() / flow),
        modelled_percent=float(100 * modelled @ solution.flows / powers.sum()),
        share_of=supply.whole,
        by_lobe=by_lobe,
        branches=tuple(_rows(tree, ducts, supply.shares, solution, at_ends)),
        warnings=tuple(_warnings(outcome, ducts, supply.shares)),
        _tree=tree,
    )


def _summed_down(tree: Tree, values: Array) -> Array:
    """Each branch's value with those of all its ancestors."""
    sums = values.tolist()
    for branch in tree.branches[1:]:
        sums[branch.id] += sums[branch.parent or 0]
    return np.array(sums)


def _rows(
    tree: Tree, ducts: Sequence[Duct], shares: Array, solution: Solution, at_ends: Array
) -> Iterator[dict[str, Any]]:
    for branch, duct in zip(tree.branches, ducts, strict=True):
        flow, drop = float(solution.flows[branch.id]), float(solution.drops[branch.id])
        narrowest_mm = float(duct.diameters_mm.min())
        yield {
            "id": branch.id,
            **{name: getattr(branch, name) for name in ("parent", "name", "lobe", "segment")},
            "flow_l_per_s": 1000 * flow,
            "flow_share": flow / float(solution.flows[0]),
            "lung_share": float(shares[branch.id]),
            "pressure_drop_pa": drop,
            "drop_from_inlet_pa": float(at_ends[branch.id]) if flow else None,
            "resistance_cmh2o_s_per_l": drop / PA_PER_CMH2O / (1000 * flow) if flow else None,
            "peak_speed_m_per_s": flow / (np.pi / 4e6 * narrowest_mm**2),
            "diameter_mm": float(duct.diameters_mm.mean()),
            "narrowest_mm": narrowest_mm,
            "is_measured": duct.is_measured,
            "is_shut": duct.is_shut,
        }


def _warnings(outcome: Outcome, ducts: Sequence[Duct], shares: Array) -> Iterator[str]:
    if (slice_mm := outcome.scale.spacing_mm) > _THICKEST_MM:
        yield (
            f"Slices of {slice_mm:.1f} mm are too thick to measure the smaller bronchi on, so the "
            "resistance is a rough estimate."
        )
    for lobe in outcome.missing if any(branch.lobe for branch in outcome.tree.branches) else ():
        if lobe not in outcome.absent:
            yield f"The {lobe} has no airways in this tree, and takes no air."
    for branch, duct in zip(outcome.tree.branches, ducts, strict=True):
        if not (branch.not_seen_open and shares[branch.id]):
            continue
        called = branch.name or f"Branch {branch.id}"
        called += f", which feeds {shares[branch.id]:.1%} of the lung,"
        if duct.is_shut:
            yield f"{called} is not seen open, and is taken to be shut."
        elif duct.is_measured:
            narrowest_mm = duct.diameters_mm.min()
            yield f"{called} is not seen open, and is taken to be {narrowest_mm:.1f} mm wide there."


def _idle(changes: Sequence[Change], ducts: Sequence[Duct], supply: Supply) -> Iterator[str]:
    for change in changes:
        own = [ducts[number] for number in change.branches]
        narrowest_mm = min(0 if duct.is_shut else duct.diameters_mm.min() for duct in own)
        if not supply.shares[[*change.branches]].any():
            yield f"{change} changes nothing, since no airways were found beyond it."
        elif change.diameter_mm and narrowest_mm >= change.diameter_mm:
            yield f"{change} changes nothing, since it is at least {narrowest_mm:.1f} mm wide."
