"""Events to runs, phases, operations, processes and HTTP exchanges. Pairing and attribution live here."""

from __future__ import annotations

from tflog.parse import Parsed
from tflog.timeline.run import Run
from tflog.timeline.segments import split_runs


def build_runs(inputs: list[Parsed], warnings: list[str]) -> list[Run]:
    return [Run(segment, warnings) for segment in split_runs(inputs)]
