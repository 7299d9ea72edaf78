"""Finds secrets by their own look, wherever they stand."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from tflog.redact.names import looks_generated
from tflog.redact.places import Found

_OPTION_VALUE = rb"""[\w-]+ \\*+["']?(?![-$<{*]|[a-z]+\b(?![\w!@#%^&*.-]))([^\s"'\\]{6,}+)"""

# The lower-case opening that is searched for, then the kind and the whole shape. Group 1, if any, is the secret.
SHAPES: dict[bytes, tuple[str, bytes]] = {
    b"eyj": ("token", rb"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w.-]*[\w-]"),
    b"bearer ": ("token", rb"[Bb]earer ((?=[\w.~+/-]*[0-9])[\w.~+/-]{16,}=*)"),
    b"ya29.": ("token", rb"ya29\.[\w.-]{20,}"),
    b"aiza": ("key", rb"AIza[\w-]{35}"),
    b"gocspx-": ("secret", rb"GOCSPX-[\w-]{20,}"),
    b"akia": ("access key id", rb"AKIA[A-Z0-9]{16}"),
    b"asia": ("access key id", rb"ASIA[A-Z0-9]{16}"),
    b"github_pat_": ("token", rb"github_pat_\w{20,}"),
    b".atlasv1.": ("token", rb"\.atlasv1\.([\w-]{30,})"),
    b"hooks.slack.com/services/": ("secret", rb"hooks\.slack\.com/services/(\w+/\w+/\w+)"),
    b"/api/webhooks/": ("secret", rb"/api/webhooks/[0-9]+/([\w-]{20,})"),
    b"telegram.org/bot": ("token", rb"telegram\.org/bot([0-9]+:[\w-]{20,})"),
    b"ls0tls1crudjti": ("private key", rb"LS0tLS1CRUdJTi(?:BSU0EgUFJJ|BQUklW|BFQyBQUkl|BPUEVOU1NI)[\w+/]+=*"),
    **dict.fromkeys([b"ghp_", b"gho_", b"ghs_", b"ghu_", b"ghr_"], ("token", rb"gh[opsur]_\w{30,}")),
    **dict.fromkeys([b"glpat-", b"glrt-", b"gldt-", b"glptt-"], ("token", rb"gl\w+-[\w.-]{19,}\w")),
    **dict.fromkeys([b"hvs.", b"hvb.", b"hvr."], ("token", rb"hv[sbr]\.[\w-]{20,}")),
    **dict.fromkeys([b"xoxb-", b"xoxp-", b"xoxa-", b"xapp-"], ("token", rb"x\w+-[\w-]{20,}")),
    **dict.fromkeys(
        [b"sk_live_", b"rk_live_", b"whsec_", b"dop_v1_", b"glsa_", b"npm_"], ("token", rb"[a-z_1]+_[A-Za-z0-9_]{24,}")
    ),
    **dict.fromkeys([b"sk-proj-", b"sk-ant-", b"pypi-age"], ("key", rb"[\w-]{40,}")),
    **dict.fromkeys([b"?code=", b"&code="], ("key", rb".code=([\w%.=-]{30,})")),
    # Command lines, as provisioners and pipelines hold them.
    **dict.fromkeys([b"--password ", b"--client-secret "], ("password", _OPTION_VALUE)),
    **dict.fromkeys([b"--token ", b"--api-key "], ("token", _OPTION_VALUE)),
    **dict.fromkeys([b" -u ", b"--user "], ("password", rb""" ?-[\w-]+ \\*+["']?[\w.@-]++:([^\s"'\\${]{6,}+)""")),
}
PEM_OPENING = b"-----begin "

_PEM_HEAD = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_TAIL = re.compile(rb"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_LINE = re.compile(rb"(?<![^\s|])[A-Za-z0-9+/]{2,}+=*+$", re.MULTILINE)
_PEM_ESCAPED = re.compile(rb"(?:[A-Za-z0-9+/= ]++|\\++[nr])*+")
_PEM_PIECE = re.compile(rb"\\[nr]|([A-Za-z0-9+/]{20,}+=*+)")
# An @ that is no field name, Go module version or image digest.
_BEFORE_HOST = re.compile(rb"""@(?<![ "]@)(?!v[0-9]+\.|sha256:)[\w\[]""")
_URL_PASSWORD = re.compile(rb"""://[^\s:/@"'\\]{0,100}+:([^\s/"\\]++)$""")
_URL_USER = re.compile(rb"://([\w.-]++):?$")
_DSN_PASSWORD = re.compile(rb"""[^\s:"']:([^\s"]{1,200}+)$""")


@cache
def _shape(opening: bytes) -> re.Pattern[bytes]:
    return re.compile(SHAPES[opening][1])


def by_shape(text: bytes, start: int, opening: bytes) -> Iterator[Found]:
    if opening == PEM_OPENING:
        yield from _private_key(text, start)
    elif found := _shape(opening).match(text, start):
        yield Found(*found.span(found.lastindex or 0), SHAPES[opening][0])


def passwords_before_hosts(text: bytes) -> Iterator[Found]:
    """scheme://user:password@host, scheme://token@host, and MySQL's user:password@tcp(host)."""
    for host in _BEFORE_HOST.finditer(text):
        pattern = _DSN_PASSWORD if text.startswith(b"@tcp(", host.start()) else _URL_PASSWORD
        found = pattern.search(text, max(0, host.start() - 400), host.start())
        if found and found[1].strip(b"x*") and not found[1].startswith((b"{redacted", b"${")):
            yield Found(*found.span(1), "password", "URL")
        elif (user := _URL_USER.search(text, max(0, host.start() - 200), host.start())) and looks_generated(user[1]):
            yield Found(*user.span(1), "token", "URL")


def _private_key(text: bytes, start: int) -> Iterator[Found]:
    """On one line, escaped, or on many, each of which may have a log header."""
    head = _PEM_HEAD.match(text, start)
    if not head:
        return
    tail = _PEM_TAIL.search(text, head.end(), head.end() + 30_000)
    if text[head.end() : head.end() + 1] != b"\n":
        escaped = _PEM_ESCAPED.match(text, head.end())
        end = tail.end() if tail and b"\n" not in text[start : tail.end()] else escaped.end() if escaped else head.end()
        yield Found(start, end, "private key")
        # Its lines may also stand alone elsewhere.
        yield from (
            Found(*piece.span(1), "private key line")
            for piece in _PEM_PIECE.finditer(text, head.end(), end)
            if piece[1]
        )
        return
    yield Found(*head.span(), "private key")
    for line in _PEM_LINE.finditer(text, head.end(), tail.start() if tail else head.end() + 8000):
        if tail or len(line[0]) >= 40:
            yield Found(*line.span(), "private key line")
