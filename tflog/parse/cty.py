"""Rewrites the Go-syntax cty values in a contract error as HCL."""

from __future__ import annotations

import re
from contextlib import suppress

from lark import LarkError, Token, Transformer, v_args

from tflog import limits, syntax

_START = re.compile(r"\bcty\.[A-Z]")
_PIECE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[({]|[)}]|[^"(){}]++', re.DOTALL)
_NAME = re.compile(r"cty\.\w+|\.[A-Z]\w*(?=\()")
_CONSTANTS = {
    "True": "true",
    "False": "false",
    "Zero": "0",
    "NilVal": "null",
    "NullVal": "null",
    "DynamicVal": "(known after apply)",
    "UnknownVal": "(known after apply)",
    "EmptyObjectVal": "{}",
    "MapValEmpty": "{}",
    "EmptyTupleVal": "[]",
    "ListValEmpty": "[]",
    "SetValEmpty": "[]",
}


@v_args(inline=True)
class _ToHcl(Transformer[Token, str]):
    def call(self, name: str, items: list[str], *marks: str) -> str:
        short = name.partition(".")[2]
        if "sensitive" in marks:
            return "(sensitive value)"
        if short in _CONSTANTS:
            return _CONSTANTS[short]
        inner = ", ".join(items)
        if short == "MustParseNumberVal":
            return inner.strip('"')
        return inner if short.endswith("Val") else f"{short.lower()}({inner})"

    def constant(self, name: str, *marks: str) -> str:
        short = name.rpartition(".")[2]
        return "(sensitive value)" if "sensitive" in marks else _CONSTANTS.get(short, short.lower())

    def mark(self, _: str, items: list[str]) -> str:
        return "".join(items)

    def items(self, *values: str) -> list[str]:
        return list(values)

    pairs = items

    def pair(self, key: str, value: str) -> str:
        name = key[1:-1]
        return f"{name if name.isidentifier() else key} = {value}"

    def sequence(self, items: list[str]) -> str:
        return f"[{', '.join(items)}]"

    def mapping(self, pairs: list[str]) -> str:
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"

    def nothing(self) -> str:
        return "null"

    def string(self, token: str) -> str:
        return str(token)

    number = string


def as_hcl(phrase: str) -> str:
    """`was cty.StringVal("a"), but now cty.NullVal(cty.String)` becomes `was "a", but now null`."""
    out, done = [], 0
    while start := _START.search(phrase, done):
        end, depth = _extent(phrase, start.start())
        value = phrase[start.start() : end]
        if depth > limits.NESTING:
            value = "(a value nested too deeply to show)"
        else:
            with suppress(LarkError):  # a cut-off value stays as it was written
                value = _ToHcl().transform(syntax.parser("cty", "value").parse(value))
        out += [phrase[done : start.start()], value]
        done = end
    return "".join([*out, phrase[done:]])


def _extent(phrase: str, at: int) -> tuple[int, int]:
    """Where the value that starts here ends, and how deep it nests."""
    deepest = 0
    while name := _NAME.match(phrase, at):
        at, depth = name.end(), 0
        while phrase[at : at + 1] == "(" or (depth and at < len(phrase)):
            piece = _PIECE.match(phrase, at)
            assert piece
            depth += (piece[0] in ("(", "{")) - (piece[0] in (")", "}"))
            at, deepest = piece.end(), max(deepest, depth)
    return at, deepest
