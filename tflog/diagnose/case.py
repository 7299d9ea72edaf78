"""One of Terraform's errors, with the calls that led to it: what a rule is given to judge."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tflog.diagnose import wording
from tflog.diagnose.findings import Finding, Moment
from tflog.diagnose.moments import call_moments, error_moment, start_moment
from tflog.parse.addresses import parse_address
from tflog.parse.envelopes import request_id
from tflog.timeline.model import Exchange, Failure
from tflog.timeline.run import Run

_GERUNDS = {"create": "creating", "update": "updating", "delete": "deleting", "read": "reading"}


class Case:
    def __init__(self, run: Run, failure: Failure, earlier_runs: Sequence[Run] = ()) -> None:
        self.run, self.failure, self.earlier_runs = run, failure, earlier_runs
        self.text = failure.text[:20_000]
        self.address = failure.address
        self.operation = failure.operation

    @property
    def subject(self) -> str:
        if self.address:
            return self.address
        if self.failure.resource_type:
            return f"a {self.failure.resource_type} resource"
        provider = re.match(r'(?:.*\.)?provider\["(?:.*/)?(.+?)"\]', self.failure.vertex)
        return f"the {provider[1]} provider" if provider else "the run"

    @cached_property
    def action(self) -> str:
        """Empty where nothing shows it."""
        if self.operation and self.operation.action != "apply":
            return self.operation.action
        verb = re.match(r"(?i)(?:error:? |failed to )?(creat|updat|delet)", self.text)
        return verb[1].lower() + "e" if verb else ""

    @property
    def doing(self) -> str:
        """Such as "creating acme_widget.a"."""
        known = self.address or self.failure.resource_type
        if known and self.action in _GERUNDS:
            return f"{_GERUNDS[self.action]} {self.subject}"
        return "a request" if self.subject == "the run" else self.subject

    @cached_property
    def nearby(self) -> list[Exchange]:
        """Every call of the time, whoever made it."""
        failure = self.failure
        anchor = failure.logged or failure.reported
        start = self.operation.start if self.operation and self.operation.logged else anchor
        if anchor and start:
            return self.run.traffic.around(start.position, anchor.position)
        dumps = self.run.traffic.dumps
        return self.run.traffic.around(dumps[-1].position, dumps[-1].position) if dumps else []

    @cached_property
    def calls(self) -> list[Exchange]:
        """The calls made for this resource."""
        if self.failure.rpc_id and (own := [e for e in self.nearby if e.first.rpc_id == self.failure.rpc_id]):
            return own
        if self.operation and self.operation.action != "read":
            return [exchange for exchange in self.nearby if exchange.operation is self.operation]
        in_apply = "final plan" in self.text  # a refresh long before has no bearing on it
        return [
            exchange for exchange in self.nearby if self.address and exchange.resource == self.address and not in_apply
        ]

    @cached_property
    def reply(self) -> Exchange | None:
        """The failed call behind the error: one that the error quotes, else the resource's last."""
        own = [exchange for exchange in reversed(self.calls) if exchange.error]
        others = [e for e in reversed(self.nearby) if e.error and e.resource in (None, self.address) and e not in own]
        for exchange in own + others:
            assert exchange.response
            if len(vendor_id := request_id(exchange.response)) > 8 and vendor_id in self.text:
                return exchange
        for exchange in own + others:
            assert exchange.error
            if len(exchange.error.message) > 10 and exchange.error.message[:60] in self.text:
                return exchange
        last = next((exchange for exchange in reversed(self.calls) if exchange.response), None)
        if not last or not last.error:
            return None
        # A missing object is often expected, and another error may follow it by chance.
        expected = wording.meaning_of(last) == "not-found" and last.is_read
        quoted = wording.status_in(self.text)
        if quoted and quoted != last.status and (last.status or 0) >= 400:
            return None
        return None if expected and not quoted and not wording.says("not-found", self.own_words) else last

    @property
    def lead_detail(self) -> str:
        """The first paragraph of the error's detail."""
        return " ".join(self.failure.detail.partition("\n\n")[0].split())

    @cached_property
    def own_words(self) -> str:
        return wording.plain_words(self.text)

    @cached_property
    def status(self) -> int | None:
        status = self.reply.status if self.reply else None
        return status if status and status >= 400 else wording.status_in(self.text)

    @property
    def api_message(self) -> str:
        return self.reply.error.message if self.reply and self.reply.error else ""

    @cached_property
    def code(self) -> str:
        return (self.reply.error.code if self.reply and self.reply.error else "") or wording.code_in(self.text)

    @cached_property
    def meaning(self) -> tuple[str, bool] | None:
        """What went wrong, by the API's own words if they tell, else by Terraform's."""
        quotes_reply = len(self.api_message) > 10 and self.api_message[:60] in self.text
        own = wording.meaning(self.own_words, self.status, quotes_reply)
        if (own and own[0] in wording.CONNECTION_KINDS) or not (self.reply and self.reply.error):
            return own
        if self.reply.error.is_page and (self.reply.status or 0) < 400:
            return "bad-response", True
        api = wording.meaning(wording.plain_words(f"{self.code}: {self.api_message}"), self.status, True)
        is_specific = own and own[1] and own[0] not in ("timeout", "invalid-request")
        return own if not api or (is_specific and (not api[1] or api[0] == "invalid-request")) else api

    def means(self, kind: str) -> bool:
        return bool(self.meaning and self.meaning[0] == kind)

    def find(self, *patterns: str) -> str:
        """What the first matching pattern captures, in the API's message or in Terraform's."""
        for pattern in patterns:
            for text in (self.api_message, self.text):
                if found := re.search(pattern, text[:4000]):
                    return found[found.lastindex or 0]
        return ""

    @property
    def repeats(self) -> list[Exchange]:
        """The reply and the attempts at the same call before it."""
        reply = self.reply
        return [
            e
            for e in self.calls or self.nearby
            if reply and e.call == reply.call and e.first.span.position <= reply.first.span.position
        ]

    def finding(self, kind: str, title: str, explanation: str, **details: Any) -> Finding:
        details.setdefault("resource", self.address)
        details.setdefault("exchanges", [self.reply] if self.reply else [])
        details.setdefault("signature", self.code or str(self.status or ""))
        if "chain" not in details:
            details["chain"] = self.chain(details["exchanges"])
        facts = {name: value for name, value in details.pop("facts", {}).items() if value}
        return Finding(
            kind,
            title[0].upper() + title[1:] if not title.startswith(self.address or "\0") else title,
            explanation,
            failures=[self.failure],
            facts=facts,
            **details,
        )

    def chain(self, decisive: Sequence[Exchange] = (), between: Sequence[Moment] = ()) -> list[Moment]:
        """The start, the calls up to the decisive ones, whatever else the rule adds, and the error."""
        calls = sorted({*self.calls, *decisive}, key=lambda exchange: exchange.first.span.position)
        start = [start_moment(self.operation)] if self.operation else []
        return [*start, *call_moments(calls, decisive), *between, error_moment(self.failure)]


def resource_type(address: str | None) -> str:
    return parse_address(address).type if address else ""
