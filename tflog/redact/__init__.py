"""Learns secret values from the input, then masks them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, pairwise

from tflog.redact.learning import learning
from tflog.redact.masker import Masker
from tflog.source import Text

__all__ = ["Masker", "learning", "redacted_blocks"]

_CONTEXT = 70_000  # a relay piece and its header


def redacted_blocks(text: Text, masker: Masker | None) -> Iterator[bytes]:
    """The input's own lines, with their prefixes."""
    before = b""
    for block, following in pairwise(chain((block for _, block in text.original.blocks()), [b""])):
        yield masker.mask_block(block, before, following[:4096].rpartition(b"\n")[0]) if masker else block
        before = block[-_CONTEXT:].partition(b"\n")[2] if len(block) > _CONTEXT else block
