"""What is said of an error that no rule knows."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step


@kind("unclassified", "Otherwise", "unknown")
def unclassified(case: Case) -> Finding:
    """No rule recognises the error. The finding gives Terraform's words and the calls before it, and no guess."""
    without_names = re.sub(r"\S*[-_./0-9(\"']\S*", " ", case.failure.summary[:300].lower())
    return case.finding(
        "unclassified",
        f"{case.doing if case.address else case.subject} failed",
        " ".join(case.failure.detail.split()),
        confidence="low",
        exchanges=[case.reply] if case.reply else case.calls[-1:],
        caveat="tflog does not recognise this error and does not guess at its cause.",
        signature=" ".join(re.findall(r"\b[a-z]+\b", without_names)[:8]),
        steps=[Step("Search the provider's tracker for the error's wording, leaving out names and ids.")],
    )
