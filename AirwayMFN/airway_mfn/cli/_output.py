"""Results go to stdout; progress, warnings and errors to stderr."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.anatomy.findings._verdict import Grade

_SECONDS_BETWEEN_LINES = 3.0


class ProgressLines:
    """A line when a stage begins, and then at most one per percent, every few seconds."""

    def __init__(self) -> None:
        # By stage, since folds that run side by side report in turn.
        self._told: dict[str, tuple[int, float]] = {}

    def __call__(self, stage: str, share: float) -> None:
        percent, now = int(100 * share), time.monotonic()
        before, then = self._told.get(stage, (101, now))
        if percent < before or (percent > before and now - then >= _SECONDS_BETWEEN_LINES):
            tell(f"{stage}: {percent}%" if percent else stage)
            self._told[stage] = percent, now


def save_and_print(result: airway_mfn.Extraction, folder: Path) -> None:
    warn(result.save(folder))
    print_result(result, folder)


def print_result(result: airway_mfn.Extraction, folder: Path) -> None:
    warn(result.warnings)
    print(f"{len(result.tree.branches)} branches, {result.tree.length_mm:.0f} mm. {NOTICE}")
    limits = (reason for reason in result.verdict_reasons if reason not in result.warnings)
    meaning = ["The result needs checking."] * (result.verdict == Grade.CHECK)
    print(f"Verdict: {result.verdict}.", *meaning, *limits)
    if result.doubts:
        print(f"Places to review: {len(result.doubts)}. To list them, use correct --reviewed.")
    print(f"Picture: {folder / 'preview.png'}")


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}")


def tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
