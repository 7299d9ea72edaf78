"""A provisioner failed."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step, command
from tflog.diagnose.moments import error_moment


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
        story = f"It could not connect to {host or 'the machine'}."
        advice = "Check the connection block, and that the machine is up and reachable from where Terraform runs."
    else:
        meaning = " (command not found)" if status == "127" else ""
        story = f"Its command exited with status {status}{meaning}." if status else ""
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
