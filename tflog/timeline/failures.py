"""Joins the several reports of one error: the provider's diagnostic, Terraform's log line and the console's box."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from tflog import syntax
from tflog.parse.addresses import modern, resource_of, vertex_name, without_keys
from tflog.parse.events import Diagnostic, Statement
from tflog.timeline.model import Failure

_COUNT = re.compile(r"\A\s*[0-9]+ (?:errors?|error\(s\)|problems?)(?: occurred)?:\s*(?:[*-] )?")
_GRPC_SUMMARY = re.compile(
    r"Plugin did not respond|Plugin error|Request cancelled|Unsupported plugin method|Failed to load plugin"
)
_NAMED_IN = (
    r"(?:When applying changes to|When expanding the plan for|invalid value for|unknown value for"
    r"|Resource(?: instance)?|\*) "
)
_COMPARED = 60  # how far back to look for another report of the same error


def join_failures(statements: list[Statement], diagnostics: list[Diagnostic], trust_providers: bool) -> list[Failure]:
    """`trust_providers`: whether a provider's error counts even though Terraform itself reports none like it."""
    failures = _Failures()
    provisioning: Statement | None = None
    for statement in statements:
        if statement.kind == "provisioning_failed":
            provisioning = statement
        elif statement.kind in ("vertex_error", "apply_error", "eval_error"):
            failure = _from_log(statement)
            if provisioning and not failure.address:
                failure.address, failure.provisioner = provisioning.values["address"], provisioning.span
            failures.add_logged(failure, echo=statement.kind == "eval_error" and not failure.provisioner)
            provisioning = None
    for statement in statements:
        if statement.kind == "provider_error":
            failures.add_reported(statement, trust_providers)
    for diagnostic in diagnostics:
        failures.add_shown(diagnostic)
    failures.add_rpc_errors([statement for statement in statements if statement.kind == "rpc_error"])
    return failures.all


def _from_log(statement: Statement) -> Failure:
    text = _COUNT.sub("", statement.values["text"]).strip()
    vertex = vertex_name(statement.values.get("vertex", ""))
    address = statement.values.get("address") or resource_of(vertex) or _address_in(text)
    if old := re.match(r"([\w-]+(?:\.[\w-]+)+): (?=\S)", text) if text != statement.values["text"].strip() else None:
        address, text = modern(old[1]), text[old.end() :]
    return Failure(text, address=address, vertex=vertex, logged=statement.span, time=statement.time)


@cache
def _named_address() -> re.Pattern[str]:
    return re.compile(rf"{_NAMED_IN}({syntax.terminal('ADDRESS')})")


def _address_in(text: str) -> str | None:
    """Terraform's own errors name the resource only in their text, some with an attribute glued on."""
    found = _named_address().search(" ".join(text[:2000].split()))
    if not found:
        return None
    key = r'(?:\[(?:[0-9]+|"[^\n]*?")\])?'
    own = re.match(rf"(?:module\.[\w-]+{key}\.)*(?:data\.)?[\w-]+\.[\w-]+{key}", found[1])
    return resource_of(own[0]) if own and "_" in own[0] else None


@lru_cache(maxsize=1024)
def _squeezed(text: str) -> str:
    return "".join(text[:600].split())


def _same_subject(one: str | None, other: str | None) -> bool:
    """The console's `in resource "type" "name"` lacks the module and the key."""
    if not one or not other or one == other:
        return True
    return any(("." + without_keys(full)).endswith("." + part) for full, part in ((one, other), (other, one)))


class _Failures:
    def __init__(self) -> None:
        self.all: list[Failure] = []
        self._by_opening: dict[str, list[Failure]] = defaultdict(list)
        self._by_address: dict[str | None, list[Failure]] = defaultdict(list)

    def _add(self, failure: Failure) -> None:
        self.all.append(failure)
        self._by_opening[_squeezed(failure.summary)[:12]].append(failure)
        self._by_address[failure.address].append(failure)

    def _like(self, summary: str, address: str | None = None) -> list[Failure]:
        """The failures with this summary, those of this very address first. Old logs glue the detail to it."""
        wanted = _squeezed(summary)
        nearby = self._by_address[address][-_COMPARED:] if address else []
        return [
            failure
            for failure in dict.fromkeys(nearby + self._by_opening[wanted[:12]][-_COMPARED:])
            if (known := _squeezed(failure.summary)).startswith(wanted) or wanted.startswith(known)
        ]

    def add_logged(self, failure: Failure, echo: bool) -> None:
        """Each enclosing step or `(expand)` vertex logs the error again."""
        echo = echo or failure.vertex.endswith("(expand)")
        for known in self._like(failure.summary, failure.address):
            if known.address == failure.address and (known.vertex == failure.vertex or not failure.address):
                return
            if echo and _same_subject(known.address, failure.address):
                return
        self._add(failure)

    def add_reported(self, statement: Statement, trusted: bool) -> None:
        values = statement.values
        summary = values.get("diagnostic_summary") or values.get("error") or "The provider reported an error"
        kind = values.get("tf_resource_type") or values.get("tf_data_source_type", "")
        matches = [f for f in self._like(summary) if f.logged and (not f.address or kind + "." in f.address)]
        failure = min(
            matches, key=lambda f: (bool(f.reported), abs((f.time or 0) - (statement.time or 0))), default=None
        )
        if (failure and failure.reported) or not (failure or trusted):
            return
        if not failure:
            self._add(failure := Failure(summary, time=statement.time))
        failure.reported, failure.detail, failure.resource_type = (
            statement.span,
            values.get("diagnostic_detail", ""),
            kind,
        )
        failure.rpc = values.get("tf_rpc", "")
        failure.rpc_id = values.get("tf_req_id", "") if len(matches) < 2 else ""

    def add_shown(self, diagnostic: Diagnostic) -> None:
        summary, detail = diagnostic.summary, diagnostic.detail
        address = resource_of(diagnostic.address or "") or _address_in(f"{summary} {detail}")
        if (summary.startswith("Error ") and summary.endswith(":")) or _COUNT.match(summary):  # 0.11 lists its errors
            summary, detail = (_COUNT.sub("", detail).strip() or summary), ""
        matches = [failure for failure in self._like(summary, address) if _same_subject(failure.address, address)]
        failure = next((match for match in matches if not match.shown), None)
        if not failure:
            if any(_squeezed(detail) in _squeezed(match.detail) or not address for match in matches):
                return  # quoted again
            self._add(
                failure := Failure(summary, vertex="" if address else diagnostic.address or "", time=diagnostic.time)
            )
            if matches and matches[0].address == address:  # one more attribute of the same resource
                failure.logged, failure.time = matches[0].logged, matches[0].time
        if len(summary) >= len(failure.summary) or detail:
            failure.summary = summary
        if not failure.address or (address and len(address) > len(failure.address)):
            failure.address = address
        failure.shown, failure.place, failure.detail = diagnostic.span, diagnostic.place, detail or failure.detail

    def add_rpc_errors(self, statements: Iterable[Statement]) -> None:
        waiting = [failure for failure in reversed(self.all) if _GRPC_SUMMARY.match(failure.summary)]
        unexplained = not self.all
        for statement in statements:
            name, error = statement.values["name"], statement.values.get("error", "")
            if name in ("Stop", "Close", "StopProvider") or not (waiting or unexplained):
                continue
            failure = waiting.pop() if waiting else Failure(error, time=statement.time)
            if not failure.spans:
                self._add(failure)
            failure.rpc, failure.rpc_error, failure.rpc_span = name, error, statement.span
