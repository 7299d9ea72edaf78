"""Learns secret values from the input, then masks them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, pairwise

from tflog.redact.learning import learning
from tflog.redact.masker import Masker
from tflog.source import Text

__all__ = ["Masker", "learning", "redacted_blocks"]

_CONTEXT = 8192


def redacted_blocks(text: Text, masker: Masker | None) -> Iterator[bytes]:
    """The input's own lines, with their prefixes."""
    before = b""
    for block, following in pairwise(chain((block for _, block in text.original.blocks()), [b""])):
        yield masker.mask_block(block, before, following[:4096].rpartition(b"\n")[0]) if masker else block
        before = block[block.rfind(b"\n", 0, max(0, len(block) - _CONTEXT)) + 1 :]  # whole lines, however long
