"""What errors mean, by their general wording. Vendors' codes are split into words first, so one table serves all:
`VpcLimitExceeded`, `QUOTA_EXCEEDED` and "over quota" meet in the same row."""

from __future__ import annotations

import re
from functools import cache

from tflog.timeline.model import Exchange

# In order: the first row that matches wins, so the specific stand before the general.
_MEANINGS = {
    "tls-error": r"x509:|\btls: |certificate (?:signed by unknown|has expired|is not valid|is valid for|verify failed)"
    r"|server gave http response to https",
    "network-error": r"dial (?:tcp|udp|unix)|connection (?:refused|reset|timed out)|no such host|no route to host|i/o timeout"
    r"|network is unreachable|broken pipe|tls handshake timeout|proxyconnect|name resolution|actively refused"
    r"|forcibly closed|client\.timeout exceeded|client connection lost|server closed idle|: (?:unexpected )?eof$"
    r"|request send failed(?!.*context)|cluster unreachable(?!.*(?:credentials|no configuration))|cannot connect to",
    "bad-response": r"invalid character '.{1,4}' looking for beginning|unexpected end of json|deserialization failed"
    r"|serialization error|cannot unmarshal|xml syntax error|failed to decode response|malformed http"
    r"|proxy authentication required",
    "api-disabled": r"has not been used in project|service disabled|access not configured|missing subscription registration"
    r"|not registered to use namespace|opt in required|subscription required|billing (?:disabled|not enabled)"
    r"|(?:api|service|feature|billing)\b[^.:]{0,60} (?:is|has been|are) (?:not enabled|disabled|not activated)",
    "rate-limited": r"throttl|rate (?:limit )?exceeded|rate limit(?:ed| of| reached| hit|$)|too many requests|slow down"
    r"|request limit exceeded|(?:secondary|exceeded\b.{0,30}) rate limit|throughput exceeded"
    r"|quota exceeded.{0,200}per (?:minute|second|100 seconds)",
    "quota-exceeded": r"quota\b.{0,80}(?:exceed|reached|exhausted)|(?:exceed\w*|over|insufficient|out of)\b.{0,80}quota"
    r"|limit (?:exceeded|reached)|maximum (?:allowed )?(?:number|amount) of (?!attempts|retries)|too many (?:buckets|\w+s\b(?! arg))"
    r"|(?:reached|exceeds?|exceeded)\b.{0,40}\b(?:limit|maximum number)\b(?! of \d+ char)|limit\b.{0,30}has been reached",
    "auth-failed": r"expired token|token\b.{0,50}(?:expired|invalid|revoked)|invalid (?:\w+ ){0,2}(?:token|credentials?|grant|client\b|api key)"
    r"|request (?:has )?expired|signature does not match|incomplete signature|invalid signature|unrecognized client|auth failure"
    r"|unauthenticated|unauthori[sz]ed\b(?! operation| to)|bad credentials|authentication (?:failed|error|required|failure)"
    r"|no valid credential|no credential|could not find default credentials|cannot fetch token|aadsts\d|invalid access key"
    r"|(?:failed|unable) to (?:authenticate|refresh cached|get credentials|build authorizer)|could not acquire access token"
    r"|az login|provide credentials|credentials?\b.{0,30}(?:expired|missing|not (?:found|set|valid))|sso session|login failed",
    "permission-denied": r"access (?:is )?denied|permissions?\b.{0,80}denied|not authori[sz]ed|unauthori[sz]ed (?:operation|to)|forbidden"
    r"|authorization (?:failed|error|request denied|permission mismatch)|does not have\b.{0,80}(?:permission|access|authorization)"
    r"|insufficient (?:privileges|permissions?|scopes?|authentication scopes)|required\b.{0,80}permission|not accessible by"
    r"|disallowed by policy|violates constraint|constraint\b.{0,80}violated|permission check failed|must have admin",
    "already-exists": r"already (?:exists?|been taken|taken|own|registered|defined|managed|present)|\bduplicate\b|name\b.{0,60}(?:is taken|(?:already|still) in use)"
    r"|must be unique|needs to be imported|\w exists exception|is not unique",
    "conflict": r"dependency violation|dependent object|has dependencies|\bin use\b|being used|delete conflict|not empty|another operation"
    r"|operation\b.{0,40}in progress|concurrent|operation aborted|object has been modified|cannot be fulfilled|scope locked"
    r"|still (?:attached|associated|referenced)|(?:etag|version) mismatch|conflicting (?:conditional )?operation|invalid \w+(?: \w+)? state\b",
    "not-found": r"not found|no such (?!file)|does ?n[o']t exist|non existent|could(?: not|n't) (?:be )?(?:find|found)|empty result"
    r"|no longer exists|returned no results|no matching|no matches for kind|could not resolve to",
    "server-error": r"internal (?:server )?(?:error|failure)|service (?:is )?(?:currently |temporarily )?unavailable|bad gateway"
    r"|gateway time-? ?out|backend error|code = (?:internal|unavailable)\b",
    "timeout": r"timeout while waiting|deadline exceeded|timed out|\btimeout\b(?! ?[:=] ?\d)|waiting for rollout to finish|still (?:pending|in progress)",
    "invalid-request": r"\binvalid\b|validation (?:error|exception|failed)|malformed|bad request|unprocessable|not (?:valid|supported|allowed)"
    r"|unsupported|missing (?:required )?parameter|is required|must (?:be|not|have|contain|match)|failed precondition",
}
_BY_STATUS = {
    400: "invalid-request",
    401: "auth-failed",
    402: "quota-exceeded",
    403: "permission-denied",
    404: "not-found",
    405: "invalid-request",
    406: "invalid-request",
    407: "bad-response",
    408: "timeout",
    409: "conflict",
    410: "not-found",
    412: "conflict",
    413: "invalid-request",
    415: "invalid-request",
    422: "invalid-request",
    423: "conflict",
    429: "rate-limited",
}
# A status overrules wording that cannot go with it, such as "not found" in the text of a 401.
_ALLOWED = {
    401: {"auth-failed", "permission-denied"},
    403: {"auth-failed", "permission-denied", "api-disabled", "rate-limited", "quota-exceeded"},
    404: {"not-found", "api-disabled"},
    429: {"rate-limited", "quota-exceeded"},
}
_VAGUE = ("invalid-request", "timeout")

_NAMES = re.compile(
    r"""https?://\S+|arn:\S+|"[^"\s]*"|'[^'\s]{5,}'|`[^`\s]*`|\([^()\s]*\)|\b[a-z0-9]+(?:[_/][\w.-]+)+\.\S+"""
)
_LEAD_IN = re.compile(
    r"(?i)\A(?:error:? )?(?:creating|reading|updating|deleting|putting|retrieving|setting)\b[^:]{0,200}: "
)
_STATUS = re.compile(
    r"(?i)(?:status ?_?(?:code)?|googleapi: error|api error|http(?: error| response code|/[0-9.]+)?|\bcode|response|but got)"
    r"""["']?[ :=]{1,3}\(?([45][0-9][0-9])\b|\[([45][0-9][0-9])\]|https?://\S+ ([45][0-9][0-9])\b"""
    r"|\b([45][0-9][0-9]) (?:Bad |Unauth|Forb|Not |Conf|Too M|Unpro|Internal|Service|Gateway|Method|Precon)"
)
_CODE = re.compile(
    r'\b((?:[A-Z][a-z0-9]+){2,}(?:\.[A-Z]\w+)*|[A-Z]\w+(?:\.[A-Z]\w+)+): |Code[=:] ?"(\w+)"|code = (\w+) desc'
)
_NOT_CODES = {"StatusCode", "RequestError", "SerializationError"}


def plain_words(text: str) -> str:
    """Lower-case words, without the names that an author chose: a queue may well be called "rate-limit"."""
    text = _NAMES.sub(lambda name: name[0] if _is_code(name[0]) else " ", _LEAD_IN.sub("", text[:4000]))
    return " ".join(
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_|(?<=[a-z])\.(?=[A-Z])", " ", text).lower().split()
    )


def _is_code(quoted: str) -> bool:
    return bool(re.fullmatch(r'"(?:(?:[A-Z][a-z]+){2,}|[A-Z]+(?:_[A-Z]+)+|invalid_\w+)"', quoted))


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile(_MEANINGS[kind])


def says(kind: str, words: str) -> bool:
    return bool(_pattern(kind).search(words))


def meaning(words: str, status: int | None) -> tuple[str, bool] | None:
    """The kind of error, and whether the wording says so or only the status does."""
    allowed = _ALLOWED.get(status or 0)
    by_status = "server-error" if status and status >= 500 else _BY_STATUS.get(status or 0)
    for kind in _MEANINGS:
        if (not allowed or kind in allowed) and says(kind, words):
            if by_status and kind in _VAGUE and by_status not in _VAGUE:
                break
            if by_status == "server-error" and kind in ("network-error", "tls-error", "bad-response", "not-found"):
                break  # the server's own trouble
            return kind, True
    return (by_status, False) if by_status else None


def meaning_of(exchange: Exchange) -> str | None:
    error = exchange.error
    if not error or (error.is_page and (exchange.status or 0) < 400):
        return None
    found = meaning(plain_words(f"{error.code}: {error.message}"), exchange.status)
    return found[0] if found else "operation-failed" if (exchange.status or 0) < 400 else None


def status_in(text: str) -> int | None:
    found = _STATUS.search(text[:4000])
    return int(found[found.lastindex or 0]) if found else None


def code_in(text: str) -> str:
    codes = (found[found.lastindex or 0] for found in _CODE.finditer(text[:4000]))
    return next((code for code in codes if code not in _NOT_CODES), "")
