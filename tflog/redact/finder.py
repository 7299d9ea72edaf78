"""One pass over a block that finds every secret in it, by place and by shape."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from tflog.redact.names import CLOSERS, ENDINGS, LEADS_TO_VALUE
from tflog.redact.places import Found, by_place
from tflog.redact.shapes import PEM_OPENING, SHAPES, by_shape, passwords_before_hosts

# These also begin or end innocent words, so they are searched for with what follows a name.
_SHORT_ENDINGS = (b"secret", b"token", b"key", b"value", b"data", b"auth", b"sig", b"pass")
# Frequent, and never a secret. Being longer, these win over the endings that they begin with.
_QUIET = [b"signature=*", b'authorization="aws4', b"credential=akia", b"credential=asia"]


@cache
def _searches() -> list[tuple[BytesAhoCorasick, list[bytes]]]:
    """Each with what its patterns stand for. Up to 64 patterns a search uses SIMD, so three are faster than one."""
    short = {ending + closer: ending for ending in _SHORT_ENDINGS for closer in CLOSERS}
    long = {ending: ending for ending in ENDINGS if ending not in _SHORT_ENDINGS} | dict.fromkeys(_QUIET, b"")
    shapes = {opening: opening for opening in [*SHAPES, PEM_OPENING]} | {b"akia*": b"", b"asia*": b""}
    return [
        (BytesAhoCorasick(list(table), MatchKind.LeftmostLongest), list(table.values()))
        for table in (short, long, shapes)
    ]


def find_secrets(text: bytes) -> Iterator[Found]:
    lower = text.lower()
    *names, (shapes, openings) = _searches()
    for automaton, endings in names:
        for index, start, _ in automaton.find_matches_as_indexes(lower):
            if (ending := endings[index]) and LEADS_TO_VALUE.match(text, start + len(ending)):
                yield from by_place(text, lower, start, start + len(ending), ending)
    covered = 0
    for index, start, _ in shapes.find_matches_as_indexes(lower):
        if openings[index] and start >= covered:
            for found in by_shape(text, start, openings[index]):
                covered = found.end
                yield found
    yield from passwords_before_hosts(text)
