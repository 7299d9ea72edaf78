"""Searches whole blocks for the lines that matter, with patterns composed from lines.lark."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from tflog import syntax
from tflog.parse.events import Mark
from tflog.source import Text

Hit = tuple[int, str, str, int]  # where the line starts, the kind, the group, where the match ends

_STATUS = re.compile(rb'tatus(?:_?[cC]ode)?\\?"?[=:] ?"?([1-5][0-9][0-9])')
_JSON_MESSAGE = b'"@message":'
_ESCAPED_UI = b'{\\"@level\\":'
# A splice can put a record or a box in the middle of a line. These two decide the verdict, so they are sought out.
_SPLICED = {b"[ERROR] ": True, b" version: ": True, "│ Error: ".encode(): False}


class _Search(NamedTuple):
    pattern: re.Pattern[bytes]
    kinds: list[tuple[str, str]]  # by the number of the empty group that ends each alternative


def scan(text: Text, advance: Callable[[int], None]) -> Iterator[Mark]:
    line = 1
    for offset, lines in text.blocks():
        block = b"\n" + lines  # so that the first line starts like every other
        counted = 1
        hits = _hits(block)
        for number, (start, kind, group, end) in enumerate(hits, 1):
            line += block.count(b"\n", counted, start)
            counted = start
            status = 0
            if kind.endswith(("_response", "_exchange")):
                status = _status(block, kind, end, hits[number][0] if number < len(hits) else len(block))
            yield Mark(kind, group, text, offset + start - 1, line, status)
        line += block.count(b"\n", counted)
        advance(len(lines))


def _hits(block: bytes) -> list[Hit]:
    pattern, kinds = _text_search()
    hits = [(found.start() + 1, *kinds[found.lastindex or 0], found.end()) for found in pattern.finditer(block)]
    extra = [*_floating(block), *_spliced(block)]
    if b"@" in block:
        extra += _in_json(block)
    return sorted(hits + extra, key=lambda hit: (hit[0], hit[3])) if extra else hits


def _status(block: bytes, kind: str, end: int, limit: int) -> int:
    """Just enough to tell trouble from success without reading the dump; 0 where it does not show."""
    if kind == "wire_response":
        return int(block[end - 3 : end])
    if kind == "openstack_response":
        return int(block[end : end + 3]) if block[end : end + 3].isdigit() else 0
    found = _STATUS.search(block, end, limit) if kind == "fields_response" else None
    return int(found[1]) if found else 0


def _occurrences(block: bytes, literal: bytes) -> Iterator[tuple[int, int]]:
    """The first occurrence in each line, and where that line starts."""
    at = block.find(literal)
    while at >= 0:
        yield at, block.rfind(b"\n", 0, at) + 1
        end = block.find(b"\n", at)
        at = block.find(literal, end) if end >= 0 else -1


def _floating(block: bytes) -> Iterator[Hit]:
    for kind, literal, pattern in _floating_searches():
        for at, start in _occurrences(block, literal):
            if found := pattern.match(block, at):
                yield start, kind, "floating", found.end()


def _spliced(block: bytes) -> Iterator[Hit]:
    pattern, kinds = _text_search()
    for literal, has_header in _SPLICED.items():
        if not has_header and block.isascii():
            continue
        for at, start in _occurrences(block, literal):
            if has_header:
                headers = list(_header().finditer(block, max(start, at - 60), at + len(literal)))
                at = headers[-1].start() if headers else start
            before = block[start:at].strip()
            if not before or before.startswith((b"|", b"{")) or (not has_header and _header().match(before)):
                continue
            found = pattern.match(b"\n" + block[at : at + 2000])
            if found and (kind := kinds[found.lastindex or 0])[0] in ("banner", "vertex_error", "rpc_error", "error"):
                yield at, *kind, at + found.end()


def _in_json(block: bytes) -> Iterator[Hit]:
    if _JSON_MESSAGE in block:
        for pattern, kinds in _json_searches():
            start = searched = 0
            for found in pattern.finditer(block):
                start = block.rfind(b"\n", searched, found.start()) + 1 or start
                searched = found.start()
                # An escaped line feed starts a dump only in a message, not in a field or a text record.
                if found[0].startswith(b'"') or block.find(_JSON_MESSAGE, start, min(searched, start + 2000)) >= 0:
                    yield start, *kinds[found.lastindex or 0], found.end()
    if b"\\" in block:
        for at, start in _occurrences(block, _ESCAPED_UI):
            yield start, "escaped_ui", "ui", at


def _alternatives(kinds: list[tuple[str, str]], *groups: str) -> str:
    options = []
    for group in groups:
        for shape in syntax.shapes(group):
            options.append(shape.trigger + "()")
            kinds.append((shape.kind, group))
    return "(?:" + "|".join(options) + ")"


@cache
def _header() -> re.Pattern[bytes]:
    return re.compile(syntax.any_of("header").encode())


@cache
def _text_search() -> _Search:
    kinds = [("", "")]
    logger, end, nested = map(syntax.terminal, ["LOGGER", "_LOGGER_END", "NESTED"])
    core = rf"(?!p(?:rovider|lugin)\.terraform){_alternatives(kinds, 'core')}"
    relayed = rf"(?:{logger}{end})?+{nested}{_alternatives(kinds, 'provider', 'http', 'dump')}"
    bare = _alternatives(kinds, "console", "dump")
    header = f"(?>{syntax.any_of('header')})"
    return _Search(re.compile(rf"\n(?!\n)[ \t]*+(?:{header}(?:{core}|{relayed})|{bare})".encode()), kinds)


@cache
def _json_searches() -> list[_Search]:
    first, later = [("", ""), ("ui", "ui")], [("", "")]
    ui = r'(?=(?:[^"\\]++|\\.)*+", ?"@module": ?"(?:terraform|tofu)\.ui")()'
    records = _alternatives(first, "core", "provider", "http", "dump")
    message = rf'"@message": ?"(?:{ui}|{syntax.terminal("NESTED")}{records})'
    continued = rf"\\n{_alternatives(later, 'dump')}"
    return [_Search(re.compile(message.encode()), first), _Search(re.compile(continued.encode()), later)]


@cache
def _floating_searches() -> list[tuple[str, bytes, re.Pattern[bytes]]]:
    return [
        (shape.kind, shape.parts[0].pattern.replace("\\", "").encode(), re.compile(shape.trigger.encode()))
        for shape in syntax.shapes("floating")
    ]
