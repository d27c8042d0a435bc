"""What has been done to a result, step by step, for the panel to list."""

from dataclasses import dataclass

from airway_mfn.api._extraction import Extraction
from airway_mfn.api._steps import last_step, without_last_step
from airway_mfn.io.results._provenance import sensitivity_in
from airway_mfn.tree._branches import Branch
from airway_mfn.tree._corrections import Correction
from airway_mfn.tree._points import branch_ids


@dataclass(frozen=True)
class Step:
    """What one undo takes back: `corrections`, or without any a change to this `sensitivity`.

    `branch` is where the last of them lies, or else the nearest above it that is left.
    """

    corrections: tuple[Correction, ...]
    sensitivity: float
    branch: Branch | None


def steps_of(result: Extraction) -> list[Step]:
    """The first one first."""
    provenance, located, table = result.provenance, result._corrections, result._outcome.table
    branch_of, steps = branch_ids(result.tree, len(table)), []
    while last_step(provenance, located):
        sensitivity, before = sensitivity_in(provenance), located
        provenance, located = without_last_step(provenance, located)
        own, branch = before[len(located) :], None
        if own and isinstance(row := own[-1][1], int):
            while branch_of[row] < 0:
                row = table.parent[row]
            branch = result.tree.branches[branch_of[row]]
        steps.append(Step(tuple(correction for correction, _ in own), sensitivity, branch))
    return steps[::-1]
