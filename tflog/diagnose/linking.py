"""Asks the rules, then links their findings into causes, consequences and notes, and ranks them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from tflog import limits
from tflog.diagnose.case import Case, resource_type
from tflog.diagnose.catalogue import KINDS
from tflog.diagnose.findings import Finding, Moment, Step
from tflog.diagnose.moments import error_moment
from tflog.diagnose.rules import ERROR_RULES, NOTE_RULES, RUN_RULES
from tflog.diagnose.rules.crashes import is_fallout
from tflog.errors import contained
from tflog.timeline.model import Failure
from tflog.timeline.run import Run

# These hit whichever resource happens to be at work, so its type is no part of the fault.
_ANY_RESOURCE = {
    "auth-failed",
    "tls-error",
    "network-error",
    "provider-killed",
    "interrupted",
    "rpc-failed",
    "state-lock",
    "state-error",
}
_PRECEDENCE = {"core-panic": 1, "provider-panic": 1, "provider-killed": 1, "interrupted": 3, "unclassified": 4}
_CONFIDENCE = ["high", "medium", "low"]


def find(run: Run, earlier_runs: Sequence[Run], warnings: list[str]) -> list[Finding]:
    """Causes, best first, then consequences, then notes."""
    causes: list[Finding] = []
    for run_rule in RUN_RULES:
        with contained(f"The rule {run_rule.__name__}", warnings):
            causes += filter(None, [run_rule(run)])
    failures = run.failures
    if causes and (fallout := [f for f in failures if any(is_fallout(f, cause) for cause in causes)]):
        _fold_fallout(causes[0], fallout)
        failures = [failure for failure in failures if not any(is_fallout(failure, cause) for cause in causes)]
    if len(failures) > limits.ERRORS_EXAMINED:
        warnings.append(f"Only the first {limits.ERRORS_EXAMINED} of a run's {len(failures):,} errors were examined.")
    explained = [_explain(Case(run, failure, earlier_runs), warnings) for failure in failures[: limits.ERRORS_EXAMINED]]
    causes += _merged([finding for finding in explained if finding])
    if run.outcome == "failed" and not causes:
        causes.append(_unexplained(run))
    causes.sort(key=_rank)
    consequences = [consequence for cause in causes for consequence in cause.consequences]
    notes: list[Finding] = []
    for note_rule in NOTE_RULES:
        with contained(f"The rule {note_rule.__name__}", warnings):
            notes += [
                note
                for note in note_rule(run)
                if not any((note.kind, note.resource) == (c.kind, c.resource) for c in causes)
            ]
    for finding in consequences:
        finding.role = "consequence"
    for finding in notes:
        finding.role = "note"
    for finding in causes:
        finding.fingerprint = _fingerprint(run, finding)
    for finding in (findings := causes + consequences + notes):
        finding.look_at = finding.look_at or KINDS[finding.kind].look_at
    return findings


def _explain(case: Case, warnings: list[str]) -> Finding | None:
    for rule in ERROR_RULES:
        with contained(f"The rule {rule.__name__}", warnings):
            if finding := rule(case):
                return finding
    return None


def _fold_fallout(cause: Finding, fallout: list[Failure]) -> None:
    addresses = [a for a in dict.fromkeys(failure.address for failure in fallout) if a and a != cause.resource]
    first = next((failure for failure in fallout if failure.address == cause.resource), fallout[0])
    cause.failures += fallout
    cause.chain.append(error_moment(first))
    cause.consequences.append(
        Finding(
            "interrupted" if cause.kind == "interrupted" else "rpc-failed",
            f'"{first.summary.splitlines()[0]}" only followed from this',
            resource=addresses[0] if addresses else cause.resource,
            others=addresses[1:],
            chain=[error_moment(failure) for failure in fallout[:5]],
        )
    )


def _merged(findings: list[Finding]) -> list[Finding]:
    """One cause across many resources is one finding, and a resource's further errors follow from its first."""
    causes: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: (finding.kind == "unclassified", not finding.signature)):
        twin = next((cause for cause in causes if _same_cause(cause, finding)), None)
        parent = next(
            (cause for cause in causes if finding.resource and finding.resource in (cause.resource, *cause.others)),
            None,
        )
        if twin:
            twin.failures += finding.failures
            if finding.resource and finding.resource not in (twin.resource, *twin.others):
                twin.others.append(finding.resource)
            elif (attribute := finding.facts.get("attribute")) and attribute not in twin.facts.get("attribute", ""):
                twin.facts["also"] = ", ".join(filter(None, [twin.facts.get("also"), attribute]))
        elif parent and finding.kind != "config-error":
            parent.failures += finding.failures
            finding.title, finding.steps = "A further error on the same resource: " + finding.failures[0].summary, []
            parent.consequences.append(finding)
        else:
            causes.append(finding)
    return causes


def _same_cause(one: Finding, other: Finding) -> bool:
    if one.kind != other.kind:
        return False
    if one.kind in ("auth-failed", "rpc-failed") or (
        one.resource and one.resource == other.resource and one.kind != "config-error"
    ):
        return _provider(one) == _provider(other) or not (one.resource and other.resource)
    if not other.signature and _type(one) and _type(one) == _type(other):
        return True  # a sibling whose own evidence is missing
    deciding = ("host", "permission", "api", "quota", "where") if one.kind != "provisioner-failed" else ()
    return one.signature == other.signature and all(one.facts.get(fact) == other.facts.get(fact) for fact in deciding)


def _rank(finding: Finding) -> tuple[int, int]:
    """An unsaved state first, since a wrong next step does harm; an interrupt after the errors that prompted it."""
    if finding.signature == "unsaved":
        return 0, 0
    return _PRECEDENCE.get(finding.kind, 2), _CONFIDENCE.index(finding.confidence)


def _unexplained(run: Run) -> Finding:
    signs = run.said("graph_invalid", "plan_failed")
    ask = [Step("Ask for the console output of this run: the error is printed there alone.")]
    if signs and signs[0].kind == "graph_invalid":
        chain = [Moment("Graph validation failed", signs[0].span, signs[0].time)]
        story = "A dependency cycle is the usual reason; the console names its members."
        return Finding(
            "dependency-cycle", "The dependency graph is not valid", story, confidence="medium", chain=chain, steps=ask
        )
    chain = [Moment("the run fails", signs[0].span if signs else run.last)]
    return Finding(
        "unclassified", "The run failed, and the log does not hold its error", confidence="low", chain=chain, steps=ask
    )


def _type(finding: Finding) -> str:
    return resource_type(finding.resource) or next((failure.resource_type for failure in finding.failures), "")


def _provider(finding: Finding) -> str:
    return _type(finding).partition("_")[0]


def _fingerprint(run: Run, finding: Finding) -> str:
    provider = _provider(finding) or (next(iter(run.providers)) if len(run.providers) == 1 else "")
    if finding.kind in ("state-lock", "state-error", "interrupted", "core-panic", "dependency-cycle", "install-failed"):
        provider = ""
    parts = [finding.kind, provider, "" if finding.kind in _ANY_RESOURCE else _type(finding), finding.signature]
    return "tflog-" + hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:10]
