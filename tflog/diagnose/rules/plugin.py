"""A call from Terraform to a provider failed, with the provider not known to have died."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command

_NOT_STARTED = re.compile(
    r"failed to instantiate provider|Unrecognized remote plugin message|waiting for plugin to start"
    r"|plugin exited before we could"
    r"|[Ii]ncompatible API version with plugin|fork/exec \S*terraform-provider|Failed to load plugin schemas"
    r"|Could not load plugin"
)
_NOT_INSTALLED = re.compile(r"unavailable provider|unknown provider|no package for|does not match any of the checksums")
# How the error words it, the reason in ours, and the advice.
_START_FAULTS = [
    (
        "exec format error|[Bb]ad CPU type|not a valid Win32",
        "it is built for another architecture",
        "Delete the .terraform folder and any plugin cache or mirror copied from another machine, then install the "
        "build for this one.",
    ),
    (
        "permission denied|Access is denied",
        "it may not be executed",
        "Make the binary executable, and check that its folder is not mounted noexec or blocked by security software.",
    ),
    (
        "ncompatible API version",
        "it speaks another plugin protocol",
        "Use a version of the provider that supports this CLI version, then install it.",
    ),
    (
        "authentication handshake failed|x509",
        "the TLS handshake with it failed",
        "This connection never leaves the machine. Exempt the CLI and its providers from antivirus or proxy software "
        "that inspects local TLS.",
    ),
    (
        "no such file or directory",
        "it, or the loader it needs, is missing",
        "Install it again. On Alpine, a provider built for glibc needs a compatibility layer or another image.",
    ),
    (
        "waiting for plugin to start",
        "it did not answer in time",
        "Check for a starved machine, an emulated architecture, or a scanner that holds up new programs.",
    ),
    (
        "",
        "it exited without a handshake",
        "Run the provider's binary by hand to see its own error, and install it again if it is damaged.",
    ),
]
_TOO_LARGE = re.compile(r"message larger than max \(([0-9]+) vs\. ([0-9]+)\)")
_RPC_SUMMARY = re.compile(
    r"Plugin did not respond|Plugin error|Request cancelled|Unsupported plugin method|rpc error: code|unexpected EOF$"
)


def _rpc_text(case: Case) -> str:
    return f"{case.text} {case.failure.rpc_error}"


def _rpc_chain(case: Case) -> list[Moment]:
    failure = case.failure
    if not failure.rpc_span or failure.rpc_span == failure.spans[0]:
        return case.chain()
    return case.chain(between=[Moment(f"{failure.rpc}: {failure.rpc_error}", failure.rpc_span, failure.time)])


@kind("provider-start-failed", "Plugin and RPC", "environment")
def provider_start_failed(case: Case) -> Finding | None:
    """The provider's program could not be started: architecture, permission, handshake or protocol."""
    text = _rpc_text(case)
    at_start = _NOT_STARTED.search(text) or (case.failure.rpc and "authentication handshake failed" in text)
    if not at_start or _NOT_INSTALLED.search(text) or _TOO_LARGE.search(text):
        return None
    wording, reason, advice = next(row for row in _START_FAULTS if re.search(row[0], text))
    name = case.find(
        r'instantiate provider "([^"]+)"', r"schema for provider (\S+?):", r"terraform-provider-([a-z0-9-]+)"
    )
    protocol = case.find(r"Plugin version: [0-9]+, (?:Client|Core) versions?: \[[0-9 ]+\]")
    reinstall = command(case.run, "init", *(["-upgrade"] if protocol else [])) if "install" in advice else ""
    return case.finding(
        "provider-start-failed",
        f"{f'the provider {name}' if name else 'a provider'} could not start",
        f"{case.run.product} could not use the provider's program: {reason}.",
        confidence="high" if wording or "handshake" in text or "plugin message" in text else "medium",
        chain=_rpc_chain(case),
        facts={"reason": reason, "protocol": protocol},
        signature=reason,
        steps=[Step(advice, reinstall)],
    )


@kind("rpc-too-large", "Plugin and RPC", "provider or configuration")
def rpc_too_large(case: Case) -> Finding | None:
    """A message between Terraform and the provider was over gRPC's size limit. This is no cloud quota."""
    found = _TOO_LARGE.search(_rpc_text(case))
    if not found:
        return None
    size, limit = (f"{int(number[:18]) / 2**20:.1f} MiB" for number in found.groups())
    steps = [
        Step(
            f"Make {case.subject} smaller: pass large content by file name or URL, or split it over several resources."
        )
    ]
    if found[2] == "4194304":
        steps.insert(
            0,
            Step(
                "Upgrade the provider: 4 MiB is gRPC's default, and providers built on a current SDK accept 256 MiB.",
                command(case.run, "init", "-upgrade"),
            ),
        )
    return case.finding(
        "rpc-too-large",
        f"{case.subject} is too large to pass between {case.run.product} and the provider",
        f"The message was {size} and the limit is {limit}. That limit is local; no API or quota is involved.",
        chain=_rpc_chain(case),
        facts={"size": f"{found[1]} bytes", "limit": f"{found[2]} bytes"},
        signature=found[2],
        steps=steps,
    )


@kind("rpc-failed", "Plugin and RPC", "provider")
def rpc_failed(case: Case) -> Finding | None:
    """Any other failure of a call to the provider, including "Plugin did not respond" when no reason shows.

    A gRPC error that a provider got from its own cloud API is judged as an API error, not as this.
    """
    text = _rpc_text(case)
    code = re.search(r"code = (\w+)", text)
    if not _RPC_SUMMARY.match(case.text) or (case.text.startswith("rpc error") and case.failure.reported):
        return None
    if (
        case.text.startswith("rpc error")
        and code
        and code[1] not in ("Unavailable", "Canceled", "Unimplemented", "Internal", "Unknown")
    ):
        return None
    exit_error = next((process.error for process in case.run.processes if process.error and not process.forced), "")
    unimplemented = case.text.startswith("Unsupported") or (code and code[1] == "Unimplemented")
    if unimplemented:
        story = "The provider does not implement this call; it is older than the feature in use."
        step = Step("Upgrade the provider.", command(case.run, "init", "-upgrade"))
    elif case.run.has_log:
        story = (
            "The provider stopped answering"
            + (f' and exited with "{exit_error}".' if exit_error else ".")
            + " The log shows no panic, kill or interrupt."
        )
        step = Step("Read the provider's last lines before this error, then try its newest version.")
    else:
        story = "The provider stopped answering. The console alone does not show whether it crashed or was killed."
        step = Step("Run again with TF_LOG=DEBUG: the line 'plugin process exited' tells how it ended.")
    return case.finding(
        "rpc-failed",
        f"a call to the provider failed{f' for {case.address}' if case.address else ''}",
        story,
        confidence="medium",
        chain=_rpc_chain(case),
        facts={"call": case.failure.rpc or case.find(r"GRPCProvider\)\.(\w+)"), "code": code[1] if code else ""},
        signature="unimplemented" if unimplemented else "",
        steps=[step],
    )
