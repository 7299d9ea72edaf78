"""How tflog refuses an input, and how it survives a fault in one part of the analysis."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager


class TflogError(Exception):
    """An input or output that cannot be used. The message names the cause."""


def contain(error: Exception, what: str, warnings: list[str]) -> None:
    """A fault costs this one record or rule, with a warning. With TFLOG_STRICT set, as in tests, it is raised."""
    if isinstance(error, OSError | MemoryError) or os.environ.get("TFLOG_STRICT"):
        raise error
    # The exception's own text may quote the log, and so a secret.
    warnings.append(f"{what} was skipped after an internal error ({type(error).__name__}).")


@contextmanager
def contained(what: str, warnings: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        contain(error, what, warnings)
