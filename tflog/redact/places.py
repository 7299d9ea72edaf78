"""Finds secrets by where they stand: under a secret name, or in a value that its neighbours mark as secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tflog.redact import names


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    name: str = ""


_SEPARATOR = re.compile(
    rb"""(?P<closed>\\*+["'])?[ \t]*+(?P<sign>=>|[:=])(?P<gap>[ \t]*+)(?:\[\]string\{|\[(?=\\*+")|cty\.StringVal\()?"""
)
_OPENING_QUOTE = re.compile(rb"""\\*+["']""")
_BARE = re.compile(rb"""(?:[^\s&"'\\;<>]++|;(?![\w ]+=|\s|$))++""")
_IN_ARGUMENT = re.compile(rb'(?:[^"\\\n]++|\\[^"\n])++')
_REST_OF_LINE = re.compile(rb'(?:[^\n\\"]++|\\(?![rn])|"(?!,"|$))++', re.MULTILINE)
_TAG_END = re.compile(rb">|\\u003e")
_ELEMENT_TEXT = re.compile(rb"(?:[^<\n\\]++|\\(?!u003c))++(?=</|\\u003c/|$)", re.MULTILINE)
_STARTS_LINE = re.compile(rb"(?:\n|\\[nt]|[\w\]]: |[|<>\xe2\x94\x82] )[ \t-]*$")
_HEADER = re.compile(rb"authorization$|cookie$|^x-|-(?:key|token|secret|auth)$")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|ssws|apikey|api-key|negotiate|sharedkey|splunk|geniekey|oauth) +")
_NO_SECRET = re.compile(
    rb"(?i)(?:true|false|null|nil|none|<nil>|[*x]+|\W?redacted\W?|[\[{(]+[\]})]*,?|[0-9]{1,3},?|\W*)$|.*\*{4}"
    rb"|\{redacted-[0-9]+\}$|\(sensitive|\(known |\(write-only"
    rb"|\$\{|(?:var|local|data|module|each)\.|file\(|arn:|projects/|/subscriptions/|https?://|aws4-|.*/aws4_request"
    rb"|a[ks]ia\w{16}/|map\[|0xc0|\(\*|\[\]|<<|\*?\w+\.\w+[({]|\[redacted|<sensitive"
)
_CTY_PHRASE = re.compile(rb"(?:was|planned value) cty\.")
_CTY_STRING = re.compile(rb'StringVal\((\\*+")')
_NEW_VALUE = re.compile(rb' -> (?=")')

_MARKS_VALUE = re.compile(
    rb'\b(?:[kK]ey|[nN]ame)(?:\\*+")?\s*+[:=>]\s*+(?:\\*+")?[\w./-]{0,80}?'
    rb"(?i:passw|pwd|_pass\b|secret|token|credential|(?:api|access|private|license)[_.-]?key|connection[_-]?string"
    rb"|_dsn)"
    rb'|SecureString|keyName|(?:masked|[sS]ensitive|[sS]ecret|secured)\\*+": ?true|vault\.azure\.net/secrets/'
)
_SECRET_CALL = re.compile(rb"(?:/secrets?/|listKeys|list\w*Credential)")
_REQUEST_LINE = re.compile(rb"(?:GET|PUT|POST|PATCH) (\S+) HTTP/|Response for (\S+)|tf_http_req_uri=(\S+)")
_OPENS = re.compile(rb'(?:\\*+")?:[ \t]*+(?:map\[string\](?:string|\[\]uint8|interface \{\}))?[{\[]')
_OBJECT_KIND = re.compile(
    rb'kind\\*+": ?\\*+"(\w+)|v1\.(Secret|ConfigMap)\{|/(secrets|configmaps)\b|/v1/(secret|kv)\w*/|(lease_duration)'
)
# In a container: a string with or without its key, Go's bytes, or a bracket.
_ENTRY = re.compile(
    rb'(?:(\\*+")(?P<key>[\w./-]{1,253})\1 ?: ?)?'
    rb'(?:(?P<quote>\\*+")|(?P<bytes>\[\]uint8\{)|(?P<opens>[{\[])|(?P<closes>[}\]])|(?(key)|(?!)))'
)
_IN_HEADER_OPTION = re.compile(rb"""(?:-H|--header) (\\*+["'])$""")
_DEEPEST = 5


def by_place(text: bytes, lower: bytes, start: int, end: int, ending: bytes) -> Iterator[Found]:
    """`text[start:end]` is the end of a name, from one of the ENDINGS on."""
    start = names.beginning(lower, start)
    name = lower[start:end]
    if ending in (b"data", b"stringdata"):
        if name == ending:
            yield from _in_data(text, start, end)
    elif ending == b"value":
        if name == ending:
            found = _values(text, start, end, name, "secret")
            yield from (value for value in found if _is_marked(text, start, value.end))
    elif sure := names.sureness(text, start, name, ending):
        kind = names.ENDINGS[ending]
        for value in _values(text, start, end, name, kind):
            if sure == "always" or names.looks_generated(text[value.start : value.end]):
                yield value
        if sure == "always" or kind != "key":
            yield from _in_container(text, start, end, name, kind)


def _values(text: bytes, start: int, end: int, name: bytes, kind: str) -> Iterator[Found]:
    label = "" if name in (b"value", b"data") else text[start:end].decode().rpartition(".header.")[2]
    for first, last in _value_spans(text, start, end, name):
        if scheme := _SCHEME.match(text, first, last):
            first = scheme.end()
        if first < last and not _NO_SECRET.match(text, first, last):
            yield Found(first, last, kind, label)


def _value_spans(text: bytes, start: int, end: int, name: bytes) -> Iterator[tuple[int, int]]:
    before = text[start - 1 : start]
    if closing := _TAG_END.match(text, end):
        if _is_tag(text, start) and (element := _ELEMENT_TEXT.match(text, closing.end())):
            yield element.span()
        return
    separator = _SEPARATOR.match(text, end)
    if not separator or (before == b":" and separator["sign"] == b":"):  # part of an ARN
        return
    at = separator.end()
    if _CTY_PHRASE.match(text, at):  # .password: was cty.StringVal("a"), but now cty.StringVal("b")
        for string in list(_CTY_STRING.finditer(text, at, at + 600))[:2]:
            yield _quoted(text, string.end(), string[1])
    elif quote := _OPENING_QUOTE.match(text, at):
        if separator["closed"] or separator["sign"] == b":" or before not in (b'"', b"?", b"&"):
            yield (span := _quoted(text, quote.end(), quote[0]))
            if arrow := _NEW_VALUE.match(text, span[1] + 1):
                yield _quoted(text, arrow.end() + 1, b'"')
    elif bare := _bare(text, start, name, separator):
        yield bare


def _is_tag(text: bytes, start: int) -> bool:
    return text.endswith((b"<", b"\\u003c"), 0, start)


def _bare(text: bytes, start: int, name: bytes, separator: re.Match[bytes]) -> tuple[int, int] | None:
    """Without quotes, "token: expired" is more likely prose than a field, so more must speak for it."""
    at, before = separator.end(), text[max(0, start - 12) : start]
    if separator["sign"] == b"=" and not separator["gap"]:
        argument = before.endswith((b'"-var=', b'"-var", "', b"config=", b'config", "'))
        found = (_IN_ARGUMENT if argument else _BARE).match(text, at)
    elif separator["closed"] or separator["sign"] != b":" or b"." in name:
        return None
    elif option := _IN_HEADER_OPTION.search(before):  # curl -H 'X-Api-Key: ...'
        return _quoted(text, at, option[1])
    elif not separator["gap"]:  # Go's %+v
        found = _BARE.match(text, at) if before[-1:] in (b" ", b"{", b"[") else None
        return (at, at + len(found[0].rstrip(b"}],"))) if found else None
    elif (not start or _STARTS_LINE.search(before)) and (found := _REST_OF_LINE.match(text, at)):
        value = found[0].partition(b": timestamp=")[0].rstrip(b" ,")
        return (at, at + len(value)) if _HEADER.search(name) or b" " not in value else None
    else:
        return None
    return found.span() if found else None


def _quoted(text: bytes, start: int, quote: bytes) -> tuple[int, int]:
    """Up to the same quote with the same escaping, or to the end of a line that was cut."""
    found = _string_body(quote).match(text, start, start + 100_000)
    return found.span() if found else (start, start)


@lru_cache(maxsize=32)
def _string_body(quote: bytes) -> re.Pattern[bytes]:
    if len(quote) == 1:
        return re.compile(rb"(?:[^\\\n%s]++|\\.?)*+" % re.escape(quote))
    # In an escaped string, an inner quote has more backslashes before it than the closing one.
    return re.compile(rb"(?:[^\\\n]++|(?!%s)\\++)*+" % re.escape(quote))


def _is_marked(text: bytes, start: int, end: int) -> bool:
    """Whether the object that holds this `value`, or the call that it belongs to, is about a secret."""
    xml = _is_tag(text, start)
    before = text[max(0, start - (120 if xml else 800)) : start]
    before = before[max(before.rfind(b"{"), before.rfind(b"<item>"), before.rfind(b"<member>"), 0) :]
    after = b"" if xml else text[end : end + 800].partition(b"}")[0]
    if _MARKS_VALUE.search(before + b" " + after):
        return True
    calls = [] if xml else _REQUEST_LINE.findall(text, max(0, start - 2500), start)
    return bool(calls and _SECRET_CALL.search(b"".join(calls[-1])))


def _in_data(text: bytes, start: int, end: int) -> Iterator[Found]:
    """A secret's payload, and every entry of a Kubernetes Secret or a Vault secret."""
    opening = _OPENS.match(text, end)
    if not opening:
        if b"payload" in text[max(0, start - 200) : start]:
            yield from _values(text, start, end, b"data", "secret")
        return
    window = max(0, start - 4000)
    signs = list(_OBJECT_KIND.finditer(text, window, end + 2000))
    nearest = min(signs, key=lambda sign: abs(sign.start() - start), default=None)
    if not nearest or nearest[nearest.lastindex or 0].lower() not in (b"secret", b"secrets", b"kv", b"lease_duration"):
        return
    yield from (Found(first, last, "secret") for _, first, last in _entries(text, opening.end()))


def _in_container(text: bytes, start: int, end: int, name: bytes, kind: str) -> Iterator[Found]:
    """Under a secret name: the `value` of an object or of each in a list, and a list's own generated strings."""
    if opening := _OPENS.match(text, end):
        for key, first, last in _entries(text, opening.end()):
            if name in names.WHOLLY_SECRET or (
                key.lower() == b"value" if key else kind == "password" or names.looks_generated(text[first:last])
            ):
                yield Found(first, last, kind, text[start:end].decode())


def _entries(text: bytes, at: int) -> Iterator[tuple[bytes, int, int]]:
    """The key and the extent of each string in the object or list that opened just before."""
    depth = 1
    while 0 < depth <= _DEEPEST and (entry := _ENTRY.search(text, at, at + 400)):
        at = entry.end()
        depth += bool(entry["opens"]) - bool(entry["closes"])
        if entry["quote"] or entry["bytes"]:
            closer = entry["quote"] or b"}"
            first, last = _quoted(text, at, closer)
            at = last + len(closer)
            if first < last and not _NO_SECRET.match(text, first, last):
                yield entry["key"] or b"", first, last
