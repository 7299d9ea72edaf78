"""What the run survived, or is worth knowing though it caused nothing."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from tflog.diagnose import wording
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, command, counted, listed, spoken
from tflog.diagnose.moments import call_moments, forcing_moments, retry_moment
from tflog.diagnose.rules.lifecycle import tainted_entries
from tflog.parse.console import forcing_attributes
from tflog.parse.events import Span
from tflog.timeline.model import Exchange
from tflog.timeline.operations import duration_seconds
from tflog.timeline.run import Run
from tflog.timeline.waits import period, recoveries, wall_seconds

_SAMPLES_PER_STATUS = 2
_SURVIVED = {
    "rate-limited": "throttled",
    "server-error": "met with a server error",
    "not-found-after-create": "not found just after the create",
    "conflict": "refused as conflicting",
    "dependency-not-ready": "refused as not ready",
}


def setbacks(exchanges: list[Exchange]) -> Iterator[tuple[str, list[Exchange]]]:
    """Each call that failed and was then repeated with success: the kind of trouble, and all its attempts."""
    writes: dict[object, list[int]] = defaultdict(list)
    for exchange in exchanges:
        if exchange.operation and not exchange.is_read and exchange.succeeded:
            writes[exchange.operation].append(exchange.first.span.position)
    for failed, success in recoveries(exchanges):
        meaning = wording.meaning_of(failed[0])
        if meaning == "not-found" and not success.is_read:
            meaning = "dependency-not-ready"
        elif meaning == "not-found":
            # A miss before the latest write is an existence check, or a part that this write then added.
            written = [at for at in writes[success.operation] if at < success.first.span.position]
            failed = [exchange for exchange in failed if written and exchange.first.span.position > written[-1]]
            meaning = "not-found-after-create"
        if failed and meaning in _SURVIVED:
            yield meaning, [*failed, success]


def survived(run: Run) -> Iterator[Finding]:
    by_kind: dict[str, dict[Span, list[Exchange]]] = defaultdict(dict)
    for window in _troubled_windows(run):
        for name, attempts in setbacks(window):
            by_kind[name][attempts[-1].first.span] = attempts
    for name, found in by_kind.items():
        calls = list(found.values())
        lost = wall_seconds(map(period, calls))
        resources = list(dict.fromkeys(filter(None, (attempts[-1].resource for attempts in calls))))
        subject = f"{'At least ' * run.traffic.is_large}{counted(len(calls), 'call')}"
        subject += f" of {resources[0]}" if len(resources) == 1 and not run.traffic.is_large else ""
        yield Finding(
            name,
            f"{subject} {'were' if calls[1:] else 'was'} {_SURVIVED[name]} and succeeded on retry, costing "
            f"{spoken(lost)}",
            resource=resources[0] if resources else None,
            others=resources[1:],
            chain=call_moments(calls[0], calls[0][:1]),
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
            title = (
                f"{counted(len(retries), 'attempt')} {'was' if len(retries) == 1 else 'were'} {_SURVIVED[name]} and "
                f"retried, costing {spoken(lost)}"
            )
            yield Finding(name, title, chain=list(map(retry_moment, retries[:3])), seconds_lost=lost)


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
            f"{listed(addresses) or counted(len(dropped), 'object')} no longer existed at refresh: "
            "deleted outside Terraform, or out of these credentials' sight",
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
                *forcing_moments(forcing),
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
