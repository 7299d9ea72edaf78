"""The state could not be locked, read or saved."""

from __future__ import annotations

import re
from datetime import datetime

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step, command, spoken
from tflog.diagnose.moments import error_moment, retry_moment

_UNSAVED = re.compile(r"Failed to (?:save|persist|write) state|Error saving state|Failed to serialize state")
_UNUSABLE = re.compile(
    r"(?i)(?:failed to|error|unable to) (?:load|find|read|refresh|decode|get existing workspace|inspect|upload"
    r"|migrat)\w* (?:the |current |remote )?(?:state|workspace)"
    r"|Failed to get existing workspaces|Saved plan (?:is stale|does not match)|managed by newer provider"
    r"|state snapshot was created by|Unsupported state file"
    r"|state data in \w+ does not have the expected|Unable to Read Previously Saved State"
)
_BACKEND_TROUBLE = ("auth-failed", "permission-denied", "network-error", "tls-error", "not-found", "server-error")


def _blames_backend(case: Case) -> bool:
    return any(case.means(name) for name in _BACKEND_TROUBLE)


@kind("state-lock", "Core", "environment")
def state_lock(case: Case) -> Finding | None:
    """The state is locked by another run, or its lock could not be released.

    The finding gives the holder and, where the input has a clock, the lock's age. With no holder and an error of the
    backend's own, such as a denied permission, that error's kind is used.
    """
    if not re.match(
        r"Error (?:acquiring|releasing) the state lock|Error locking state|Failed to unlock state", case.text
    ):
        return None
    info = dict(
        re.findall(
            r"(?m)^\s*(ID|Path|Operation|Who|Created): +(\S.*)$", f"{case.failure.summary}\n{case.failure.detail}"
        )
    )
    if not info and _blames_backend(case) and "acquiring" in case.text:
        return None
    age = _age(info.get("Created", ""), case.run.ended)
    operation = info.get("Operation", "").removeprefix("OperationType").lower()
    unlock = Step(
        "If no run is active, the lock is stale: release it.",
        command(case.run, "force-unlock", info["ID"] if re.match(r"\w", info.get("ID", "")) else "LOCK_ID"),
        "Unlocking while the holder still runs can corrupt the state.",
    )
    if "acquiring" not in case.text[:30] and "locking" not in case.text[:30]:
        return case.finding(
            "state-lock",
            "the state lock could not be released",
            "The lock may still be held, and would block the next run.",
            steps=[unlock],
            signature="release",
        )
    holder = info.get("Who", "")
    other = f"Another run ({operation})" if operation else "Another run"
    when = f" {spoken(age)} before this one gave up" if age else ""
    return case.finding(
        "state-lock",
        f"the state is locked{f' by {holder}' if holder else ''}",
        f"{other} took the lock{when}. This run changed nothing.",
        resource=None,
        facts={
            "holder": holder,
            "since": re.sub(r"\.[0-9]+| \+0000", "", info.get("Created", "")),
            "age": spoken(age) if age else "",
            "lock id": info.get("ID", ""),
        },
        caveat="The log does not show whether the holder is still running.",
        signature="",
        steps=[
            Step(f"Check whether {holder or 'the holder'} is still running. If so, wait, or pass -lock-timeout=10m."),
            unlock,
        ],
    )


def _age(created: str, now: float | None) -> float | None:
    found = re.match(r"(\S+ [0-9:.]+) ([-+][0-9]{4})", created)
    try:
        return max(0.0, now - datetime.fromisoformat(found[1] + found[2]).timestamp()) if found and now else None
    except ValueError:
        return None


@kind("state-error", "Core", "environment")
def state_error(case: Case) -> Finding | None:
    """The state could not be saved, or could not be used.

    An unsaved state comes before every other finding, because applying again would make duplicates.
    """
    if _UNSAVED.match(case.text):
        retries = case.run.said("retry")[-2:]
        status = f" The backend answered {retries[-1].values['status']}." if retries else ""
        kept = any("errored.tfstate" in failure.text for failure in case.run.failures)
        return case.finding(
            "state-error",
            "the changes were made, but the state was not saved",
            f"The backend's state no longer matches what exists.{status}"
            + (" The true state is in errored.tfstate in the working folder." if kept else ""),
            resource=None,
            chain=[
                *map(retry_moment, retries),
                error_moment(case.failure)._replace(quote=" ".join(case.failure.detail.split())),
            ],
            signature="unsaved",
            steps=[
                Step(
                    "Do not apply; push errored.tfstate once the backend works again.",
                    command(case.run, "state", "push", "errored.tfstate"),
                    "Another apply would fork the state and create duplicates.",
                ),
                Step(
                    "On a CI runner, save that file before the workspace is deleted. "
                    "If it is lost, import what this run created."
                ),
            ],
        )
    if not _UNUSABLE.search(case.text[:400]) or _blames_backend(case):
        return None
    if case.text.startswith("Saved plan"):
        title = "the saved plan no longer fits the state"
        step = Step("Make a new plan and apply that.", command(case.run, "plan"))
    elif "newer" in case.text:
        title = "the state was written by a newer version"
        step = Step("Use at least the version that last wrote this state.")
    else:
        title = "the state could not be read"
        step = Step("Check the backend's settings, and restore the state from its last good version if it is damaged.")
    return case.finding("state-error", title, case.lead_detail, signature=title, steps=[step])
