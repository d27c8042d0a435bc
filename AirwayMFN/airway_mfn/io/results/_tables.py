"""The branch and summary tables, as rows and as CSV."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from airway_mfn._notice import RESULT_FORMAT
from airway_mfn.anatomy._outcome import Outcome
from airway_mfn.anatomy.measuring._summary import summary_rows
from airway_mfn.io.results._result_files import branch_facts, rounded
from airway_mfn.tree._branches import mean_radius_mm


def write_tables(folder: Path, outcome: Outcome) -> None:
    rows = [
        {
            **branch_facts(branch),
            "mean_radius_mm": mean_radius_mm(branch),
            "format_version": RESULT_FORMAT,
            "name_belief": branch.name_belief,
            "lobe": branch.lobe,
            "segment": branch.segment,
            **measured.values,
            "why_empty": why_empty(measured.empty),
        }
        for branch, measured in zip(outcome.tree.branches, outcome.measured, strict=True)
    ]
    write_csv(folder / "branches.csv", rows)
    summary = [{**row, "format_version": RESULT_FORMAT} for row in summary_rows(outcome.summary)]
    write_csv(folder / "summary.csv", summary)


def why_empty(reasons: Mapping[str, str]) -> str:
    return "; ".join(
        f"{', '.join(name for name, own in reasons.items() if own == reason)}: {reason}"
        for reason in dict.fromkeys(reasons.values())
    )


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a name that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows([_as_text(rounded(value)) for value in row.values()] for row in rows)
