"""The lives of a run's provider plugins."""

from __future__ import annotations

import re
from collections import defaultdict

from tflog.parse.events import Statement
from tflog.timeline.model import Process

_BINARY = re.compile(r"terraform-provider-([a-z0-9-]+)(?:_v([0-9]+\.[0-9]+\.[0-9]+(?:-[a-z0-9.]+?(?=_|\.exe|$))?))?")


def provider_of(binary: str) -> tuple[str, str | None] | None:
    """The name and version in the name of a plugin's executable."""
    found = [*_BINARY.finditer(binary)]
    return (found[-1][1], found[-1][2]) if found else None


def build_processes(statements: list[Statement]) -> list[Process]:
    processes: list[Process] = []
    running: dict[str, list[Process]] = defaultdict(list)
    forced = False
    for statement in statements:
        path = statement.values.get("path") or statement.values.get("plugin", "")
        if statement.kind == "plugin_starting":
            processes.append(Process(path, statement.span, statement.time))
            running[path].append(processes[-1])
        elif statement.kind == "plugin_forced":
            forced = True
        elif statement.kind == "plugin_exited":
            if not running[path]:
                processes.append(Process(path))
            process = running[path].pop() if running[path] else processes[-1]
            process.exit, process.exited = statement.span, statement.time
            process.error, process.forced, forced = statement.values.get("error", ""), forced, False
    # The warning can also follow the exit that it explains.
    warnings = [statement.time or 0 for statement in statements if statement.kind == "plugin_forced"][-100:]
    for process in processes:
        process.forced |= bool(process.error) and any(abs(time - (process.exited or 0)) < 0.1 for time in warnings)
    return processes
