"""Replacements: why one was planned, and prevent_destroy stopping it."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command, listed
from tflog.diagnose.moments import error_moment, forcing_moments
from tflog.parse.addresses import modern
from tflog.parse.console import forcing_attributes
from tflog.parse.events import Statement
from tflog.timeline.run import Run

_PROTECTED = re.compile(r"(?:Resource i|I)nstance cannot be destroyed|.*(?:lifecycle\.)?prevent_destroy set")
_LOSES_DATA = "The object is destroyed, with any data in it."


def _plan_entry(run: Run, address: str | None) -> Statement | None:
    entries = [entry for entry in run.said("plan_entry") if entry.values["address"] == address]
    return next((entry for entry in entries if not entry.values["planned"].startswith("has ")), None)


def tainted_entries(run: Run) -> dict[str, Statement]:
    entries = {modern(entry.values["old_address"]): entry for entry in run.said("plan_tainted")}
    return entries | {
        e.values["address"]: e for e in run.said("plan_entry") if e.values["planned"].startswith("is tainted")
    }


def _failed_create(case: Case) -> Moment | None:
    """The earlier run that tainted it, unless a later one dealt with that."""
    for number, run in reversed(list(enumerate(case.earlier_runs, 1))):
        if run.command == "untaint":
            return None
        for operation in reversed(run.operations):
            if operation.address == case.address and operation.action != "read":
                if operation.action != "create" or not operation.failures:
                    return None
                moment = error_moment(operation.failures[0])
                return moment._replace(
                    text=f"run {number} fails to create it", quote=operation.failures[0].text, time=None
                )
    return None


@kind("tainted", "Core", "configuration")
def tainted(case: Case) -> Finding | None:
    """A tainted resource must be replaced, and prevent_destroy forbids that.

    A resource is tainted when its create fails part-way. The attribute changes that the plan lists are not the reason
    for the replacement. If an earlier run in the input failed the create, the finding links to it. A tainted resource
    in a plan that succeeds is a note.
    """
    if not _PROTECTED.match(case.text[:600]):
        return None
    entry, origin = tainted_entries(case.run).get(case.address or ""), _failed_create(case)
    if not entry and (not origin or _plan_entry(case.run, case.address)):
        return None
    address = case.address or "ADDRESS"
    planned = [Moment(f"plan: {address} is tainted", entry.span, entry.time)] if entry else []
    finding = case.finding(
        "tainted",
        f"{address} is tainted, and prevent_destroy blocks its replacement",
        "A resource is tainted when its create fails part-way, or by hand, and is then always replaced. "
        "The attribute changes in the plan are not the reason, so ignore_changes will not help.",
        confidence="high" if entry else "medium",
        chain=[*filter(None, [origin]), *planned, error_moment(case.failure)],
        exchanges=[],
        signature="",
        caveat="" if origin else "The input does not show what tainted it: that was an earlier run.",
        steps=[
            Step("If the object works, clear the mark and plan again.", command(case.run, "untaint", address)),
            Step(
                "If it is broken, fix what made its create fail, lift prevent_destroy for one apply, and let it be "
                "replaced.",
                warning=_LOSES_DATA,
            ),
        ],
    )
    finding.consequences.append(
        Finding(
            "prevent-destroy",
            "prevent_destroy stopped the plan",
            resource=case.address,
            chain=[error_moment(case.failure)],
        )
    )
    return finding


@kind("prevent-destroy", "Core", "configuration")
def prevent_destroy(case: Case) -> Finding | None:
    """The plan would destroy a resource that has prevent_destroy set.

    The finding says why the plan wanted that: the attributes that force a replacement, or a plain destroy.
    """
    if not _PROTECTED.match(case.text[:600]):
        return None
    entry = _plan_entry(case.run, case.address)
    forcing = forcing_attributes(entry.span) if entry else []
    names = listed(name for name, _ in forcing)
    if forcing:
        why = f"Changing {names} forces a replacement."
        keep = f"To keep the object, undo the change to {names}, or list it in ignore_changes."
    elif entry or case.run.command == "destroy":
        why = (
            f"The plan says that it {entry.values['planned']}."
            if entry
            else "The command destroys everything in the state."
        )
        keep = "To keep the object, leave it out of this plan; if it was renamed or its key changed, add a moved block."
    else:
        why = ""
        keep = "To see why, read this resource's entry in the plan: look for '# forces replacement' or 'is tainted'."
    planned = [Moment(f"plan: {case.address} {entry.values['planned']}", entry.span, entry.time)] if entry else []
    return case.finding(
        "prevent-destroy",
        f"the plan would destroy {case.subject}, which prevent_destroy forbids",
        f"{why} Nothing was changed.".strip(),
        chain=[
            *planned,
            *forcing_moments(forcing),
            error_moment(case.failure),
        ],
        exchanges=[],
        signature="",
        facts={"forces replacement": names},
        caveat="" if why else "The input does not show why it would be destroyed.",
        steps=[
            Step(keep),
            Step("If destroying it is intended, remove prevent_destroy for this apply.", warning=_LOSES_DATA),
        ],
    )
