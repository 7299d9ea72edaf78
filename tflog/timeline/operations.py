"""Builds resource operations from the log's start lines and the console's progress lines."""

from __future__ import annotations

import re
from collections import defaultdict

from tflog.parse.addresses import modern, resource_of, vertex_name, without_keys
from tflog.parse.events import Statement
from tflog.timeline.model import Failure, Operation

_ACTIONS = {"creat": "create", "modif": "update", "destr": "delete", "readi": "read", "read": "read", "refre": "read"}
_REMOTE_ID = re.compile(r"\[id=(.+?)(?:, [0-9hms]+ elapsed)?\]$|\(ID: ([^)]+)\)")
_ELAPSED = re.compile(r"([0-9hms]+) elapsed|after ([0-9hms]+)")
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def duration_seconds(go_duration: str) -> float:
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([0-9]{1,12}(?:\.[0-9]+)?)(ms|[hms])", go_duration))


def build_operations(statements: list[Statement], failures: list[Failure]) -> list[Operation]:
    operations: list[Operation] = []
    by_address: dict[str, list[Operation]] = defaultdict(list)
    for statement in statements:
        if statement.kind in ("starting", "applying"):
            values = statement.values
            address = values.get("address") or modern(values["old_address"])
            known = by_address[address]
            if statement.kind == "starting" or not known or known[-1].action != "apply":
                known.append(Operation(address, "apply", statement.span, statement.time, logged=True))
                operations.append(known[-1])
            known[-1].action = values.get("name", "apply").lower()
        elif statement.kind == "visited":
            known = by_address.get(resource_of(vertex_name(statement.values["vertex"])) or "", [])
            if known and not known[-1].end and "(expand)" not in statement.values["vertex"]:
                known[-1].end, known[-1].ended, known[-1].completed = statement.span, statement.time, True
    for statement in statements:
        if statement.kind == "progress" and (operation := _follow_console(statement, by_address)):
            operations.append(operation)
    _attach(failures, by_address)
    return operations


def _follow_console(statement: Statement, by_address: dict[str, list[Operation]]) -> Operation | None:
    """Returns the operation if this line is the first sign of it."""
    progress, rest = statement.values.get("doing") or statement.values["done"], statement.values.get("rest", "").strip()
    action = _ACTIONS.get(progress.removeprefix("Still ")[:5].lower())
    if not action:
        return None
    known = by_address[statement.values["address"]]
    completes = "done" in statement.values
    matches = [o for o in known[-4:] if o.action == action or (o.action == "apply" and action != "read")]
    starts = not completes and not progress.startswith("Still")
    fresh = None
    if not matches:
        fresh = Operation(statement.values["address"], action, statement.span, statement.time)
        known.append(fresh)
    operation = fresh or (next((o for o in matches if not o.shown), matches[-1]) if starts else matches[-1])
    operation.action, operation.shown = action, statement.span
    if found := _REMOTE_ID.search(rest):
        operation.remote_id = found[1] or found[2]
    if found := _ELAPSED.search(rest):
        operation.elapsed = duration_seconds(found[1] or found[2])
    if completes or progress.startswith("Refreshing"):  # a refresh has no closing line
        operation.completed = True
        operation.end, operation.ended = operation.end or statement.span, operation.ended or statement.time
    return fresh


def _attach(failures: list[Failure], by_address: dict[str, list[Operation]]) -> None:
    unfinished = [o for known in by_address.values() for o in known if o.shown and not o.completed]
    for failure in failures:
        if failure.address and failure.address not in by_address and not failure.logged:
            # Before 0.15.1 the console names only the block, without its module and key.
            fuller = [o for o in unfinished[:500] if without_keys(o.address).endswith(failure.address)]
            failure.address = fuller[0].address if len(fuller) == 1 else failure.address
        elif not failure.address and not failure.vertex and len(failures) == len(unfinished) == 1 and not failure.place:
            failure.address = unfinished[0].address  # a failure prints no closing line
        elif not failure.address and not failure.vertex and len(failures) < 50:
            failure.address = _named_by_id(failure, unfinished) or _only_one_at_work(failure, by_address)
        known = by_address.get(failure.address or "", [])
        position = failure.logged.position if failure.logged else None
        earlier = [o for o in known if not (o.logged and position and o.start.position > position)]
        if not earlier:
            continue
        operation = max(reversed(earlier), key=lambda o: o.action != "read")
        if operation.completed and operation.action != "read" and operation.end is operation.shown:
            continue  # the console saw it finish, so the error came later: a replacement's second half, say
        if "inconsistent final plan" in failure.summary:
            continue  # raised before the operation would have begun
        failure.operation = operation
        operation.failures.append(failure)
        operation.completed = False
        operation.end, operation.ended = operation.end or failure.logged, operation.ended or failure.time


def _named_by_id(failure: Failure, unfinished: list[Operation]) -> str | None:
    """The unfinished resource whose remote id the error quotes first."""
    text = failure.text
    quoted = [(text.find(o.remote_id), o.address) for o in unfinished if len(o.remote_id) > 5 and o.remote_id in text]
    return min(quoted)[1] if quoted else None


def _only_one_at_work(failure: Failure, by_address: dict[str, list[Operation]]) -> str | None:
    """Terraform 0.15 and 1.0 log no address with an error."""
    span = failure.reported or failure.rpc_span
    if not span or not failure.rpc.startswith("Apply"):
        return None
    at_work = [
        operation.address
        for known in by_address.values()
        for operation in known
        if operation.logged
        and operation.start.position < span.position
        and failure.resource_type in ("", operation.type)
        if not (operation.ended and failure.time and operation.ended < failure.time - 0.1)
    ]
    return at_work[0] if len(at_work) == 1 else None
