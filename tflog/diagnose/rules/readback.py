"""404-after-create: the object was made, and then could not be read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

from tflog.diagnose import wording
from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command, counted, spoken
from tflog.diagnose.remote import accepted_write, import_step, returned_ids
from tflog.parse.events import Statement
from tflog.timeline.content import tokens
from tflog.timeline.model import Exchange

_VANISHED = re.compile(
    r"(?<!: \.)(?:[Rr]oot (?:object|resource)|value(?: for|:)) was present, but now absent"
    r"|Missing Resource State After Create"
)
_INCONSISTENT = "Provider produced inconsistent result after apply"
_DROPPED = 'dropped the resource from state. Terraform reports that as "Root object was present, but now absent".'
_AFTER_CREATE = re.compile(
    r"(?i)waiting for [^:]{0,200}(?:creat|to (?:be|become) (?:available|ready|visible))|after creat|reading back"
)
_READING = re.compile(
    r"(?i)\A(?:error:? |failed to |unable to |could not )?(?:read|retriev|wait|describ|get|fetch|find)"
)
_NEXT_PAGE = re.compile(r'(?i)["<]((?:@odata\.)?next_?(?:page_?token|token|marker|link|cursor))(?:": ?"|>)([^"<\\]+)')


@kind("not-found-after-create", "Timing", "provider or API")
def not_found_after_create(case: Case) -> Finding | None:
    """A create succeeded, but reading the object back found nothing.

    The provider either drops the resource, which Terraform reports as "Root object was present, but now absent", or
    returns an error, which leaves it tainted. "Not found" may be a 404, a 400 with a not-found code, or a 200 that
    lacks the object. tflog tells apart an object that never appeared, one read back under another name than the
    create returned, and one missing from a listing whose further pages were never fetched. One that appeared after
    retries is a note. Existence checks before a create and 404s after a delete are not reported.
    """
    if case.action in ("update", "delete", "read"):
        return None
    calls = _calls(case)
    vanished, undetailed = bool(_VANISHED.search(case.text)), case.text == _INCONSISTENT
    if vanished or undetailed:
        gone = _gone_line(case)
        if vanished or gone or (calls.write and calls.misses):
            return _describe(case, calls, gone, dropped=True, proven=bool(calls.misses or gone))
        return None
    found_nothing = case.means("not-found") or (calls.misses and wording.says("timeout", case.own_words))
    if not found_nothing or (case.reply and not case.reply.is_read):
        return None
    reading = bool(_READING.match(case.text))
    if calls.write and (calls.misses or (calls.read and reading)):
        return _describe(case, calls, None, dropped=False, proven=True)
    # With no calls to go by, the error's own words must place the read after the create.
    if not case.calls and (_AFTER_CREATE.search(case.text) or (case.action == "create" and reading)):
        return _describe(case, calls, None, dropped=False, proven=False)
    return None


class _Calls(NamedTuple):
    write: Exchange | None  # the create call
    returned: list[str]  # what its response calls the object
    misses: list[Exchange]  # the reads at the end that were all answered "not found"
    read: Exchange | None  # the last of those, or a successful read that lacks the object


def _calls(case: Case) -> _Calls:
    write = accepted_write(case.calls)
    answered = [exchange for exchange in case.calls if exchange.response]
    later = answered[answered.index(write) + 1 :] if write else answered
    misses = list(takewhile(lambda e: e.is_read and wording.meaning_of(e) == "not-found", reversed(later)))[::-1]
    returned = returned_ids(write) if write else []
    if misses or not write:
        return _Calls(write, returned, misses, misses[-1] if misses else None)
    reads = [
        read
        for read in [*_listings_after(case, write), *later[-1:]]
        if read.is_read and read.response and read.succeeded and not (returned and returned[0] in read.response.body)
    ]
    return _Calls(
        write, returned, [], max(reversed(reads), key=lambda read: bool(_next_page(case, read)), default=None)
    )


def _listings_after(case: Case, write: Exchange) -> Iterator[Exchange]:
    """Siblings list their collection with the very same request, so any of those listings may be this resource's."""
    for exchange in case.nearby if not write.first.action else ():
        in_time = (
            exchange.first.span.position > write.last.span.position
            and (exchange.last.time or 0) <= (case.failure.time or 0) + 2
        )
        if in_time and exchange.url_parts[:2] == write.url_parts[:2]:
            yield exchange


def _next_page(case: Case, read: Exchange) -> str:
    """The field that points to a further page, if no request followed it."""
    found = _NEXT_PAGE.search(read.last.body)
    if not found or any(unquote(found[2]) in unquote(e.first.url + e.first.body) for e in case.nearby if e.request):
        return ""
    return found[1]


def _gone_line(case: Case) -> Statement | None:
    """The provider's own word that it dropped the object. It names a remote id, not an address."""
    operation, error = case.operation, case.failure
    if not operation or not operation.logged:
        return None
    lines = [line for line in case.run.said("gone") if line.span.position > operation.start.position]
    lines = [line for line in lines if abs((line.time or 0) - (error.time or line.time or 0)) < 3][:200]
    own = {token for exchange in case.calls for token in tokens(exchange.first.url + " " + exchange.first.body)}
    anchor = error.spans[0].position
    return max(
        lines,
        key=lambda line: (len(own & tokens(line.values["text"])), -abs(line.span.position - anchor)),
        default=None,
    )


def _describe(case: Case, calls: _Calls, gone: Statement | None, dropped: bool, proven: bool) -> Finding:
    run, (write, returned, misses, read) = case.run, calls
    created = write or next((exchange for exchange in case.calls if exchange.succeeded), None)
    delay = _between(created, misses[0] if misses else read)
    asked = misses[-1].url_parts[1].rstrip("/").rpartition("/")[2] if misses and not misses[-1].first.action else ""
    name = asked or (returned[0].rpartition("/")[2] if returned else "the object")
    page = _next_page(case, read) if read and not misses else ""
    renamed = bool(write and asked and returned and _renamed(write, misses[-1], asked, returned))

    story = "The create call succeeded. " if created else ""
    if read:
        result = (
            "got 404"
            if read.status == 404
            else f"got {read.status} (not found)"
            if misses
            else "got an answer without it"
        )
        story += (
            f"{'Then' if delay is None else spoken(delay) + ' later'} the provider read the object back, {result} and "
        )
    else:
        story += "The provider's read after the create found nothing, so it "
    story += _DROPPED if dropped else "gave up."
    restore = (
        import_step(run, case.address, returned)
        if dropped
        else Step(
            "If it exists and is complete, keep it: the next apply would replace it.",
            command(run, "untaint", case.address or "ADDRESS"),
        )
    )
    if renamed:
        variant, look_at = "other-name", "provider or configuration"
        story += f' The create returned "{returned[0]}", but the provider asked for "{asked}".'
        caveat = ""
        steps = [
            Step(f'Write the name as the API returns it ("{returned[0].rpartition("/")[2]}") in the configuration.'),
            restore,
            Step("Tell the provider's maintainers that it should read back the name that the create returned."),
        ]
    elif page:
        variant, look_at = "unread-pages", "provider"
        story += f" It looked in a listing that has further pages ({page}), and never fetched them."
        caveat = "That the object is on a later page is an inference: the log does not show those pages."
        steps = [
            Step("Report to the provider that this read must follow the listing's pages. Rerunning will not help."),
            restore,
        ]
    else:
        variant, look_at = "never-appeared", ""
        caveat = _caveat(misses, read)
        steps = [
            Step(
                f"Check whether {name} exists now. If it does, the API was slow to show it, and the provider should "
                "wait longer for this read. If not, the create does not make what the provider reads, or something "
                "removed it: rerunning will not help."
            ),
            restore,
        ]
    between = [Moment("provider: " + gone.values["text"], gone.span, gone.time)] if gone else []
    decisive = [exchange for exchange in (created, read) if exchange]
    return case.finding(
        "not-found-after-create",
        f"{case.subject} was created, then could not be read back",
        story,
        confidence="high" if proven else "medium",
        look_at=look_at,
        chain=case.chain(decisive[-1:], between),
        exchanges=decisive,
        caveat=caveat,
        steps=steps,
        signature=variant if read else "",
        leaves="dropped" if dropped else "tainted",
        facts={
            "variant": variant,
            "reads": str(len(misses) or int(bool(read)) or ""),
            "seconds after create": "" if delay is None else f"{delay:.2f}",
        },
    )


def _renamed(write: Exchange, read: Exchange, asked: str, returned: list[str]) -> bool:
    sent = unquote(read.first.url) + read.first.body
    return bool(
        write.response
        and asked not in write.response.body
        and not any(name.rpartition("/")[2] in sent for name in returned)
    )


def _between(earlier: Exchange | None, later: Exchange | None) -> float | None:
    if earlier and later and earlier.last.time is not None and later.last.time is not None:
        return max(0.0, later.last.time - earlier.last.time)
    return None


def _caveat(misses: list[Exchange], read: Exchange | None) -> str:
    if not read:
        return "The input does not show the read itself, so not what was asked for or how often."
    if len(misses) < 2:
        return "The log does not show whether the object appears later: it was read once, with no retry."
    period = _between(misses[0], misses[-1])
    over = f" over {spoken(period)}" if period else ""
    return (
        f"It was read {counted(len(misses), 'time')}{over} and never showed. "
        "The log cannot tell whether it appeared later."
    )
