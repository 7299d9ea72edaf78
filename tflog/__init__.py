"""Names the cause of a failed Terraform or OpenTofu run from its log."""

from typing import TYPE_CHECKING

from tflog.errors import TflogError
from tflog.version import __version__ as __version__

if TYPE_CHECKING:
    from tflog.api import Evidence, Finding, Log, Run, load

__all__ = ["Evidence", "Finding", "Log", "Run", "TflogError", "load"]


def __getattr__(name: str) -> object:
    # The API loads pandas, which the command line mostly does without.
    if name in __all__:
        from tflog import api

        return getattr(api, name)
    raise AttributeError(f"module 'tflog' has no attribute {name!r}")
