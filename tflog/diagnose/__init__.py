"""Rules read the timeline and yield findings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflog.diagnose.aftermath import Aftermath, aftermath
from tflog.diagnose.coverage import gaps, harmless
from tflog.diagnose.findings import Finding
from tflog.diagnose.linking import find
from tflog.errors import contained
from tflog.timeline.run import Run


class Diagnosis(NamedTuple):
    run: Run
    findings: list[Finding]
    aftermath: Aftermath | None
    gaps: list[str]
    harmless: list[str]

    @property
    def causes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.role == "cause"]


def diagnose(run: Run, earlier_runs: Sequence[Run], warnings: list[str]) -> Diagnosis:
    findings = find(run, earlier_runs, warnings)
    left_behind = None
    with contained("Working out what the run left behind", warnings):
        left_behind = aftermath(run, findings)
    return Diagnosis(run, findings, left_behind, gaps(run, findings), harmless(run, findings))
