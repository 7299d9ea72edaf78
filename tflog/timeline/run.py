"""One invocation of the CLI, as far as the input shows it."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from tflog.parse import last_provider_lines, read_statement
from tflog.parse.addresses import resource_of, vertex_name
from tflog.parse.events import Diagnostic, Mark, Panic, Span, Statement, input_of, position
from tflog.source import Text
from tflog.timeline.dependencies import block_dependencies
from tflog.timeline.failures import join_failures
from tflog.timeline.model import Exchange, Failure, Operation, Phase, Process
from tflog.timeline.operations import build_operations
from tflog.timeline.processes import build_processes, provider_of
from tflog.timeline.segments import Segment
from tflog.timeline.traffic import Traffic

Outcome = Literal["failed", "succeeded", "incomplete"]

_WITHOUT_READS = ("apply", "validate", "destroy")
_PLATFORM = re.compile(r"\b(?:linux|darwin|windows|freebsd|openbsd|solaris)_(?:amd64|arm64|386|arm)\b")


class Run:
    def __init__(self, segment: Segment, warnings: list[str]) -> None:
        self._segment = segment
        self.statements = [event for event in segment.events if isinstance(event, Statement)]
        self._by_kind: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            self._by_kind[statement.kind].append(statement)
        diagnostics = [event for event in segment.events if isinstance(event, Diagnostic)]
        self.panics = [event for event in segment.events if isinstance(event, Panic)]
        self.has_console = bool(diagnostics) or any(s.on_console and s.kind != "version" for s in self.statements)
        self.has_log = bool(segment.dumps) or any(not statement.on_console for statement in self.statements)
        self.failures: list[Failure] = join_failures(self.statements, diagnostics, self._trusts_providers())
        self.operations = build_operations(self.statements, self.failures)
        self._logged = [operation for operation in self.operations if operation.logged]
        walks = [walk.span.position for walk in self.said("walk")]
        self.traffic = Traffic(segment.dumps, self._operations_between, walks, warnings)
        spans = [event.span for event in segment.events] + [
            Span(mark.text, mark.line, mark.line)
            for mark in segment.dumps[:1] + segment.dumps[-1:] + segment.deferred[-1:]
        ]
        self.first, self.last = (pick(spans, key=lambda span: span.position) for pick in (min, max))
        self.extents: dict[Text, tuple[int, int]] = {}  # its first and last line in each input
        for text, line, end_line in spans:
            first, last = self.extents.get(text, (line, end_line))
            self.extents[text] = line if line < first else first, end_line if end_line > last else last
        if segment.end:  # the lines up to the next run are its own too
            for text, (first, last) in self.extents.items():
                if text.number == input_of(segment.start):
                    self.extents[text] = first, max(last, segment.end - position(text, 0) - 1)
        times = [event.time for event in segment.events if event.time is not None]
        if segment.dumps:
            times += [
                m.time for m in self.traffic.messages([segment.dumps[0], segment.dumps[-1]]) if m.time is not None
            ]
        self.started, self.ended = min(times, default=None), max(times, default=None)

    @property
    def seconds(self) -> float | None:
        return round(self.ended - self.started, 3) if self.started and self.ended else None

    def said(self, *kinds: str) -> list[Statement]:
        return [statement for kind in kinds for statement in self._by_kind.get(kind, ())]

    def marks(self, kind: str) -> list[Mark]:
        marks = self._segment.graph if kind in ("references", "not_refreshed") else self._segment.deferred
        return [mark for mark in marks if mark.kind == kind]

    def read(self, marks: list[Mark]) -> Iterator[Statement]:
        return filter(None, map(read_statement, marks))

    def _trusts_providers(self) -> bool:
        """From 1.1 Terraform logs every error that counts, so one that only the provider logs was tolerated."""
        logs_errors = self.version and not re.match(r"0\.|1\.0\.", self.version) and self.said("walk")
        return not self.said("finished") and not (logs_errors and not self.running_processes)

    # What was run

    @cached_property
    def _announcement(self) -> Statement | None:
        return next(iter(self.said("banner", "ui_start", "version")), None)

    @property
    def version(self) -> str | None:
        return self._announcement.values["version"] if self._announcement else None

    @cached_property
    def product(self) -> str:
        if self._announcement:
            return self._announcement.values["product"]
        return "OpenTofu" if re.search(rb"OpenTofu|OPENTOFU|opentofu\.org", self.first.text.sample) else "Terraform"

    @cached_property
    def command(self) -> str | None:
        for arguments in self.said("command", "arguments"):
            words = re.findall(r'"((?:[^"\\]|\\.)*+)"', arguments.values["text"])[arguments.kind == "arguments" :]
            if name := next((word for word in words if re.fullmatch("[a-z-]+", word) and word[0] != "-"), None):
                return str(name)
        if any(operation.action != "read" for operation in self.operations):
            return "apply"
        if self.operations or self.said("plan_entry", "plan_total", "plan_intro", "planned"):
            return "plan"
        return "init" if self.said("initializing") else None

    @cached_property
    def processes(self) -> list[Process]:
        return build_processes(self.statements)

    @property
    def running_processes(self) -> list[Process]:
        """Providers restart for every graph walk, so only those of the last one can still be at work."""
        since = max((walk.span.position for walk in self.said("walk")), default=0)
        return [
            p for p in self.processes if p.start and p.start.position > since and not p.exit and provider_of(p.path)
        ]

    @cached_property
    def providers(self) -> dict[str, str | None]:
        binaries = [process.path for process in self.processes]
        binaries += [
            s.values.get("logger") or s.values.get("binary", "") for s in self.said("provider_error", "trace_intro")
        ]
        binaries += [message.logger for message in self.traffic.messages(self.traffic.dumps[:1])]
        providers: dict[str, str | None] = {}
        for name, version in filter(None, map(provider_of, dict.fromkeys(binaries))):
            providers[name] = providers.get(name) or version
        return providers

    @cached_property
    def platform(self) -> str | None:
        return next((found[0] for process in self.processes[:20] if (found := _PLATFORM.search(process.path))), None)

    @cached_property
    def phases(self) -> list[Phase]:
        starts = self.said("walk") or self.said("step")
        phases = [Phase(re.sub("(?<=.)(?=[A-Z])", " ", s.values["name"]).lower(), s.span, s.time) for s in starts]
        for phase, following in zip(phases, [*phases[1:], None], strict=False):
            phase.ended = following.started if following else self.ended
        return phases

    # How it ended

    @cached_property
    def killed(self) -> list[Process]:
        """Providers that a signal from outside ended."""
        return [process for process in self.processes if process.error.startswith("signal:") and not process.forced]

    @cached_property
    def outcome(self) -> Outcome:
        if self.failures or self.said("interrupt", "crash", "plan_failed", "graph_invalid", "vertex_panic"):
            return "failed"
        if self.said("finished"):
            return "succeeded"
        if any(panic.frames for panic in self.panics):
            return "failed"
        return "incomplete" if self.waits_at_prompt or self._work_in_flight() else "succeeded"

    @cached_property
    def waits_at_prompt(self) -> bool:
        work = self.said("prompt", "step", "walk", "progress", "finished", "starting", "operation", "plugin_starting")
        return bool(work) and max(work, key=lambda statement: statement.span.position).kind == "prompt"

    def _work_in_flight(self) -> bool:
        if any(operation.shown and not operation.completed for operation in self.operations):
            return True
        if not self.has_log:
            return not self.said("plan_total") and all(operation.action == "read" for operation in self.operations)
        if self.said("planned"):
            return False
        return bool(self.running_processes) or self._stopped_before_its_work() or self._stopped_during_its_work()

    def _stopped_before_its_work(self) -> bool:
        announced = {statement.values["name"] for statement in self.said("operation")} - {"Refresh"}
        if announced:
            return not announced <= {statement.values["name"] for statement in self.said("step", "walk")}
        has_work = self.command in ("apply", "destroy", "plan") and self.said("banner")
        return bool(has_work) and not self.said("remote", "walk", "starting")

    def _stopped_during_its_work(self) -> bool:
        """At DEBUG, a provider's exit follows the last of its work."""
        work = [mark.position for mark in self.traffic.dumps[-1:]] + [
            s.span.position for s in self.said("applying")[-1:]
        ]
        exits = [process.exit.position for process in self.processes if process.exit]
        return bool(work) and (not exits or (max(exits) < max(work) and bool(self.unanswered)))

    @cached_property
    def unanswered(self) -> list[Exchange]:
        """Requests still open at the end: no response, and not sent again."""
        if not self.traffic.dumps:
            return []
        since = max((walk.span.position for walk in self.said("walk")), default=0)
        last = {exchange.call: exchange for exchange in self.traffic.around(since, self.last.position + 1)}
        return [e for e in last.values() if e.request and not e.response and e.request.span.position > since]

    @property
    def last_words(self) -> list[Statement]:
        """What a provider said last, if the log ends there."""
        return last_provider_lines(self.last.text, self.last.line)

    # Resources and their calls

    @cached_property
    def addresses(self) -> set[str]:
        named = [operation.address for operation in self.operations] + [failure.address for failure in self.failures]
        named += [entry.values["address"] for entry in self.said("plan_entry")]
        return set(filter(None, named + [exchange.resource for exchange in self.traffic.all]))

    def calls_of(self, operation: Operation) -> list[Exchange]:
        if not operation.logged and not self.traffic.dumps:
            return []
        end = operation.end if operation.end and operation.end.text is operation.start.text else None
        window = self.traffic.around(operation.start.position, end.position if end else operation.start.position + 3000)
        return [exchange for exchange in window if exchange.operation is operation]

    def _operations_between(self, start: int, end: int) -> list[Operation]:
        low, high = (bisect_left(self._logged, at, key=lambda o: o.start.position) for at in (start, end + 1))
        operations = self._logged[max(0, low - 40) : high] + self._reads_between(start, end)
        if not operations:  # console and provider lines in one file, without Terraform's own
            operations = [o for o in self.operations if input_of(start) <= o.start.text.number <= input_of(end)]
        return sorted(operations, key=lambda operation: operation.start.position)

    def _reads_between(self, start: int, end: int) -> list[Operation]:
        """A refresh has no start line, but each instance's references are logged just before it."""
        reads: dict[tuple[int, str], Operation] = {}
        shown = {o.address: o for o in self.operations if o.action == "read"}
        starts = [phase.start.position for phase in self.phases]
        walks = self.phases[max(0, bisect_left(starts, start) - 1) : bisect_left(starts, end)]
        marks = self._segment.graph if any(walk.name not in _WITHOUT_READS for walk in walks) else []
        low, high = (bisect_left(marks, at, key=lambda mark: mark.position) for at in (start - 500, end))
        for mark in marks[low:high]:
            walk = bisect_left(starts, mark.position) - 1
            if walk < 0 or self.phases[walk].name in _WITHOUT_READS:
                continue
            if not (statement := read_statement(mark)):
                continue
            vertex = vertex_name(statement.values.get("vertex", ""))
            if mark.kind == "not_refreshed":
                reads.pop((walk, statement.values["address"]), None)
            elif statement.values["text"] == "[]" and resource_of(vertex) == vertex and (walk, vertex) not in reads:
                read = reads[walk, vertex] = Operation(vertex, "read", statement.span, statement.time, logged=True)
                read.remote_id = shown[vertex].remote_id if vertex in shown else ""
                read.failures = [failure for failure in self.failures[:200] if failure.address == vertex]
        return list(reads.values())

    @cached_property
    def dependencies(self) -> dict[str, set[str]]:
        return block_dependencies(self.read(self.marks("references")))
