"""Resource addresses, and the graph vertices that are named after them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from lark import LarkError, Tree

from tflog import syntax

_NOT_A_RESOURCE = re.compile(r"(?:^|\.)(?:var|local|output|provider|provisioner|meta|check)[.\[][^.]*$|^provider\b")
_MODULES = re.compile(r'(?:module\.[\w-]+(?:\[(?:[0-9]+|"(?:[^"\\]|\\.)*+")\])?(?:\.|$))*+')
_SUFFIX = re.compile(r" \([^()\"]*\)$")
_KEY = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*+")\]')


class Address(NamedTuple):
    type: str
    labels: tuple[str, ...]  # the names and keys that the author chose, from the outermost module inwards
    is_data: bool


@lru_cache(maxsize=4096)
def parse_address(address: str) -> Address:
    try:
        tree = syntax.parser("address", "address").parse(address)
    except LarkError:
        return Address(address.partition(".")[0], (), False)
    modules = [token for part in tree.children if isinstance(part, Tree) for token in syntax.tokens(part)]
    own = syntax.tokens(tree)
    kind, *labels = (token for token in own if token.type != "MODE")
    return Address(str(kind), tuple(str(label).strip('[]"') for label in modules + labels), own[0] == "data.")


def vertex_name(quoted: str) -> str:
    return quoted.strip('"').replace('\\"', '"').replace("\\\\", "\\") if quoted.startswith('"') else quoted


def resource_of(vertex: str) -> str | None:
    """The resource that a vertex such as `acme_widget.a (destroy)` stands for; None for providers, outputs, ..."""
    name = _SUFFIX.sub("", vertex)
    own = _KEY.sub("", _MODULES.sub("", name, count=1))
    return name if "." in own and " " not in own and not _NOT_A_RESOURCE.match(own) else None


def without_keys(address: str) -> str:
    return _KEY.sub("", address) if "[" in address else address


def modern(address: str) -> str:
    """Terraform 0.11 logs `acme_widget.a.0` for `acme_widget.a[0]`."""
    return re.sub(r"\.([0-9]+)$", r"[\1]", address)
