"""What an operation's calls show of the remote object."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tflog.diagnose.findings import Step, command
from tflog.parse.records import load_json
from tflog.timeline.model import Exchange
from tflog.timeline.run import Run

ID_HINT = "The resource's documentation gives the form of the ID."

_NAMING = re.compile(
    r'"(\w*(?:[nN]ame|[iI]d|[aA]rn|ARN|[eE]mail))": ?"([^"\\]{3,300})"|<(\w*(?:Name|Id|Identifier|Arn))>([^<]{3,300})<'
)
_OF_SOMETHING_ELSE = re.compile(
    r"(?i)project|subscription|tenant|owner|request|display|region|zone|location|user$|client|organi[sz]ation"
)


def accepted_write(calls: Sequence[Exchange]) -> Exchange | None:
    """The first write that the API accepted: in a create, the create call."""
    return next((exchange for exchange in calls if not exchange.is_read and exchange.succeeded), None)


def returned_ids(write: Exchange) -> list[str]:
    """What the response to a create calls the object, the likeliest import id first."""
    body = write.response.body if write.response else ""
    document = load_json(body)
    if isinstance(document, dict):
        if "operation" in str(document.get("name", "")) + str(document.get("kind", "")):
            target = document.get("targetLink")
            return [re.sub(r"^https?://.*?/(?=projects/)", "", target)] if isinstance(target, str) else []
        wrapped = [value for value in document.values() if isinstance(value, dict)]
        for owner in [document, *wrapped[:1]]:
            if ids := [
                str(owner[key]) for key in ("id", "name", "selfLink", "path") if isinstance(owner.get(key), str | int)
            ]:
                return sorted(ids, key=lambda name: "/" not in name or "://" in name)
    noun = re.sub("^[A-Z][a-z]+", "", write.first.action).lower()
    named = _names(body)
    return [
        value
        for key, value in named
        if key.lower()[:-2] and noun.endswith(re.sub("(?:id|identifier|name|arn)$", "", key.lower()))
    ]


def import_step(run: Run, address: str | None, returned: list[str]) -> Step:
    """For an object that was made but is not in the state."""
    hint = "Check the id first: it is inferred from the create's response." if returned else ID_HINT
    return Step(
        f"If the object exists, import it instead of creating it again. {hint}",
        command(run, "import", address or "ADDRESS", returned[0] if returned else "ID"),
    )


def names_of(write: Exchange) -> set[str]:
    """The names and ids by which another resource would refer to the object."""
    bodies = [message.body[:6000] for message in (write.request, write.response) if message]
    values = [value for body in bodies for _, value in _names(body)]
    if write.method == "PUT":
        values.append(write.url_parts[1])
    return {value.rstrip("/").rpartition("/")[2] for value in values} - {""}


def _names(body: str) -> list[tuple[str, str]]:
    pairs = ((found[1] or found[3], found[2] or found[4]) for found in _NAMING.finditer(body[:20_000]))
    return [(key, value) for key, value in pairs if not _OF_SOMETHING_ELSE.search(key)]
