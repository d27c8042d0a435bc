"""What is known of a figure, whatever its value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

COUNT = "count"
RATIO = "ratio"


@dataclass(frozen=True)
class Normal:
    """What a `source` found in healthy adults, in `words`, and how its method differs from ours.

    It has `bounds` only if the source gives a spread.
    """

    words: str
    source: str
    difference: str
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Limit:
    """How far a figure moves between versions of one scan. See Docs/cohorts.md.

    `amount` is in percent of the figure if it `is_relative`, and otherwise in the figure's unit.
    """

    amount: float
    is_relative: bool

    def change(self, before: float, after: float) -> float:
        """In the terms of `amount`."""
        return abs(100 * (after / before - 1) if self.is_relative else after - before)


@dataclass(frozen=True)
class Figure:
    """A column of a table. One without a `unit` is a name, a flag or a text.

    `path` leads to its value in `tree.json`, for a figure of the whole scan.
    """

    key: str
    title: str
    unit: str
    meaning: str
    limit: Limit | None = None
    normal: Normal | None = None
    path: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        return self.title if self.unit in ("", COUNT, RATIO) else f"{self.title}, {self.unit}"

    @property
    def limit_words(self) -> str:
        if self.limit is None:
            return ""
        unit = {"%": " points", COUNT: "", RATIO: ""}.get(self.unit, f" {self.unit}")
        return f"{self.limit.amount:g}{'%' if self.limit.is_relative else unit}"

    def value_in(self, document: Mapping[str, Any]) -> Any:
        return self._group_in(document).get(self.path[-1])

    def why_empty_in(self, document: Mapping[str, Any]) -> str:
        """Nothing if it has a value, or if its whole group is absent, as the lungs can be."""
        return str(self._group_in(document).get("empty", {}).get(self.path[-1], ""))

    def _group_in(self, document: Mapping[str, Any]) -> Mapping[str, Any]:
        for step in self.path[:-1]:
            document = document.get(step, {})
        return document


def percent(amount: float) -> Limit:
    return Limit(amount, is_relative=True)


def absolute(amount: float) -> Limit:
    return Limit(amount, is_relative=False)


def by_key(*figures: Figure) -> dict[str, Figure]:
    return {figure.key: figure for figure in figures}
