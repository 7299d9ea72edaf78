"""Providers, modules or the backend could not be set up."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step, command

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
        case.lead_detail,
        look_at="configuration" if re.search("constraints|name|settings", reason) else "",
        signature=reason,
        steps=[Step(advice, command(case.run, *arguments) if arguments else "")],
    )
