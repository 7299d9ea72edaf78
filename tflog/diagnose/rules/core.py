"""Terraform's own complaints: the configuration, its graph, installing, and provisioners."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case, error_moment
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step, command, listed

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
    r"|expected \S+ to "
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
_INSTALL_ERROR = re.compile(
    r"Failed to (?:query available provider|install provider|download module|resolve provider|retrieve (?:available"
    r"|module)|validate installed)|Incompatible provider version|Inconsistent dependency lock file"
    r"|Required plugins are not installed|Backend (?:re)?initialization required"
    r"|Backend configuration (?:changed|block has changed)|Module (?:not (?:found|installed)|source has changed"
    r"|version requirements)"
    r"|Unreadable module directory|Error accessing remote module registry|Unresolvable module version"
    r"|Invalid provider registry host|Could not load plugin|Failed to load plugin schemas"
    r"|.*(?:no package for|cached package for) \S+"
)
# How the error words it, the reason in ours, the advice, and the arguments of the command that helps.
_INSTALL_FAULTS: list[tuple[str, str, str, list[str]]] = [
    (
        "locked provider",
        "the lock file pins a version that the constraints exclude",
        "Let the lock file move to a matching version.",
        ["init", "-upgrade"],
    ),
    (
        "no available releases match|Unresolvable",
        "no release matches the version constraints",
        "Find the constraints that all modules set, and loosen the one that cannot be met.",
        ["providers"],
    ),
    (
        "checksums",
        "the package does not match the lock file's checksums",
        "If the lock file was made on another platform, add this one. If not, do not trust the package.",
        ["providers", "lock"],
    ),
    (
        "current platform",
        "there is no build for this platform",
        "Use a version of the provider that is built for this platform.",
        [],
    ),
    (
        "does not have a provider named",
        "the registry has no provider of that name",
        "Give the right source in required_providers, in every module that uses the provider.",
        [],
    ),
    (
        "input/output error|no space left|read-only file|text file busy|: permission denied",
        "it could not be written to disk",
        "Check the disk's space and health and the folder's permissions, then try again.",
        ["init"],
    ),
    (
        "x509|tls:",
        "the server's certificate is not trusted",
        "Add the proxy's or the registry's authority to this machine's trust store.",
        [],
    ),
    (
        "could not connect|dial tcp|timeout|deadline|no such host|connection re",
        "the source could not be reached",
        "Check the network and the proxy settings of this machine, or use a mirror.",
        [],
    ),
    (
        "(?i)credentials|authenticat|permission denied|40[13]",
        "the source refused access",
        "Give this machine credentials for the registry or repository.",
        [],
    ),
    (
        "Backend configuration",
        "the backend's settings changed",
        "Run init with -migrate-state to move the state, or with -reconfigure to use what the new backend holds.",
        [],
    ),
    (
        "not installed|nitialization required|lock file|has changed|unavailable provider|no package for",
        "the working folder is not initialised for this configuration",
        "Initialise it.",
        ["init"],
    ),
    ("", "see the error", "Check the source address and version that the error names, then try again.", ["init"]),
]


def _detail(case: Case) -> str:
    return " ".join(case.failure.detail.partition("\n\n")[0].split())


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
    finding = case.finding(
        "dependency-cycle",
        "dependency cycle: " + title,
        "No order of work satisfies that, so nothing was changed.",
        signature="",
        steps=[Step(advice)],
    )
    finding.facts = {"members": ", ".join(members)} if members else {}
    return finding


@kind("config-error", "Core", "configuration")
def config_error(case: Case) -> Finding | None:
    """The configuration is invalid: syntax, types, references, failed conditions, or a provider's own validation."""
    return (
        _config_finding(case, "high")
        if _LANGUAGE_ERROR.match(case.text) and not case.reply and not case.status
        else None
    )


def rejected_by_provider(case: Case) -> Finding | None:
    """An error that no other rule knows, raised while the configuration was only being checked."""
    rpc = case.failure.rpc
    checking = rpc.startswith(("Validate", "Prepare", "PlanResource"))
    worded = case.means("invalid-request") and not case.operation and not rpc.startswith(("Apply", "Read"))
    return _config_finding(case, "medium") if (checking or worded) and not case.reply else None


def _config_finding(case: Case, confidence: str) -> Finding:
    failure = case.failure
    summary = " ".join(failure.summary.split())
    where = failure.place or (case.subject if case.subject != "the run" else "")
    advice = next((text for opening, text in _LANGUAGE_ADVICE.items() if summary.startswith(opening)), "")
    return case.finding(
        "config-error",
        f"the configuration{f' of {case.subject}' if case.subject != 'the run' else ''} is not valid",
        _detail(case),
        confidence=confidence,
        exchanges=[],
        facts={"where": failure.place or ""},
        caveat=""
        if failure.shown or failure.reported
        else "The log has only the summary. The file, the line and the detail are printed on the console alone.",
        signature=re.sub(r'"[^"]*"|`[^`]*`|[0-9]+', "", summary)[:60],
        steps=[Step(advice or f"Correct what the error names{f' in {where}' if where else ''}, then plan again.")],
    )


@kind("install-failed", "Core", "environment")
def install_failed(case: Case) -> Finding | None:
    """A provider or module could not be installed, or init has not been run for this configuration."""
    if not _INSTALL_ERROR.match(case.text[:600]):
        return None
    _, reason, advice, arguments = next(row for row in _INSTALL_FAULTS if re.search(row[0], case.text))
    name = case.find(
        r"for provider (\S+?):", r"while installing (\S+ v\S+?):", r'download module "([^"]+)"', r"Provider (\S+ v\S+)"
    )
    title = f"installing {name} failed" if name else "the providers, modules or backend are not set up"
    return case.finding(
        "install-failed",
        title if reason == "see the error" else f"{title}: {reason}",
        _detail(case),
        look_at="configuration" if re.search("constraints|name|settings", reason) else "",
        signature=reason,
        steps=[Step(advice, command(case.run, *arguments) if arguments else "")],
    )


@kind("provisioner-failed", "Core", "configuration")
def provisioner_failed(case: Case) -> Finding | None:
    """A provisioner's command failed, or could not connect. On create, that leaves the resource tainted."""
    failure = case.failure
    if not failure.provisioner and not re.match(
        r"(?i)[\w-]+ provisioner error|error running command|error executing \"|timeout - last error", case.text
    ):
        return None
    status = case.find(r"exit status ([0-9]+)", r"exited with status ([0-9]+)")
    host = case.find(r"dial tcp (\S+?): ", r"SSH authentication failed \((\S+)\)")
    if host or "last error" in case.text:
        story, advice = (
            f"It could not connect to {host or 'the machine'}.",
            "Check the connection block, and that the machine is up and reachable from where Terraform runs.",
        )
    else:
        story = (
            f"Its command exited with status {status}{' (command not found)' if status == '127' else ''}."
            if status
            else ""
        )
        advice = "Run the command by hand on the same machine, and fix what it reports."
    error = error_moment(failure)._replace(quote=case.find(r"Output: (.+)"))
    error = error._replace(proof=(*error.proof, *filter(None, [failure.provisioner])))
    steps = [Step(advice)]
    if case.address and case.action != "delete":
        steps.append(
            Step(
                "The next apply replaces the resource and runs the provisioner again. "
                "If you finish the job by hand instead, clear the mark.",
                command(case.run, "untaint", case.address),
            )
        )
    return case.finding(
        "provisioner-failed",
        f"a provisioner of {case.subject} failed",
        story,
        chain=[*case.chain()[:-1][:1], error],
        exchanges=[],
        facts={"exit status": status, "host": host},
        caveat=""
        if story
        else "The log has only the summary. The command and its output are printed on the console alone.",
        signature="connect" if host else "",
        steps=steps,
    )


@kind("unclassified", "Otherwise", "unknown")
def unclassified(case: Case) -> Finding:
    """No rule recognises the error. The finding gives Terraform's words and the calls before it, and no guess."""
    return case.finding(
        "unclassified",
        f"{case.doing if case.address else case.subject} failed",
        " ".join(case.failure.detail.split()),
        confidence="low",
        exchanges=[case.reply] if case.reply else case.calls[-1:],
        caveat="tflog does not recognise this error and does not guess at its cause.",
        signature=" ".join(
            re.findall(
                r"\b[a-z]+\b(?![-_./0-9])", re.sub(r"\S*[-_./0-9(\"']\S*", " ", case.failure.summary[:300].lower())
            )[:8]
        ),
        steps=[Step("Search the provider's tracker for the error's wording, leaving out names and ids.")],
    )
