"""azurerm's one-line fallbacks, for a call that it could not dump.

AzureRM Request: PUT to https://management.azure.com/...
AzureRM Response: 404 Not Found for https://management.azure.com/...
"""

from __future__ import annotations

from collections.abc import Iterator

from tflog import syntax
from tflog.parse.dialects.common import message_from
from tflog.parse.events import Mark, Message
from tflog.parse.records import record_at


def read(mark: Mark) -> Iterator[Message]:
    if record := record_at(mark.text, mark.offset, mark.line):
        line, fields = record.split()
        if values := syntax.values(mark.kind, line):
            message = message_from(record, "method" in values, fields)
            yield message._replace(
                method=values.get("method", ""), url=values["url"], status=int(values.get("status", 0))
            )
