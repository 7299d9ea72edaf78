"""Replaces secrets with placeholders: one value, one placeholder, in every spelling."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from tflog.redact.finder import find_secrets
from tflog.redact.identities import Aliases
from tflog.redact.learning import Lessons, Sighting
from tflog.redact.spellings import decoded, plain, spellings

Edit = tuple[int, int, bytes]

_END = 8  # this much of either end finds a secret that a line break cut in two
_WRAPPABLE = 2 * _END
_FRAGMENT = 24
_LONGEST_FRAGMENT = 10_000
_DISTINCT = 12  # a shorter value is replaced only where it stands as a word of its own
_WORD_BYTES = re.compile(rb"[\w.-]")
_PLACEHOLDER = re.compile(rb"\{redacted-([0-9]{1,9})\}")
# As passwords these are masked in their place only: elsewhere they are the log's own vocabulary.
_VOCABULARY = {
    b"terraform",
    b"opentofu",
    b"hashicorp",
    b"kubernetes",
    b"postgresql",
    b"production",
    b"localhost",
    b"administrator",
}
# Under these keys stand tflog's own fixed words, on which programs rely, and never text from a log.
_OWN_WORDS = {
    "kind",
    "role",
    "outcome",
    "confidence",
    "look_at",
    "state",
    "rerun",
    "pairing",
    "attribution",
    "time",
    "started",
    "fingerprint",
    "placeholder",
    "marks",
}
_NOT_CREDENTIALS = ("signature", "access key id", "private key line", "term")


def _can_be_searched_for(value: bytes) -> bool:
    if value.isalpha() or value.isdigit():
        return len(value) >= 9 and value.lower() not in _VOCABULARY
    return len(value) >= 6 and not re.fullmatch(rb"[0-9TZ:. +-]+", value)


class Masker:
    def __init__(self, lessons: Lessons, terms: Sequence[str] = ()) -> None:
        self._placeholders: dict[bytes, bytes] = {}
        self._replacements: dict[bytes, bytes] = {}
        self._aliases = Aliases()
        self._terms = {term.encode() for term in terms if term}
        self.sightings: dict[str, Sighting] = {}
        for written, sighting in lessons.secrets.items():
            self._learn(written, sighting)
        for term in sorted(self._terms):
            self._learn(term, Sighting("term", "", 0, 0))
        self._wrappable = sorted(value for value in self._replacements if len(value) >= _WRAPPABLE)
        self._backwards = sorted(value[::-1] for value in self._wrappable)
        self._identities = {value: self._aliases.of(value, kind) for value, kind in lessons.identities.items()}
        ends = [end for value in self._wrappable for end in (value[:_END], value[-_END:])]
        self._needles = list(dict.fromkeys([*self._replacements, *self._identities, *ends]))
        self._automaton = BytesAhoCorasick(self._needles, MatchKind.LeftmostLongest) if self._needles else None
        self._by_term = {term.lower(): self._placeholder(term) for term in self._terms}
        self._any_case = re.compile(b"|".join(map(re.escape, self._terms)), re.IGNORECASE) if self._terms else None
        self._mask_short = lru_cache(maxsize=20_000)(self._mask)

    def _placeholder(self, written: bytes) -> bytes:
        return self._placeholders.setdefault(plain(written), b"{redacted-%d}" % (len(self._placeholders) + 1))

    def _learn(self, written: bytes, sighting: Sighting) -> None:
        value = plain(written)
        inner = decoded(value)
        placeholder = self._placeholders.get(inner or b"") or self._placeholder(written)
        self._placeholders[value] = placeholder
        self.sightings.setdefault(placeholder.decode(), sighting)
        forms = [value]
        if inner:
            self._placeholders.setdefault(inner, placeholder)
            forms += [inner.strip(), *(inner[found.start : found.end] for found in find_secrets(inner))]
            if sighting.name.lower().endswith("authorization"):
                forms.append(inner.partition(b":")[2])
        if sighting.kind == "cookie" or (b"=" in value.rstrip(b"=") and sighting.kind == "token"):
            forms.append(value.partition(b";")[0].rstrip(b"=").rpartition(b"=")[2])
        for form in forms:
            if (sighting.kind == "term" and form is value) or _can_be_searched_for(form):
                for spelling in (written, *spellings(form)):
                    if b"\n" not in spelling:
                        self._replacements.setdefault(spelling, placeholder)

    def counts(self) -> dict[str, int]:
        """How many different values of each kind."""
        kinds = Counter(sighting.kind for sighting in self.sightings.values() if sighting.kind != "private key line")
        return dict(kinds.most_common()) | self._aliases.counts()

    def credentials(self) -> dict[str, Sighting]:
        """What the original exposes, by placeholder."""
        return {placeholder: seen for placeholder, seen in self.sightings.items() if seen.kind not in _NOT_CREDENTIALS}

    def mask_data(self, data: Any) -> Any:
        """Every string in nested lists and dicts."""
        if isinstance(data, str):
            return self._mask_short(data) if len(data) < 500 else self._mask(data)
        if isinstance(data, dict):
            return {key: value if key in _OWN_WORDS else self.mask_data(value) for key, value in data.items()}
        if isinstance(data, tuple):  # a header, whose name says what its value is
            name, value = data
            return [self.mask_data(name), self.mask_data(f"\n{name}: {value}").partition(": ")[2]]
        return [self.mask_data(item) for item in data] if isinstance(data, list) else data

    def _mask(self, text: str) -> str:
        return self.mask_block(text.encode(errors="replace")).decode(errors="replace")

    def mask_block(self, block: bytes, before: bytes = b"", after: bytes = b"") -> bytes:
        """Line feeds are never touched. `before` and `after` are the neighbouring lines, for context."""
        text, low, high = before + block + after, len(before), len(before) + len(block)
        edits = [(f.start, f.end, self._placeholder(text[f.start : f.end])) for f in find_secrets(text)]
        edits += self._known(text)
        if self._any_case:
            edits += [(*found.span(), self._by_term[found[0].lower()]) for found in self._any_case.finditer(text)]
        if edits and b"{redacted-" in text:  # masking twice changes nothing more
            kept = {at for found in _PLACEHOLDER.finditer(text) for at in range(*found.span())}
            edits = [edit for edit in edits if edit[0] not in kept or edit[1] - 1 not in kept]
        pieces, done = [], low
        for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
            if low <= start < high and end > done:
                pieces += [text[done:start], replacement if start >= done else b""]
                done = end
        return b"".join([*pieces, text[done:high]])

    def _known(self, text: bytes) -> Iterator[Edit]:
        for index, start, end in self._automaton.find_matches_as_indexes(text) if self._automaton else ():
            needle = self._needles[index]
            before, after = text[start - 1 : start], text[end : end + 1]
            if needle in self._identities:
                if not after.isalnum() and not (before.isdigit() and text[start - 3 : start - 2] != b"%"):
                    yield start, end, self._identities[needle]
            elif needle in self._replacements:
                joined = _WORD_BYTES.match(before) or (_WORD_BYTES.match(after) and text[end + 1 : end + 2].isalnum())
                if len(needle) >= _DISTINCT or needle in self._terms or not (joined and needle.isalnum()):
                    yield start, end, self._replacements[needle]
            else:
                yield from self._wrapped(text, start, end)

    def _wrapped(self, text: bytes, start: int, end: int) -> Iterator[Edit]:
        """A secret that goes on in the next line, behind whatever header or gutter that has."""
        line_end = text.find(b"\n", start, start + 70_000)
        if line_end > 0 and (secret := _starting_with(self._wrappable, text[start:line_end].rstrip())):
            placeholder, rest = self._replacements[secret], secret[len(text[start:line_end].rstrip()) :]
            yield start, line_end, placeholder
            while rest and line_end < len(text):
                line = text[line_end + 1 : line_end + 400 + len(rest)].partition(b"\n")[0]
                at = _resumption(line, rest)
                if at < 0:
                    return
                piece = line[at : at + len(rest)]
                yield line_end + 1 + at, line_end + 1 + at + len(piece), placeholder
                rest, line_end = rest[len(piece) :], line_end + 1 + len(line)
        else:
            yield from self._fragment(text, start, end)

    def _fragment(self, text: bytes, start: int, end: int) -> Iterator[Edit]:
        """A secret that lost its end, or its beginning, which may then close the line before."""
        secret, length = _longest_shared(self._wrappable, text[start : start + _LONGEST_FRAGMENT])
        if length >= _FRAGMENT:
            yield start, start + length, self._replacements[secret]
        backwards, length = _longest_shared(self._backwards, text[max(0, end - _LONGEST_FRAGMENT) : end][::-1])
        secret = backwards[::-1]
        lost, line_start = secret[: len(secret) - length], text.rfind(b"\n", max(0, end - length - 400), end)
        continued = lost and line_start > 0 and text.endswith(lost, 0, line_start)
        if length >= _FRAGMENT or continued:
            yield end - length, end, self._replacements[secret]
        if continued:
            yield line_start - len(lost), line_start, self._replacements[secret]


def _longest_shared(ordered: list[bytes], text: bytes) -> tuple[bytes, int]:
    """The value that begins most like the text, and for how many bytes."""
    at = bisect_left(ordered, text)
    shared = [(value, sum(takewhile(bool, map(eq, value, text)))) for value in ordered[max(0, at - 1) : at + 1]]
    return max(shared, key=lambda pair: pair[1])


def _starting_with(ordered: list[bytes], opening: bytes) -> bytes | None:
    at = bisect_left(ordered, opening)
    return ordered[at] if at < len(ordered) and ordered[at].startswith(opening) else None


def _resumption(line: bytes, rest: bytes) -> int:
    """Where in the line the rest of a secret resumes: at its start, or after a space."""
    for at in (0, *(space.end() for space in re.finditer(b" ", line[:300]))):
        if line[at:] and rest.startswith(line[at : at + len(rest)]):
            return at
    return -1
