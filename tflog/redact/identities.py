"""For --anonymize: finds what identifies a person or an organisation, and makes up an alias of the same form."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Iterator
from functools import cache

_UUID = rb"([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
_IS = rb"""\\*+["']?\s*+[:=>]\s*+\\*+["']?"""

# The kind, the patterns whose group 1 is the identity, and the alias of the nth.
_IDENTITIES: dict[str, tuple[list[bytes], Callable[[int], str]]] = {
    "e-mail address": (
        [
            rb"(?<![\w.+%-])([\w.+-]{1,64}+(?:@|%40)"
            rb"(?!example\.com\b)[a-z0-9-]++(?:\.[a-z0-9-]++)*\.[a-z]{2,}+)(?![\w-])"
        ],
        lambda n: f"user-{n}@example.com",
    ),
    "account id": (
        [
            rb"(?:arn:aws[\w-]*:[\w-]*:[\w-]*:|%3A|amazonaws\.com/|(?i:account|owner)(?:_?[iI]d)?"
            + _IS
            + rb")([0-9]{12})\b"
        ],
        lambda n: f"{n:012}",
    ),
    "project id": (
        [
            rb"projects(?:/|%2F)([a-z][a-z0-9-]{4,28}[a-z0-9]|[0-9]{6,})\b",
            rb"\b[pP]roject(?:_?[iI]d|Number)?" + _IS + rb"([a-z][a-z0-9-]{4,28}[a-z0-9]|[0-9]{6,})\b",
            rb"in project ([a-z0-9-]{6,30}) before",
        ],
        lambda n: f"project-{n}",
    ),
    "subscription id": (
        [rb"(?i:subscriptions/|subscription(?:_?id)?" + _IS + rb")" + _UUID],
        lambda n: f"00000000-0000-0000-0001-{n:012}",
    ),
    "tenant id": (
        [
            rb"(?i:tenant ?(?:_?id)?"
            + _IS
            + rb"|tenants?[/ ]|directory '?|microsoftonline\.com/|sts\.windows\.net/)"
            + _UUID
        ],
        lambda n: f"00000000-0000-0000-0002-{n:012}",
    ),
    "IP address": (
        [
            rb"(?<![\w.-])(?<![A-Za-z]/)((?:[0-9]{1,3}\.){3}[0-9]{1,3})(?![\w-]|\.[0-9])",
            rb"(?<![\w:.])([23f][0-9a-f]{3}(?::[0-9a-f]{0,4}){2,7})(?![\w:])",
        ],
        lambda n: str(ipaddress.IPv4Address("198.18.0.0") + n),
    ),
    "user name": ([rb"((?:/home/|/Users/|\\Users\\++)[\w.-]++)"], lambda n: f"user-{n}"),
}


@cache
def _patterns() -> list[tuple[str, re.Pattern[bytes]]]:
    return [(kind, re.compile(pattern)) for kind, (patterns, _) in _IDENTITIES.items() for pattern in patterns]


def find_identities(text: bytes) -> Iterator[tuple[bytes, str]]:
    for kind, pattern in _patterns():
        for value in dict.fromkeys(pattern.findall(text)):
            if kind != "IP address" or _is_someones(value):
                yield value, kind


def _is_someones(address: bytes) -> bool:
    """Loopback, metadata and "any" addresses say something about the fault and nothing about the user."""
    try:
        parsed = ipaddress.ip_address(address.decode())
    except ValueError:
        return False
    return not (parsed.is_loopback or parsed.is_unspecified or parsed.is_link_local or address.startswith(b"255."))


class Aliases:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[bytes, int]] = {kind: {} for kind in _IDENTITIES}

    def of(self, value: bytes, kind: str) -> bytes:
        folder = re.match(rb".*[/\\]", value) if kind == "user name" else None
        name = value[folder.end() :] if folder else value.replace(b"%40", b"@").lower()
        number = self._numbers[kind].setdefault(name, len(self._numbers[kind]) + 1)
        return (folder[0] if folder else b"") + _IDENTITIES[kind][1](number).encode()

    def counts(self) -> dict[str, int]:
        return {kind: len(numbers) for kind, numbers in self._numbers.items() if numbers}
