"""What parsing yields. All of it is immutable."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tflog.source import Text

_LINE_BITS = 40


def position(text: Text, line: int) -> int:
    """One number that orders lines across all inputs."""
    return text.number << _LINE_BITS | line


def input_of(at: int) -> int:
    """The number of the input that a position is in."""
    return at >> _LINE_BITS


class Span(NamedTuple):
    """Lines of one input, counted from 1."""

    text: Text
    line: int
    end_line: int

    @property
    def position(self) -> int:
        return position(self.text, self.line)

    def head(self, count: int) -> Span:
        return Span(self.text, self.line, min(self.end_line, self.line + count - 1))


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.position):
        if joined and joined[-1].text is span.text and span.line <= joined[-1].end_line + 1:
            joined[-1] = joined[-1]._replace(end_line=max(joined[-1].end_line, span.end_line))
        else:
            joined.append(span)
    return joined


class Mark(NamedTuple):
    """Where the search found a line that matters. The line is read only if someone needs it."""

    kind: str
    group: str  # the rule of lines.lark that matched
    text: Text
    offset: int
    line: int
    status: int = 0  # of an HTTP response

    @property
    def position(self) -> int:
        return position(self.text, self.line)


class Statement(NamedTuple):
    """One record or console line; `kind` and `values` are an alias and its terminals in lines.lark."""

    kind: str
    span: Span
    values: Mapping[str, str]
    time: float | None = None  # seconds since the epoch
    on_console: bool = False


class Diagnostic(NamedTuple):
    """An error as the console shows it."""

    span: Span
    summary: str
    detail: str
    address: str | None
    place: str | None  # "main.tf line 3"
    time: float | None = None


class Frame(NamedTuple):
    function: str
    position: str  # "path/file.go:82"
    line: int


class Panic(NamedTuple):
    span: Span
    message: str
    frames: tuple[Frame, ...]
    plugin: str | None  # the binary that relayed it, where the log says
    time: float | None = None


Event = Statement | Diagnostic | Panic
Headers = tuple[tuple[str, str], ...]


class Message(NamedTuple):
    """An HTTP request or response, whatever dialect it was dumped in."""

    is_request: bool
    span: Span  # begins at the request or status line
    time: float | None = None
    logger: str = ""
    method: str = ""
    url: str = ""  # on a response only where the dialect repeats it
    status: int = 0
    headers: Headers = ()
    body: str = ""
    body_span: Span | None = None
    action: str = ""  # the API's name for the call, such as CreateRole
    pair_id: str = ""  # shared by one request and its response
    rpc_id: str = ""  # shared by all calls of one provider RPC
    rpc: str = ""
    resource_type: str = ""

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")
