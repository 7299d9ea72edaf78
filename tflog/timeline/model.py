"""The things that a run is made of."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import unquote

from tflog.parse.addresses import parse_address
from tflog.parse.envelopes import ApiError, api_error
from tflog.parse.events import Message, Span

Certainty = Literal["certain", "inferred", "none"]

_READING_ACTION = re.compile(r"Get|Describe|List|Head|Lookup|Search|BatchGet|Query|Scan")
_READING_POST = re.compile(r"(?i)[:/](?:get|list|test|search|query|check)[A-Za-z]*$")
_URL = re.compile(r"(?:https?://([^/?#]*))?([^?#]*)\??([^#]*)")


@dataclass(slots=True, eq=False)
class Operation:
    """One create, update, delete or read of one resource instance."""

    address: str
    action: str  # "apply" where the log does not say which
    start: Span
    started: float | None = None
    end: Span | None = None  # at DEBUG nothing marks a successful end
    ended: float | None = None
    logged: bool = False  # seen in the debug log, not only on the console
    shown: Span | None = None  # its latest progress line on the console
    elapsed: float | None = None  # as the console counted
    completed: bool = False  # the log or the console says that it succeeded
    remote_id: str = ""
    failures: list[Failure] = field(default_factory=list)

    @property
    def type(self) -> str:
        return parse_address(self.address).type


@dataclass(slots=True, eq=False)
class Failure:
    """One of Terraform's errors, with all that the log, the provider and the console say about it."""

    summary: str
    detail: str = ""
    address: str | None = None
    vertex: str = ""
    logged: Span | None = None
    shown: Span | None = None
    reported: Span | None = None  # the provider's own record of it
    time: float | None = None
    place: str | None = None
    rpc: str = ""
    rpc_id: str = ""
    rpc_error: str = ""
    rpc_span: Span | None = None
    resource_type: str = ""
    provisioner: Span | None = None
    operation: Operation | None = None

    @property
    def text(self) -> str:
        """On one line: the console wraps the detail."""
        return " ".join((f"{self.summary}: {self.detail}" if self.detail else self.summary).split())

    @property
    def spans(self) -> list[Span]:
        detailed = self.reported if self.logged and self.detail and not self.shown else None
        return [span for span in (self.logged or self.reported or self.rpc_span, detailed, self.shown) if span]


@dataclass(slots=True, eq=False)
class Process:
    """One life of a provider plugin."""

    path: str
    start: Span | None = None
    started: float | None = None
    exit: Span | None = None
    exited: float | None = None
    error: str = ""
    forced: bool = False  # Terraform killed it while shutting down


@dataclass(slots=True, eq=False)
class Phase:
    name: str
    start: Span
    started: float | None
    ended: float | None = None


@dataclass(eq=False)
class Exchange:
    """An HTTP request with its response. Either may be missing."""

    request: Message | None
    response: Message | None = None
    pairing: Certainty = "none"
    operation: Operation | None = None
    attribution: Certainty = "none"
    walk: int = 0  # how many graph walks began before it

    @property
    def first(self) -> Message:
        first = self.request or self.response
        assert first
        return first

    @property
    def last(self) -> Message:
        return self.response or self.first

    @property
    def method(self) -> str:
        return self.first.method

    @property
    def status(self) -> int | None:
        return self.response.status if self.response else None

    @property
    def resource(self) -> str | None:
        return self.operation.address if self.operation else None

    @cached_property
    def url_parts(self) -> tuple[str, str, str]:
        """Host, path and query. Unlike urlsplit, this accepts any damage."""
        found = _URL.match(self.first.url)
        assert found
        return (found[1] or "").rpartition("@")[2], unquote(found[2]), unquote(found[3])

    @property
    def target(self) -> str:
        """What was called, for people: the API's action, or host and path."""
        host, path, _ = self.url_parts
        return f"{self.first.action} {host}".strip() if self.first.action else host + path

    @property
    def label(self) -> str:
        return self.first.action or f"{self.method} {self.target}".strip()

    @property
    def call(self) -> tuple[str, str, str, str]:
        """Equal for the retries and polls of one logical call."""
        first = self.first
        return first.method, first.url, first.action, first.body

    @property
    def duration(self) -> float | None:
        if self.request and self.response and self.request.time is not None and self.response.time is not None:
            return max(0.0, self.response.time - self.request.time)
        return None

    @cached_property
    def is_read(self) -> bool:
        if self.first.action:
            return bool(_READING_ACTION.match(self.first.action))
        return self.method in ("GET", "HEAD", "LIST", "OPTIONS", "") or bool(_READING_POST.search(self.url_parts[1]))

    @cached_property
    def error(self) -> ApiError | None:
        return api_error(self.response) if self.response else None

    @property
    def succeeded(self) -> bool:
        return self.response is not None and self.error is None
