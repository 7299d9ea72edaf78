"""What errors mean, by their general wording. Vendors' codes are split into words first, so one table serves all:
`VpcLimitExceeded`, `QUOTA_EXCEEDED` and "over quota" meet in the same row."""

from __future__ import annotations

import re
from functools import cache

from tflog.timeline.model import Exchange

# These decide whatever the status and the other words say. A search for credentials fails as a network error, and
# Kubernetes calls an immutable field "Forbidden".
_DECISIVE = {
    "auth-failed": r"no valid credential|could not find default credentials|getting credentials: exec|using password:"
    r"|required token|get shared config profile",
    "api-disabled": r"billing must be enabled|billing account\b.{0,60}(?:disabled|closed)",
    "quota-exceeded": r"has (?:a )?quota of \d",
    "conflict": r"scheduled for deletion|is being (?:terminated|deleted)",
    "invalid-request": r"is invalid: \[?(?:spec|metadata|data)\b|admission webhook.{0,20}denied the request",
}
# In order: the first kind with a matching phrase wins, so the specific stand before the general.
_MEANINGS = {
    "tls-error": [
        r"x509:|\btls: |server gave http response to https",
        r"certificate (?:signed by unknown|has expired|is not valid|is valid for|verify failed)",
    ],
    "network-error": [
        r"dial (?:tcp|udp|unix)|no such host|name resolution|no route to host|network is unreachable|proxyconnect",
        r"connection (?:refused|reset|timed out)|actively refused|forcibly closed|broken pipe|: (?:unexpected )?eof$",
        r"i/o timeout|tls handshake timeout|client\.timeout exceeded|client connection lost|server closed idle",
        r"request send failed(?!.*context)|cluster unreachable(?!.*(?:credentials|no configuration))|cannot connect to",
    ],
    "bad-response": [
        r"invalid character '.{1,4}' looking for beginning|unexpected end of json|xml syntax error|malformed http",
        r"deserialization failed|serialization error|cannot unmarshal|failed to decode response",
        r"proxy authentication required",
    ],
    "api-disabled": [
        r"has not been used in project|service disabled|access not configured|billing (?:disabled|not enabled)",
        r"missing subscription registration|not registered to use namespace|opt in required|subscription required",
        r"\b(?:api|service|feature|billing)\b[^.:]{0,60} (?:is|has been|are) (?:not enabled|disabled|not activated)",
    ],
    "rate-limited": [
        r"throttl(?:ed|ing)|too ?many ?requests|slow down|request limit exceeded|throughput exceeded",
        r"rate (?:limit )?exceeded|rate limit(?:ed| of| reached| hit| token|$)"
        r"|(?:secondary|(?:exceeded|reached)\b.{0,30}) rate limit",
        r"quota exceeded.{0,200}per (?:minute|second|100 seconds)",
    ],
    "quota-exceeded": [
        r"quota\b.{0,80}(?:exceed|reached|exhausted)|\b(?:exceed\w*|over|insufficient|out of)\b.{0,80}quota",
        r"limits? (?:were |was )?(?:exceeded|reached)|limit\b.{0,30}has been reached",
        r"maximum (?:allowed )?(?:number|amount) of (?!char)",
        r"(?:reached|exceed(?:s|ed)?)\b.{0,40}\blimit\b(?! of \d+ char)",
        r"too many (?!redirects|results|open files|arguments|errors|retries|connections)\w+s\b",
    ],
    "auth-failed": [
        r"expired token|token\b.{0,50}(?:expired|invalid|revoked)|request (?:has )?expired|sso session",
        r"invalid (?:\w+ ){0,2}(?:token|credentials?|grant|client\b|api key|access key)|unrecognized client",
        r"signature does not match|incomplete signature|invalid signature|aadsts\d",
        r"unauthenticated|unauthori[sz]ed\b(?! operation| to)|bad credentials|auth failure|login failed",
        r"authentication (?:failed|error|required|failure)|cannot fetch token|could not acquire access token",
        r"no credential|az login|provide credentials",
        r"(?:failed|unable) to (?:authenticate|refresh cached|get credentials|build authorizer)",
        r"credentials?\b.{0,30}(?:expired|missing|not (?:found|set|valid))",
    ],
    "permission-denied": [
        r"access (?:is )?denied|permissions?\b.{0,80}denied|forbidden|not accessible by|must have admin",
        r"not authori[sz]ed|unauthori[sz]ed (?:operation|to)|permission check failed",
        r"authorization (?:failed|error|request denied|permission mismatch)|required\b.{0,80}permission",
        r"(?:does not|doesn't|do not) have\b.{0,80}(?:permission|access|authorization)",
        r"insufficient (?:privileges|permissions?|scopes?|authentication scopes)",
        r"disallowed by policy|violates constraint|constraint\b.{0,80}violated",
    ],
    "already-exists": [
        r"already (?:exists?|been taken|taken|own|registered|defined|managed|present)|\w exists exception",
        r"name\b.{0,60}(?:is taken|already used|(?:already|still) in use)|must be unique|is not unique",
        r"\bduplicate\b(?! (?:tag|index|attribute|field)s?\b)|needs to be imported",
    ],
    "conflict": [
        r"dependency violation|dependent object|has dependencies|delete conflict|\bis not empty|\w not empty\b",
        r"\bin use\b|being used|still (?:attached|associated|referenced|contains)|objects depend on|scope locked",
        r"another operation|operation\b.{0,40}in progress|operation aborted|conflicting (?:conditional )?operation",
        r"concurrent (?:modification|update|operation|policy|change|request)|(?:etag|version) mismatch",
        r"resource not ready|object has been modified|cannot be fulfilled|(?:invalid|incorrect) (?:\w+ ){1,2}state\b",
    ],
    "not-found": [
        r"not found|no such (?!file)|does ?n[o']t exist|non.existent|no longer exists"
        r"|could(?: not|n't) (?:be )?f(?:i|ou)nd",
        r"empty result|returned no results|no matching|no matches for kind|could not resolve to",
    ],
    "server-error": [
        r"internal (?:server )?(?:error|failure)|backend error|code = (?:internal|unavailable)\b",
        r"service (?:is )?(?:currently |temporarily )?unavailable|bad gateway|gateway time-? ?out",
    ],
    "timeout": [
        r"time-?out (?:while|waiting|expired|exceeded|after|reached|occurred|error)|(?::|got) timeout$",
        r"deadline exceeded|timed out|waiting for rollout to finish|still (?:pending|in progress)",
    ],
    "invalid-request": [
        r"\binvalid\b|malformed|bad request|unprocessable|unsupported|not (?:valid|supported|allowed)",
        r"validation (?:error|exception|failed)|missing (?:required )?parameter|failed precondition",
        r"is required|must (?:be|not|have|contain|match)",
    ],
}
# Words of the client itself that would pass for the API's.
_NOT_OF_THE_API = re.compile(
    r"(?i)(?:exceeded|reached) max(?:imum)? (?:number of )?(?:attempts|retries)"
    r"|\b(?:open|mkdir|stat) \S+: permission denied|(?:command|executable file) not found"
)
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
# Once a server has answered, words about a connection are about one of its own. In a complaint about a parameter,
# so are words about a token.
CONNECTION_KINDS = ("network-error", "tls-error")
_ANSWERED = re.compile(r"(?:api|service) returned (?:an|the following) error")
_ABOUT_A_PARAMETER = re.compile(r"invalid (?:parameter|input)|validation (?:exception|error)")

_NAMES = re.compile(
    r"""https?://\S+|arn:\S+|"[^"\s]*"|'[^'\s]{5,}'|`[^`\s]*`|\([^()\s]*\)|\b[a-z0-9]+(?:[_/][\w.-]+)+\.\S+"""
)
_LEAD_IN = re.compile(
    r"(?i)\A(?:error:? )?(?:creating|reading|updating|deleting|putting|retrieving|setting)\b[^:]{0,200}: "
)
_STATUS = re.compile(
    r"(?i)(?:status ?_?(?:code)?|googleapi: error|api error|http(?: error| response code|/[0-9.]+)?|\bcode|response"
    r"|but got)"
    r"""["']?[ :=]{1,3}\(?([45][0-9][0-9])\b|\[([45][0-9][0-9])\]|https?://\S+ ([45][0-9][0-9])\b"""
    r"|\b([45][0-9][0-9]) (?:Bad |Unauth|Forb|Not |Conf|Too M|Unpro|Internal|Service|Gateway|Method|Precon)"
)
_CODE = re.compile(
    r'\b((?:[A-Z][a-z0-9]+){2,}(?:\.[A-Z]\w+)*|[A-Z]\w+(?:\.[A-Z]\w+)+): |Code[=:] ?"(\w+)"|code = (\w+) desc'
)
_NOT_CODES = {"StatusCode", "RequestError", "SerializationError"}


def plain_words(text: str) -> str:
    """Lower-case words, without the names that an author chose: a queue may well be called "rate-limit"."""
    text = _NAMES.sub(
        lambda name: name[0] if _is_code(name[0]) else " ", _NOT_OF_THE_API.sub("", _LEAD_IN.sub("", text[:4000]))
    )
    return " ".join(
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_|(?<=[a-z])\.(?=[A-Z])", " ", text).lower().split()
    )


def _is_code(quoted: str) -> bool:
    return bool(re.fullmatch(r'"(?:(?:[A-Z][a-z]+){2,}|[A-Z]+(?:_[A-Z]+)+|invalid_\w+)"', quoted))


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(_MEANINGS[kind]))


def says(kind: str, words: str) -> bool:
    return bool(_pattern(kind).search(words))


def meaning(words: str, status: int | None, answered: bool = False) -> tuple[str, bool] | None:
    """The kind of error, and whether the wording says so or only the status does. `answered`: a server's own words."""
    if decided := next((kind for kind, phrases in _DECISIVE.items() if re.search(phrases, words)), None):
        return decided, True
    allowed = set(_ALLOWED.get(status or 0, _MEANINGS))
    if _ABOUT_A_PARAMETER.search(words) and status not in (401, 403):
        allowed -= {"auth-failed", *CONNECTION_KINDS}
    elif answered or _ANSWERED.search(words):
        allowed -= set(CONNECTION_KINDS)
    by_status = "server-error" if status and status >= 500 else _BY_STATUS.get(status or 0)
    for kind in _MEANINGS:
        if kind in allowed and says(kind, words):
            if kind in ("timeout", "invalid-request") and by_status not in (None, kind):
                continue  # vaguer than the status
            if by_status == "server-error" and kind in (*CONNECTION_KINDS, "bad-response", "not-found"):
                break  # the server's own trouble
            return kind, True
    return (by_status, False) if by_status else None


def meaning_of(exchange: Exchange) -> str | None:
    error = exchange.error
    if not error or (error.is_page and (exchange.status or 0) < 400):
        return None
    found = meaning(plain_words(f"{error.code}: {error.message}"), exchange.status, answered=True)
    return found[0] if found else "operation-failed" if (exchange.status or 0) < 400 else None


def status_in(text: str) -> int | None:
    found = _STATUS.search(text[:4000])
    return int(found[found.lastindex or 0]) if found else None


def code_in(text: str) -> str:
    codes = (found[found.lastindex or 0] for found in _CODE.finditer(text[:4000]))
    return next((code for code in codes if code not in _NOT_CODES), "")
