"""404-after-create: the object was made, and then could not be read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from tflog.diagnose import wording
from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command, counted, spoken
from tflog.diagnose.remote import accepted_write, returned_ids
from tflog.parse.events import Statement
from tflog.timeline.content import tokens
from tflog.timeline.model import Exchange

VANISHED = re.compile(
    r"(?<!: \.)(?:[Rr]oot (?:object|resource)|value(?: for|:)) was present, but now absent|Missing Resource State After Create"
)
_INCONSISTENT = "Provider produced inconsistent result after apply"
_AFTER_CREATE = re.compile(
    r"(?i)waiting for [^:]{0,200}(?:creat|to (?:be|become) (?:available|ready|visible))|after creat|reading back"
)
_READING = re.compile(
    r"(?i)\A(?:error:? |failed to |unable to |could not )?(?:read|retriev|wait|describ|get|fetch|find)"
)
_NEXT_PAGE = re.compile(
    r'(?i)"(next_?page_?token|next_?token|next_?marker|(?:@odata\.)?next_?link|next_?cursor)": ?"[^"]|<(next(?:token|marker))>[^<]'
)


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
    write = accepted_write(case.calls)
    answered = [exchange for exchange in case.calls if exchange.response]
    misses = list(_final_misses(answered[answered.index(write) + 1 :] if write else answered))
    vanished = bool(VANISHED.search(case.text))
    undetailed = case.text == _INCONSISTENT
    gone = _gone_line(case) if vanished or undetailed else None
    if vanished or undetailed:
        if not (vanished or gone or (write and misses)):
            return None
        proven = bool(misses or gone)
    else:
        if not (case.means("not-found") or (misses and wording.says("timeout", case.own_words))):
            return None
        if case.reply and not case.reply.is_read:
            return None
        proven = bool(
            write and (misses or (answered[-1].is_read and answered[-1].succeeded and _READING.match(case.text)))
        )
        told = _AFTER_CREATE.search(case.text) or (case.action == "create" and _READING.match(case.text))
        if not proven and (answered or not told):
            return None
    read = misses[-1] if misses else answered[-1] if answered and answered[-1].is_read and write else None
    return _describe(case, write, misses, read, gone, dropped=vanished or undetailed, proven=proven)


def _final_misses(calls: list[Exchange]) -> Iterator[Exchange]:
    """The reads at the end that all found nothing."""
    count = 0
    for exchange in reversed(calls):
        if not (exchange.is_read and wording.meaning_of(exchange) == "not-found"):
            break
        count += 1
    return iter(calls[len(calls) - count :])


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


def _describe(
    case: Case,
    write: Exchange | None,
    misses: list[Exchange],
    read: Exchange | None,
    gone: Statement | None,
    dropped: bool,
    proven: bool,
) -> Finding:
    run = case.run
    created = write or next((exchange for exchange in case.calls if exchange.succeeded), None)
    first_read = misses[0] if misses else read
    delay = _between(created, first_read)
    returned = returned_ids(write) if write else []
    asked = "" if not read or read.first.action else read.url_parts[1].rstrip("/").rpartition("/")[2]
    name = (asked if misses else "") or (returned[0] if returned else "the object")
    page = _NEXT_PAGE.search(read.response.body) if read and read.response and not misses else None
    renamed = bool(misses and write and asked and returned and _renamed(write, misses[-1], asked, returned))

    story = "The create call succeeded. " if created else ""
    if read:
        result = (
            f"got {read.status}" + (" (not found)" if read.status != 404 else "")
            if misses
            else "did not find it in the answer"
        )
        story += f"{spoken(delay) + ' later' if delay is not None else 'Then'} the provider read the object back, {result} and "
    else:
        story = "After the create, the provider's read found nothing, so it "
    story += (
        "dropped the resource from state. Terraform reports that as an inconsistent result." if dropped else "gave up."
    )
    restore = (
        Step(
            "If it exists, bring it under management instead of creating it again.",
            command(run, "import", case.address or "ADDRESS", returned[0] if returned else "ID"),
        )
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
        story += f" It looked in a listing that has further pages ({page[1] or page[2]}), and never fetched them."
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
                f"Check whether {name} exists now. It does: the API was slow to show it, and the provider should wait "
                "longer for this read. It does not: the create does not make what the provider reads, or something "
                "removed it, and rerunning will not help."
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
        signature=variant,
        facts={
            "variant": variant,
            "state": "dropped" if dropped else "tainted",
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
    return f"It was read {counted(len(misses), 'time')}{over} and never showed. The log cannot tell whether it appeared later."
