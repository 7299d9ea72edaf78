"""How tflog refuses an input, and how it survives a fault in one part of the analysis."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager


class TflogError(Exception):
    """An input or output that cannot be used. The message names the cause."""


@contextmanager
def contained(what: str, warnings: list[str]) -> Iterator[None]:
    """A fault costs this one record or rule, with a warning. With TFLOG_STRICT set, as in tests, it is raised."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        if os.environ.get("TFLOG_STRICT"):
            raise
        # The exception's own text may quote the log, and so a secret.
        warnings.append(f"{what} was skipped after an internal error ({type(error).__name__}).")
