"""One pass over a block that finds every secret in it, by place and by shape."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from tflog.redact.names import CLOSERS, ENDINGS, LEADS_TO_VALUE
from tflog.redact.places import Found, by_place
from tflog.redact.shapes import PEM_OPENING, SHAPES, by_shape, passwords_before_hosts

# These also begin or end innocent words, or are too short, so they are searched for with what follows a name.
_NEED_A_CLOSER = b"secret secrets token tokens key keys value data auth sig pass pwd jwt psk pat".split()
# Frequent, and never a secret. Being longer, these win over the endings that they begin with.
_QUIET = [b"signature=*", b'authorization="aws4-hmac-sha256 credential=', b"credential=akia", b"credential=asia"]


@cache
def _searches() -> list[tuple[BytesAhoCorasick, list[bytes]]]:
    """Each with what its patterns stand for. SIMD takes up to 64 patterns, and is twice as fast if all have 4 bytes."""
    closed = [
        {ending + closer: ending for ending in half for closer in CLOSERS}
        for half in (_NEED_A_CLOSER[::2], _NEED_A_CLOSER[1::2])
    ]
    plain = {ending: ending for ending in ENDINGS if ending not in _NEED_A_CLOSER} | dict.fromkeys(_QUIET, b"")
    shapes = {opening: opening for opening in [*SHAPES, PEM_OPENING]} | {b"akia*": b"", b"asia*": b""}
    return [
        (BytesAhoCorasick(list(table), MatchKind.LeftmostLongest), list(table.values()))
        for table in (*closed, plain, shapes)
    ]


def find_secrets(text: bytes) -> Iterator[Found]:
    lower = text.lower()
    *names, (shapes, openings) = _searches()
    for automaton, endings in names:
        for index, start, _ in automaton.find_matches_as_indexes(lower):
            if (ending := endings[index]) and (lead := LEADS_TO_VALUE.match(text, start + len(ending))):
                yield from by_place(text, lower, start, lead.end(1), ending)
    covered = 0
    for index, start, _ in shapes.find_matches_as_indexes(lower):
        if openings[index] and start >= covered:
            for found in by_shape(text, start, openings[index]):
                covered = found.end
                yield found
    yield from passwords_before_hosts(text)
