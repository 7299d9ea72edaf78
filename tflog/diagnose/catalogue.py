"""The kinds of finding. Each is declared by its rule, whose docstring is the manual."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

FAMILIES = ["Timing", "API", "Network", "Plugin and RPC", "Provider contract", "Core", "Notes only", "Otherwise"]


class Kind(NamedTuple):
    name: str
    family: str
    look_at: str
    summary: str
    manual: str


KINDS: dict[str, Kind] = {}


def kind(name: str, family: str, look_at: str) -> Callable[[Function], Function]:
    def declare(rule: Function) -> Function:
        summary, _, manual = inspect.cleandoc(rule.__doc__ or "").partition("\n\n")
        KINDS[name] = Kind(name, family, look_at, summary, manual)
        return rule

    return declare


def kinds_in_order() -> list[Kind]:
    return sorted(KINDS.values(), key=lambda entry: (FAMILIES.index(entry.family), entry.name))
