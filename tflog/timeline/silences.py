"""The long gaps between one line of a run and the next."""

from __future__ import annotations

import re
from heapq import nlargest

from tflog import syntax
from tflog.parse.events import Span
from tflog.parse.records import seconds
from tflog.timeline.run import Run

_SHORTEST_SECONDS = 5
_MOST = 10


def silences(run: Run) -> list[tuple[float, Span]]:
    """The longest first, each with the line before it."""
    stamp = re.compile(rf'(?m)(?:^[ \t]*|"@timestamp":")({syntax.terminal("TIMESTAMP")})'.encode())
    found = []
    for text, (first, last) in run.extents.items():
        line, previous_line, previous = 1, 0, None
        for _, block in text.blocks():
            counted = 0
            for match in stamp.finditer(block) if line <= last else ():
                line += block.count(b"\n", counted, match.start())
                counted = match.start()
                if first <= line <= last and (time := seconds(match[1].decode(), text)):
                    if previous and time - previous >= _SHORTEST_SECONDS:
                        found.append((time - previous, Span(text, previous_line, previous_line)))
                    previous_line, previous = line, max(time, previous or 0)
            line += block.count(b"\n", counted)
    return nlargest(_MOST, found, key=lambda silence: silence[0])
