"""One word on how far to trust a result, so that a large study knows which scans to open."""

from dataclasses import dataclass
from enum import StrEnum

from airway_mfn._findings import Code, Findings, Severity

# So many routine scans have these that they are reasons for the verdict, and not warnings too.
_ROUTINE = (Code.THICK_SLICES, Code.NOISE, Code.BREATHED_OUT, Code.UNSERVED_LUNG)


class Grade(StrEnum):
    FAILED = "failed"
    CHECK = "check"
    GOOD = "good"

    @property
    def words(self) -> str:
        """For a reader. Files hold the value."""
        return "needs checking" if self is Grade.CHECK else self.value


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    reasons: tuple[str, ...]


def verdict_of(findings: Findings) -> Verdict:
    severities = {finding.severity.value for finding in findings}
    return Verdict(
        next((grade for grade in Grade if grade in severities), Grade.GOOD),
        tuple(finding.message for finding in findings if finding.severity is not Severity.NOTE),
    )


def warnings_in(findings: Findings) -> tuple[str, ...]:
    return tuple(finding.message for finding in findings if finding.code not in _ROUTINE)
