"""What the run survived, or is worth knowing though it caused nothing."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tflog.diagnose import wording
from tflog.diagnose.case import call_moments
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command, counted, listed, spoken
from tflog.diagnose.remote import accepted_write
from tflog.diagnose.rules.lifecycle import tainted_entries
from tflog.parse.console import forcing_attributes
from tflog.timeline.model import Exchange
from tflog.timeline.operations import duration_seconds
from tflog.timeline.run import Run
from tflog.timeline.traffic import logical_calls

_SAMPLES_PER_STATUS = 2
_SURVIVED = {
    "rate-limited": "throttled",
    "server-error": "failed with a server error",
    "not-found-after-create": "not found just after the create",
    "conflict": "refused as conflicting",
    "dependency-not-ready": "refused as not ready",
}


def setbacks(exchanges: list[Exchange]) -> Iterator[tuple[str, list[Exchange], Exchange]]:
    """Each call that failed and was then repeated with success: why, the failed attempts, and the success."""
    writes: dict[object, list[Exchange]] = defaultdict(list)
    for exchange in exchanges:
        if exchange.operation and not exchange.is_read:
            writes[exchange.operation].append(exchange)
    attempts: dict[object, list[Exchange]] = defaultdict(list)
    for group in logical_calls(exchanges):
        for exchange in group:
            key = exchange.call
            if exchange.error:
                attempts[key].append(exchange)
            elif exchange.succeeded and (failed := attempts.pop(key, None)):
                meaning = wording.meaning_of(failed[0])
                if meaning == "not-found" and not exchange.is_read:
                    meaning = "dependency-not-ready"
                elif meaning == "not-found":
                    # Only reads after the create count: one before it is an existence check.
                    write = accepted_write(writes[exchange.operation])
                    failed = [e for e in failed if write and e.first.span.position > write.first.span.position]
                    later = [
                        e
                        for e in writes[exchange.operation]
                        if failed and e.first.span.position > failed[0].first.span.position
                    ]
                    meaning = (
                        "not-found-after-create"
                        if (failed
                        and not later[:1])
                        or (failed
                        and later[0].first.span.position > exchange.first.span.position)
                        else None
                    )
                if meaning in _SURVIVED:
                    yield meaning, failed, exchange


def wall_seconds(periods: Iterable[tuple[float | None, float | None]]) -> float:
    """The time that the periods cover, with overlaps counted once."""
    total = reached = 0.0
    for start, end in sorted((start, end) for start, end in periods if start is not None and end is not None):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def survived(run: Run) -> Iterator[Finding]:
    by_kind: dict[str, list[tuple[list[Exchange], Exchange]]] = defaultdict(list)
    seen = set()
    for window in _troubled_windows(run):
        for name, failed, success in setbacks(window):
            if success.first.span not in seen:
                seen.add(success.first.span)
                by_kind[name].append((failed, success))
    for name, cases in by_kind.items():
        lost = wall_seconds((failed[0].first.time, success.first.time) for failed, success in cases)
        resources = list(dict.fromkeys(success.resource for _, success in cases if success.resource))
        some = "At least " if run.traffic.is_large else ""
        failed, success = cases[0]
        yield Finding(
            name,
            f"{some}{counted(len(cases), 'call')} {'was' if len(cases) == 1 else 'were'} {_SURVIVED[name]} and succeeded on retry, costing {spoken(lost)}",
            resource=resources[0] if resources else None,
            others=resources[1:],
            chain=call_moments([*failed, success], failed[:1]),
            seconds_lost=round(lost, 3),
        )
    yield from _retried_unseen(run, set(by_kind))


def _troubled_windows(run: Run) -> Iterator[list[Exchange]]:
    """All calls; of a very large run, those around the first and last few responses of each error status."""
    if not run.traffic.is_large:
        if any(
            mark.status >= 400 or (not mark.status and not mark.kind.endswith(("request", "banner")))
            for mark in run.traffic.dumps
        ):
            yield run.traffic.all
        return
    by_status = defaultdict(list)
    for mark in run.traffic.dumps:
        if mark.status >= 400:
            by_status[mark.status].append(mark.position)
    for positions in by_status.values():
        for position in positions[:: -(-len(positions) // _SAMPLES_PER_STATUS)]:
            yield run.traffic.around(position, position)


def _retried_unseen(run: Run, known: set[str]) -> Iterator[Finding]:
    """Retries that show only as a "retrying in" line."""
    for name, statuses in (("rate-limited", "429"), ("server-error", "5")):
        retries = [retry for retry in run.said("retry") if retry.values["status"].startswith(statuses)]
        if retries and name not in known and run.outcome == "succeeded":
            lost = sum(duration_seconds(retry.values["wait"]) for retry in retries)
            title = f"{counted(len(retries), 'attempt')} {_SURVIVED[name]} and retried, costing {spoken(lost)}"
            chain = [
                Moment(f"{r.values['method']} {r.values['url']}", r.span, r.time, status=int(r.values["status"]))
                for r in retries[:3]
            ]
            yield Finding(name, title, chain=chain, seconds_lost=lost)


@kind("deleted-outside-terraform", "Notes only", "environment")
def deleted_outside_terraform(run: Run) -> Iterator[Finding]:
    """A refresh found that an object in the state no longer exists, so Terraform plans to create it again."""
    entries = [entry for entry in run.said("plan_entry") if entry.values["planned"].startswith("has been deleted")]
    starts = [phase.start.position for phase in run.phases]
    dropped = [
        line
        for line in run.said("gone")
        if (index := bisect_right(starts, line.span.position))
        and run.phases[index - 1].name.startswith(("plan", "refresh"))
    ]
    addresses = [entry.values["address"] for entry in entries]
    for line in dropped[:3] if not addresses else ():
        calls = run.traffic.around(line.span.position, line.span.position)
        misses = [e for e in calls if e.resource and e.error and 0 <= (line.time or 0) - (e.last.time or 0) < 0.5]
        addresses += [miss.resource for miss in misses[-1:] if miss.resource]
    if entries or dropped:
        yield Finding(
            "deleted-outside-terraform",
            f"{listed(addresses) or counted(len(dropped), 'object')} no longer existed at refresh: deleted outside Terraform, or out of these credentials' sight",
            resource=addresses[0] if addresses else None,
            others=addresses[1:],
            chain=[Moment("provider: " + line.values["text"], line.span, line.time) for line in dropped[:3]]
            + [Moment(f"plan: {entry.values['address']} has been deleted", entry.span) for entry in entries[:3]],
        )


@kind("forced-replacement", "Notes only", "configuration")
def forced_replacement(run: Run) -> Iterator[Finding]:
    """The plan replaces a resource, because an attribute changed that cannot be updated in place."""
    entries = [entry for entry in run.said("plan_entry") if entry.values["planned"].startswith("must be replaced")]
    if entries:
        forcing = [found for entry in entries[:20] for found in forcing_attributes(entry.span)]
        addresses = [entry.values["address"] for entry in entries]
        names = listed(name for name, _ in forcing)
        yield Finding(
            "forced-replacement",
            f"The plan replaces {listed(addresses)}" + (f" because {names} changed" if names else ""),
            resource=addresses[0],
            others=addresses[1:],
            facts={"forces replacement": names} if names else {},
            chain=[
                Moment(f"plan: {addresses[0]} must be replaced", entries[0].span),
                *(Moment(f"{name} forces replacement", span) for name, span in forcing[:4]),
            ],
        )


def tainted_in_plan(run: Run) -> Iterator[Finding]:
    if entries := tainted_entries(run):
        first, *others = entries
        yield Finding(
            "tainted",
            f"The plan replaces {listed(entries)} for being tainted, not for any attribute change",
            resource=first,
            others=others,
            chain=[Moment(f"plan: {address} is tainted", entry.span) for address, entry in list(entries.items())[:3]],
            steps=[Step("To keep the object instead, clear the mark.", command(run, "untaint", first))],
        )
