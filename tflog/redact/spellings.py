"""The other ways in which one secret can be written."""

from __future__ import annotations

import base64
import binascii
import json
import re
from collections.abc import Iterator
from urllib.parse import quote_from_bytes, unquote_to_bytes

_ESCAPE = re.compile(rb"\\+(u[0-9a-fA-F]{4}|.)")
_GO_BYTES = re.compile(rb"(?:0x[0-9a-f]{1,2}(?:, |$))+")
_CONTROL = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_ENTITIES = {b"&": b"&amp;", b"<": b"&lt;", b">": b"&gt;", b'"': b"&quot;", b"'": b"&apos;"}
_LONGEST_ENCODED = 300


def plain(written: bytes) -> bytes:
    """The value itself, so that all of its spellings get one placeholder."""
    if _GO_BYTES.fullmatch(written):
        return bytes(int(number, 16) for number in written.split(b", ") if number)
    if b"\\" in written:
        written = _ESCAPE.sub(_unescaped, written)
    for character, entity in _ENTITIES.items():
        written = written.replace(entity, character)
    return unquote_to_bytes(written) if b"%" in written else written


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return chr(int(code[1:], 16)).encode(errors="replace") if len(code) == 5 else _CONTROL.get(code, code)


def decoded(value: bytes) -> bytes | None:
    """The text inside a base64 value, if it is text."""
    try:
        inner = base64.b64decode(value + b"=" * (-len(value) % 4), validate=True)
    except binascii.Error:
        return None
    return inner if len(inner) >= 6 and re.fullmatch(rb"[\s!-~]+", inner) else None


def spellings(value: bytes) -> Iterator[bytes]:
    yield value
    escaped = value.decode(errors="replace")
    for _ in range(2):
        escaped = json.dumps(escaped, ensure_ascii=False)[1:-1]
        yield escaped.encode()
        yield escaped.replace('"', '\\"').encode()  # hclog escapes quotes and nothing else
        yield re.sub(r"[<>&]", lambda character: f"\\u{ord(character[0]):04x}", escaped).encode()
    yield value.replace(b"/", b"\\/")
    yield re.sub(rb"""[&<>"']""", lambda character: _ENTITIES[character[0]], value)
    yield quote_from_bytes(value, safe="").encode()
    yield quote_from_bytes(value, safe=" ").replace(" ", "+").encode()
    if len(value) <= _LONGEST_ENCODED:
        yield ", ".join(map(hex, value)).encode()
        yield " ".join(map(str, value)).encode()
        yield from _in_base64(value)


def _in_base64(value: bytes) -> Iterator[bytes]:
    """Alone, and at each of the three alignments that it can have inside a longer text."""
    yield base64.b64encode(value)
    for shift in range(3):
        encoded = base64.b64encode(b"\0" * shift + value)
        core = encoded[(0, 2, 3)[shift] : (shift + len(value)) * 4 // 3]
        if len(core) >= 10:
            yield core
            yield core.replace(b"+", b"-").replace(b"/", b"_")
