"""One module for each way that providers dump HTTP. Each has `read(mark)`, which yields the same events."""

from __future__ import annotations

from importlib import import_module

from tflog.parse.events import Mark, Message


def read_messages(mark: Mark) -> list[Message]:
    """The alias in lines.lark names the module: `openstack_request` is read by `openstack`."""
    return list(import_module(f"{__name__}.{mark.kind.rpartition('_')[0]}").read(mark))
