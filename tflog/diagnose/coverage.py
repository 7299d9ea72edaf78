"""What the input lacks and what to ask for; and what in it looks alarming but is not."""

from __future__ import annotations

import re
from functools import lru_cache

from tflog.diagnose.findings import Finding, counted
from tflog.parse.records import console_pattern, starts_record
from tflog.timeline.run import Run

_CONTINUATION = re.compile(r"[^A-Za-z0-9]|[\w.-]+(?:: |=)|[A-Z]+ \S+ HTTP/|HTTP/|\S+$")
_OF_THE_API = {
    "not-found-after-create",
    "dependency-not-ready",
    "timeout",
    "hang",
    "rpc-failed",
    "unclassified",
    "bad-response",
}


def gaps(run: Run, findings: list[Finding]) -> list[str]:
    """Only what could change the verdict or sharpen it."""
    cause = next((finding for finding in findings if finding.role == "cause"), None)
    decided = cause is not None and cause.confidence == "high" and "console alone" not in cause.caveat
    found = []
    if run.waits_at_prompt:
        found.append("The run stops at a prompt: it was waiting for an answer. In automation, pass -input=false.")
    if run.said("remote"):
        found.append(
            "The work ran on a remote backend, so this log holds none of it. Ask for the log of the remote run."
        )
    detailed = cause and any(failure.reported for failure in cause.failures)
    asked = cause and any("console output" in step.text for step in cause.steps)
    if not (run.has_console or decided or detailed or asked):
        found.append(
            "There is no console output. Ask for what the command printed: it has the detail of each error."
            if cause
            else (
                "There is no console output, and lock, init and state-upload errors appear only there. "
                "If the command failed, ask for what it printed."
            )
        )
    if not run.has_log and cause and not decided and cause.kind in _OF_THE_API:
        found.append(
            "There is no debug log. Ask for a rerun with TF_LOG=DEBUG and TF_LOG_PATH=debug.log: "
            "it shows the calls behind the error."
        )
    if run.has_log:
        found += _log_gaps(run, cause, decided)
    if (
        (not cause or cause.kind == "unclassified")
        and (share := _unread_share(run.first.text.sample)) > 0.3
        and not run.said("finished")
    ):
        found.append(
            f"About {share:.0%} of the lines are in no format that tflog knows, and an error among them would be "
            "missed."
        )
    return found


def _log_gaps(run: Run, cause: Finding | None, decided: bool) -> list[str]:
    has_core = run.said("banner", "walk", "starting", "applying", "operation", "vertex_error")
    if not has_core:
        return [
            "The log has provider lines only, so no resource addresses. "
            "Ask for TF_LOG=DEBUG in place of TF_LOG_PROVIDER."
        ]
    found = []
    if not run.said("banner"):
        found.append("The start of the log is missing, with the version and the command.")
    if run.outcome == "incomplete" and not run.waits_at_prompt and not cause:
        found.append("The log ends before the work does. Ask for the rest of it.")
    if cause and not decided and cause.kind in _OF_THE_API and not run.traffic.dumps:
        if run.said("operation") and not run.said("walk", "plugin_starting"):
            found.append("The log level is too low to show calls. Ask for a rerun with TF_LOG=DEBUG.")
        elif run.operations:
            found.append(
                "The provider dumped no HTTP calls. Some need a setting of their own for that; "
                "see the provider's documentation."
            )
    return found


@lru_cache(maxsize=4)
def _unread_share(sample: bytes) -> float:
    lines = [line[:400] for line in sample.decode(errors="replace").split("\n")[:1500] if line]
    unread = sum(
        not (_CONTINUATION.match(line) or starts_record(line) or console_pattern().match(line)) for line in lines
    )
    return unread / max(1, len(lines))


def harmless(run: Run, findings: list[Finding]) -> list[str]:
    kinds = {finding.kind for finding in findings}
    found = []
    if (count := len(run.marks("shutdown_eof"))) and not kinds & {
        "provider-panic",
        "provider-killed",
        "rpc-failed",
        "provider-start-failed",
    }:
        found.append(f'{count:,} × "rpc error: code = Unavailable … EOF" (a provider shutting down normally)')
    if (count := len(run.marks("tolerated"))) and "inconsistent-final-plan" not in kinds:
        found.append(f'{count:,} × "unexpected new value … we are tolerating it" (routine with the legacy plugin SDK)')
    if run.outcome == "succeeded" and (count := sum(mark.status == 404 for mark in run.traffic.dumps)):
        found.append(f"{counted(count, 'response')} with 404 that the provider carried on from")
    return found
