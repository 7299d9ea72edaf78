"""The provider's plan or result broke Terraform's contract."""

from __future__ import annotations

import re
from typing import NamedTuple

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command
from tflog.parse.cty import as_hcl

_PHRASE = re.compile(
    r"(?:new value(?: for|:)|invalid value for|an unknown value for|planned action) (.+?)\.?(?: This is a bug.*"
    r"| All values must.*)?$"
)
_PATH = re.compile(r'((?:\.[\w-]+|\[(?:"[^"]*"|[^\]"]*)\])+): (.*)')
_CHANGE = re.compile(r"was (.+), but now (.+)")
_PLANNED = re.compile(r"planned value (.+?) (?:for a non-computed|does not match config value (.+))")
_NO_DETAIL = "The log has only the summary. Which attribute differed is printed on the console alone."


class _Breach(NamedTuple):
    path: str
    phrase: str  # with its values in HCL
    planned: str
    actual: str


def _breach(text: str, address: str | None = None) -> _Breach:
    text = text.removeprefix(address or "")
    found = _PATH.match(text)
    path, phrase = (found[1], as_hcl(found[2])) if found else ("", as_hcl(text))
    values = _CHANGE.match(phrase) if len(phrase) < 20_000 else None
    planned = _PLANNED.match(phrase) if len(phrase) < 20_000 else None
    return _Breach(path, phrase, *(values.groups() if values else (planned[1] if planned else "", "")))


def _contract_finding(
    case: Case, name: str, title: str, story: str, steps: list[Step]
) -> tuple[Finding, _Breach | None]:
    found = _PHRASE.search(case.text)
    breach = _breach(found[1], case.address) if found else None
    facts = {}
    if breach:
        facts = {"attribute": breach.path.lstrip("."), "planned": breach.planned, "actual": breach.actual}
        if not breach.actual:
            facts["problem"] = breach.phrase
    finding = case.finding(
        name,
        title,
        story,
        facts=facts,
        steps=steps,
        exchanges=case.calls[-1:] if name == "inconsistent-result" else [],
        signature=re.sub(r"\[[^\]]*\]", "", breach.path) if breach else "",
        caveat="" if case.failure.shown or breach else _NO_DETAIL,
    )
    return finding, breach


@kind("inconsistent-final-plan", "Provider contract", "provider or configuration")
def inconsistent_final_plan(case: Case) -> Finding | None:
    """A value that was known in the plan was different when Terraform planned again during the apply.

    Nothing was sent for the resource. Often the provider that Terraform blames is innocent, and an upstream resource
    changed the value. If a legacy-SDK warning shows that, the finding names that resource as `upstream`.
    """
    if not re.match(r"\w+ produced inconsistent final plan|.*diffs didn't match during apply", case.text[:300]):
        return None
    finding, breach = _contract_finding(
        case,
        "inconsistent-final-plan",
        f"a planned value of {case.subject} changed during the apply",
        "When the resource's turn came, its plan no longer matched the approved one, so nothing was sent for it.",
        [
            Step("Apply again: the value is settled now, so the next plan usually holds."),
            Step(
                "Trace where the attribute comes from. A resource that changes it while applying, or a file or "
                "function that differs between plan and apply, is the culprit. "
                "If it is a constant, report it to the provider."
            ),
        ],
    )
    if any(o.address == case.address and o.action == "delete" for o in case.run.operations):
        finding.explanation = (
            "It was being replaced: the old object was destroyed, and then its plan no longer matched the approved one."
        )
    if breach and breach.actual and (source := _changed_upstream(case, breach)):
        finding.upstream, path, moment = source
        finding.title = f"{finding.upstream} changed a value that {case.subject} had planned with"
        finding.explanation = (
            f"Applying {finding.upstream} changed its {path.lstrip('.')} from the planned value, "
            "which Terraform tolerates in a legacy-SDK provider. "
            f"{case.subject} got that same new value and failed the check, but is not the culprit."
        )
        finding.chain.insert(0, moment)
        finding.look_at = "provider of the upstream resource"
        finding.steps[1] = Step(
            f"Feed {case.subject} from the same variable or local as {finding.upstream}, not from its attribute, and "
            f"report the changed value against {finding.upstream}."
        )
    return finding


def _changed_upstream(case: Case, breach: _Breach) -> tuple[str, str, Moment] | None:
    """A tolerated change with the same old and new value, or values that these are built from."""
    marks = case.run.marks("tolerated")
    anchor = case.failure.logged
    for warning in case.run.read(
        [mark for mark in marks if not anchor or mark.position < anchor.position][-500:][::-1]
    ):
        for number, line in enumerate(warning.values["text"].split("\n")):
            if (
                warning.values["address"] == case.address
                or ", but now cty." not in line
                or ("was null" in line and breach.planned != "null")
            ):
                continue
            change = _breach(line.strip().removeprefix("- "))
            old, new = change.planned.strip('"'), change.actual.strip('"')
            same = (change.planned, change.actual) == (breach.planned, breach.actual) and len(old + new) > 8
            if same or (len(new) > 5 and old in breach.planned and new in breach.actual and new not in breach.planned):
                at = min(warning.span.line + number, warning.span.end_line)
                proof = (warning.span._replace(line=at, end_line=at),)
                text = f"{warning.values['address']} changes {change.path.lstrip('.')}"
                return (
                    warning.values["address"],
                    change.path,
                    Moment(text, warning.span.head(1), warning.time, proof=proof),
                )
    return None


@kind("inconsistent-result", "Provider contract", "provider")
def inconsistent_result(case: Case) -> Finding | None:
    """The apply returned another value than the provider had planned.

    The API call has already happened. The finding gives the attribute with its planned and actual value in HCL. When
    the whole object is absent after a create, the kind is `not-found-after-create`.
    """
    if not re.match(
        r"Provider (?:produced (?:inconsistent result|invalid (?:object|identity)|null object)"
        r"|returned invalid result)|Unexpected Identity Change|Missing Resource \w+ After",
        case.text,
    ):
        return None
    finding, breach = _contract_finding(
        case,
        "inconsistent-result",
        f"{case.subject} came back different from its plan",
        "The change was made, but the provider's result did not match what it had planned.",
        [
            Step(
                "Try the newest version of the provider; if it still happens, report it there with the attribute and "
                "both values."
            )
        ],
    )
    if breach and breach.actual and breach.path:
        finding.steps.insert(
            0, Step(f"As a workaround, set {breach.path.lstrip('.')} to the value that came back, if that suits you.")
        )
    if case.action == "create" and case.address:
        finding.steps.append(
            Step(
                "If the object is as you want it, keep the next apply from replacing it.",
                command(case.run, "untaint", case.address),
            )
        )
    if finding.caveat and case.action in ("create", ""):
        finding.confidence = "medium"  # the object may have vanished altogether
    return finding


@kind("invalid-plan", "Provider contract", "provider")
def invalid_plan(case: Case) -> Finding | None:
    """The provider planned a value that the configuration does not allow it to.

    The warning with the same words and "we are tolerating it" is routine, and is not reported.
    """
    if not case.text.startswith("Provider produced invalid plan"):
        return None
    finding, breach = _contract_finding(
        case,
        "invalid-plan",
        f"the provider planned an invalid value for {case.subject}",
        "Its plan contradicts the configuration, so Terraform refused it and nothing was changed for this resource.",
        [Step("Pin the last provider version that worked, or try the newest, and report it to the provider.")],
    )
    if breach and breach.planned and breach.path:
        finding.steps.insert(
            0,
            Step(
                f"As a workaround, set {breach.path.lstrip('.')} to the planned value in the configuration, if that "
                "suits you."
            ),
        )
    return finding
