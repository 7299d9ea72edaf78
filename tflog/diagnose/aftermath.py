"""What a failed or unfinished apply left behind, and whether running it again is safe."""

from __future__ import annotations

import re
from typing import NamedTuple

from tflog.diagnose.case import Case
from tflog.diagnose.findings import Finding, listed
from tflog.diagnose.remote import accepted_write, returned_ids
from tflog.diagnose.rules.replies import in_failed_operation
from tflog.timeline.model import Operation
from tflog.timeline.run import Run

STATES = [
    "created but not in state",
    "outcome unknown",
    "destroyed, not recreated",
    "tainted",
    "not changed",
    "never started",
    "saved",
]
_DIED = ("provider-panic", "provider-killed", "rpc-failed", "core-panic")
_UNANSWERED = ("network-error", "server-error", "bad-response", "interrupted", "unclassified")
_LATER_STEP = re.compile(r"(?i)(?:error:? )?(?:wait|sett|updat|read|retriev|tagg|attach|enabl|modif|configur)")
_EXAMINED_IN_FLIGHT = 30


class Leftover(NamedTuple):
    resource: str
    state: str  # one of STATES
    inferred: bool = True
    remote_id: str = ""


class Aftermath(NamedTuple):
    resources: list[Leftover]
    rerun: str  # "safe", "check first" or "unsafe"
    reason: str


def aftermath(run: Run, findings: list[Finding]) -> Aftermath | None:
    changes = [operation for operation in run.operations if operation.action != "read"]
    if run.outcome == "succeeded" or not changes:
        return None
    causes = [finding for finding in findings if finding.role == "cause"]
    cause_of = {failure: cause for cause in causes for failure in cause.failures}
    unsaved = any(cause.signature == "unsaved" for cause in causes)
    cut_off = (
        run.outcome == "incomplete"
        or bool(run.running_processes)
        or any(cause.kind == "core-panic" for cause in causes)
    )
    recent = set(changes[-_EXAMINED_IN_FLIGHT:])
    due = {entry.values["address"] for entry in run.said("plan_entry") if "replaced" in entry.values["planned"]}
    due |= {failure.address for failure in run.failures if failure.address and not failure.operation}
    leftovers: dict[str, Leftover] = {}
    for operation in changes:
        if operation.failures:
            leftover = _after_failure(run, operation, cause_of.get(operation.failures[0]))
        elif not operation.completed and (
            operation.shown or (cut_off and operation in recent and not _seems_done(run, operation))
        ):
            leftover = Leftover(operation.address, "outcome unknown", False)
        elif unsaved and operation.action == "create":
            leftover = Leftover(operation.address, "created but not in state", False, operation.remote_id)
        else:
            leftover = Leftover(operation.address, "saved", not operation.completed, operation.remote_id)
        if (
            operation.action == "delete"
            and leftover.state == "saved"
            and operation.address in due
            and operation.address not in leftovers
        ):
            leftover = Leftover(operation.address, "destroyed, not recreated", leftover.inferred)
        elif leftover.state == "not changed" and operation.action == "create" and operation.address in leftovers:
            leftover = Leftover(operation.address, "destroyed, not recreated")
        leftovers[operation.address] = leftover
    for address in _planned(run):
        leftovers.setdefault(address, Leftover(address, "never started", False))
    resources = sorted(leftovers.values(), key=lambda leftover: STATES.index(leftover.state))
    return Aftermath(resources, *_verdict(run, resources, unsaved, cut_off))


def _seems_done(run: Run, operation: Operation) -> bool:
    """Its provider has shut down in order, or it ended as operations do: with a write and then a successful read."""
    provider = f"terraform-provider-{operation.type.partition('_')[0]}"
    if run.running_processes and not any(provider in process.path for process in run.running_processes):
        return True
    calls = run.calls_of(operation)
    return (
        bool(accepted_write(calls)) and calls[-1].is_read and calls[-1].succeeded and calls[-1].call != calls[-2].call
    )


def _after_failure(run: Run, operation: Operation, cause: Finding | None) -> Leftover:
    address, kind = operation.address, cause.kind if cause else "unclassified"
    case = Case(run, operation.failures[0])
    calls = case.calls if cause else []
    write = accepted_write(calls)
    remote_id = operation.remote_id or next(iter(returned_ids(write) if write else []), "")
    open_write = any(not call.is_read and (call.status or 500) >= 500 for call in calls[-1:])
    creating = operation.action in ("create", "apply")
    state = cause.leaves if cause else None
    if kind == "inconsistent-final-plan":
        return Leftover(address, "never started", False)
    if creating and (state == "dropped" or (kind in _DIED and write)):
        return Leftover(
            address, "created but not in state", kind in _DIED or kind != "not-found-after-create", remote_id
        )
    if kind in _DIED or (
        not write and kind in _UNANSWERED and (open_write or not calls) and not _never_connected(cause)
    ):
        return Leftover(address, "outcome unknown", False)
    if kind == "inconsistent-result":
        return Leftover(address, "tainted" if creating else "saved", True, remote_id)
    if creating and (kind == "provisioner-failed" or state == "tainted"):
        return Leftover(address, "tainted", kind != "provisioner-failed", remote_id)
    # Providers differ in whether they keep the id after a failed operation. The SDK's waiters run once it is set.
    waited = kind == "timeout" or "unexpected state '" in case.text
    if creating and (waited or (write and not in_failed_operation(case))):
        return Leftover(address, "tainted", True, remote_id)
    unclear = write or waited or in_failed_operation(case) or (creating and not calls and _LATER_STEP.match(case.text))
    return Leftover(address, "outcome unknown", False, remote_id) if unclear else Leftover(address, "not changed")


def _never_connected(cause: Finding | None) -> bool:
    return bool(cause and cause.kind == "network-error" and cause.signature != "dropped the connection")


def _planned(run: Run) -> list[str]:
    changes = ("will be created", "will be updated", "will be destroyed", "will be replaced", "must be", "is tainted")
    addresses = [
        entry.values["address"] for entry in run.said("plan_entry") if entry.values["planned"].startswith(changes)
    ]
    # Without the console's plan, a resource that had no state to refresh was due to be created.
    last_plan = max((phase.start.position for phase in run.phases if phase.name == "plan"), default=0)
    marks = [] if addresses else [mark for mark in run.marks("not_refreshed") if mark.position > last_plan]
    return addresses + [statement.values["address"] for statement in run.read(marks)]


def _verdict(run: Run, resources: list[Leftover], unsaved: bool, cut_off: bool) -> tuple[str, str]:
    def those(state: str) -> str:
        return listed(leftover.resource for leftover in resources if leftover.state == state)

    if unsaved:
        return "unsafe", "The backend's state lacks this run's changes. Push errored.tfstate first."
    if those("created but not in state"):
        return (
            "unsafe",
            "It would create again what is not in state, and duplicate it or collide with it. "
            "Import or delete that first.",
        )
    if those("outcome unknown"):
        still = " Make sure that the first run has stopped." if run.outcome == "incomplete" else ""
        return (
            "check first",
            f"The input does not show whether some changes took effect. Compare a new plan with what exists.{still}",
        )
    if those("tainted"):
        return "check first", f"It would destroy and recreate {those('tainted')}."
    if cut_off:
        return "check first", "The run did not end in order, so the state may lack its last changes or still be locked."
    return "safe", "Nothing appears half-done, so a rerun picks up where this one stopped."
