"""A run's HTTP calls. Dumps are read, paired and attributed only when they are asked for."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter

from tflog.errors import contained
from tflog.parse.dialects import read_messages
from tflog.parse.events import Mark, Message
from tflog.timeline.attribution import attribute
from tflog.timeline.model import Exchange, Operation
from tflog.timeline.pairing import pair

WHOLE_RUN_DUMPS = 2000  # above this, questions about one moment read only the dumps around it
_MARGIN = 24
_LONGEST_WINDOW = 1500
_position = attrgetter("position")


class Traffic:
    def __init__(
        self,
        dumps: list[Mark],
        operations: Callable[[int, int], list[Operation]],
        walks: list[int],
        warnings: list[str],
    ) -> None:
        self.dumps = dumps
        self._operations, self._walks, self._warnings = operations, walks, warnings
        self.progress: Callable[[int, int], None] = lambda done, total: None  # told while dumps are read
        self._windows: list[tuple[int, int, list[Exchange]]] = []

    @cached_property
    def request_count(self) -> int:
        return sum(not mark.kind.endswith("_response") for mark in self.dumps)

    @property
    def is_large(self) -> bool:
        return len(self.dumps) > WHOLE_RUN_DUMPS

    @cached_property
    def all(self) -> list[Exchange]:
        return self._resolve(self.dumps)

    def around(self, start: int, end: int) -> list[Exchange]:
        """At least the exchanges between two positions; of a very long stretch, those at its two ends."""
        if not self.is_large:
            return self.all
        low, high = (bisect_left(self.dumps, position, key=_position) for position in (start, end))
        for known_low, known_high, exchanges in self._windows:
            if known_low <= low and high <= known_high:
                return exchanges
        marks = self.dumps[max(0, low - _MARGIN) : high + _MARGIN]
        if len(marks) > _LONGEST_WINDOW:
            marks = marks[: _LONGEST_WINDOW // 3] + marks[-2 * _LONGEST_WINDOW // 3 :]
        self._windows.append((low - _MARGIN // 2, high + _MARGIN // 2, self._resolve(marks)))
        return self._windows[-1][2]

    def messages(self, marks: list[Mark]) -> list[Message]:
        messages = []
        for done, mark in enumerate(marks):
            self.progress(done, len(marks))
            with contained(f"The HTTP dump at line {mark.line} of {mark.text.label}", self._warnings):
                messages += read_messages(mark)
        return messages

    def _resolve(self, marks: list[Mark]) -> list[Exchange]:
        exchanges = pair(self.messages(marks))
        for exchange in exchanges:
            exchange.walk = bisect_left(self._walks, exchange.first.span.position)
        if exchanges:
            with contained("Attributing calls to resources", self._warnings):
                attribute(exchanges, self._operations(marks[0].position, marks[-1].position), self._walks)
        return exchanges


def logical_calls(exchanges: Iterable[Exchange]) -> list[list[Exchange]]:
    """Groups the retries and polls of one call: the same request, again, with no other call of the resource between."""
    groups: list[list[Exchange]] = []
    latest: dict[object, list[Exchange]] = {}
    for exchange in exchanges:
        owner = exchange.operation or exchange.first.rpc_id or (exchange.walk, exchange.call)
        group = latest.get(owner)
        if not group or not exchange.request or group[-1].call != exchange.call:
            groups.append(group := [])
            latest[owner] = group
        group.append(exchange)
    return groups
