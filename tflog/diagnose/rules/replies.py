"""The API refused the request, or failed at it."""

from __future__ import annotations

import re
from typing import Any

from tflog.diagnose import wording
from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step, command, counted, spoken
from tflog.diagnose.moments import error_moment
from tflog.diagnose.remote import ID_HINT, accepted_write

_FAILED_OPERATION = re.compile(
    r"(?i)error waiting (?:for|to) (?!state)(?!.*(?:timeout|timed out|deadline))|polling (?:failed|after)"
    r"|unexpected state '|long running operation"
    r"|waiting for (?:the )?(?:creation|completion|deletion|update)(?!.*deadline)"
    r"|(?:operation|task|job|deployment|provisioning) (?:has )?failed"
)


def in_failed_operation(case: Case) -> bool:
    """The request was accepted, and the work that it started failed."""
    if case.reply and case.reply.error and not case.reply.error.is_page:
        return (case.reply.status or 0) < 400
    return bool(_FAILED_OPERATION.search(case.text)) and not case.status


def refusal(
    case: Case,
    name: str,
    title: str,
    steps: list[Step],
    facts: dict[str, str] | None = None,
    lead: str = "",
    **details: Any,
) -> Finding:
    """A finding about an API's answer, with the symptom that Terraform printed in its place, if any."""
    repeats = [exchange for exchange in case.repeats if exchange.error]
    operation = name != "operation-failed" and in_failed_operation(case)
    answer = " ".join(filter(None, [str(case.status or ""), case.code]))
    if operation or name == "operation-failed":
        story = "The API accepted the request, and the operation that it started then failed."
    elif len(repeats) > 1:
        first, last = repeats[0].first.time, repeats[-1].last.time
        period = f" over {spoken(last - first)}" if first and last else ""
        times = counted(len(repeats), "time")
        story = f"The API answered {answer or 'with an error'} {times}{period}, until the provider gave up."
    else:
        story = f"The API answered {answer}." if answer else ""
    detail = f'The detail: "{case.lead_detail}"' if case.lead_detail and not case.reply else ""
    story = " ".join(filter(None, [lead, story, detail]))
    by_wording = bool(case.meaning and case.meaning[1])
    details.setdefault(
        "confidence",
        "high" if by_wording or case.status in (401, 403, 422, 429) or (case.status or 0) >= 500 else "medium",
    )
    if in_failed_operation(case) and not case.reply:
        details["exchanges"] = case.calls[-1:]
    finding = case.finding(name, title, story, steps=steps, facts=facts or {}, **details)
    timed_out = len(repeats) > 1 and wording.says("timeout", case.own_words)
    if operation or timed_out:
        symptom = "operation-failed" if operation else "timeout"
        text = "The operation failed for this reason" if operation else "The timeout is only where the retries ended"
        finding.consequences.append(Finding(symptom, text, resource=case.address, chain=[error_moment(case.failure)]))
    return finding


@kind("already-exists", "API", "configuration")
def already_exists(case: Case) -> Finding | None:
    """An object of that name exists, and it is not in this state.

    If the same create got a server error or no answer just before, the object is the run's own: the finding is then
    `server-error`, with the collision as its consequence.
    """
    if not case.means("already-exists"):
        return None
    remote_id = case.find(r'with the ID "([^"]+)"')
    hint = "" if remote_id else f" {ID_HINT}"
    adopt = command(case.run, "import", case.address or "ADDRESS", remote_id or "ID")
    lost = [e for e in case.repeats if e is not case.reply and (e.status is None or e.status >= 500)]
    if lost and case.reply:
        first = f"got {lost[0].status}" if lost[0].status else "got no answer"
        finding = case.finding(
            "server-error" if lost[0].status else "network-error",
            f"{case.doing} collided with its own retry",
            f"The first attempt {first}, so the provider sent it again, and was told that the object already exists.",
            confidence="medium",
            exchanges=[lost[0], case.reply],
            caveat="That the first attempt made the object is an inference; its creation time would confirm it.",
            steps=[Step(f"Import the object instead of creating it again.{hint}", adopt)],
            signature="collided with own retry",
            leaves="dropped",
        )
        collision = Finding(
            "already-exists",
            "The retry found the object there",
            resource=case.address,
            chain=[error_moment(case.failure)],
        )
        finding.consequences.append(collision)
        return finding
    steps = [
        Step(
            f"If the existing object is the one you mean, import it.{hint}",
            adopt,
            "Once imported, Terraform may change or destroy it. Make sure that no other state manages it.",
        ),
        Step("If it is not, choose another name."),
    ]
    return refusal(
        case, "already-exists", f"{case.subject} could not be created: it already exists", steps, {"id": remote_id}
    )


@kind("conflict", "API", "configuration")
def conflict(case: Case) -> Finding | None:
    """The object is in use, or another operation on it is under way."""
    if not case.means("conflict"):
        return None
    holder = case.find(r"(?:being used|in use) by '?([^'\s]+[^'\s.])")
    if case.action == "delete" or holder or re.search("depend|not empty|in use", case.own_words):
        title = f"{case.doing} failed: it is still in use"
        user = holder or "whatever still uses it"
        steps = [
            Step(f"Remove or detach {user}, then run again. It may have been made outside Terraform."),
            Step("If Terraform manages that too, add the missing dependency, so that it goes first."),
        ]
    else:
        title = f"{case.doing} conflicted with the object's current state"
        steps = [
            Step("Wait for any other change to the object to finish, then run again."),
            Step("If resources of this run collide on one parent, order them with depends_on."),
        ]
    return refusal(case, "conflict", title, steps, {"used by": holder})


@kind("not-found", "API", "configuration")
def not_found(case: Case) -> Finding | None:
    """Something that the configuration refers to does not exist, and this run did not create it."""
    if not case.means("not-found"):
        return None
    steps = [
        Step("Check the name or id in the error, and the account, project and region that it is looked for in."),
        Step("If it does exist, check access: some APIs answer 'not found' for what the caller may not see."),
    ]
    return refusal(
        case,
        "not-found",
        f"{case.doing} refers to something that was not found",
        steps,
        confidence="high" if case.status else "medium",
    )


@kind("invalid-request", "API", "configuration")
def invalid_request(case: Case) -> Finding | None:
    """The API rejected a value in the request."""
    if not case.means("invalid-request") or not (
        case.status or case.reply or case.code or case.action in ("create", "update", "delete")
    ):
        return None
    where = f" ({case.failure.place})" if case.failure.place else ""
    steps = [
        Step(f"Correct the value that the API objects to in {case.subject}{where}. Rerunning unchanged will not help."),
        Step("If the configuration does not set that value, the provider built a wrong request: report it there."),
    ]
    sure = bool(case.status and case.meaning and (case.meaning[1] or case.reply))
    return refusal(
        case, "invalid-request", f"{case.doing} was rejected as invalid", steps, confidence="high" if sure else "medium"
    )


@kind("server-error", "API", "API")
def server_error(case: Case) -> Finding | None:
    """The API failed with a 5xx, and retrying did not help or was not tried.

    Server errors that the run survived are a note.
    """
    if not case.means("server-error") or in_failed_operation(case):
        return None
    steps = [
        Step("Check the vendor's status page, then run again."),
        Step(
            "If it persists, give the vendor the time and the request id: only the server's own logs show the reason."
        ),
    ]
    return refusal(case, "server-error", f"{case.doing} failed on the API's side", steps)


@kind("operation-failed", "API", "API or configuration")
def operation_failed(case: Case) -> Finding | None:
    """The API accepted the request, and the asynchronous work then failed.

    The failure usually arrives inside a 200. When its reason has a kind of its own, such as a quota, that kind is used.
    """
    if not in_failed_operation(case):
        return None
    state = case.find(r"unexpected state '([^']+)'")
    steps = [
        Step("Fix what the operation's error names; the platform's own logs or events for the object say more."),
        Step("If it names nothing that you control, give the vendor the time and the request id."),
    ]
    sure = bool(case.reply or state or accepted_write(case.calls))
    return refusal(
        case,
        "operation-failed",
        f"{case.doing} was accepted, then failed",
        steps,
        {"final state": state},
        confidence="high" if sure else "medium",
    )
