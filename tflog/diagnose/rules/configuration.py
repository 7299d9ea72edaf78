"""The configuration, or the graph that it makes, is not valid."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Confidence, Finding, Step, listed

_LANGUAGE_ERROR = re.compile(
    r"Unsupported (?:argument|attribute|block type|\w+ Core version|operator)"
    r"|Missing (?:required (?:argument|provider)|resource instance key|newline|item sep|attribute|map element"
    r"|expression|name for|key/value)"
    r"|Invalid (?:for_each|count|value for|function|index|reference|expression|template|operand|block|character"
    r"|multi-line|resource type|data source|default value|type spec|dynamic|provider conf|legacy|argument name"
    r"|[Aa]ttribute|combination|depends_on|single-argument|escape|import|target|version constraint|module|output"
    r"|variable|condition|quoted|'for'|resource name|Configuration)"
    r"|Reference to |Duplicate (?:resource|variable|output|provider|module|local|required|object key|data|argument)"
    r"|Incorrect attribute|Inconsistent conditional|Error in function call|Call to unknown function"
    r"|No value for required variable|(?:Resource|Module output value) (?:pre|post)condition failed"
    r"|Argument or block definition|Attribute redefined|Unclosed configuration|Unterminated template"
    r"|(?:Insufficient|Too many) \w+ blocks|Conflicting configuration|Variables not allowed"
    r"|Provider configuration not present|Output refers to sensitive|Attempt to |Iteration over"
    r"|No configuration files|Value for (?:unconfigurable|undeclared)|Unexpected resource instance key"
    r"|(?:Not enough|Too many) function arg|Extra characters after|Backend configuration (?:block|is invalid)"
    r"|Moved object still exists|Module is incompatible with|Failed to read variables file"
    r"|expected \S+ to |\S+ is a required provider"
)
_LANGUAGE_ADVICE = {
    "Invalid for_each": (
        "Build the keys from values that are known at plan time, and keep unknown values in the map's values; "
        "or apply what they depend on first with -target."
    ),
    "Invalid count": "Base the count on values known at plan time, or apply what it needs first with -target.",
    "Unsupported argument": "Check the argument's spelling, and that this version of the provider or module has it.",
    "Resource precondition": "The configuration's own check failed: change the input that it tests.",
    "No value for required": "Set the variable with -var, a .tfvars file or a TF_VAR_ environment variable.",
}


@kind("dependency-cycle", "Core", "configuration")
def dependency_cycle(case: Case) -> Finding | None:
    """Objects in the configuration depend on each other in a ring. The finding lists the members."""
    found = re.match(r"Cycle: (.*)|Self[- ]referen\w+(?: block)?:? ?(.*)", case.text)
    if not found:
        return None
    members = [
        re.sub(r" \(expand\)", "", member)
        for member in re.findall(r'(?:[^\s,"]|"[^"]*")+(?: \([^)]*\))?', found[1] or case.address or "")
    ]
    on_destroy = any("(destroy" in member for member in members)
    advice = (
        "The ring includes a destroy. Give the members the same create_before_destroy setting, or make the change in "
        "two applies."
        if on_destroy
        else "Remove one of the references or depends_on entries between them, or move it into a resource of its own."
    )
    title = f"{listed(members)} depend on each other" if len(members) > 1 else f"{case.subject} refers to itself"
    return case.finding(
        "dependency-cycle",
        "dependency cycle: " + title,
        "No order of work satisfies that, so nothing was changed.",
        signature="",
        facts={"members": ", ".join(members)},
        steps=[Step(advice)],
    )


@kind("config-error", "Core", "configuration")
def config_error(case: Case) -> Finding | None:
    """The configuration is invalid: syntax, types, references, failed conditions, or a provider's own validation."""
    if not _LANGUAGE_ERROR.match(case.text) or case.reply or case.status:
        return None
    return _config_finding(case, "high")


def rejected_by_provider(case: Case) -> Finding | None:
    """An error that no other rule knows, raised while the configuration was only being checked."""
    rpc = case.failure.rpc
    checking = rpc.startswith(("Validate", "Prepare", "PlanResource"))
    worded = case.means("invalid-request") and not case.operation and not rpc.startswith(("Apply", "Read"))
    return _config_finding(case, "medium") if (checking or worded) and not case.reply else None


def _config_finding(case: Case, confidence: Confidence) -> Finding:
    failure = case.failure
    summary = " ".join(failure.summary.split())
    where = failure.place or (case.subject if case.subject != "the run" else "")
    advice = next((text for opening, text in _LANGUAGE_ADVICE.items() if summary.startswith(opening)), "")
    return case.finding(
        "config-error",
        f"the configuration{f' of {case.subject}' if case.subject != 'the run' else ''} is not valid",
        case.lead_detail,
        confidence=confidence,
        exchanges=[],
        facts={"where": failure.place or ""},
        caveat=""
        if failure.shown or failure.reported
        else "The log has only the summary. The file, the line and the detail are printed on the console alone.",
        signature=re.sub(r'"[^"]*"|`[^`]*`|[0-9]+', "", summary)[:60],
        steps=[Step(advice or f"Correct what the error names{f' in {where}' if where else ''}, then plan again.")],
    )
