"""One pass over a block that finds every secret in it, by place and by shape."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from tflog.redact.places import NAME_CLOSERS, NAME_ENDINGS, Found, by_place
from tflog.redact.shapes import DSN_HOST, PEM_OPENING, SHAPES, by_shape, url_passwords

# Frequent, and never a secret. Being longer, these win over the keywords that they begin with.
_QUIET = [
    b'token="*',
    b"token=*",
    b"signature=*",
    b'authorization="aws4',
    b"credential=akia",
    b"credential=asia",
    b":secret:",
]


@cache
def _keywords() -> tuple[BytesAhoCorasick, list[tuple[bytes, bool] | None]]:
    meanings: dict[bytes, tuple[bytes, bool] | None] = {
        opening: (opening, False) for opening in [*SHAPES, PEM_OPENING, DSN_HOST]
    }
    meanings |= {ending + closer: (ending, True) for ending in NAME_ENDINGS for closer in NAME_CLOSERS}
    meanings |= {quiet: (quiet[-4:], False) if quiet[-4:] in SHAPES else None for quiet in _QUIET}
    automaton = BytesAhoCorasick(list(meanings), MatchKind.LeftmostLongest, Implementation.DFA)
    return automaton, list(meanings.values())


def find_secrets(text: bytes) -> Iterator[Found]:
    automaton, meanings = _keywords()
    lower = text.lower()
    covered = 0
    for index, start, end in automaton.find_matches_as_indexes(lower):
        if not (meaning := meanings[index]):
            continue
        keyword, is_name = meaning
        if is_name:
            yield from by_place(text, lower, start, start + len(keyword), keyword)
        elif start >= covered and not (
            keyword.isalpha() and start and lower[start - 2 : start].isalpha() and end - start == len(keyword)
        ):
            for found in by_shape(text, end - len(keyword), keyword):
                covered = found.end
                yield found
    yield from url_passwords(text)
