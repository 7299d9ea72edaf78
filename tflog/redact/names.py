"""Which names of fields, headers and variables say that their value is secret."""

from __future__ import annotations

import re
from typing import Literal

# How such a name ends, and what it holds.
ENDINGS = {
    ending.encode(): kind
    for kind, endings in {
        "password": "password passwd pwd passphrase pass passcode password_wo passwordhash password_hash authstring",
        "secret": "secret secrets secret_ secretstring secret_string secrettext secretbinary secretvalue secret_value "
        "secret_data secret_id securevalue plaintext plaintext_value userdata user_data customdata custom_data "
        "credential credentials kubeconfig kube_config_raw connectionstring connection_string securejsondata "
        "protectedsettings encrypted_value encryptedvalue otp_seed otpseed base32stringseed",
        "token": "token tokens token_ assertion jwt auth authorization _pat pat jfrog-art-api honeycomb-team",
        "cookie": "cookie",
        "key": "key keys key1 key2 keydata key-data keymaterial key_pem key_base psk pfxblob",
        "signature": "signature sig",
        "": "value data stringdata",  # secret or not by their neighbours
    }.items()
    for ending in endings.split()
}
CLOSERS = [b'"', b"=", b"\\", b":", b">", b"'", b"  ", b" ="]
WHOLLY_SECRET = (b"securejsondata", b"protectedsettings")

# What may follow an ending within the name: password2, passwords, DB_PASSWORD_PROD.
_TAIL = rb"(?:[0-9s]|(?:(?<=[A-Z]_)|(?<=[A-Z])_)[A-Z0-9_]{1,40}+)?"
# A cheap first test: the name ends, and a value follows that the provider has not masked itself.
LEADS_TO_VALUE = re.compile(
    rb"""(?<!:secret)(?<![mM]etadata)(%s)(?:(?:\\*+["'])?[ \t]*+[:=](?!"?\*\*)|>|\\u003e)""" % _TAIL
)

_IN_A_NAME = b"abcdefghijklmnopqrstuvwxyz0123456789_.-"
_SECRET_KEY = re.compile(
    rb"(?:api|access|secret|private|account|shared|master|primary|secondary|licen[cs]e|encryption|signing|auth|client"
    rb"|app|application|storage|subscription|routing|integration|service|functions|admin|customer|sas|session|unseal"
    rb"|tls|write)[_.-]?key(?:-?data|_pem|_base|[12])?$|keymaterial$|psk$|pfxblob$"
)
_NOT_SECRET = re.compile(
    rb"(?:next|page|continuation|pagination|starting|request|idempotency|creation|change|lock|sync|skip|delta)"
    rb"[_-]?token$|^clienttoken$|(?:by|com|sur)pass$|oauth$|[a-z]sig$|^(?:old)?pwd$|amz-credential$|public"
    rb"|(?:idempotency|kms|partition|cache|tag|object|host|s3|range|hash|sort)[_.-]?keys?$"
    rb"|_(?:arn|name|url|uri|path|file|type|version|length|policy|enabled|endpoint|ttl|expiry)$"
)
_GENERATED = re.compile(
    rb"(?=[\w+/=.~-]{20,}+\Z)(?!.*\.[a-z]{2,7}\Z)(?:.*[^A-Za-z0-9])?(?=[A-Za-z]*+[0-9])(?=[0-9]*+[A-Za-z])[A-Za-z0-9]{12}"
)


def beginning(lower: bytes, start: int) -> int:
    """Of the name whose ending starts here."""
    start -= len(before := lower[max(0, start - 60) : start]) - len(before.rstrip(_IN_A_NAME))
    if lower[start - 1 : start + 1] in (b"\\n", b"\\t"):
        return start + 1
    return start + 5 if lower[start - 1 : start + 3] == b"\\u00" else start  # JSON logs escape <, > and &


def sureness(text: bytes, start: int, name: bytes, ending: bytes) -> Literal["always", "if generated"] | None:
    """When the value under this name is secret. Most keys are only keys of a map, and most plurals list names."""
    if _NOT_SECRET.search(name):
        return None
    kind = ENDINGS[ending]
    if kind == "key":
        in_query = name == b"key" and text[max(0, start - 6) : start].endswith((b"?", b"&", b"\\u0026"))
        sure = in_query or bool(_SECRET_KEY.search(name))
    else:
        sure = kind == "password" or (name.endswith(ending) and ending not in (b"secrets", b"tokens", b"pat"))
    return "always" if sure else "if generated"


def looks_generated(value: bytes) -> bool:
    """Long, unbroken, no file name, and with a stretch of mixed letters and digits that no person would choose."""
    return bool(_GENERATED.match(value[:200]))
