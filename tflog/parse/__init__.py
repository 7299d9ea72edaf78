"""Text to events, for the lines that matter only."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tflog import syntax
from tflog.errors import contain
from tflog.parse.console import read_diagnostic, read_ui
from tflog.parse.events import Event, Mark, Span, Statement
from tflog.parse.records import first_line_record, record_at
from tflog.parse.scan import scan, scan_graph
from tflog.parse.stacks import read_panic
from tflog.source import JOINED, Text

# Frequent, and needed only to explain a failure or to draw a timeline.
_DEFERRED = {"tolerated", "shutdown_eof"}
_MULTI_LINE = {"vertex_error", "eval_error", "apply_error", "tolerated", "arguments", "command"}
_WITH_FIELDS = {"provider_error", "plugin_starting", "plugin_exited", "rpc_error"}


@dataclass(eq=False)
class Parsed:
    text: Text
    events: list[Event]
    dumps: list[Mark]  # read with `dialects.read_messages`
    deferred: list[Mark]  # read with `read_statement`

    @cached_property
    def graph(self) -> list[Mark]:
        """Also read with `read_statement`. Finding them takes another pass."""
        return list(scan_graph(self.text))


def parse(text: Text, warnings: list[str], advance: Callable[[int], None] = lambda _: None) -> Parsed:
    parsed = Parsed(text, [], [], [])
    dumps = parsed.dumps
    for mark in scan(text, advance):
        if mark.group in ("dump", "http"):
            if mark.kind == "wire_request" and dumps and _introduces(dumps[-1], mark):
                dumps.pop()
            dumps.append(mark)
        elif mark.kind in _DEFERRED:
            parsed.deferred.append(mark)
        else:
            try:
                parsed.events.extend(_events(mark))
            except Exception as error:
                contain(error, f"Line {mark.line} of {text.label}", warnings)
    return parsed


def _introduces(banner: Mark, request: Mark) -> bool:
    return banner.kind == "wire_banner" and request.line - banner.line < 50


def _events(mark: Mark) -> Iterator[Event]:
    event: Event | None
    if mark.group == "ui":
        yield from read_ui(mark)
        return
    if mark.kind == "crash":
        yield from filter(None, [read_statement(mark), read_panic(mark)])
        return
    if mark.kind == "error":
        event = read_diagnostic(mark)
    else:
        event = read_panic(mark) if mark.kind == "panic" else read_statement(mark)
    if event:
        yield event


def read_statement(mark: Mark) -> Statement | None:
    if mark.group == "console":
        line = next(mark.text.lines_from(mark.offset)).strip(" \t" + JOINED)
        values = syntax.values(mark.kind, line)
        if values and "planned" in values:
            values["planned"] += values.pop("rest", "")
        return (
            None if values is None else Statement(mark.kind, Span(mark.text, mark.line, mark.line), values, None, True)
        )
    whole = mark.kind in _MULTI_LINE or mark.kind in _WITH_FIELDS
    record = (record_at if whole else first_line_record)(mark.text, mark.offset, mark.line)
    if not record:
        return None
    if mark.group == "floating":
        values = {"text": record.split()[0].partition("\n")[0], "logger": record.logger} if record.logger else None
    else:
        values = syntax.values(mark.kind, record.message)
    if values is None:
        return None
    if mark.kind in _WITH_FIELDS:
        values = record.fields() | values | {"logger": record.logger}
    elif mark.kind == "tolerated":
        values["text"] = record.message
    elif mark.kind == "banner":
        values["stamp"] = record.stamp
    return Statement(mark.kind, record.span, values, record.time)


def last_provider_lines(text: Text, after: int) -> list[Statement]:
    """The closing two lines of the text, where a provider wrote them and they follow line `after`."""
    tail = text.lines_before(text.size, 2)
    found = []
    for number, (offset, _) in zip(range(text.line_count, after, -1), tail, strict=False):
        if (record := record_at(text, offset, number)) and record.logger and record.message.strip():
            found.append(Statement("last_words", record.span, {"text": record.split()[0]}, record.time))
    return found[::-1]
