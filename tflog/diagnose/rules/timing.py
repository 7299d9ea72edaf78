"""Too early, too long, or never answered."""

from __future__ import annotations

import re

from tflog.diagnose import wording
from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, counted, listed, spoken
from tflog.diagnose.moments import call_moments, start_moment
from tflog.diagnose.remote import accepted_write, names_of
from tflog.parse.addresses import without_keys
from tflog.timeline.model import Operation
from tflog.timeline.processes import provider_of
from tflog.timeline.run import Run

_PROPAGATION_SECONDS = 300
_LONG_WAIT_SECONDS = 120
_UNUSABLE = re.compile(
    r"invalid principal|cannot be assumed|unable to assume|is not ready|not (?:yet )?(?:propagated|available yet)"
    r"|invalid (?:iam )?instance profile"
)
_IDENTITY_WORDS = re.compile(r"principal|assume|member|service account|instance profile")
_IDENTITY_TYPE = re.compile(r"_(?:role|user|service_account|service_principal|identity|instance_profile)$")
_IDENTIFIER = re.compile(r"\S*[0-9@/_-]\S{4,}")


@kind("dependency-not-ready", "Timing", "provider or API")
def dependency_not_ready(case: Case) -> Finding | None:
    """A call was refused because something created moments before had not propagated yet.

    It fires when a write is refused as not found or unusable, and the thing it names was created earlier in the same
    run. That the API had not caught up is an inference, so the confidence is medium; a rerun that succeeds proves it.
    """
    words = case.own_words + " " + wording.plain_words(case.api_message)
    refused = case.means("not-found") or case.means("api-disabled") or _UNUSABLE.search(words)
    if not refused or not case.operation or case.action not in ("create", "update", ""):
        return None
    upstream, name = _upstream(case, case.operation, words)
    if not upstream:
        return None
    write = accepted_write(case.run.calls_of(upstream))
    made = write.last.time if write else upstream.ended
    asked = case.repeats[0].first.time if case.repeats else case.operation.started
    gap = (
        f"{spoken(asked - made)} earlier" if made is not None and asked is not None and asked >= made else "just before"
    )
    tries = f" It was tried {counted(len(case.repeats), 'time')}." if len(case.repeats) > 1 else ""
    span = write.last.span.head(1) if write else upstream.end or upstream.start
    return case.finding(
        "dependency-not-ready",
        f"{case.subject} used {upstream.address} before the API knew of it",
        f"The API refused a call that refers to {name}, which this run had created {gap}.{tries}",
        upstream=upstream.address,
        confidence="medium",
        chain=[Moment(f"{upstream.address} is created", span, made), *case.chain([case.reply] if case.reply else [])],
        caveat="That it had not propagated yet is an inference from the timing.",
        steps=[
            Step(
                "Apply again. If that succeeds with no change, it was propagation; "
                "if not, the reference itself is wrong."
            ),
            Step(
                f"To stop it recurring, put a time_sleep between {upstream.address} and {case.subject}, or ask the "
                "provider to retry this error."
            ),
        ],
    )


def _upstream(case: Case, operation: Operation, words: str) -> tuple[Operation | None, str]:
    """The fresh resource that the refusal is about."""
    said = case.api_message or re.sub(r"(?i)\A(?:error:? )?(?:creat|updat|putt|sett)ing [^:]*: ", "", case.text)
    request = case.reply.first.url + " " + case.reply.first.body if case.reply else ""
    # A message that names something names the missing thing. Only a vague one sends us to the request.
    haystack = _squashed(said if _IDENTIFIER.search(said) and not _UNUSABLE.search(words) else f"{said} {request}")
    wants_identity = bool(_IDENTITY_WORDS.search(words))
    best: tuple[tuple[bool, int], Operation | None, str] = ((False, 0), None, "")
    fresh = [other for other in case.run.operations if _came_just_before(other, operation)][-40:]
    for other in fresh:
        write = accepted_write(case.run.calls_of(other))
        names = (names_of(write) if write else set()) | {other.remote_id.rpartition("/")[2]}
        is_identity = bool(_IDENTITY_TYPE.search(other.type))
        for name in sorted(names):
            if len(_squashed(name)) >= 5 and _squashed(name) in haystack and (is_identity or not wants_identity):
                best = max(best, ((is_identity, len(name)), other, name), key=lambda entry: entry[0])
    if not best[1] and not case.calls and wants_identity and _UNUSABLE.search(words):
        identities = [other for other in fresh if _IDENTITY_TYPE.search(other.type)]
        return (identities[-1], "an identity") if identities else (None, "")
    return best[1], best[2]


def _came_just_before(other: Operation, operation: Operation) -> bool:
    if (
        other.action not in ("create", "apply")
        or other.failures
        or without_keys(other.address) == without_keys(operation.address)
    ):
        return False
    made = other.ended or other.started
    recent = made is None or operation.started is None or operation.started - made < _PROPAGATION_SECONDS
    return recent and other.start.position < operation.start.position


def _squashed(text: str) -> str:
    """APIs quote ids with other case and punctuation."""
    return re.sub(r"%2f|%3a|%40|[^a-z0-9]", "", text.lower())


@kind("timeout", "Timing", "API or configuration")
def timeout(case: Case) -> Finding | None:
    """Time ran out while the API kept answering without an error.

    If the same error was retried until the deadline, the finding takes the kind of that error instead.
    """
    if not case.means("timeout"):
        return None
    operation = case.operation
    waited = operation.ended - operation.started if operation and operation.ended and operation.started else None
    waited = waited or (operation.elapsed if operation else None)
    state = case.find(r"last state: '([^']+)'", r"rollout to finish: (.+)")
    limit = case.find(r"timeout: ([0-9][0-9.hms]*)")
    polls = [exchange for exchange in case.calls if exchange.is_read and exchange.succeeded]
    story = f"The provider waited{f' {spoken(waited)}' if waited else ''} and gave up"
    story += f'; the last state that it saw was "{state}".' if state else "."
    if len(polls) > 1:
        story += f" All {len(polls)} status checks were answered, so the API was reachable."
    return case.finding(
        "timeout",
        f"{case.doing} timed out",
        story,
        confidence="high" if state or limit or polls else "medium",
        exchanges=case.calls[-1:],
        caveat="The log does not show why it was slow, or whether it finished later.",
        facts={"last state": state, "limit": limit},
        signature="",
        steps=[
            Step(
                "Look at the object in the platform's own console or events: is it ready now, still working, or stuck?"
            ),
            Step(
                "If it was only slow, raise the resource's timeout (the timeouts block, where it has one) and apply "
                "again."
            ),
        ],
    )


@kind("hang", "Timing", "provider or API")
def hang(run: Run) -> Finding | None:
    """The input ends while a call is still unanswered.

    A log that was copied too early looks the same, so the confidence is high only when the wait itself shows: two
    minutes or more of later lines or progress messages.
    """
    if run.outcome != "incomplete" or run.waits_at_prompt:
        return None
    open_calls = run.unanswered
    waiting = [operation for operation in run.operations if operation.shown and not operation.completed]
    if open_calls:
        call = open_calls[0]
        operation, since = call.operation, call.first.time
        what = f"{call.method} {call.target} was sent and never answered"
        chain = ([start_moment(operation)] if operation else []) + call_moments([call], [call])
    elif waiting or run.running_processes:
        busy = {provider[0] for process in run.running_processes if (provider := provider_of(process.path))}
        started = [o for o in run.operations if not o.end and o.logged and o.type.partition("_")[0] in busy]
        operation = max(waiting, key=lambda o: o.elapsed or 0) if waiting else started[-1] if started else None
        since = operation.started if operation else None
        if operation:
            what = f"The {operation.action} of {operation.address} started and nothing shows its end"
            chain = [start_moment(operation), *call_moments(run.calls_of(operation))]
        else:
            process = run.running_processes[-1]
            assert process.start
            what = f"The {listed(sorted(busy))} provider was started and never finished"
            chain = [Moment("provider starts", process.start, process.started)]
        chain += [Moment("last line: " + words.values["text"], words.span, words.time) for words in run.last_words]
    else:
        return None
    waited = max(run.ended - since if run.ended and since else 0, operation.elapsed or 0 if operation else 0)
    if operation and operation.shown and operation.elapsed:
        chain.append(Moment(f"still waiting after {spoken(operation.elapsed)}", operation.shown))
    address = operation.address if operation else None
    return Finding(
        "hang",
        f"The log ends while {address or 'Terraform'} is still waiting",
        what + (f", at least {spoken(waited)} before the input ends." if waited >= 1 else "."),
        address,
        "high" if waited >= _LONG_WAIT_SECONDS else "medium" if open_calls or waited >= 10 else "low",
        chain=chain,
        exchanges=open_calls[:1],
        others=[
            r
            for r in dict.fromkeys([e.resource for e in open_calls] + [o.address for o in waiting])
            if r and r != address
        ],
        signature="request" if open_calls else "provider",
        caveat="The log may merely be cut off here, or the process may have been killed from outside.",
        steps=[
            Step(
                "Ask whether the run was still going, was killed (a CI time limit, say), or the log was copied early."
            ),
            Step(
                f"If it was stuck, check the route to {open_calls[0].url_parts[0] or 'the API'}: "
                "a proxy or firewall that drops traffic looks like this."
                if open_calls
                else (
                    "If it was stuck, start from the provider's last lines. "
                    "TF_LOG=TRACE would show the call that it is in."
                )
            ),
        ],
    )
